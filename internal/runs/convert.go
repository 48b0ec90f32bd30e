package runs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"jitlens/analysis"
	"jitlens/internal/stacktree"
	"jitlens/pprofexport"
	"jitlens/recording"
)

// converter rebuilds what it can of a recording: every location becomes a frame of its own.
type converter struct {
	rec     *recording.Recording
	methods map[*profile.Function]int32
	frames  map[*profile.Location]int32
	stacks  stacktree.Tree
	// calls counts the nodes of stacks, with their inlined frames.
	calls   int
	threads map[recording.Thread]int32
}

func convert(p *profile.Profile) (*recording.Recording, error) {
	weight, err := p.SampleIndexByName("")
	if err != nil || len(p.SampleType) == 0 {
		return nil, errors.New("it has no sample type")
	}
	count := slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == "samples" })
	event := recording.Event{Name: p.SampleType[weight].Type, Unit: p.SampleType[weight].Unit, Period: uint64(max(p.Period, 0))}
	if count < 0 && event.Period == 0 {
		return nil, errors.New("it has neither sample counts nor a period, so its sampling error is unknown")
	}
	c := converter{
		rec: &recording.Recording{
			Info:      recording.Info{Start: time.Unix(0, p.TimeNanos), Duration: time.Duration(p.DurationNanos), Events: []recording.Event{event}},
			Processes: []recording.Process{{}},
		},
		methods: map[*profile.Function]int32{}, frames: map[*profile.Location]int32{},
		threads: map[recording.Thread]int32{},
	}
	for _, s := range p.Sample {
		total := s.Value[weight]
		if total < 0 {
			return nil, errors.New("it has negative values, like a difference of two profiles")
		}
		if total == 0 || len(s.Location) == 0 {
			continue
		}
		var n int64
		if count >= 0 {
			n = max(1, s.Value[count])
		} else {
			n = max(1, total/p.Period)
		}
		if len(s.Location) > recording.MaxDepth {
			return nil, fmt.Errorf("it has a stack of %d frames, and the limit is %d", len(s.Location), recording.MaxDepth)
		}
		sample := recording.Sample{Thread: c.thread(s), Stack: c.stack(s), Weight: uint64(total/n + total%n)}
		if n > int64(maxPprofSamples-c.rec.Samples.Len()) || c.calls > maxPprofCalls {
			return nil, errPprofTooLarge
		}
		for range n {
			c.rec.Samples.Add(sample)
			sample.Weight = uint64(total / n)
		}
	}
	c.rec.Stacks = c.stacks.Nodes
	for _, method := range c.rec.Methods {
		slices.SortStableFunc(method.Lines, func(a, b recording.LineEntry) int { return cmp.Compare(a.Start, b.Start) })
	}
	return c.rec, nil
}

func label(s *profile.Sample, key string) string { return strings.Join(s.Label[key], ",") }

func push[T any](table *[]T, value T) int32 {
	*table = append(*table, value)
	return int32(len(*table) - 1)
}

func (c *converter) thread(s *profile.Sample) int32 {
	tid, _ := strconv.ParseInt(label(s, "tid"), 10, 32)
	thread := recording.Thread{TID: int32(tid), Name: label(s, "thread")}
	if _, ok := c.threads[thread]; !ok {
		c.threads[thread] = push(&c.rec.Threads, thread)
	}
	return c.threads[thread]
}

func (c *converter) stack(s *profile.Sample) int32 {
	stack := int32(recording.None)
	for _, location := range slices.Backward(s.Location) {
		if _, ok := c.frames[location]; !ok {
			c.frames[location] = push(&c.rec.Frames, c.frame(location))
		}
		known := len(c.stacks.Nodes)
		if stack = c.stacks.Add(c.frames[location], stack); int(stack) == known {
			c.calls += max(1, len(location.Line))
		}
	}
	if leaf := c.rec.Frames[c.stacks.Nodes[stack].Frame]; leaf.Kind == recording.FrameCode {
		code := &c.rec.Code[leaf.Ref]
		code.Coarse = label(s, "precision") == "coarse"
		if level, ok := tierLevels[label(s, "tier")]; ok {
			code.Level = level
		}
	}
	return stack
}

var tierLevels = map[string]recording.Level{"native": 0, "c1": 3, "c2": 4}

func (c *converter) frame(location *profile.Location) recording.Frame {
	var module, name string
	if location.Mapping != nil {
		module = location.Mapping.File
	}
	hasLines := len(location.Line) > 1
	if len(location.Line) > 0 {
		f := location.Line[0].Function
		name, hasLines = f.Name, hasLines || f.Filename != "" || jvmName.MatchString(f.SystemName)
	}
	code := recording.Code{Kind: recording.CodeStub, Method: recording.None, Name: name, Level: recording.UnknownLevel, OSR: recording.NoBCI}
	switch generated := module == pprofexport.JITMapping; {
	case hasLines && generated && location.Address == 0:
		line := location.Line[0]
		index, bci := c.method(line.Function), recording.BCI(line.Column-1)
		if method := &c.rec.Methods[index]; bci >= 0 {
			method.Lines = append(method.Lines, recording.LineEntry{Start: bci, Line: int32(line.Line)})
		}
		return recording.Frame{Kind: recording.FrameInterpreted, Ref: index, Offset: int32(bci)}
	case hasLines:
		for i, line := range slices.Backward(location.Line) {
			scope := recording.Scope{Method: c.method(line.Function), BCI: recording.NoBCI, Line: int32(line.Line), Caller: int32(len(location.Line) - 2 - i)}
			code.Scopes = append(code.Scopes, scope)
		}
		code.Kind, code.Method, code.Name = recording.CodeCompiled, code.Scopes[0].Method, ""
		code.PCs = []recording.PCRecord{{Scope: int32(len(code.Scopes) - 1)}}
	case name == analysis.TruncatedName:
		return recording.Frame{Kind: recording.FrameTruncated}
	case generated && name == analysis.InterpreterName:
		code.Kind = recording.CodeInterpreter
	case strings.HasPrefix(module, "[kernel"):
		return recording.Frame{Kind: recording.FrameKernel, Ref: push(&c.rec.Symbols, recording.Symbol{Name: name, Module: module})}
	case !generated:
		return recording.Frame{Kind: recording.FrameNative, Ref: push(&c.rec.Symbols, recording.Symbol{Name: name, Module: module})}
	}
	return recording.Frame{Kind: recording.FrameCode, Ref: push(&c.rec.Code, code)}
}

var jvmName = regexp.MustCompile(`^([^. ]+)\.([^.(]+)(\(\S*\)\S+)$`)

func (c *converter) method(f *profile.Function) int32 {
	if index, ok := c.methods[f]; ok {
		return index
	}
	method := recording.Method{Class: recording.None, Name: cmp.Or(f.SystemName, f.Name), File: f.Filename}
	if parts := jvmName.FindStringSubmatch(f.SystemName); parts != nil {
		class := recording.Class{Name: parts[1]}
		if f.Filename != "" {
			class.SourceFile = path.Base(f.Filename)
		}
		method = recording.Method{Class: push(&c.rec.Classes, class), Name: parts[2], Descriptor: parts[3]}
		method.Lines = []recording.LineEntry{{Line: int32(f.StartLine)}}
	}
	c.methods[f] = push(&c.rec.Methods, method)
	return c.methods[f]
}
