// Package heap tunes Go's garbage collector, unless GOGC is set.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// firstGoal is where the heap is first collected. Go's is 4 MiB.
const firstGoal = 64 << 20

// steady is the GOGC from the first collection on.
var steady = struct {
	sync.Mutex
	percent int
}{percent: 100}

// PrepareToRead is for a command that loads a file and keeps nearly all of it. Collections that
// free nothing would take a sixth of a usual export.
//
// Huge pages would save as much again, but not in a virtual machine that hands free memory back to
// its host: there they made a first import a third slower.
func PrepareToRead() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(100 * firstGoal / (4 << 20))
	runtime.AddCleanup(new([64]byte), func(struct{}) {
		steady.Lock()
		defer steady.Unlock()
		debug.SetGCPercent(steady.percent)
	}, struct{}{})
}

// CollectEarly lowers the peak memory of a command that holds much and also makes much garbage.
// A recording has few pointers, so a collection is cheap.
func CollectEarly() { SetPace(50) }

// SetPace collects whenever the heap has grown by percent, from now on.
func SetPace(percent int) {
	if os.Getenv("GOGC") != "" {
		return
	}
	steady.Lock()
	defer steady.Unlock()
	steady.percent = percent
	debug.SetGCPercent(percent)
}
