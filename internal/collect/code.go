package collect

import (
	"math"
	"slices"

	"jitlens/internal/classfile"
	"jitlens/recording"
	"jitlens/symbolize"
)

// AddCode adds code to the history, whether or not it is sampled. Pass it what CodeMap.Apply
// returns, and for a recording that starts late, all of CodeMap.Live first.
func (b *Builder) AddCode(process *Process, code *symbolize.Code) {
	if code != nil {
		b.addCode(process, code)
	}
}

// Forget lets go of the code that was unloaded before a time, which later samples cannot hit.
func (b *Builder) Forget(before symbolize.Timestamp) {
	for code, i := range b.code {
		if code.Until < before {
			b.noteUnload(i, code)
			delete(b.code, code)
		}
	}
}

// EndProcess lets go of the code of a process that has no more samples to come. Once every builder
// has been told, call [Process.ReleaseCode].
func (b *Builder) EndProcess(process *Process) {
	id, known := b.processes.index[process]
	for code, i := range b.code {
		if known && b.rec.Code[i].Process == id {
			b.noteUnload(i, code)
			delete(b.code, code)
		}
	}
}

func (b *Builder) addCode(process *Process, code *symbolize.Code) int32 {
	i, ok := b.code[code]
	if ok {
		return i
	}
	entry := recording.Code{
		Process: b.processes.add(process), Kind: code.Kind, Method: b.method(code.Method), Name: code.Name,
		Address: code.Address, Size: uint32(min(code.Size, math.MaxInt32)), Loaded: b.since(code.Reported),
		Level: recording.UnknownLevel, OSR: recording.NoBCI, Coarse: code.Coarse,
	}
	if blob := &code.Blob; blob.IsMethod {
		entry.Level, entry.CompileID, entry.OSR = recording.Level(blob.Level), blob.CompileID, recording.BCI(blob.OSR)
	}
	i = int32(len(b.rec.Code))
	b.code[code], b.rec.Code = i, append(b.rec.Code, entry)
	return i
}

func (b *Builder) noteUnload(i int32, code *symbolize.Code) {
	if code.Until != symbolize.Forever {
		b.rec.Code[i].Unloaded = max(b.since(code.Until), 1)
	}
}

// keepDetail adds what only sampled code needs.
func (b *Builder) keepDetail(i int32, code *symbolize.Code) {
	entry := &b.rec.Code[i]
	if entry.Scopes != nil || code.Kind == recording.CodeInterpreter {
		return
	}
	table := &b.scratch
	code.DecodeTable(table)
	entry.Bytes, entry.Thumb, entry.Forward, entry.PCs = code.Bytes, code.Thumb, code.Forward, slices.Clone(table.PCs)
	entry.Scopes = make([]recording.Scope, len(table.Scopes))
	var last *symbolize.Method
	method := int32(recording.None)
	for j, scope := range table.Scopes {
		if scope.Method != last {
			last, method = scope.Method, b.method(scope.Method)
		}
		entry.Scopes[j] = recording.Scope{Method: method, BCI: scope.BCI, Line: scope.Line, Caller: scope.Caller}
	}
}

func (b *Builder) method(method *symbolize.Method) int32 {
	if method == nil {
		return recording.None
	}
	return b.methods.add(method)
}

func (b *Builder) finishMethods() {
	b.rec.Methods = make([]recording.Method, len(b.methods.list))
	for i, m := range b.methods.list {
		method := recording.Method{
			Class: recording.None, Name: m.Name, Descriptor: m.Descriptor, File: m.File, Modifiers: m.Modifiers,
			Lines: make([]recording.LineEntry, len(m.Lines)), Bytecode: m.Bytecode,
		}
		if m.Owner != nil {
			method.Class = b.classes.add(m.Owner)
		}
		for j, line := range m.Lines {
			method.Lines[j] = recording.LineEntry{Start: recording.BCI(line.Start), Line: line.Line}
		}
		b.rec.Methods[i] = method
	}
	b.rec.Classes = make([]recording.Class, len(b.classes.list))
	for i, c := range b.classes.list {
		b.rec.Classes[i] = recording.Class{Name: c.Name, SourceFile: c.SourceFile, SMAP: c.SMAP, ConstantPool: classfile.BlankStrings(c.ConstantPool)}
	}
}
