package hotspot

import "jitlens/capture"

// Blob is what a CodeBlob's header says. It is zero where the JVM does not tell.
type Blob struct {
	// CodeStart and CodeEnd bound all of the blob's code. A compiled method's call stubs and
	// handlers lie after the instructions that JVMTI reports, and one blob can hold many stubs.
	CodeStart, CodeEnd uint64
	// FrameSize is in bytes, with the return address. It is 0 or less where frames have no fixed size.
	FrameSize int

	// IsMethod is set for an nmethod, which alone has the remaining fields.
	IsMethod  bool
	Level     int8
	CompileID int32
	// OSR is the bci at which an on-stack replacement is entered, or -1.
	OSR int32
	// Stubs is where the method's own call stubs and handlers begin, or 0.
	Stubs uint64
	// A deoptimised frame returns to one of DeoptHandlers, and keeps its real pc OriginalPC bytes above sp.
	DeoptHandlers [2]uint64
	OriginalPC    int
}

// address is a field that older JDKs hold as a pointer and others as an offset, or the reverse.
type address struct{ pointer, offset Field }

func (a address) read(header []byte, base uint64) uint64 {
	if a.pointer.Exists() {
		return uint64(a.pointer.Read(header))
	}
	if offset := a.offset.Read(header); a.offset.Exists() && offset >= 0 {
		return base + uint64(offset)
	}
	return 0
}

type blobFields struct {
	codeStart, codeEnd, deoptHandler, deoptMHHandler address

	frameSize, level, compileID, entryBCI, originalPC, stubs Field
}

func findBlobFields(l *Layout) blobFields {
	return blobFields{
		codeStart: address{l.Field("CodeBlob::_code_begin"), l.Field("CodeBlob::_code_offset")},
		codeEnd:   address{l.Field("CodeBlob::_code_end"), l.Field("CodeBlob::_data_offset")},
		deoptHandler: address{
			l.Field("CompiledMethod::_deopt_handler_begin"),
			l.Field("nmethod::_deoptimize_offset", "nmethod::_deopt_handler_offset", "nmethod::_deopt_handler_entry_offset"),
		},
		deoptMHHandler: address{
			l.Field("CompiledMethod::_deopt_mh_handler_begin"),
			l.Field("nmethod::_deoptimize_mh_offset", "nmethod::_deopt_mh_handler_offset"),
		},
		frameSize:  l.Field("CodeBlob::_frame_size"),
		level:      l.Field("nmethod::_comp_level"),
		compileID:  l.Field("nmethod::_compile_id"),
		entryBCI:   l.Field("nmethod::_entry_bci"),
		stubs:      l.Field("nmethod::_stub_offset"),
		originalPC: l.Field("nmethod::_orig_pc_offset"),
	}
}

// Blob decodes the header of a stub's blob, or with isMethod of an nmethod.
func (l *Layout) Blob(raw capture.Blob, isMethod bool) Blob {
	if l == nil || len(raw.Header) == 0 || !l.blob.frameSize.Exists() {
		return Blob{}
	}
	f, header := &l.blob, raw.Header
	b := Blob{
		CodeStart: f.codeStart.read(header, raw.Address),
		CodeEnd:   f.codeEnd.read(header, raw.Address),
		FrameSize: int(f.frameSize.Read(header)) * l.WordSize,
	}
	if !isMethod || !f.level.Exists() || !f.entryBCI.Exists() {
		return b
	}
	b.IsMethod = true
	b.Level, b.CompileID, b.OSR = int8(f.level.Read(header)), int32(f.compileID.Read(header)), int32(f.entryBCI.Read(header))
	b.DeoptHandlers = [2]uint64{f.deoptHandler.read(header, raw.Address), f.deoptMHHandler.read(header, raw.Address)}
	b.Stubs = address{offset: f.stubs}.read(header, raw.Address)
	b.OriginalPC = int(f.originalPC.Read(header))
	return b
}
