//go:build !linux

package unwind

import "jitlens/symbolize"

// now is needed only for a running JVM, and those are profiled on Linux.
func now() symbolize.Timestamp { return 0 }
