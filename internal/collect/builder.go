// Package collect gathers unwound samples into a recording.
package collect

import (
	"cmp"
	"time"

	"jitlens/capture"
	"jitlens/internal/stacktree"
	"jitlens/internal/version"
	"jitlens/recording"
	"jitlens/symbolize"
	"jitlens/symbolize/native"
)

// Builder builds one recording. It keeps what its samples refer to, so a CodeMap may forget code
// meanwhile. Use it on the goroutine that owns the CodeMaps.
type Builder struct {
	// Info is copied into the recording, and may be filled in at any time before Finish.
	Info recording.Info

	start     symbolize.Timestamp
	rec       recording.Recording
	processes table[*Process]
	threads   table[*Thread]
	frames    map[uint64]int32
	symbols   table[*native.Symbol]
	classes   table[*capture.Class]
	methods   table[*symbolize.Method]
	code      map[*symbolize.Code]int32
	stacks    stacktree.Tree
	scratch   symbolize.Table
	// last holds a thread's previous stack, root first, which the next one mostly shares. Threads
	// share the places, so that those which have ended cost nothing.
	last [256][]stackedFrame
}

type stackedFrame struct {
	frame symbolize.Frame
	stack int32
}

// table numbers values in the order they are first seen.
type table[T comparable] struct {
	index map[T]int32
	list  []T
}

func (t *table[T]) add(value T) int32 {
	i, ok := t.index[value]
	if !ok {
		if t.index == nil {
			t.index = map[T]int32{}
		}
		i = int32(len(t.list))
		t.index[value], t.list = i, append(t.list, value)
	}
	return i
}

// NewBuilder starts a recording whose Info.Start is start on the samples' clock.
func NewBuilder(start symbolize.Timestamp) *Builder {
	return &Builder{start: start, frames: map[uint64]int32{}, code: map[*symbolize.Code]int32{}}
}

func (b *Builder) since(at symbolize.Timestamp) time.Duration { return time.Duration(at - b.start) }

// AddSample adds a sample of Info.Events[event]. Its frames, leaf first, are not kept.
func (b *Builder) AddSample(thread *Thread, at symbolize.Timestamp, event int, weight uint64, frames []symbolize.Frame) {
	if len(frames) == 0 {
		frames = []symbolize.Frame{{Kind: recording.FrameTruncated}}
	}
	id := b.threads.add(thread)
	last := &b.last[int(id)%len(b.last)]
	path, stack := *last, int32(recording.None)
	for depth := range frames {
		frame := &frames[len(frames)-1-depth]
		if depth >= len(path) || path[depth].frame != *frame {
			path = append(path[:depth], stackedFrame{*frame, b.stacks.Add(b.frame(thread.Process, frame), stack)})
		}
		stack = path[depth].stack
	}
	*last = path
	b.rec.Samples.Add(recording.Sample{Time: b.since(at), Thread: id, Stack: stack, Event: int32(event), Weight: weight})
}

// Samples returns the number of samples so far.
func (b *Builder) Samples() int { return b.rec.Samples.Len() }

func (b *Builder) frame(process *Process, f *symbolize.Frame) int32 {
	frame := recording.Frame{Kind: f.Kind, Ref: recording.None}
	switch f.Kind {
	case recording.FrameCode:
		frame.Ref = b.addCode(process, f.Code)
		b.keepDetail(frame.Ref, f.Code)
		if f.Code.Kind != recording.CodeInterpreter {
			frame.Return, frame.Offset = f.Return, int32(f.PC-f.Code.Address)
		}
	case recording.FrameInterpreted:
		frame.Ref, frame.Return, frame.Offset = b.methods.add(f.Method), f.Return, int32(f.BCI)
	case recording.FrameNative, recording.FrameKernel:
		frame.Ref = b.symbols.add(f.Symbol)
	}
	// A map takes one word several times as fast as a struct.
	key := uint64(uint32(frame.Offset))<<32 | uint64(uint32(frame.Ref)<<4) | uint64(frame.Kind)<<1
	if frame.Return {
		key |= 1
	}
	i, ok := b.frames[key]
	if !ok {
		i = int32(len(b.rec.Frames))
		b.frames[key], b.rec.Frames = i, append(b.rec.Frames, frame)
	}
	return i
}

// Finish returns the recording. The builder must not be used afterwards.
func (b *Builder) Finish() *recording.Recording {
	rec := &b.rec
	rec.Info = b.Info
	rec.Info.Producer = version.Number
	rec.Stacks = b.stacks.Nodes
	for code, i := range b.code {
		b.noteUnload(i, code)
	}
	for _, t := range b.threads.list {
		name := cmp.Or(t.JavaName, t.KernelName, t.Process.Name)
		rec.Threads = append(rec.Threads, recording.Thread{Process: b.processes.add(t.Process), TID: t.TID, Name: name})
	}
	for _, p := range b.processes.list {
		rec.Processes = append(rec.Processes, recording.Process{PID: p.PID, Name: p.Name, Profiler: p.Profiler, JVM: describeJVM(p.Code)})
	}
	rec.Symbols = make([]recording.Symbol, len(b.symbols.list))
	for i, symbol := range b.symbols.list {
		if symbol != nil {
			rec.Symbols[i] = recording.Symbol(*symbol)
		}
	}
	b.finishMethods()
	return rec
}

func describeJVM(code *symbolize.CodeMap) *recording.JVM {
	if code == nil || code.Process() == nil {
		return nil
	}
	jvm := &recording.JVM{Name: code.Process().VMName, Version: code.Process().VMVersion, Attached: code.Process().Attached}
	if started := code.Started(); started != nil {
		jvm.Flags = started.Flags
	}
	return jvm
}
