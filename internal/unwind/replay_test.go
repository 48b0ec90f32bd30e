package unwind

import (
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jitlens/capture"
	"jitlens/recording"
	"jitlens/symbolize"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func eachFixture(t *testing.T, pattern string, test func(t *testing.T, name string, f *Fixture)) {
	files, _ := filepath.Glob("testdata/" + pattern + ".gob.zst")
	if len(files) == 0 {
		t.Fatal("no fixtures")
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".gob.zst")
		t.Run(name, func(t *testing.T) { test(t, name, loadFixture(t, file)) })
	}
}

func (s *Sample) unwind(u *Unwinder) ([]symbolize.Frame, bool) {
	return u.Stack(nil, s.Time, &s.Registers, s.Stack)
}

// knownChain is what Chain.java must give at a depth of 6, up to any leaf.
var knownChain = regexp.MustCompile(`^Thread.run;(Thread.runWith;)?Chain.run(;Chain.a(;Chain.b(;Chain.c(;Chain.a(;Chain.b(;Chain.c(;Chain.down` +
	`(;\(Java_Chain_down\)(;\(bounce\)((;\([^;]*)+;<[^;]*call_stub[^;]*>(;Chain.up(;Chain.work(;Chain.step(;Chain\$\w+.area)?)?)?)?)?)?)?)?)?)?)?)?)?)?(;[(<][^;]*)*$`)

var lineNumbers = regexp.MustCompile(`:\d+`)

func TestReplay(t *testing.T) {
	eachFixture(t, "*", func(t *testing.T, name string, f *Fixture) {
		u := f.replay(t, nil)
		var stacks []string
		for _, s := range f.Samples {
			frames, _ := s.unwind(u)
			stack := Describe(frames)
			stacks = append(stacks, stack+"\n")
			switch {
			case f.Arch == "arm":
				if len(frames) != 2 || frames[1] != truncated || u.Limit() == "" {
					t.Errorf("got %s, want a leaf, a truncated frame and a word on why", stack)
				}
			case s.Thread == "chain" && !knownChain.MatchString(lineNumbers.ReplaceAllString(stack, "")):
				t.Errorf("not the known chain: %s", stack)
			}
		}
		slices.Sort(stacks)
		got, golden := strings.Join(slices.Compact(stacks), ""), filepath.Join("testdata", name+".golden")
		if *update {
			check(t, os.WriteFile(golden, []byte(got), 0o644))
		}
		want, err := os.ReadFile(golden)
		check(t, err)
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("stacks differ (-want +got):\n%s", diff)
		}
	})
}

// wantLeafPart requires that got is whole, or else is whole's leaf frames and then truncated.
// The last of those may have lost its name.
func wantLeafPart(t *testing.T, got, whole []symbolize.Frame) {
	t.Helper()
	certain := len(got)
	if got[certain-1] == truncated {
		certain = max(0, certain-2)
	} else if len(got) != len(whole) {
		certain = len(whole) + 1
	}
	if certain > len(whole) || Describe(got[:certain]) != Describe(whole[:certain]) {
		t.Fatalf("got  %s\nwant %s, or a part of it", Describe(got), Describe(whole))
	}
}

func TestShortCopiesMakeUpNoFrame(t *testing.T) {
	eachFixture(t, "*", func(t *testing.T, _ string, f *Fixture) {
		u := f.replay(t, nil)
		for i, s := range f.Samples {
			whole, _ := s.unwind(u)
			for size := i % 8 * 8; size < len(s.Stack)-1024; size += 64 {
				got, _ := u.Stack(nil, s.Time, &s.Registers, s.Stack[:size])
				wantLeafPart(t, got, whole)
			}
		}
	})
}

func TestLateLoadEvents(t *testing.T) {
	eachFixture(t, "*-chain", func(t *testing.T, _ string, f *Fixture) {
		var late []capture.Record
		u, informed := f.replay(t, func(r capture.Record) bool {
			load, isLoad := r.(*capture.Load)
			if isLoad && load.Method%2 == 0 {
				late = append(late, r)
				return false
			}
			return true
		}), f.replay(t, nil)
		waited := 0
		for _, s := range f.Samples {
			whole, _ := s.unwind(informed)
			got, pending := s.unwind(u)
			if wantLeafPart(t, got, whole); pending {
				waited++
			} else if Describe(got) != Describe(whole) {
				t.Errorf("not pending: %s", Describe(got))
			}
		}
		for _, r := range late {
			u.codeMap.Apply(r)
		}
		for _, s := range f.Samples {
			whole, _ := s.unwind(informed)
			if got, _ := s.unwind(u); Describe(got) != Describe(whole) {
				t.Errorf("after the events: %s", Describe(got))
			}
		}
		if waited == 0 {
			t.Error("no sample had to wait")
		}
	})
}

func TestUnknownLayoutKeepsTheLeaf(t *testing.T) {
	f := loadFixture(t, "testdata/jdk25-chain.gob.zst")
	informed, u := f.replay(t, nil), f.replay(t, func(r capture.Record) bool {
		if layout, ok := r.(*capture.Layout); ok {
			layout.Fields = slices.DeleteFunc(layout.Fields, func(f capture.Field) bool { return f.Type == "CodeBlob" })
		}
		return true
	})
	for _, s := range f.Samples {
		whole, _ := s.unwind(informed)
		got, _ := s.unwind(u)
		if whole[0].Kind == recording.FrameCode && whole[0].PC < whole[0].Code.Blob.Stubs && Describe(got) != "[truncated];"+Describe(whole[:1]) {
			t.Errorf("got %s, want the leaf of %s", Describe(got), Describe(whole))
		}
		wantLeafPart(t, got, whole)
	}
	if u.Limit() == "" || informed.Limit() != "" {
		t.Errorf("limits %q and %q, want only the first", u.Limit(), informed.Limit())
	}
}

func TestWithoutMemoryTheInterpreterStaysUnnamed(t *testing.T) {
	f := loadFixture(t, "testdata/jdk21-chain.gob.zst")
	informed, u := f.replay(t, nil), f.replay(t, nil)
	u.methods.memory = nil
	for _, s := range f.Samples {
		whole, _ := s.unwind(informed)
		got, _ := s.unwind(u)
		if len(got) != len(whole) || !strings.HasPrefix(Describe(got), "<Interpreter>;") {
			t.Errorf("got %s for %s", Describe(got), Describe(whole))
		}
	}
}

// unwindDamaged changes a sample by a script: each 10 bytes name a word of its stack, or a register, and a number to add.
func unwindDamaged(t *testing.T, u *Unwinder, s Sample, script []byte) {
	s.Stack = slices.Clone(s.Stack)
	for ; len(script) >= 10; script = script[10:] {
		where, change := int(binary.LittleEndian.Uint16(script)), binary.LittleEndian.Uint64(script[2:])
		if words := len(s.Stack) / 8; where%2 == 0 && words > 0 {
			word := s.Stack[where/2%words*8:]
			binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)+change)
		} else {
			s.Registers.Values[where/2%len(s.Registers.Values)] += change
		}
	}
	frames, _ := s.unwind(u)
	if len(frames) == 0 || len(frames) > maxFrames+1 {
		t.Fatalf("%d frames", len(frames))
	}
	for _, f := range frames {
		if f.Kind == recording.FrameCode && (f.PC < f.Code.Address || f.PC > f.Code.End) {
			t.Fatalf("a frame outside its code: %s", Describe(frames))
		}
	}
}

func TestDamagedSamples(t *testing.T) {
	eachFixture(t, "*", func(t *testing.T, _ string, f *Fixture) {
		u, random := f.replay(t, nil), rand.New(rand.NewPCG(1, 2))
		for range 500 {
			var script []byte
			for range 30 {
				script = binary.LittleEndian.AppendUint16(script, uint16(random.Uint32()))
				script = binary.LittleEndian.AppendUint64(script, uint64(int64(random.Uint64())>>random.IntN(4)>>54))
			}
			unwindDamaged(t, u, f.Samples[random.IntN(len(f.Samples))], script)
		}
	})
}

func TestDamagedMemory(t *testing.T) {
	f := loadFixture(t, "testdata/jdk25-obstacles.gob.zst")
	random := rand.New(rand.NewPCG(1, 2))
	informed, u := f.replay(t, nil), f.replay(t, nil)
	var depths []int
	for _, s := range f.Samples {
		frames, _ := s.unwind(informed)
		depths = append(depths, len(frames))
	}
	for range 10 {
		for _, b := range f.Memory {
			if len(b) > 0 && random.IntN(4) == 0 {
				b[random.IntN(len(b))] = byte(random.Uint32())
			}
		}
		for i, s := range f.Samples {
			if frames, _ := s.unwind(u); len(frames) != depths[i] {
				t.Fatalf("the JVM's memory changed the shape of a stack: %s", Describe(frames))
			}
		}
		u.methods.reset()
	}
}

func FuzzStack(f *testing.F) {
	var fixtures []*Fixture
	var unwinders []*Unwinder
	for _, name := range []string{"jdk25-obstacles", "jdk17-arm64-obstacles"} {
		fixture := loadFixture(f, "testdata/"+name+".gob.zst")
		fixtures, unwinders = append(fixtures, fixture), append(unwinders, fixture.replay(f, nil))
	}
	f.Add(uint16(3), []byte("\x11\x00\x01\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, pick uint16, script []byte) {
		samples := fixtures[pick%2].Samples
		unwindDamaged(t, unwinders[pick%2], samples[int(pick/2)%len(samples)], script)
	})
}

func BenchmarkStack(b *testing.B) {
	for _, name := range []string{"jdk25-chain", "jdk25-obstacles"} {
		f := loadFixture(b, "testdata/"+name+".gob.zst")
		u := f.replay(b, nil)
		b.Run(name, func(b *testing.B) {
			var frames []symbolize.Frame
			for i := 0; b.Loop(); i++ {
				s := &f.Samples[i%len(f.Samples)]
				frames, _ = u.Stack(frames[:0], s.Time, &s.Registers, s.Stack)
			}
		})
	}
}
