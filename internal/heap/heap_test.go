package heap

import (
	"runtime"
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
	usual := gcPercent()
	if PrepareToRead(); gcPercent() != 1600 {
		t.Errorf("GOGC is %d", gcPercent())
	}
	runtime.GC()
	testenv.Eventually(t, "the usual pace", func() bool { return gcPercent() == usual })
}
