//go:build linux

package sampler

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// smallRingFrequency is the highest rate at which the smallest ring survives a scheduler's time slice.
const smallRingFrequency = 199

// pace decides when the rings are emptied. Waking up costs jitlens more than a sample does, and a
// ring that does the waking costs the sampled thread a second interrupt.
type pace struct {
	period time.Duration
	// steady is set when no CPU can take samples faster than one in a period.
	steady bool
}

const (
	shortestDrain = 15 * time.Millisecond
	longestDrain  = 200 * time.Millisecond
)

// quarter returns how long a busy CPU takes to fill a quarter of a ring.
func (p pace) quarter(ringSize int) time.Duration { return time.Duration(ringSize>>16/4) * p.period }

func (p pace) clockIsEnough(ringSize int) bool {
	return p.steady && p.quarter(ringSize) >= shortestDrain
}

// watermark returns after how many bytes a ring raises its wake-up. Where nobody waits for it, that is as late as can be.
func (p pace) watermark(ringSize int) int {
	if p.clockIsEnough(ringSize) {
		return ringSize
	}
	return ringSize / 4
}

func (p pace) interval(perf *perfEngine) time.Duration {
	ringSize := largestRing // The timer engine's ring holds as many samples for each CPU.
	if perf != nil {
		ringSize = perf.ringSize()
	}
	return min(max(p.quarter(ringSize), shortestDrain), longestDrain)
}

// The states of a Sampler.
const (
	resting = iota
	sampling
	closing
)

func (s *Sampler) running() bool { return s.state.Load() == sampling }

func (s *Sampler) setState(state int32) {
	s.state.Store(state)
	if signal(s.due); state == closing {
		_, _ = unix.Write(s.wake, []byte{1, 7: 0})
	}
}

// watchRings calls for a drain whenever a ring passes its watermark. The drains that go by the
// clock wait in Go instead, because each blocking system call keeps the runtime's monitor awake.
func (s *Sampler) watchRings() {
	watched := []unix.PollFd{{Fd: int32(s.wake), Events: unix.POLLIN}}
	for _, ring := range s.perf.rings {
		watched = append(watched, unix.PollFd{Fd: int32(ring.fd), Events: unix.POLLIN})
	}
	for s.state.Load() != closing {
		_, _ = unix.Poll(watched, -1)
		signal(s.due)
	}
}

// drainLoop empties the small rings into a large batch, so that they do not overflow while the
// taker reads a library's symbols.
func (s *Sampler) drainLoop(pace pace) {
	defer close(s.stopped)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	if s.perf != nil && !pace.clockIsEnough(s.perf.ringSize()) {
		watcher.Go(s.watchRings)
	}
	interval := pace.interval(s.perf)
	clock := time.NewTimer(interval)
	for s.state.Load() != closing {
		if clock.Stop(); s.running() {
			clock.Reset(interval)
		}
		select {
		case <-clock.C:
		case <-s.due:
		}
		s.mu.Lock()
		s.drain()
		waiting := len(s.filling.Samples) > 0 || s.filling.Lost > 0
		s.mu.Unlock()
		if waiting {
			signal(s.ready)
		}
	}
}

func (s *Sampler) drain() {
	if s.perf != nil {
		s.perf.drain(s.targets, s.filling)
	}
	for _, t := range s.targets {
		if t.timers != nil {
			t.timers.drain(s.filling)
			t.timers.noticeThreads()
		}
	}
}

// signal wakes the receiver of a channel with room for one, and never waits.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
