package perfdata_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"jitlens/internal/perfdata"
	"jitlens/internal/testenv"
)

// sampleTimes returns the time of each sample, in the order read.
func sampleTimes(file *perfdata.File) (times []uint64, err error) {
	for record, err := range file.Records() {
		if err != nil {
			return times, err
		}
		if record.Type == perfdata.RecordSample {
			times = append(times, record.Time)
			record.Sample.SplitCallchain(nil, nil)
		}
	}
	return times, nil
}

func timesIn(data []byte) ([]uint64, error) {
	file, err := perfdata.Read(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	return sampleTimes(file)
}

func readShared(t testing.TB, name string) []byte {
	data, err := os.ReadFile(testenv.Shared(t, "perfdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestPublicFilesGiveTheirCounts(t *testing.T) {
	for line := range strings.Lines(string(readShared(t, "samples.tsv"))) {
		name, want, _ := strings.Cut(strings.TrimSpace(line), "\t")
		times, err := timesIn(readShared(t, name))
		if err != nil || strconv.Itoa(len(times)) != want || !slices.IsSorted(times) {
			t.Errorf("%s: %d samples, want %s; in order: %t; %v", name, len(times), want, slices.IsSorted(times), err)
		}
	}
}

func TestDescription(t *testing.T) {
	file, err := perfdata.Open(testenv.Shared(t, "perfdata", "perf.data.group_desc-4.14"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.Arch != "x86_64" || !strings.HasPrefix(file.OSRelease, "4.14") || len(file.BuildIDs[perfdata.KernelPath]) != 40 ||
		len(file.Attrs) != 2 || file.Attrs[0].Name != "cache-references" || file.Attrs[1].Name != "branch-misses" {
		t.Errorf("got %+v", file)
	}
}

// sampleEnds finds where each sample ends, without the package's help.
func sampleEnds(data []byte, start, end int) (ends []int) {
	for at := start; at < end; {
		recordType := binary.LittleEndian.Uint32(data[at:])
		at += int(binary.LittleEndian.Uint16(data[at+6:]))
		if recordType == 9 {
			ends = append(ends, at)
		}
	}
	return ends
}

func TestCutAtEveryByte(t *testing.T) {
	data := readShared(t, "perf.data.ctx_switch_namespaces-4.14")
	start := int(binary.LittleEndian.Uint64(data[40:]))
	ends := sampleEnds(data, start, start+int(binary.LittleEndian.Uint64(data[48:])))
	for cut := range data {
		times, err := timesIn(data[:cut])
		if cut < start {
			if err == nil || !strings.Contains(err.Error(), "ends inside its header") {
				t.Fatalf("header cut at %d: %v", cut, err)
			}
		} else if want, _ := slices.BinarySearch(ends, cut+1); len(times) != want || !errors.Is(err, perfdata.ErrIncomplete) {
			t.Fatalf("cut at %d: %d samples, want %d; %v", cut, len(times), want, err)
		}
	}
}

func TestKilledRecorder(t *testing.T) {
	data := readShared(t, "perf.data.callgraph-3.8")
	data = data[:binary.LittleEndian.Uint64(data[40:])+binary.LittleEndian.Uint64(data[48:])]
	binary.LittleEndian.PutUint64(data[48:], 0)
	if times, err := timesIn(data); len(times) != 1768 || !errors.Is(err, perfdata.ErrIncomplete) || !strings.Contains(err.Error(), "killed") {
		t.Errorf("%d samples, %v", len(times), err)
	}
}

// maker writes records in one byte order.
type maker struct{ order binary.ByteOrder }

var little = maker{binary.LittleEndian}

func (m maker) record(recordType uint32, fields ...any) []byte {
	b := make([]byte, perfdata.HeaderSize)
	for _, field := range fields {
		b, _ = binary.Append(b, m.order, field)
	}
	m.order.PutUint32(b, recordType)
	m.order.PutUint16(b[6:], uint16(len(b)))
	return b
}

// pipe starts a pipe-mode recording of one event whose samples are a time alone.
func (m maker) pipe() []byte {
	b, _ := binary.Append(nil, m.order, []uint64{0x32454c4946524550, 16})
	return append(b, m.record(64, []uint32{1, 64}, []uint64{0, 1000, perfdata.SampleTime, 0, 0, 0, 0})...)
}

// compressor writes as perf does: one frame, flushed and never closed.
type compressor struct {
	out     bytes.Buffer
	encoder *zstd.Encoder
}

func newCompressor() *compressor {
	c := &compressor{}
	c.encoder, _ = zstd.NewWriter(&c.out, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<17))
	return c
}

func (c *compressor) flush(m maker, content []byte, pieceSize int, padded bool) (records []byte) {
	_, _ = c.encoder.Write(content)
	_ = c.encoder.Flush()
	for piece := range slices.Chunk(c.out.Next(c.out.Len()), pieceSize) {
		if padded {
			records = append(records, m.record(83, uint64(len(piece)), piece, make([]byte, -len(piece)&7))...)
		} else {
			records = append(records, m.record(81, piece)...)
		}
	}
	return records
}

func TestRoundsComeOutInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := rapid.SampledFrom([]maker{little, {binary.BigEndian}}).Draw(t, "order")
		form := rapid.IntRange(0, 2).Draw(t, "form")
		data, zip := m.pipe(), newCompressor()
		var want []uint64
		var settled, newest uint64
		for range rapid.IntRange(1, 6).Draw(t, "rounds") {
			times := rapid.SliceOfN(rapid.Uint64Range(settled, newest+100), 1, 20).Draw(t, "times")
			settled, newest = newest, max(newest, slices.Max(times))
			var round []byte
			for _, time := range times {
				round = append(round, m.record(9, time)...)
			}
			if form > 0 {
				round = zip.flush(m, round, rapid.IntRange(1, 200).Draw(t, "piece"), form == 2)
			}
			data = slices.Concat(data, round, m.record(68))
			want = append(want, times...)
		}
		slices.Sort(want)
		if got, err := timesIn(data); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		// A cut pipe gives a part of the same samples, and stopping early is safe.
		if got, _ := timesIn(data[:rapid.IntRange(0, len(data)).Draw(t, "cut")]); !slices.IsSorted(got) || len(got) > len(want) {
			t.Fatalf("the cut file gives %v", got)
		}
		file, _ := perfdata.Read(bytes.NewReader(data), int64(len(data)))
		for range file.Records() {
			break
		}
	})
}

func TestEndlessExpansionIsRefused(t *testing.T) {
	data, zip := little.pipe(), newCompressor()
	samples := bytes.Repeat(little.record(9, uint64(1)), 1<<16)
	for range 4 {
		data = append(data, zip.flush(little, samples, 60000, false)...)
	}
	if _, err := timesIn(data); err == nil || !strings.Contains(err.Error(), "expands") {
		t.Errorf("got %v", err)
	}
}

func TestDecodeRingRecords(t *testing.T) {
	attr := &perfdata.Attr{
		SampleType: perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCallchain |
			perfdata.SampleRegsUser | perfdata.SampleStackUser,
		RegsUser: 1<<6 | 1<<7 | 1<<8, SampleIDAll: true, Period: 99,
	}
	var r perfdata.Record
	decode := func(raw []byte) {
		t.Helper()
		if allocs := testing.AllocsPerRun(1, func() {
			if err := attr.Decode(raw, &r); err != nil {
				t.Fatal(err)
			}
		}); allocs != 0 {
			t.Errorf("%v allocations", allocs)
		}
	}
	ids, now := []uint32{10, 11}, uint64(500)

	sample := little.record(9, uint64(0xa), ids, now, []int64{5, -128, 0xa, -512, 0xb, 0xc}, []uint64{2, 60, 70, 80}, uint64(8), []byte("stack..."), uint64(5))
	decode(sample)
	kernel, user := r.Sample.SplitCallchain(nil, nil)
	if registers := maps.Collect(r.Registers()); len(registers) != 3 || registers[7] != 70 || r.TID != 11 || r.Time != now || r.Sample.Period != 99 || string(r.Sample.Stack) != "stack" ||
		!slices.Equal(kernel, []uint64{0xa}) || !slices.Equal(user, []uint64{0xb, 0xc}) {
		t.Errorf("sample: %+v", r)
	}
	for cut := range sample {
		if attr.Decode(sample[:cut], &r) == nil {
			t.Fatalf("a sample cut at %d was accepted", cut)
		}
	}

	decode(little.record(10, ids, []uint64{0x1000, 0x2000, 0x30, 0, 77, 0, 5}, []byte("/lib.so\x00"), ids, now))
	if m := r.Mmap; r.Time != now || m.Start != 0x1000 || m.Length != 0x2000 || m.Offset != 0x30 || m.Inode != 77 || string(m.Path) != "/lib.so" {
		t.Errorf("mmap2: %+v", r)
	}
	decode(little.record(7, []uint32{20, 10, 21, 11}, now, ids, now))
	if r.PID != 20 || r.TID != 21 || r.Parent != (perfdata.Parent{PID: 10, TID: 11}) || r.Time != now {
		t.Errorf("fork: %+v", r)
	}
	decode(little.record(2, []uint64{1, 42}, ids, now))
	if r.Lost != 42 {
		t.Errorf("lost: %+v", r)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(readShared(f, "perf.data.ctx_switch_namespaces-4.14"))
	f.Add(readShared(f, "perf.data.piped.no_attr_ids-4.14"))
	f.Add(append(little.pipe(), newCompressor().flush(little, little.record(9, uint64(1)), 9, false)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if times, _ := timesIn(data); len(times) > 1<<20+4*len(data) {
			t.Errorf("%d samples from %d bytes", len(times), len(data))
		}
	})
}
