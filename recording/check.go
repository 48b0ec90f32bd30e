package recording

import (
	"errors"
	"fmt"
	"slices"
)

// MaxDepth is the most frames that a stack may have, and MaxInlineDepth the most that an inline chain may.
const (
	MaxDepth       = 1 << 14
	MaxInlineDepth = 1 << 10
)

func within(index int32, length int) bool { return index >= 0 && int(index) < length }

func withinOrNone(index int32, length int) bool { return index == None || within(index, length) }

func checkRows[T any](name string, table []T, valid func(*T) bool) error {
	for i := range table {
		if !valid(&table[i]) {
			return fmt.Errorf("%s %d refers to nothing, or is nested too deeply", name, i)
		}
	}
	return nil
}

// depths checks a tree whose nodes are added after their parents.
type depths []uint16

func (d *depths) add(parent int32, limit uint16) bool {
	depth := uint16(1)
	if within(parent, len(*d)) {
		depth += (*d)[parent]
	} else if parent != None {
		return false
	}
	*d = append(*d, depth)
	return depth <= limit
}

func (r *Recording) check() error {
	stacks, scopes := make(depths, 0, len(r.Stacks)), depths{}
	if err := errors.Join(
		checkRows("thread", r.Threads, func(t *Thread) bool { return within(t.Process, len(r.Processes)) }),
		checkRows("method", r.Methods, func(m *Method) bool { return withinOrNone(m.Class, len(r.Classes)) }),
		checkRows("code", r.Code, func(c *Code) bool { return r.validCode(c, &scopes) }),
		checkRows("frame", r.Frames, r.validFrame),
		checkRows("inference", r.Inferences.Frames, r.validInference),
		checkRows("stack", r.Stacks, func(s *Stack) bool { return within(s.Frame, len(r.Frames)) && stacks.add(s.Caller, MaxDepth) }),
	); err != nil {
		return err
	}
	for s := range r.Samples.All() {
		if !within(s.Thread, len(r.Threads)) || !within(s.Stack, len(r.Stacks)) || !within(s.Event, len(r.Info.Events)) {
			return errors.New("a sample refers to nothing")
		}
	}
	return nil
}

func (r *Recording) validCode(c *Code, scopes *depths) bool {
	*scopes = (*scopes)[:0]
	for _, scope := range c.Scopes {
		if !withinOrNone(scope.Method, len(r.Methods)) || !scopes.add(scope.Caller, MaxInlineDepth) {
			return false
		}
	}
	for _, pc := range c.PCs {
		if !withinOrNone(pc.Scope, len(c.Scopes)) {
			return false
		}
	}
	return c.Kind <= CodeInterpreter && within(c.Process, len(r.Processes)) && withinOrNone(c.Method, len(r.Methods))
}

func (r *Recording) validInference(i *Inference) bool {
	return within(i.Frame, len(r.Frames)) && len(i.Chain) > 0 && len(i.Chain) <= MaxInlineDepth &&
		!slices.ContainsFunc(i.Chain, func(s Scope) bool { return !withinOrNone(s.Method, len(r.Methods)) })
}

func (r *Recording) validFrame(f *Frame) bool {
	switch f.Kind {
	case FrameCode:
		return within(f.Ref, len(r.Code))
	case FrameInterpreted:
		return within(f.Ref, len(r.Methods))
	case FrameNative, FrameKernel:
		return within(f.Ref, len(r.Symbols))
	}
	return f.Kind == FrameUnknown || f.Kind == FrameTruncated
}
