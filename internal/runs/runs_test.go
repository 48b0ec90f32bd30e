package runs

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"jitlens/analysis"
	"jitlens/internal/recordingtest"
	"jitlens/pprofexport"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestExpandCountsEachRunOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a1.jlr", "a1.pb.gz", "a1.jlr.old", "a1.ops", "a2.pb.gz", "b[1].jlr"} {
		write(t, name, "")
	}
	for pattern, want := range map[string]string{"a*": "a1.jlr a2.pb.gz", "a*.gz": "a1.pb.gz a2.pb.gz", ".": "a1.jlr b[1].jlr a2.pb.gz", "b[1].jlr": "b[1].jlr"} {
		if paths, err := Expand([]string{pattern, pattern}); err != nil || strings.Join(paths, " ") != want {
			t.Errorf("%s gives %q, %v; want %s", pattern, paths, err, want)
		}
	}
	if _, err := Expand([]string{"a*", "c*"}); err == nil {
		t.Error("a glob that matches nothing is no error")
	}
}

func TestCountOps(t *testing.T) {
	t.Chdir(t.TempDir())
	all := []*Run{{Path: "a.jlr"}, {Path: "b.pb.gz"}, {Path: "c.jlr"}}
	write(t, "a.ops", "7\r\n")
	write(t, "b.ops", "\uFEFF8\n\n")
	write(t, "c.ops", "9e3")
	for spec, want := range map[string]string{"5": "5 5 5", "5,6": "5 5 6", "1, 2, 3": "1 2 3", "files": "7 8 9000"} {
		if err := CountOps(spec, all[:2], all[2:]); err != nil || fmt.Sprint(all[0].Ops, all[1].Ops, all[2].Ops) != want {
			t.Errorf("--ops %s gives %v %v %v, %v; want %s", spec, all[0].Ops, all[1].Ops, all[2].Ops, err, want)
		}
	}
	for _, spec := range []string{"0", "NaN", "-1", "many", "1,2,3,4"} {
		if CountOps(spec, all[:2], all[2:]) == nil {
			t.Errorf("--ops %s is no error", spec)
		}
	}
}

func example(t testing.TB) (*analysis.Profile, []byte) {
	t.Helper()
	b := recordingtest.New().
		Add(3, "main", "a/App.main:3 @interpreter > a/Cart.total(I)J:12 + a/Cart.tax:30 @c1").
		Add(2, "main", "a/App.main:4 @interpreter > a/App$$Lambda.0x00007f0000001000.run:0 + a/App.lambda$main$0:9 @coarse").
		Add(4, "main", "truncated > interpreter > stub itable stub > kernel page_fault").
		Add(5, "java", "native GCTaskThread::run")
	p, err := analysis.New(b.Recording, analysis.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := pprofexport.Write(&file, p, pprofexport.Options{}); err != nil {
		t.Fatal(err)
	}
	return p, file.Bytes()
}

func TestAPprofFileReadsLikeItsRecording(t *testing.T) {
	original, file := example(t)
	path := filepath.Join(t.TempDir(), "cpu.pb.gz")
	write(t, path, string(file))
	opened, err := Open([]string{path}, analysis.Options{Filter: analysis.Filter{AutoFrom: true}})
	if err != nil {
		t.Fatal(err)
	}
	describe := func(p *analysis.Profile) []string {
		lines := []string{fmt.Sprint(p.Account())}
		for _, line := range p.Lines() {
			f := line.Key.Function
			lines = append(lines, fmt.Sprint(f.Name, f.SystemName, f.Kind, f.StartLine, line.Key.File, line.Key.Number, line.Self, line.Total))
		}
		return slices.Sorted(slices.Values(lines))
	}
	if diff := cmp.Diff(describe(original), describe(opened[0].Profile)); diff != "" {
		t.Error(diff)
	}
	if _, err := Open([]string{path}, analysis.Options{Filter: analysis.Filter{From: time.Second}}); err == nil || !strings.Contains(err.Error(), "no times") {
		t.Errorf("--from on a pprof file: %v", err)
	}
}

func TestAPprofFileThatWouldFillMemoryIsRefused(t *testing.T) {
	emptySamples := bytes.Repeat([]byte{2<<3 | 2, 0}, 3<<20)
	if _, err := decodePprof(bytes.NewReader(emptySamples)); !errors.Is(err, errPprofTooLarge) {
		t.Errorf("got %v, want %v", err, errPprofTooLarge)
	}
}

func unzippedExample(t testing.TB) []byte {
	_, file := example(t)
	r, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// checkDamaged wants an error, or a recording whose lines add up.
func checkDamaged(t rapid.TB, data []byte) {
	rec, err := decodePprof(bytes.NewReader(data))
	if err != nil {
		return
	}
	p, err := analysis.New(rec, analysis.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var sum analysis.Cost
	for _, line := range p.Lines() {
		sum.Add(line.Self)
	}
	if sum != p.Account().Total {
		t.Fatalf("the lines hold %v of %v", sum, p.Total)
	}
}

func TestDamagedPprofFiles(t *testing.T) {
	whole := unzippedExample(t)
	rapid.Check(t, func(t *rapid.T) {
		data := slices.Clone(whole)
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		checkDamaged(t, data)
	})
}

func FuzzPprof(f *testing.F) {
	f.Add(unzippedExample(f))
	f.Fuzz(func(t *testing.T, data []byte) { checkDamaged(t, data) })
}
