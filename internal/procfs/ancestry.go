//go:build linux

package procfs

import (
	"bytes"
	"fmt"
	"os"
)

// Descends reports whether a process is ancestor, or lies below it.
func Descends(pid, ancestor int) bool {
	for pid > 1 && pid != ancestor {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, parent, _ := bytes.Cut(status, []byte("\nPPid:"))
		if _, err := fmt.Sscan(string(parent), &pid); err != nil {
			return false
		}
	}
	return pid == ancestor
}
