package infer

import (
	"iter"
	"math"

	"jitlens/internal/compiled"
	"jitlens/internal/disasm"
	"jitlens/recording"
)

// activation is one inlined copy of a method, or the compiled method itself.
type activation struct {
	method int32
	// caller is nil for the compiled method. Bci is the call in it.
	caller *activation
	bci    recording.BCI
	// firstCallee starts the list of the activations under this one that some PC record names.
	firstCallee, sibling *activation
	// records lists the PC records that lie in this activation itself.
	records []int32
}

// compilation is a piece of code with the tree of what was inlined into it.
type compilation struct {
	compiled.Code
	root *activation
	// activations parallels Scopes.
	activations []*activation

	// layout is filled in only when a move is near.
	layout compiled.Layout

	verdicts map[question]verdict
}

func newCompilation(code compiled.Code) *compilation {
	c := &compilation{Code: code, root: &activation{method: code.Method}, activations: make([]*activation, len(code.Scopes)), verdicts: map[question]verdict{}}
	for i, scope := range code.Scopes {
		c.activations[i] = c.root
		if scope.Caller != recording.None {
			c.activations[i] = c.activations[scope.Caller].callee(code.Scopes[scope.Caller].BCI, scope.Method)
		}
	}
	for i, pc := range code.PCs {
		if pc.Scope != recording.None {
			a := c.activations[pc.Scope]
			a.records = append(a.records, int32(i))
		}
	}
	return c
}

// callee finds or adds an activation.
func (a *activation) callee(bci recording.BCI, method int32) *activation {
	for callee := a.firstCallee; callee != nil; callee = callee.sibling {
		if callee.bci == bci && callee.method == method {
			return callee
		}
	}
	a.firstCallee = &activation{method: method, caller: a, bci: bci, sibling: a.firstCallee}
	return a.firstCallee
}

// chain returns the inline chain of one of the activation's bytecodes, innermost first.
func (a *activation) chain(bci recording.BCI) []recording.Scope {
	chain := []recording.Scope{{Method: a.method, BCI: bci}}
	for ; a.caller != nil; a = a.caller {
		chain = append(chain, recording.Scope{Method: a.caller.method, BCI: a.bci})
	}
	return chain
}

// recorded yields the instructions that end at a record of a bytecode. Only those are sure to come
// from it: a record also covers the instructions before that have lost their scope.
func (c *compilation) recorded(a *activation, bci recording.BCI) iter.Seq[disasm.Step] {
	return func(yield func(disasm.Step) bool) {
		for _, record := range a.records {
			if pc := c.PCs[record]; c.Scopes[pc.Scope].BCI == bci {
				if step, ok := c.Before(pc.Offset); ok && !yield(step) {
					return
				}
			}
		}
	}
}

// calls reports whether the code really calls out at a call site, and so did not inline it.
func (c *compilation) calls(a *activation, bci recording.BCI) bool {
	for step := range c.recorded(a, bci) {
		if step.Flow == disasm.Call && c.CallsMethod(step) {
			return true
		}
	}
	return false
}

// region is some bytecode of an activation, with all that is inlined there.
type region struct {
	*activation
	span
}

func (c *compilation) whole() region { return region{c.root, span{recording.NoBCI, math.MaxInt32}} }

func (c *compilation) has(r region, scope int32) bool {
	for ; scope != recording.None; scope = c.Scopes[scope].Caller {
		if c.activations[scope] == r.activation {
			return r.has(c.Scopes[scope].BCI)
		}
	}
	return false
}

// loopAround returns the innermost loop of the bytecode that holds all the scopes, or else the whole.
func (x *Inferrer) loopAround(c *compilation, scopes ...int32) region {
	for scope := scopes[0]; scope != recording.None; scope = c.Scopes[scope].Caller {
	loops:
		for _, loop := range x.body(c.Scopes[scope].Method).loops {
			r := region{c.activations[scope], loop}
			for _, other := range scopes {
				if !c.has(r, other) {
					continue loops
				}
			}
			return r
		}
	}
	return c.whole()
}

// regionOf returns the bytecode that an instruction must have come from, and the machine code that
// came from the same. An instruction in a loop comes from that loop: the JIT moves work out of
// loops, never into them.
func (x *Inferrer) regionOf(c *compilation, step disasm.Step) (region, *disasm.Loop) {
	if c.layout.Lines == nil {
		c.layout = c.Layout()
	}
	lines := c.layout.Lines
	line := disasm.LineAt(lines, step.Offset)
	for i, loop := range c.layout.Loops {
		if !loop.Has(line) {
			continue
		}
		var scopes []int32
		for _, pc := range c.PCs[c.RecordFrom(lines[loop.First()].End()):c.RecordFrom(lines[loop.Last()].End()+1)] {
			if pc.Scope != recording.None && loop.Has(disasm.LineAt(lines, pc.Offset-1)) {
				scopes = append(scopes, pc.Scope)
			}
		}
		if scopes != nil {
			return x.loopAround(c, scopes...), &c.layout.Loops[i]
		}
	}
	return c.whole(), nil
}
