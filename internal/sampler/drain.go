//go:build linux

package sampler

import (
	"time"

	"golang.org/x/sys/unix"
)

// smallRingFrequency is the highest rate at which the smallest ring survives a scheduler's time slice.
const smallRingFrequency = 199

// drainInterval is how often the rings are emptied, unless a perf ring asks for it sooner. Waking
// up costs more than handling a sample, so each waking should find many.
func drainInterval(frequency int) time.Duration {
	return min(max(16*time.Duration(period(frequency)), 20*time.Millisecond), 200*time.Millisecond)
}

// drainLoop empties the small rings into a large batch, so that they do not overflow while the
// taker reads a library's symbols.
func (s *Sampler) drainLoop(interval time.Duration) {
	defer close(s.stopped)
	watched := []unix.PollFd{{Fd: int32(s.stop), Events: unix.POLLIN}}
	if s.perf != nil {
		for _, ring := range s.perf.rings {
			watched = append(watched, unix.PollFd{Fd: int32(ring.fd), Events: unix.POLLIN})
		}
	}
	for {
		if _, err := unix.Poll(watched, int(interval.Milliseconds())); err == nil && watched[0].Revents != 0 {
			return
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
