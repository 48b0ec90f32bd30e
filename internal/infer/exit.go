package infer

import (
	"slices"

	"jitlens/internal/classfile"
	"jitlens/internal/compiled"
	"jitlens/internal/disasm"
	"jitlens/recording"
)

// longestExit is how many instructions it takes to move a result, pop a frame, poll and return.
const longestExit = 8

// exitChain answers for an instruction of an epilogue. The JVM records nothing there, so the next
// record may be that of any inlined method, even one that never ran.
func (x *Inferrer) exitChain(code compiled.Code, step disasm.Step) []recording.Scope {
	recorded := code.ScopeAt(step.End(), false)
	if recorded == recording.None || code.Scopes[recorded].Caller == recording.None || code.Method == recording.None {
		return nil
	}
	if end, ok := exitFrom(code.Machine, step.Offset); !ok || code.RecordFrom(step.End()) != code.RecordFrom(end) {
		return nil
	}
	exit := recording.Scope{Method: code.Method, BCI: recording.NoBCI}
	returns := 0
	for in, err := range classfile.Instructions(x.rec.Methods[code.Method].Bytecode) {
		if err == nil && in.Op.IsReturn() {
			exit.BCI = recording.BCI(in.BCI)
			returns++
		}
	}
	if returns > 1 {
		exit.BCI = recording.NoBCI
	}
	return []recording.Scope{exit}
}

// exitFrom returns the end of the return that the code at offset runs straight into, if it does
// nothing but move registers until its frame is gone.
func exitFrom(machine disasm.Code, offset int32) (end int32, ok bool) {
	sp, ok := machine.ISA.StackPointer()
	var e disasm.Effect
	for i, worked := 0, false; ok && i < longestExit && machine.Contains(int64(offset)); i, offset = i+1, e.End() {
		machine.Effect(offset, &e)
		if e.Returns {
			return e.End(), true
		}
		movesSP := slices.ContainsFunc(e.Transfers(), func(t disasm.Transfer) bool { return t.Data == sp })
		if e.Flow != disasm.Next && e.Flow != disasm.Branch || movesSP && worked {
			break
		}
		computes := slices.ContainsFunc(e.Transfers(), func(t disasm.Transfer) bool { return t.Base == disasm.Opaque })
		worked = worked || computes || len(e.Transfers()) == 0 || e.Addresses != disasm.Opaque && e.Addresses != sp
	}
	return 0, false
}
