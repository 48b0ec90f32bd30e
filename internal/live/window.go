//go:build linux

package live

import (
	"slices"
	"time"

	"jitlens/capture"
	"jitlens/internal/collect"
	"jitlens/internal/sampler"
	"jitlens/recording"
	"jitlens/symbolize"
)

// Window is a span of time that ends in a recording of all the profiler's JVMs.
// Any number may be open at once.
type Window struct {
	profiler *Profiler
	builder  *collect.Builder
	// end is symbolize.Forever until Finish.
	start, end capture.Timestamp
	// finished is the number of samples once the builder is gone.
	finished int
}

// Open starts a window now. It must be ended by Finish or Discard.
func (p *Profiler) Open() *Window {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.catchUp()
	p.sampler.SetRunning(true)
	for _, jvm := range p.jvms {
		jvm.account()
	}
	w := &Window{profiler: p, start: sampler.Now(), end: symbolize.Forever}
	w.builder = collect.NewBuilder(w.start)
	w.builder.Info.Start = time.Now()
	for _, jvm := range p.jvms {
		for code := range jvm.code.Live() {
			w.builder.AddCode(jvm.process, code)
		}
	}
	p.windows = append(p.windows, w)
	return w
}

func (w *Window) open() bool { return w.end == symbolize.Forever }

func (w *Window) covers(at capture.Timestamp) bool { return w.start <= at && at < w.end }

// note adds a sentence, if any, to the recording, once.
func (w *Window) note(sentence string) {
	if notes := &w.builder.Info.Notes; sentence != "" && !slices.Contains(*notes, sentence) {
		*notes = append(*notes, sentence)
	}
}

// Samples returns the number of samples so far.
func (w *Window) Samples() int {
	w.profiler.mu.Lock()
	defer w.profiler.mu.Unlock()
	if w.builder == nil {
		return w.finished
	}
	return w.builder.Samples()
}

const (
	// answerPatience bounds the wait for the threads' names.
	answerPatience = 250 * time.Millisecond
	// Finish waits for pending samples while their JVM keeps reporting code, but not for ever.
	quietQueue     = capture.Timestamp(100 * time.Millisecond)
	settlePatience = capture.Timestamp(2 * time.Second)
	settleInterval = 5 * time.Millisecond
)

// Finish ends the window now. It takes a moment if samples wait for a JVM to report its code.
func (w *Window) Finish() *recording.Recording {
	p := w.profiler
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sampler.CountLosses()
	p.catchUp()
	w.end = sampler.Now()
	p.runWhileWatched()
	w.settle()
	for _, jvm := range p.jvms {
		jvm.abandonPending(func(s *pendingSample) bool { return w.covers(s.Time) })
		w.note(jvm.unwinder.Limit())
	}
	w.remove()

	info := &w.builder.Info
	info.Source, info.Arch, info.Duration = string(p.engine), p.arch, time.Duration(w.end-w.start)
	info.KernelUnsampled = p.engine == sampler.Perf && !p.sampler.SeesKernel() && p.event == sampler.CPU
	info.Events = []recording.Event{{Name: p.event.Name, Unit: "count", Period: 1}}
	if p.event == sampler.CPU {
		info.Events[0].Unit, info.Events[0].Period = "nanoseconds", p.sampler.Period()
	}
	builder := w.builder
	w.builder, w.finished = nil, builder.Samples()
	return builder.Finish()
}

// settle waits, without the profiler's lock, for what the JVMs still owe the window.
func (w *Window) settle() {
	p, jvms := w.profiler, w.profiler.currentJVMs()
	unlocked := func(wait func()) {
		p.mu.Unlock()
		defer p.mu.Lock()
		wait()
	}
	if len(jvms) == 0 {
		return
	}
	unlocked(func() {
		timeout := time.After(answerPatience)
		for _, jvm := range jvms {
			select {
			case <-jvm.refreshNames():
			case <-timeout:
				return
			}
		}
	})
	owes := func(j *JVM) bool {
		return slices.ContainsFunc(j.pending, func(s pendingSample) bool {
			return w.covers(s.Time) && sampler.Now() < max(s.Time, j.lastCode)+quietQueue
		})
	}
	for waiting := true; waiting; waiting = sampler.Now() < w.end+settlePatience && slices.ContainsFunc(jvms, owes) {
		unlocked(func() { time.Sleep(settleInterval) })
		p.catchUp()
	}
}

// Discard ends the window without a recording.
func (w *Window) Discard() {
	w.profiler.mu.Lock()
	defer w.profiler.mu.Unlock()
	w.remove()
	w.profiler.runWhileWatched()
}

func (w *Window) remove() {
	w.profiler.windows = slices.DeleteFunc(w.profiler.windows, func(other *Window) bool { return other == w })
}

// runWhileWatched stops the sampler when no window is open, so that the JVMs pay nothing.
func (p *Profiler) runWhileWatched() {
	p.sampler.SetRunning(slices.ContainsFunc(p.windows, (*Window).open))
}
