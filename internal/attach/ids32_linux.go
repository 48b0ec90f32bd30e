//go:build arm || 386

package attach

import "golang.org/x/sys/unix"

// The calls without a suffix take 16-bit ids here.
const sysSetresuid, sysSetresgid = unix.SYS_SETRESUID32, unix.SYS_SETRESGID32
