package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"jitlens/internal/testenv"
)

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsPutOff(t *testing.T) {
	t.Setenv("GOGC", "")
	if PrepareToRead(); gcPercent() != 1600 {
		t.Errorf("GOGC is %d", gcPercent())
	}
	runtime.GC()
	testenv.Eventually(t, "the usual pace", func() bool { return gcPercent() == 100 })
}

func TestEarlyCollectionOutlastsTheFirst(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Cleanup(func() {
		steady.Lock()
		defer steady.Unlock()
		steady.percent = 100
	})
	PrepareToRead()
	if CollectEarly(); gcPercent() != 50 {
		t.Errorf("GOGC is %d", gcPercent())
	}
	debug.SetGCPercent(51) // Shows when the first collection has set the pace.
	runtime.GC()
	testenv.Eventually(t, "the early pace", func() bool { return gcPercent() == 50 })
}

func TestGOGCIsLeftAlone(t *testing.T) {
	t.Setenv("GOGC", "77")
	defer debug.SetGCPercent(debug.SetGCPercent(77))
	PrepareToRead()
	if CollectEarly(); gcPercent() != 77 {
		t.Errorf("GOGC is %d", gcPercent())
	}
}
