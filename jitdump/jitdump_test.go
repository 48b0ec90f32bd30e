package jitdump_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"jitlens/internal/testenv"
	"jitlens/jitdump"
)

func Example() {
	var file bytes.Buffer
	w := jitdump.NewWriter(&file, jitdump.Header{Machine: 62, PID: 4711})
	err := w.Write(&jitdump.Load{
		Address: 0x7f00, Name: "Cart.total", Code: []byte{0x90, 0xc3},
		Lines: []jitdump.Line{{Address: 0x7f00, Line: 12, File: "Cart.java"}},
	})
	if err := errors.Join(err, w.Flush()); err != nil {
		log.Fatal(err)
	}

	dump, err := jitdump.NewReader(&file)
	if err != nil {
		log.Fatal(err)
	}
	for record, err := range dump.Records() {
		if err != nil {
			log.Fatal(err)
		}
		if load, ok := record.(*jitdump.Load); ok {
			fmt.Printf("%s at %#x, %s:%d\n", load.Name, load.Address, load.Lines[0].File, load.Lines[0].Line)
		}
	}
	// Output: Cart.total at 0x7f00, Cart.java:12
}

func readAll(file []byte) (records []jitdump.Record, err error) {
	dump, err := jitdump.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	for record, err := range dump.Records() {
		if err != nil {
			return records, err
		}
		records = append(records, record)
	}
	return records, nil
}

// writeAll also returns the file's length after the header and after each record.
func writeAll(records ...jitdump.Record) (file []byte, ends []int) {
	var out bytes.Buffer
	w := jitdump.NewWriter(&out, jitdump.Header{Machine: 62})
	for _, record := range append([]jitdump.Record{nil}, records...) {
		_, _ = w.Write(record), w.Flush()
		ends = append(ends, out.Len())
	}
	return out.Bytes(), ends
}

var examples = []jitdump.Record{
	&jitdump.Load{Time: 1, Address: 0x1000, Name: "stub", Code: []byte{1, 2, 3}},
	&jitdump.Load{
		Time: 2, PID: 3, TID: 4, Address: 0x2000, Index: 1, Name: "größe", Code: []byte{0, 0},
		Lines:     []jitdump.Line{{0x2000, 7, 1, "A.java"}, {0x2001, 9, 0, "B.java"}},
		Unwinding: &jitdump.Unwinding{Data: []byte{5, 6, 7}, HeaderSize: 1},
	},
	&jitdump.Move{Time: 3, OldAddress: 0x2000, NewAddress: 0x3000, Size: 2, Index: 1},
	&jitdump.Close{Time: 4},
}

func TestRoundTrip(t *testing.T) {
	name := rapid.StringMatching(`[^\x00]{0,12}`)
	load := rapid.Custom(func(t *rapid.T) jitdump.Record {
		l := rapid.Make[jitdump.Load]().Draw(t, "load")
		l.Name = name.Draw(t, "name")
		for i := range l.Lines {
			l.Lines[i].File = name.Draw(t, "file")
		}
		return &l
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.OneOf(load, rapid.SampledFrom(examples)), 0, 6).Draw(t, "records")
		file, _ := writeAll(want...)
		got, err := readAll(file)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func TestCutAtEveryByte(t *testing.T) {
	file, ends := writeAll(examples...)
	for cut := range file {
		got, err := readAll(file[:cut])
		if cut < ends[0] {
			if err == nil || !strings.Contains(err.Error(), "ends inside its header") {
				t.Fatalf("header cut at %d: %v", cut, err)
			}
			continue
		}
		next, atEnd := slices.BinarySearch(ends[1:], cut)
		if atEnd {
			next++
		}
		wantWarning := !slices.Contains(ends, cut)
		if diff := cmp.Diff(examples[:next], got, cmpopts.EquateEmpty()); diff != "" || errors.Is(err, jitdump.ErrTruncated) != wantWarning {
			t.Fatalf("cut at %d: %v\n%s", cut, err, diff)
		}
	}
}

func TestBigEndianWithEveryLiberty(t *testing.T) {
	var file bytes.Buffer
	put := func(fields ...any) {
		for _, field := range fields {
			if err := binary.Write(&file, binary.BigEndian, field); err != nil {
				t.Fatal(err)
			}
		}
	}
	put([]uint32{0x4A695444, 1, 48, 22, 0, 7}, []uint64{5, 1, 0})
	put([]uint32{99, 20}, uint64(0), uint32(0))
	put([]uint32{2, 72}, []uint64{6, 0x100, 2, 0x100}, []int32{3, 0}, []byte("a.c\x00"),
		uint64(0x101), []int32{4, 0}, []byte("\xff\x00\x00\x00"))
	put([]uint32{0, 64}, uint64(6), []uint32{7, 8}, []uint64{0x100, 0x100, 2, 9}, []byte("f\x00\x00\x00\x00\x00\xaa\xbb"))
	want := []jitdump.Record{&jitdump.Load{
		Time: 6, PID: 7, TID: 8, Address: 0x100, Index: 9, Name: "f", Code: []byte{0xaa, 0xbb},
		Lines: []jitdump.Line{{0x100, 3, 0, "a.c"}, {0x101, 4, 0, "a.c"}},
	}}
	got, err := readAll(file.Bytes())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	if dump, _ := jitdump.NewReader(&file); dump.Header != (jitdump.Header{Machine: 22, PID: 7, Time: 5, CPUCounter: true}) {
		t.Errorf("header is %+v", dump.Header)
	}
}

func TestNULInANameShiftsNothing(t *testing.T) {
	file, _ := writeAll(&jitdump.Load{Name: "a\x00b", Lines: []jitdump.Line{{1, 1, 0, "\x00"}, {2, 2, 0, "B"}}})
	got, err := readAll(file)
	want := []jitdump.Record{&jitdump.Load{Name: `a\x00b`, Lines: []jitdump.Line{{1, 1, 0, `\x00`}, {2, 2, 0, "B"}}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestLyingSizeIsRefused(t *testing.T) {
	file, ends := writeAll(examples...)
	binary.LittleEndian.PutUint32(file[ends[1]+4:], 0xffffffff)
	if got, err := readAll(file); len(got) != 1 || err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %d records, %v", len(got), err)
	}
}

func TestWriteDoesNotAllocate(t *testing.T) {
	w := jitdump.NewWriter(io.Discard, jitdump.Header{})
	if n := testing.AllocsPerRun(1000, func() { _ = w.Write(examples[1]) }); n != 0 {
		t.Errorf("%v allocations for each load", n)
	}
}

func TestNodeDump(t *testing.T) {
	dir := t.TempDir()
	script := "function hot(n) {\n let s = 0\n for (let i = 0; i < n; i++) s += i % 7\n return s\n}\nfor (let i = 0; i < 2000; i++) hot(5000)\n"
	if err := os.WriteFile(filepath.Join(dir, "hot.js"), []byte(script), 0o644); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, testenv.Command(t, dir, testenv.Tool(t, "node"), "--perf-prof", "--no-concurrent-recompilation", "hot.js"))
	paths, _ := filepath.Glob(filepath.Join(dir, "jit-*.dump"))
	if len(paths) != 1 {
		t.Fatalf("node left %v", paths)
	}
	file, _ := os.ReadFile(paths[0])
	records, err := readAll(file)
	if err != nil {
		t.Fatal(err)
	}
	// Node 20 writes garbage for the file name of a user's script, so only the line can be checked.
	if !slices.ContainsFunc(records, func(record jitdump.Record) bool {
		load, ok := record.(*jitdump.Load)
		return ok && strings.Contains(load.Name, "*hot ") && len(load.Code) > 0 && len(load.Lines) > 0 && load.Lines[0].Line <= 4
	}) {
		t.Errorf("none of %d records is the optimized function with its lines", len(records))
	}
}

func FuzzReader(f *testing.F) {
	file, _ := writeAll(examples...)
	f.Add(file)
	f.Fuzz(func(t *testing.T, file []byte) {
		records, _ := readAll(file)
		again, _ := writeAll(records...)
		if got, err := readAll(again); err != nil || len(got) != len(records) {
			t.Fatalf("%d records written, %d read: %v", len(records), len(got), err)
		}
	})
}
