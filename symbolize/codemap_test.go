package symbolize_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"jitlens/capture"
	"jitlens/jitdump"
	"jitlens/symbolize"
)

func ms(n int) capture.Timestamp { return capture.Timestamp(time.Duration(n) * time.Millisecond) }

func at(n int) capture.Stamp { return capture.Stamp{Time: ms(n)} }

// codeMap has a method for each letter, whose id is that letter.
func codeMap(records ...capture.Record) *symbolize.CodeMap {
	m := new(symbolize.CodeMap)
	m.Apply(&capture.Class{ID: 1, Name: "App"})
	for letter := 'a'; letter <= 'z'; letter++ {
		m.Apply(&capture.Method{ID: capture.MethodID(letter), Class: 1, Name: string(letter), Lines: []capture.LineEntry{{Start: 0, Line: 10}, {Start: 5, Line: 11}}})
	}
	for _, record := range records {
		m.Apply(record)
	}
	return m
}

func load(when int, method rune, address uint64, size int) *capture.Load {
	return &capture.Load{Stamp: at(when), Method: capture.MethodID(method), Address: address, Code: make([]byte, size)}
}

func stub(name string, address uint64, size int) *capture.Stub {
	return &capture.Stub{Stamp: at(1), Name: name, Address: address, Code: make([]byte, size)}
}

func nameAt(m *symbolize.CodeMap, pc uint64, when int) string {
	switch code := m.Lookup(pc, ms(when)); {
	case code == nil:
		return ""
	case code.Method == nil:
		return code.Name
	default:
		return code.Method.Name
	}
}

func TestLifetimes(t *testing.T) {
	type lookup struct {
		pc   uint64
		when int
		want string
	}
	unload := func(when int) capture.Record { return &capture.Unload{Stamp: at(when), Address: 0x1000} }
	for name, test := range map[string]struct {
		records []capture.Record
		lookups []lookup
	}{
		"an event comes late": {
			[]capture.Record{load(100, 'a', 0x1000, 0x100)},
			[]lookup{{0x1000, 5, "a"}, {0x10ff, 500, "a"}, {0x1100, 500, ""}},
		},
		"an address is reused": {
			[]capture.Record{load(10, 'a', 0x1000, 0x100), unload(20), load(90, 'b', 0x1080, 0x100)},
			[]lookup{{0x1090, 19, "a"}, {0x1090, 21, "b"}, {0x1010, 21, ""}, {0x1170, 19, ""}},
		},
		"an unload is missed": {
			[]capture.Record{load(10, 'a', 0x1000, 0x100), load(90, 'b', 0x1000, 0x100)},
			[]lookup{{0x1000, 89, "a"}, {0x1000, 90, "b"}},
		},
		"a replay repeats an event": {
			[]capture.Record{load(10, 'a', 0x1000, 0x100), load(15, 'a', 0x1000, 0x100), unload(20)},
			[]lookup{{0x1000, 12, "a"}, {0x1000, 21, ""}},
		},
		"stubs nest": {
			[]capture.Record{stub("inner", 0x1100, 0x10), stub("outer", 0x1000, 4<<20)},
			[]lookup{{0x1105, 5, "inner"}, {0x1110, 5, "outer"}, {0x400000, 5, "outer"}},
		},
		"history was dropped": {
			[]capture.Record{&capture.Gap{Stamp: at(50)}, load(30, 'a', 0x1000, 0x100), load(70, 'b', 0x2000, 0x100)},
			[]lookup{{0x1000, 29, ""}, {0x1000, 30, "a"}, {0x2000, 49, ""}, {0x2000, 50, "b"}},
		},
	} {
		m := codeMap(test.records...)
		for _, l := range test.lookups {
			if got := nameAt(m, l.pc, l.when); got != l.want {
				t.Errorf("%s: %#x at %d ms is %q, want %q", name, l.pc, l.when, got, l.want)
			}
		}
	}
}

func TestForgottenCodeIsNotMistaken(t *testing.T) {
	m := codeMap(load(10, 'a', 0x1000, 0x100), &capture.Unload{Stamp: at(20), Address: 0x1000})
	m.Forget(ms(30))
	m.Apply(load(40, 'b', 0x1000, 0x100))
	if before, after := nameAt(m, 0x1000, 15), nameAt(m, 0x1000, 25); before != "" || after != "b" {
		t.Errorf("got %q and then %q", before, after)
	}
}

func TestLatestCodeWinsAtAnySize(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	m := new(symbolize.CodeMap)
	var live []*symbolize.Code
	for i := range 3000 {
		bits := 4 + random.IntN(50)
		code := m.AddForeign(symbolize.Foreign{Name: "f", Address: random.Uint64N(16 << bits), Size: 1 + random.Uint64N(1<<bits), Time: ms(i)})
		live = append(slices.DeleteFunc(live, func(c *symbolize.Code) bool { return c.Address < code.End && code.Address < c.End }), code)
		if probe := live[random.IntN(len(live))]; m.Lookup(probe.Address+random.Uint64N(probe.Size), ms(i)) != probe {
			t.Fatalf("step %d: lost %+v", i, probe)
		}
		m.Forget(ms(i))
	}
	if got := len(slices.Collect(m.Live())); got != len(live) {
		t.Errorf("%d pieces of code are live, want %d", got, len(live))
	}
}

func chainAt(code *symbolize.Code, offset uint64, isReturn bool) (text string) {
	for _, scope := range code.Chain(code.Address+offset, isReturn) {
		text += fmt.Sprintf("%s:%d ", scope.Method.Name, scope.SourceLine())
	}
	return text
}

func TestChains(t *testing.T) {
	event := load(1, 'a', 0x1000, 0x40)
	// At 16: a at its entry. At 32: b at bci 5, inlined at bci 6 of a.
	event.Table = capture.PCTable{32, 0, 1, 'a', 1, 32, 0, 2, 'a', 12, 'b', 10}
	m := codeMap(event, &capture.Reset{}, &capture.Reset{})
	code := m.Lookup(0x1000, 1)
	for offset, want := range map[uint64]string{0: "a:10 ", 16: "a:10 ", 17: "b:11 a:11 ", 32: "b:11 a:11 ", 33: "a:0 "} {
		if got := chainAt(code, offset, false); got != want {
			t.Errorf("at %d: %q, want %q", offset, got, want)
		}
	}

	forward := m.AddForeign(symbolize.Foreign{
		Name: "f", Address: 0x2000, Size: 0x40, Forward: true,
		Lines: []jitdump.Line{{Address: 0x2000, Line: 1}, {Address: 0x2010, Line: 2}},
	})
	if sampled, returned := chainAt(forward, 16, false), chainAt(forward, 16, true); sampled != "f:2 " || returned != "f:1 " {
		t.Errorf("a forward map gives %q for a sample and %q for a return address", sampled, returned)
	}
}

func ExampleCodeMap() {
	reader, err := capture.Open("../capture/testdata/v1")
	if err != nil {
		panic(err)
	}
	defer reader.Close()
	var codeMap symbolize.CodeMap
	var now symbolize.Timestamp
	for record, err := range reader.Records() {
		if err != nil {
			panic(err)
		}
		codeMap.Apply(record)
		now = record.When()
	}

	const pc = 0x7f228cac81d0
	code := codeMap.Lookup(pc, now)
	fmt.Println("tier", code.Blob.Level)
	for _, scope := range code.Chain(pc, false) {
		fmt.Println(scope.Method.Owner.Name, scope.Method.Name, scope.SourceLine())
	}
	// Output:
	// tier 4
	// com/acme/Cart greatestCommonDivisor 33
}
