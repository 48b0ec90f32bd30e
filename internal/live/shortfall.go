//go:build linux

package live

import (
	"fmt"
	"slices"
	"time"

	"jitlens/internal/sampler"
)

// shortfall watches for the CPU time that perf events miss in short-lived threads: a thread's
// event starts with a whole period to run, and what is left at its end is never sampled.
type shortfall struct {
	ran, sampled time.Duration
	newThreads   int
}

const (
	// shortfallMemory is the CPU time over which a shortfall is judged.
	shortfallMemory = 30 * time.Second
	// shortfallNoise allows for the kernel's account being coarse.
	shortfallNoise = 100 * time.Millisecond
)

// serious reports whether a twentieth of the CPU time is missing, with enough new threads to explain it.
func (s *shortfall) serious(period time.Duration) bool {
	missing := s.ran - s.sampled
	serious := missing > shortfallNoise+s.ran/20 && time.Duration(s.newThreads)*period > missing
	if serious || s.ran > shortfallMemory {
		*s = shortfall{}
	}
	return serious
}

// mendShortfall moves a JVM to the timer engine, which is fair to short-lived threads.
func (j *JVM) mendShortfall(lostSamples bool) {
	p := j.profiler
	if lostSamples || j.engine != sampler.Perf || p.event != sampler.CPU || !slices.ContainsFunc(p.windows, (*Window).open) {
		j.shortfall = shortfall{}
	}
	if !j.shortfall.serious(time.Duration(p.sampler.Period())) {
		return
	}
	if p.options.Engine == sampler.Perf {
		p.note(fmt.Sprintf("Perf events miss the short-lived threads of process %d; --engine timer sees them.", j.Conn.PID))
		return
	}
	if j.engine = sampler.Timer; len(p.jvms) == 1 {
		p.engine = sampler.Timer
	}
	go func() { // A stopped JVM does not answer.
		if err := p.sampler.UseTimers(j.proc.PID); err == nil {
			p.note("Sampling with the timer engine from here on, because perf events miss short-lived threads.")
		}
	}()
}
