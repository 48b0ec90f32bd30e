package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// everything uses every field.
func everything(samples int) *Recording {
	r := &Recording{
		Info: Info{
			Producer: "1", Source: "perf", Arch: "arm", Start: time.Unix(1_800_000_000, 5), Duration: time.Minute,
			Events: []Event{{"cpu", "nanoseconds", 1000}, {"faults", "count", 1}},
			Lost:   3, UserCPU: 4, SystemCPU: 5, KernelUnsampled: true, Notes: []string{"a note"},
		},
		Processes: []Process{{1, "jitlens", true, nil}, {2, "java", false, &JVM{"vm", "25", true, map[string]int64{"Inline": 1}}}},
		Threads:   []Thread{{1, 20, "größe"}},
		Classes:   []Class{{"a/B", "B.kt", "SMAP", []byte{0, 1}}, {"a/B$$Lambda", "", "", []byte{0, 2}}},
		Methods:   []Method{{0, "f", "()V", "", 9, []LineEntry{{0, 7}, {4, 3}}, []byte{0xb1}}, {Class: None, Name: "js", File: "a.js"}},
		Code: []Code{
			{
				Process: 1, Address: 1 << 63, Size: 3, Loaded: -5, Unloaded: 9, Level: 4, CompileID: 8, OSR: 2, Coarse: true,
				Bytes: []byte{1, 2, 3}, Thumb: true, Forward: true,
				PCs: []PCRecord{{1, 1}, {2, None}}, Scopes: []Scope{{0, 3, 0, None}, {None, NoBCI, 6, 0}},
			},
			{Kind: CodeStub, Method: None, Name: "stub", Address: 16, Level: UnknownLevel, OSR: NoBCI},
		},
		Symbols:    []Symbol{{"memcpy", "libc.so.6", "ab"}},
		Frames:     []Frame{{FrameTruncated, false, None, 0}, {FrameCode, true, 0, 2}, {FrameInterpreted, false, 1, -1}, {FrameKernel, false, 0, 0}},
		Stacks:     []Stack{{0, None}, {1, 0}, {2, 1}, {3, 1}},
		Inferences: Inferences{By: "a build", Frames: []Inference{{1, []Scope{{0, NoBCI, 7, None}}}}},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range samples {
		r.Samples.Add(Sample{time.Duration(random.IntN(1e6)) * time.Microsecond, 0, random.Int32N(4), random.Int32N(2), random.Uint64N(1e7)})
	}
	return r
}

func encode(t testing.TB, r *Recording) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := r.Write(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestRoundTrip(t *testing.T) {
	want := everything(samplesPerChunk + 10)
	// This compresses far better than a reader allows.
	want.Code[1].Bytes = make([]byte, 2*alwaysAllowed)
	want.Code = append(want.Code, make([]Code, 1<<14)...)
	got, err := Parse(encode(t, want))
	if err != nil {
		t.Fatal(err)
	}
	sameSamples := cmp.Comparer(func(a, b SampleLog) bool {
		return a.Len() == b.Len() && slices.Equal(slices.Collect(a.All()), slices.Collect(b.All()))
	})
	if diff := cmp.Diff(want, got, sameSamples, cmp.Comparer(bytes.Equal)); diff != "" {
		t.Error(diff)
	}
}

func TestCutFile(t *testing.T) {
	file := encode(t, everything(samplesPerChunk+1000))
	r, err := Parse(file[:len(file)-1000])
	if err != nil || r.Samples.Len() != samplesPerChunk || !strings.Contains(r.Info.Notes[1], "later samples may be missing") {
		t.Errorf("a cut among the samples gave %v", err)
	}
	r, err = Parse(file[:len(file)-30])
	if err != nil || r.Samples.Len() != samplesPerChunk+1000 || !r.Inferences.Irreplaceable || !strings.Contains(r.Info.Notes[1], "listings lack") {
		t.Errorf("a cut in the bulk gave %v", err)
	}
	for cut := range 500 {
		if _, err := Parse(file[:cut]); err == nil {
			t.Fatalf("a cut at %d gave no error", cut)
		}
	}
}

func TestRefusals(t *testing.T) {
	damaged := func(damage func(*Recording)) []byte {
		r := everything(1)
		damage(r)
		return encode(t, r)
	}
	bomb := encode(t, everything(1))
	binary.LittleEndian.PutUint32(bomb[20:], 900<<20)
	emptyRows := &encoder{bytes: append(binary.AppendUvarint(nil, 1<<16), make([]byte, 14<<16)...)}
	for want, file := range map[string][]byte{
		"not a jitlens recording": []byte("PERFILE2"),
		"newer jitlens":           []byte(magic + "\x02\x00\x00\x00"),
		"claims to hold more":     bomb,
		"a file of its size can":  slices.Concat(bomb[:12], packChunk(chunkCode, emptyRows)),
		"stack 1 refers":          damaged(func(r *Recording) { r.Stacks[1].Caller = 1 }),
		"code 0 refers":           damaged(func(r *Recording) { r.Code[0].PCs[0].Scope = 2 }),
		"inference 0 refers":      damaged(func(r *Recording) { r.Inferences.Frames[0].Frame = 4 }),
		"a sample refers":         damaged(func(r *Recording) { r.Threads = nil }),
	} {
		if _, err := Parse(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestAFolderIsNoRecording(t *testing.T) {
	if _, err := Open(t.TempDir()); !errors.Is(err, ErrNotRecording) {
		t.Errorf("error = %v", err)
	}
}

// checkChunk puts content, compressed and so past the checksum, in the place of one kind of chunk.
func checkChunk(t *testing.T, kind uint8, content []byte) {
	file := binary.LittleEndian.AppendUint32([]byte(magic), formatVersion)
	for _, c := range everything(3).chunks() {
		e := encoder{bytes: content, memory: 1 << 12}
		if c.kind != chunkKind(kind) {
			e.bytes = nil
			c.encode(&e)
		}
		file = append(file, packChunk(c.kind, &e)...)
	}
	if r, err := Parse(file); err == nil {
		if _, err := Parse(encode(t, r)); err != nil {
			t.Errorf("what was read cannot be written and read again: %v", err)
		}
	}
}

func TestDamageIsHarmless(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range everything(3).chunks() {
		for range 30 {
			var e encoder
			if c.encode(&e); len(e.bytes) > 0 {
				e.bytes[random.IntN(len(e.bytes))] = byte(random.Uint32())
				checkChunk(t, uint8(c.kind), e.bytes)
			}
		}
	}
}

func FuzzChunk(f *testing.F) {
	for _, c := range everything(3).chunks() {
		var e encoder
		c.encode(&e)
		f.Add(uint8(c.kind), e.bytes)
	}
	f.Fuzz(checkChunk)
}

// The file is examples/cart on JDK 25.
func TestVersion1OpensWhole(t *testing.T) {
	file, err := os.ReadFile("testdata/v1.jlr")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Parse(file)
	if err != nil {
		t.Fatal(err)
	}
	var weight uint64
	for s := range r.Samples.All() {
		weight += s.Weight
	}
	var scopes, machineCode, pools int
	for _, code := range r.Code {
		scopes, machineCode = scopes+len(code.Scopes), machineCode+len(code.Bytes)
	}
	for _, class := range r.Classes {
		pools += len(class.ConstantPool)
	}
	got := fmt.Sprint(r.Info.Arch, " ", r.Processes[0].JVM.Name, " ", len(r.Threads), len(r.Classes), len(r.Methods), len(r.Code), scopes,
		len(r.Symbols), len(r.Frames), len(r.Stacks), r.Samples.Len(), weight, machineCode, pools, len(r.Inferences.Frames))
	if want := "amd64 OpenJDK 64-Bit Server VM 4 31 66 508 516 71 128 146 171 859296375 16512 96589 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func ExampleOpen() {
	r, err := Open("testdata/v1.jlr")
	if err != nil {
		panic(err)
	}
	hits := map[string]int{}
	for sample := range r.Samples.All() {
		frame := r.Frames[r.Stacks[sample.Stack].Frame]
		if frame.Kind != FrameCode {
			continue
		}
		code := &r.Code[frame.Ref]
		if scope := code.ScopeAt(frame.Offset, frame.Return); scope != None {
			hits[r.Methods[code.Scopes[scope].Method].Name]++
		}
	}
	fmt.Println(hits["greatestCommonDivisor"], "samples in greatestCommonDivisor")
	// Output: 72 samples in greatestCommonDivisor
}
