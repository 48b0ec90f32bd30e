//go:build linux

package live

import (
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"jitlens/recording"
)

// Schedule is one window that opens after a delay and ends after a duration.
type Schedule struct {
	profiler        *Profiler
	began           time.Time
	delay, duration time.Duration
	window          atomic.Pointer[Window]
}

// Schedule counts from now. Without a duration, the window lasts until Wait is told of an end.
func (p *Profiler) Schedule(delay, duration time.Duration) *Schedule {
	s := &Schedule{profiler: p, began: time.Now(), delay: delay, duration: duration}
	if delay == 0 {
		s.window.Store(p.Open())
	}
	return s
}

// Status says in a few words how far the schedule has come.
func (s *Schedule) Status() string {
	elapsed, window := time.Since(s.began)-s.delay, s.window.Load()
	if window == nil {
		return fmt.Sprintf("starting in %v", -elapsed.Round(time.Second))
	}
	of := ""
	if s.duration > 0 {
		of = fmt.Sprintf(" of %v", s.duration)
	}
	return fmt.Sprintf("%v%s, %d samples", elapsed.Round(time.Second), of, window.Samples())
}

// Wait returns the recording once the duration is over or ended is closed, and closes the profiler.
func (s *Schedule) Wait(ended <-chan struct{}) (*recording.Recording, error) {
	defer debug.FreeOSMemory() // Writing the recording should reuse the memory of the code, not add to it.
	defer s.profiler.Close()
	if s.delay > 0 {
		select {
		case <-time.After(time.Until(s.began.Add(s.delay))):
			s.window.Store(s.profiler.Open())
		case <-ended:
			return nil, fmt.Errorf("the run ended after %v, before the --delay of %v; nothing was recorded", time.Since(s.began).Round(time.Millisecond), s.delay)
		}
	}
	var over <-chan time.Time
	if s.duration > 0 {
		over = time.After(s.duration)
	}
	select {
	case <-over:
	case <-ended:
	}
	rec := s.window.Load().Finish()
	if note := warmUpNote(rec, s.delay); note != "" {
		rec.Info.Notes = append(rec.Info.Notes, note)
	}
	return rec, nil
}

// The JIT counts as busy while it finishes this many compilations in this time. A settled program
// compiles a cold method now and then, for ever.
const (
	busyCompilations = 20
	busySpan         = 500 * time.Millisecond
)

// warmUpNote says until when the JIT was busy, if that was for more than a tenth of the recording.
func warmUpNote(rec *recording.Recording, delay time.Duration) string {
	var times []time.Duration
	for i := range rec.Code {
		if code := &rec.Code[i]; code.Kind == recording.CodeCompiled && code.Loaded >= 0 {
			times = append(times, code.Loaded)
		}
	}
	slices.Sort(times)
	last := len(times) - 1
	for last >= busyCompilations && times[last]-times[last-busyCompilations] > busySpan {
		last--
	}
	switch duration := rec.Info.Duration; {
	case last < busyCompilations || times[last] < duration/10:
		return ""
	case times[last] > duration-duration/4:
		return "The JIT was still busy at the end, so this is a profile of warm-up. For the steady state, run for longer and use --delay."
	}
	return fmt.Sprintf("The JIT was still busy until %.1f s; --delay %.0fs skips that warm-up.", times[last].Seconds(), math.Ceil((times[last] + delay).Seconds()))
}
