//go:build linux

package sampler

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func TestParseEvent(t *testing.T) {
	for name, want := range map[string]Event{
		"":                      CPU,
		"task-clock":            CPU,
		"CS":                    {"context-switches", unix.PERF_TYPE_SOFTWARE, 3},
		"cpu-cycles":            {"cycles", unix.PERF_TYPE_HARDWARE, 0},
		"branch-misses":         {"branch-misses", unix.PERF_TYPE_HARDWARE, 5},
		"l1-dcache-load-misses": {"L1-dcache-load-misses", unix.PERF_TYPE_HW_CACHE, 0x10000},
		"dTLB-stores":           {"dTLB-stores", unix.PERF_TYPE_HW_CACHE, 0x103},
		"r01A2":                 {"r01a2", unix.PERF_TYPE_RAW, 0x1a2},
	} {
		if got, err := ParseEvent(name); got != want || err != nil {
			t.Errorf("ParseEvent(%q) = %v, %v; want %v", name, got, err, want)
		}
	}
	for _, name := range []string{"r", "runs", "cycles,instructions"} {
		if _, err := ParseEvent(name); err == nil || !strings.Contains(err.Error(), "page-faults") {
			t.Errorf("ParseEvent(%q) gives %v", name, err)
		}
	}
}

func TestParseCPUList(t *testing.T) {
	if got, err := parseCPUList("0-2,8,10-11\n"); !slices.Equal(got, []int{0, 1, 2, 8, 10, 11}) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := parseCPUList(""); err == nil {
		t.Error("accepted an empty list")
	}
}

func TestRingJoinsWrappedRecords(t *testing.T) {
	var scratch [1 << 16]byte
	rapid.Check(t, func(t *rapid.T) {
		r := &ring{control: &unix.PerfEventMmapPage{}, data: make([]byte, 256)}
		for _, words := range rapid.SliceOf(rapid.IntRange(1, 31)).Draw(t, "sizes") {
			record := rapid.SliceOfN(rapid.Byte(), 8*words, 8*words).Draw(t, "record")
			binary.LittleEndian.PutUint16(record[6:], uint16(len(record)))
			for _, b := range record {
				r.data[r.control.Data_head%256] = b
				r.control.Data_head++
			}
			var got []byte
			r.drain(&scratch, func(raw []byte) { got = append(got, raw...) })
			if !slices.Equal(got, record) || r.control.Data_tail != r.control.Data_head {
				t.Fatalf("wrote %x and read %x", record, got)
			}
		}
	})
}

func TestBatchIsBoundedAndCountsTheRest(t *testing.T) {
	var b Batch
	const added = 1000
	for i := range added {
		b.add(Sample{Stack: slices.Repeat([]byte{byte(i)}, stackCopy)})
	}
	if len(b.Samples)+int(b.Lost) != added || len(b.Samples)*stackCopy > maxChunks*chunkSize {
		t.Errorf("kept %d and lost %d", len(b.Samples), b.Lost)
	}
	for i, s := range b.Samples {
		if s.Stack[0] != byte(i) || s.Stack[stackCopy-1] != byte(i) {
			t.Fatalf("sample %d was overwritten", i)
		}
	}
	if b.reset(); len(b.chunks) > 0 || b.Lost != 0 {
		t.Errorf("an idle batch keeps %d chunks and %d lost", len(b.chunks), b.Lost)
	}
}

func TestGovernor(t *testing.T) {
	g, now := governor{wanted: 499, frequency: 499}, time.Now()
	run := func(span time.Duration, lost uint64) int {
		for end := now.Add(span); now.Before(end); now = now.Add(50 * time.Millisecond) {
			g.observe(now, 25, lost)
		}
		return g.frequency
	}
	for _, step := range []struct {
		what string
		span time.Duration
		lost uint64
		want int
	}{
		{"one stall", 100 * time.Millisecond, 900, 499},
		{"a quiet spell", 2 * time.Minute, 0, 499},
		{"losses", 400 * time.Millisecond, 5, 249},
		{"losses without end", time.Minute, 5, 31},
		{"recovery", 5 * time.Minute, 0, 499},
	} {
		if got := run(step.span, step.lost); got != step.want {
			t.Errorf("after %s: %d Hz, want %d", step.what, got, step.want)
		}
	}
}

func TestTwinEventsCountOnce(t *testing.T) {
	set := eventSet{firstID: 10, lastID: 19, owners: map[threadOnCPU]owner{}}
	count := func(ids ...uint64) (accepted int) {
		for range 100 {
			for _, id := range ids {
				if set.accepts(id, 7, 0) {
					accepted++
				}
			}
		}
		return accepted
	}
	if got := count(9, 20); got != 0 {
		t.Errorf("took %d samples of other events", got)
	}
	if got := count(11, 15, 17); got != 100 {
		t.Errorf("took %d samples of 100 periods", got)
	}
	if got := count(12); got < 90 {
		t.Errorf("took %d of 100 samples of a new thread with the same id", got)
	}
}

func TestScale(t *testing.T) {
	var s scale
	weigh := func(time, cpuTime uint64) uint64 {
		return s.weigh(&slot{time: time, cpuTime: cpuTime, weight: 4, tid: 1})
	}
	got := []uint64{weigh(10, 500), weigh(20, 507), weigh(15, 503), weigh(30, 2)}
	s.restart.Store(true)
	if got = append(got, weigh(900, 800)); !slices.Equal(got, []uint64{4, 7, 0, 4, 4}) {
		t.Errorf("weights of a first, a next, a late, a new thread's and a restarted sample: %v", got)
	}
}

func TestSharedMemoryLayout(t *testing.T) {
	if unsafe.Sizeof(slot{}) != slotSize || unsafe.Sizeof(sharedHeader{}) > slotsOffset {
		t.Errorf("a slot has %d bytes and the header %d", unsafe.Sizeof(slot{}), unsafe.Sizeof(sharedHeader{}))
	}
}

// The signal frames are the JVM's to make up.
func FuzzSignalFrames(f *testing.F) {
	f.Add(make([]byte, 600), uint64(0))
	f.Fuzz(func(t *testing.T, stack []byte, sp uint64) {
		for _, c := range signalContexts {
			s := Sample{Stack: stack}
			s.Registers.Set(c.sp, sp)
			s.Registers.Set(c.infoRegister, sp+c.infoAt)
			s.Registers.Set(c.contextRegister, sp+c.contextAt)
			if c.leaveOtherHandlers(&s); s.Registers.Values[c.sp]+uint64(len(s.Stack)) != sp+uint64(len(stack)) {
				t.Error("the copy no longer starts at the stack pointer")
			}
		}
	})
}
