package recording

import (
	"encoding/binary"
	"maps"
	"math/bits"
	"reflect"
	"slices"

	"jitlens/internal/wire"
)

type encoder struct {
	bytes []byte
	// memory is what the rows so far take once they are decoded.
	memory int
}

// countRows starts a list that the decoder allocates as Ts.
func countRows[T any](e *encoder, n int) {
	e.memory += n * sizeOf[T]()
	e.count(n)
}

// sizeOf allows for a reader whose words are larger than ours.
func sizeOf[T any]() int { return int(reflect.TypeFor[T]().Size()) * (64 / bits.UintSize) }

func (e *encoder) ints(values ...int64) {
	for _, v := range values {
		e.bytes = binary.AppendVarint(e.bytes, v)
	}
}

func (e *encoder) count(n int) { e.bytes = binary.AppendUvarint(e.bytes, uint64(n)) }

func (e *encoder) texts(texts ...string) {
	for _, text := range texts {
		e.bytes = wire.AppendBlob(e.bytes, text)
	}
}

func (e *encoder) blob(b []byte) { e.bytes = wire.AppendBlob(e.bytes, b) }

// flags packs booleans into one number, the first lowest.
func (e *encoder) flags(flags ...bool) {
	var packed int
	for i, set := range flags {
		if set {
			packed |= 1 << i
		}
	}
	e.count(packed)
}

// tableChunks splits a table so that each chunk is up to about a megabyte.
func tableChunks[T any](kind chunkKind, rows []T, rowsPerChunk int, encodeRow func(e *encoder, row, previous *T)) (chunks []chunk) {
	for part := range slices.Chunk(rows, rowsPerChunk) {
		chunks = append(chunks, chunk{kind, func(e *encoder) {
			countRows[T](e, len(part))
			previous := new(T)
			for i := range part {
				encodeRow(e, &part[i], previous)
				previous = &part[i]
			}
		}})
	}
	return chunks
}

func (r *Recording) chunks() []chunk {
	classes, pools := r.splitClasses()
	chunks := slices.Concat(
		[]chunk{{chunkInfo, func(e *encoder) { e.info(&r.Info) }}},
		tableChunks(chunkProcesses, r.Processes, 1<<12, (*encoder).process),
		tableChunks(chunkThreads, r.Threads, 1<<15, (*encoder).thread),
		tableChunks(chunkClasses, classes, 1<<12, (*encoder).class),
		tableChunks(chunkMethods, r.Methods, 1<<11, (*encoder).method),
		tableChunks(chunkCode, r.outlineCode(), 1<<12, (*encoder).code),
		tableChunks(chunkSymbols, r.Symbols, 1<<13, (*encoder).symbol),
		tableChunks(chunkFrames, r.Frames, 1<<17, (*encoder).frame),
		tableChunks(chunkStacks, r.Stacks, 1<<16, (*encoder).stack),
		[]chunk{{chunkInferences, func(e *encoder) { e.inferences(&r.Inferences) }}},
	)
	for _, samples := range r.Samples.chunks {
		chunks = append(chunks, chunk{chunkSamples, func(e *encoder) { e.bytes = append(e.bytes, samples...) }})
	}
	return slices.Concat(
		chunks,
		tableChunks(chunkPools, pools, 1<<8, (*encoder).pool),
		tableChunks(chunkCodeDetails, r.codeDetails(), 1<<8, (*encoder).codeDetail),
		[]chunk{{chunkEnd, func(*encoder) {}}},
	)
}

func (e *encoder) info(info *Info) {
	e.texts(info.Producer, info.Source, info.Arch)
	e.ints(info.Start.Unix(), int64(info.Start.Nanosecond()), int64(info.Duration), int64(info.Lost), int64(info.UserCPU), int64(info.SystemCPU))
	e.flags(info.KernelUnsampled)
	countRows[Event](e, len(info.Events))
	for _, event := range info.Events {
		e.texts(event.Name, event.Unit)
		e.ints(int64(event.Period))
	}
	countRows[string](e, len(info.Notes))
	e.texts(info.Notes...)
}

func (e *encoder) process(p, _ *Process) {
	e.ints(int64(p.PID))
	e.texts(p.Name)
	e.flags(p.Profiler, p.JVM != nil, p.JVM != nil && p.JVM.Attached)
	if p.JVM == nil {
		return
	}
	e.texts(p.JVM.Name, p.JVM.Version)
	e.count(len(p.JVM.Flags))
	for _, name := range slices.Sorted(maps.Keys(p.JVM.Flags)) {
		e.texts(name)
		e.ints(p.JVM.Flags[name])
	}
}

func (e *encoder) thread(t, _ *Thread) {
	e.ints(int64(t.Process), int64(t.TID))
	e.texts(t.Name)
}

func (e *encoder) class(c, _ *Class) {
	e.texts(c.Name, c.SourceFile, c.SMAP)
	e.blob(c.ConstantPool)
}

func (e *encoder) method(m, _ *Method) {
	e.ints(int64(m.Class), int64(m.Modifiers))
	e.texts(m.Name, m.Descriptor, m.File)
	e.blob(m.Bytecode)
	countRows[LineEntry](e, len(m.Lines))
	var last LineEntry
	for _, line := range m.Lines {
		e.ints(int64(line.Start-last.Start), int64(line.Line-last.Line))
		last = line
	}
}

func (e *encoder) pool(p, _ *pool) {
	e.ints(int64(p.class))
	e.blob(p.bytes)
}

func (e *encoder) code(c, previous *outlinedCode) {
	e.ints(int64(c.Process), int64(c.Kind), int64(c.Method), int64(c.Address-previous.Address), int64(c.Size),
		int64(c.Loaded-previous.Loaded), int64(c.Unloaded), int64(c.Level), int64(c.CompileID), int64(c.OSR))
	e.texts(c.Name)
	e.flags(c.Coarse, c.Thumb, c.Forward)
	pcs, scopes := c.tables()
	e.pcs(pcs)
	e.scopes(scopes)
}

func (e *encoder) codeDetail(d, _ *codeDetail) {
	e.ints(int64(d.code))
	e.blob(d.bytes)
	e.pcs(d.pcs)
	e.scopes(d.scopes)
}

func (e *encoder) inferences(inferences *Inferences) {
	e.texts(inferences.By)
	countRows[Inference](e, len(inferences.Frames))
	for _, inference := range inferences.Frames {
		e.ints(int64(inference.Frame))
		e.scopes(inference.Chain)
	}
}

func (e *encoder) pcs(pcs []PCRecord) {
	countRows[PCRecord](e, len(pcs))
	var last PCRecord
	for _, pc := range pcs {
		e.ints(int64(pc.Offset-last.Offset), int64(pc.Scope-last.Scope))
		last = pc
	}
}

func (e *encoder) scopes(scopes []Scope) {
	countRows[Scope](e, len(scopes))
	var before Scope
	for _, scope := range scopes {
		e.ints(int64(scope.Method-before.Method), int64(scope.BCI), int64(scope.Line), int64(scope.Caller-before.Caller))
		before = scope
	}
}

func (e *encoder) symbol(s, _ *Symbol) { e.texts(s.Name, s.Module, s.BuildID) }

func (e *encoder) frame(f, _ *Frame) {
	e.flags(f.Return)
	e.ints(int64(f.Kind), int64(f.Ref), int64(f.Offset))
}

func (e *encoder) stack(s, previous *Stack) { e.ints(int64(s.Frame), int64(s.Caller-previous.Caller)) }
