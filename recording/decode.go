package recording

import (
	"reflect"
	"slices"
	"time"

	"jitlens/internal/wire"
)

// decoder mirrors encoder, method for method.
type decoder struct {
	wire.Cursor
	// memory is what further rows may take. It is negative once some were refused.
	memory int64
}

func (d *decoder) int32() int32 { return int32(d.Varint()) }

func (d *decoder) duration() time.Duration { return time.Duration(d.Varint()) }

func (d *decoder) flags(flags ...*bool) {
	bits := d.Uvarint()
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

// rows allocates a list whose rows take at least size bytes each. An empty one is nil.
func rows[T any](d *decoder, size int) []T {
	n := d.Count(size)
	if d.memory -= int64(n) * int64(reflect.TypeFor[T]().Size()); n == 0 || d.memory < 0 {
		return nil
	}
	return make([]T, n)
}

func decodeTable[T any](d *decoder, rowSize int, decodeRow func(d *decoder, row, previous *T)) []T {
	table, previous := rows[T](d, rowSize), new(T)
	for i := range table {
		decodeRow(d, &table[i], previous)
		previous = &table[i]
	}
	return table
}

// part is what one chunk holds.
type part struct {
	Recording
	pools   []pool
	details []codeDetail
}

// decodeChunk skips a kind from a later release.
func (r *part) decodeChunk(kind chunkKind, content []byte, memory int64) error {
	d := &decoder{wire.NewCursor(content), memory}
	switch kind {
	case chunkInfo:
		d.info(&r.Info)
	case chunkProcesses:
		r.Processes = decodeTable(d, 3, (*decoder).process)
	case chunkThreads:
		r.Threads = decodeTable(d, 3, (*decoder).thread)
	case chunkClasses:
		r.Classes = decodeTable(d, 4, (*decoder).class)
	case chunkMethods:
		r.Methods = decodeTable(d, 7, (*decoder).method)
	case chunkCode:
		r.Code = decodeTable(d, 14, (*decoder).code)
	case chunkSymbols:
		r.Symbols = decodeTable(d, 3, (*decoder).symbol)
	case chunkFrames:
		r.Frames = decodeTable(d, 4, (*decoder).frame)
	case chunkStacks:
		r.Stacks = decodeTable(d, 2, (*decoder).stack)
	case chunkInferences:
		r.Inferences = Inferences{By: d.Text(), Frames: decodeTable(d, 6, (*decoder).inference)}
	case chunkPools:
		r.pools = decodeTable(d, 2, (*decoder).pool)
	case chunkCodeDetails:
		r.details = decodeTable(d, 4, (*decoder).codeDetail)
	case chunkSamples:
		r.Samples.chunks = [][]byte{content}
		for s := new(Sample); d.Len() > 0; r.Samples.count++ {
			s.advance(&d.Cursor)
		}
	}
	if d.memory < 0 {
		return errTooDense
	}
	return d.Err()
}

func concat[T any](parts []*part, table func(*Recording) []T) []T {
	tables := make([][]T, len(parts))
	for i, part := range parts {
		tables[i] = table(&part.Recording)
	}
	return slices.Concat(tables...)
}

// join puts decoded chunks together. The first holds the Info.
func join(parts []*part) *Recording {
	r := &Recording{
		Processes: concat(parts, func(p *Recording) []Process { return p.Processes }),
		Threads:   concat(parts, func(p *Recording) []Thread { return p.Threads }),
		Classes:   concat(parts, func(p *Recording) []Class { return p.Classes }),
		Methods:   concat(parts, func(p *Recording) []Method { return p.Methods }),
		Code:      concat(parts, func(p *Recording) []Code { return p.Code }),
		Symbols:   concat(parts, func(p *Recording) []Symbol { return p.Symbols }),
		Frames:    concat(parts, func(p *Recording) []Frame { return p.Frames }),
		Stacks:    concat(parts, func(p *Recording) []Stack { return p.Stacks }),
	}
	for i, part := range parts {
		if i == 0 {
			r.Info = part.Info
		}
		if part.Inferences.By != "" {
			r.Inferences = part.Inferences
		}
		r.Samples.chunks = append(r.Samples.chunks, part.Samples.chunks...)
		r.Samples.count += part.Samples.count
	}
	return r
}

func (d *decoder) info(info *Info) {
	info.Producer, info.Source, info.Arch = d.Text(), d.Text(), d.Text()
	info.Start = time.Unix(d.Varint(), d.Varint())
	info.Duration, info.Lost, info.UserCPU, info.SystemCPU = d.duration(), uint64(d.Varint()), d.duration(), d.duration()
	d.flags(&info.KernelUnsampled)
	info.Events = rows[Event](d, 3)
	for i := range info.Events {
		info.Events[i] = Event{d.Text(), d.Text(), uint64(d.Varint())}
	}
	info.Notes = rows[string](d, 1)
	for i := range info.Notes {
		info.Notes[i] = d.Text()
	}
}

func (d *decoder) process(p, _ *Process) {
	p.PID, p.Name = d.int32(), d.Text()
	var isJVM, attached bool
	if d.flags(&p.Profiler, &isJVM, &attached); !isJVM {
		return
	}
	p.JVM = &JVM{Name: d.Text(), Version: d.Text(), Attached: attached, Flags: map[string]int64{}}
	for range d.Count(2) {
		name := d.Text()
		p.JVM.Flags[name] = d.Varint()
	}
}

func (d *decoder) thread(t, _ *Thread) { *t = Thread{d.int32(), d.int32(), d.Text()} }

func (d *decoder) class(c, _ *Class) { *c = Class{d.Text(), d.Text(), d.Text(), d.Blob()} }

func (d *decoder) method(m, _ *Method) {
	m.Class, m.Modifiers = d.int32(), uint16(d.Varint())
	m.Name, m.Descriptor, m.File, m.Bytecode = d.Text(), d.Text(), d.Text(), d.Blob()
	m.Lines = rows[LineEntry](d, 2)
	var last LineEntry
	for i := range m.Lines {
		last = LineEntry{last.Start + BCI(d.Varint()), last.Line + d.int32()}
		m.Lines[i] = last
	}
}

func (d *decoder) code(c, previous *Code) {
	c.Process, c.Kind, c.Method = d.int32(), CodeKind(d.Varint()), d.int32()
	c.Address, c.Size = previous.Address+uint64(d.Varint()), uint32(d.Varint())
	c.Loaded, c.Unloaded = previous.Loaded+d.duration(), d.duration()
	c.Level, c.CompileID, c.OSR, c.Name = Level(d.Varint()), d.int32(), BCI(d.Varint()), d.Text()
	d.flags(&c.Coarse, &c.Thumb, &c.Forward)
	c.PCs, c.Scopes = d.pcs(), d.scopes()
}

func (d *decoder) pool(p, _ *pool) { *p = pool{d.int32(), d.Blob()} }

func (d *decoder) codeDetail(c, _ *codeDetail) {
	*c = codeDetail{d.int32(), d.Blob(), d.pcs(), d.scopes()}
}

func (d *decoder) inference(i, _ *Inference) { *i = Inference{d.int32(), d.scopes()} }

func (d *decoder) pcs() []PCRecord {
	pcs := rows[PCRecord](d, 2)
	var last PCRecord
	for i := range pcs {
		last = PCRecord{last.Offset + d.int32(), last.Scope + d.int32()}
		pcs[i] = last
	}
	return pcs
}

func (d *decoder) scopes() []Scope {
	scopes := rows[Scope](d, 4)
	var scope Scope
	for i := range scopes {
		scope = Scope{scope.Method + d.int32(), BCI(d.Varint()), d.int32(), scope.Caller + d.int32()}
		scopes[i] = scope
	}
	return scopes
}

func (d *decoder) symbol(s, _ *Symbol) { *s = Symbol{d.Text(), d.Text(), d.Text()} }

func (d *decoder) frame(f, _ *Frame) {
	d.flags(&f.Return)
	f.Kind, f.Ref, f.Offset = FrameKind(d.Varint()), d.int32(), d.int32()
}

func (d *decoder) stack(s, previous *Stack) { *s = Stack{d.int32(), previous.Caller + d.int32()} }
