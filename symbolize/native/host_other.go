//go:build !linux

package native

import (
	"io/fs"
	"time"
)

// Nothing on another system is what a Linux process mapped, unless a build id says so.

func hasInode(fs.FileInfo, uint64) bool { return false }

func bootedBy(time.Time) bool { return false }

func ownVDSO() []byte { return nil }
