package unwind

import (
	"testing"

	"jitlens/capture"
	"jitlens/symbolize"
	"jitlens/symbolize/native"
)

func TestChain(t *testing.T) {
	const (
		interpreter, callStub, vtableStub, copyStub, method, unreported = 0x1010, 0x2010, 0x3010, 0x4010, 0x5010, 0x6010
		malloc, callHelper, javaMain, startThread, stray                = 0x10010, 0x11010, 0x12010, 0x13010, 0x99999
	)
	libraries := &Fixture{Symbols: map[uint64]native.Symbol{}}
	for pc, name := range map[uint64]string{malloc: "malloc", callHelper: "call_helper", javaMain: "JavaMain", startThread: "start_thread"} {
		libraries.Symbols[pc], libraries.Symbols[pc-1] = native.Symbol{Name: name}, native.Symbol{Name: name}
	}
	base := []uint64{callStub, callHelper, javaMain, startThread}
	for _, c := range []struct {
		name          string
		pcs           []uint64
		with, without string // PreserveFramePointer
	}{
		{"the launcher's frames are left out", append([]uint64{malloc, interpreter}, base...), "<Interpreter>;(malloc)", ""},
		{"compiled caller", append([]uint64{interpreter, method, interpreter}, base...), "<Interpreter>;Cart.total:0;<Interpreter>", "[truncated];Cart.total:0;<Interpreter>"},
		{"stub with a frame", append([]uint64{copyStub, method, method}, base...), "Cart.total:0;Cart.total:0;<copy>", "[truncated];Cart.total:0;<copy>"},
		{"stub without one", append([]uint64{vtableStub, method}, base...), "Cart.total:0;[unknown];<vtable stub>", "[truncated];<vtable stub>"},
		{"unreported code", append([]uint64{unreported, interpreter}, base...), "<Interpreter>;[unknown]", "[truncated];[unknown]"},
		{"call back into Java", append([]uint64{interpreter, callStub, callHelper, interpreter}, base...), "<Interpreter>;(call_helper);<call_stub>;<Interpreter>", ""},
		{"lost in a JNI library", []uint64{interpreter, callStub, callHelper, stray, interpreter}, "[truncated];(call_helper);<call_stub>;<Interpreter>", ""},
		{"perf's depth limit", []uint64{interpreter, interpreter}, "[truncated];<Interpreter>;<Interpreter>", ""},
		{"native thread", []uint64{malloc, startThread, stray}, "(start_thread);(malloc)", ""},
		{"empty", nil, "[truncated]", ""},
	} {
		for preserve, want := range []string{c.without, c.with} {
			code, bytes := new(symbolize.CodeMap), make([]byte, 0x100)
			for _, record := range []capture.Record{
				&capture.Started{CodeHeaps: []capture.Range{{End: 0x8000}}, Flags: map[string]int64{"PreserveFramePointer": int64(preserve)}},
				&capture.Stub{Name: "Interpreter", Address: 0x1000, Code: bytes},
				&capture.Stub{Name: "call_stub", Address: 0x2000, Code: bytes},
				&capture.Stub{Name: "vtable stub", Address: 0x3000, Code: bytes},
				&capture.Stub{Name: "copy", Address: 0x4000, Code: append([]byte("\x55\x48\x8b\xec"), bytes...)},
				&capture.Class{ID: 1, Name: "Cart"},
				&capture.Method{ID: 1, Class: 1, Name: "total"},
				&capture.Load{Method: 1, Address: 0x5000, Code: bytes},
			} {
				code.Apply(record)
			}
			u := New(Process{Arch: "amd64", Code: code})
			u.libraries = libraries
			if want == "" {
				want = c.with
			}
			if got := Describe(u.Chain(nil, 0, c.pcs)); got != want {
				t.Errorf("%s, PreserveFramePointer=%d:\ngot  %s\nwant %s", c.name, preserve, got, want)
			}
		}
	}
}
