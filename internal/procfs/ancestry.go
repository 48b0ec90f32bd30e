//go:build linux

package procfs

import (
	"fmt"
	"os"
)

// Descends reports whether a process is ancestor, or lies below it.
func Descends(pid, ancestor int) bool {
	for pid > 1 && pid != ancestor {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		status, _ := ParseStatus(text)
		pid = status.Parent
	}
	return pid == ancestor
}
