package unwind

import (
	"golang.org/x/sys/unix"

	"jitlens/symbolize"
)

// now reads the clock of the samples.
func now() symbolize.Timestamp {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // Every kernel has this clock.
	return symbolize.Timestamp(t.Nano())
}
