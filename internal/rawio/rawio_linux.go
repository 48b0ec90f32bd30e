// Package rawio reads without telling Go's scheduler, for the calls that recur while a JVM is sampled.
//
// An ordinary system call wakes the runtime's monitor, which then polls every 20 µs until the
// process is idle again. That costs more than the samples do. Use this only for what does not block.
package rawio

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// File is a file under /proc.
type File struct{ conn syscall.RawConn }

// NewFile reads through an open file, which the caller keeps and closes.
func NewFile(f *os.File) File {
	conn, _ := f.SyscallConn() // Only a nil file has none.
	return File{conn}
}

// ReadAt makes one call, and returns io.EOF if that did not fill b.
func (f File) ReadAt(b []byte, offset int64) (n int, err error) {
	vector := unix.Iovec{Base: unsafe.SliceData(b)}
	vector.SetLen(len(b))
	// Unlike pread64, preadv takes its offset alike on every architecture.
	if closed := f.conn.Control(func(fd uintptr) {
		n, err = result(unix.RawSyscall6(unix.SYS_PREADV, fd, uintptr(unsafe.Pointer(&vector)), 1, uintptr(offset), uintptr(offset>>32), 0))
	}); closed != nil {
		return 0, closed
	}
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

// Links returns the number of hard links, or 0.
func (f File) Links() int {
	var stat unix.Stat_t
	_ = f.conn.Control(func(fd uintptr) { unix.RawSyscallNoError(sysFstat, fd, uintptr(unsafe.Pointer(&stat)), 0) })
	return int(stat.Nlink)
}

// Receive returns what is waiting in a socket, or unix.EAGAIN. Nothing and no error means the end.
func Receive(socket int, b []byte) (int, error) {
	return result(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_DONTWAIT, 0, 0))
}

func result(n, _ uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
