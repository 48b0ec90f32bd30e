//go:build linux

package sampler

import "sync/atomic"

// maxWeighed bounds the threads that a scale remembers, most of which would be dead.
const maxWeighed = 1 << 14

// scale weighs the timer engine's samples. Timers count the kernel's ticks, which on a busy machine
// favour some threads by a tenth, so a sample weighs what its thread has really run since its last.
// A thread's first sample keeps the timer's weight. That makes up, on average, for the time before
// it and after the last, so threads that live for less than a tick get their share.
type scale struct {
	last map[uint32]reading
	// restart keeps the time of a gap in sampling from falling on the sample after it.
	restart atomic.Bool
}

type reading struct{ time, cpuTime uint64 }

// weigh returns 0 for a sample whose time a later one has covered already.
func (s *scale) weigh(sample *slot) uint64 {
	if s.restart.Swap(false) || s.last == nil || len(s.last) >= maxWeighed {
		s.last = map[uint32]reading{}
	}
	last, known := s.last[sample.tid]
	if known && sample.time < last.time {
		return 0
	}
	s.last[sample.tid] = reading{sample.time, sample.cpuTime}
	if idReused := sample.cpuTime < last.cpuTime; !known || idReused {
		return sample.weight
	}
	return sample.cpuTime - last.cpuTime
}
