//go:build linux

package sampler

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	userOnly = unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
	// inheritThreadsOnly keeps an event from following the JVM's child processes.
	inheritThreadsOnly = 1 << 35
)

func openEvent(attr *unix.PerfEventAttr, tid, cpu int) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(*attr))
	return unix.PerfEventOpen(attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
}

// tryEvent reports whether the kernel accepts an event on jitlens itself.
func tryEvent(attr unix.PerfEventAttr, cpu int) error {
	attr.Bits |= unix.PerfBitDisabled
	fd, err := openEvent(&attr, os.Getpid(), cpu)
	if err == nil {
		unix.Close(fd)
	}
	return err
}

func eventID(fd int) (id uint64, err error) {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id))); errno != 0 {
		return 0, errno
	}
	return id, nil
}

// paranoia returns kernel.perf_event_paranoid, and false on a kernel without perf events.
func paranoia() (int, bool) {
	text, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	level, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return level, err == nil
}

// explainOpen says why the kernel refuses perf_event_open altogether.
func explainOpen(err error) error {
	level, built := paranoia()
	refused := errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS)
	switch {
	case !built:
		return fmt.Errorf("this kernel has no perf events (%w)", err)
	case errors.Is(err, unix.EACCES) && level > 2:
		return fmt.Errorf("kernel.perf_event_paranoid is %d, and perf events need 2 or less", level)
	case refused:
		return fmt.Errorf("a sandbox forbids perf_event_open (%w); in Docker, --cap-add PERFMON allows it", err)
	}
	return fmt.Errorf("perf_event_open: %w", err)
}
