//go:build !arm && !386

package rawio

import "golang.org/x/sys/unix"

const sysFstat = unix.SYS_FSTAT
