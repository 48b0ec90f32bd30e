package heap

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// useHugePages marks memory that the heap will use next. What it never uses is never touched.
func useHugePages(size int) {
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE)
	runtime.GC()
}
