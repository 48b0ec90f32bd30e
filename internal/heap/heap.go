// Package heap tunes Go's memory for commands that are over in a fraction of a second.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstGoal is where the heap is first collected. Go's is 4 MiB.
const firstGoal = 64 << 20

// PrepareToRead is for a command that loads a file and keeps nearly all of it. Collections that
// free nothing would take a sixth of a usual export. Setting GOGC turns it off.
//
// Huge pages would save as much again, but not in a virtual machine that hands free memory back to
// its host: there they made a first import a third slower.
func PrepareToRead() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(100 * firstGoal / (4 << 20))
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
