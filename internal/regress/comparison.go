package regress

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"

	"jitlens/analysis"
	"jitlens/internal/runs"
	"jitlens/recording"
)

// functionID numbers a function across all runs.
type functionID int32

const noFunction functionID = -1

// comparison holds both sides with their functions matched.
type comparison struct {
	opts Options
	// sides holds the base and the new side, and views both in the order of view.index.
	sides [2][]*view
	views []*view

	functions []*analysis.Function
	ids       map[string]functionID
	// edited holds the hot functions whose bytecode differs between the sides.
	edited map[functionID]bool
	// physical is set where only some runs are coarse, and userOnly where only some saw the kernel.
	physical, userOnly bool

	// whole is the tables of all the application's samples.
	whole []*table
	// yardstick is what each run's costs are divided by: the self cost of the steady functions, or
	// its work if steady is nil.
	yardstick  amounts
	steady     map[functionID]bool
	yardsticks int
	// variation is the typical variance from run to run, beyond sampling error, of the log of a cost of 1%.
	variation float64
}

// view is one run.
type view struct {
	run   *runs.Run
	index int
	// tested is those of application's samples that Focus and Ignore leave.
	application, tested *analysis.Profile
	// gc and traps are costs outside application.
	gc, traps analysis.Cost
	// steps holds each frame's functions, outermost first, and owners each stack's innermost one.
	steps  [][]step
	owners []functionID
}

type step struct {
	id functionID
	*analysis.Position
}

// coarseGap is the difference in the share of coarse samples at which inlined frames stop being comparable.
const coarseGap = 10

func newComparison(base, next []*runs.Run, opts Options) (*comparison, error) {
	c := &comparison{opts: opts, ids: map[string]functionID{}}
	var kernel []bool
	for i, run := range slices.Concat(base, next) {
		c.views = append(c.views, &view{run: run, index: i})
		if !run.FromPprof {
			kernel = append(kernel, !run.Profile.Recording.Info.KernelUnsampled)
		}
	}
	c.sides = [2][]*view{c.views[:len(base)], c.views[len(base):]}
	c.userOnly = slices.Contains(kernel, true) && slices.Contains(kernel, false)
	coarse := each(c.views, func(v *view) float64 {
		p := v.run.Profile
		inKernel := func(s analysis.Sample) bool { return c.userOnly && p.Leaf(s.Stack).Tier == analysis.TierKernel }
		own := p.Select(func(s analysis.Sample) bool { return p.Role(s) == analysis.RoleApplication && !inKernel(s) })
		trapped := trapTest(p)
		v.application = own.Select(func(s analysis.Sample) bool { return !trapped(s) })
		v.traps = analysis.Cost{Count: own.Total.Count - v.application.Total.Count, Weight: own.Total.Weight - v.application.Total.Weight}
		v.gc = p.Select(func(s analysis.Sample) bool { return p.Role(s) == analysis.RoleGC && !inKernel(s) }).Total
		return v.application.Account().Coarse.Percent(v.application.Total)
	})
	c.physical = slices.Max(coarse)-slices.Min(coarse) > coarseGap
	for _, v := range c.views {
		if v.application.Total.Weight == 0 {
			return nil, fmt.Errorf("%s has no samples of the application's threads; record for longer", v.run.Path)
		}
		c.matchFunctions(v)
	}
	c.whole = each(c.views, func(v *view) *table { return c.measure(v, v.application) })
	c.findEdits()
	return c, c.focus()
}

var trapEntry = regexp.MustCompile(`page_fault|mem_abort|DataAbort|^asm_(sysvec|common_interrupt)|_irq_handler$`)

// trapTest returns a test of whether a sample is in the kernel for a page fault or an interrupt rather
// than a system call. Such time depends on the machine's state, and falls on whichever method is running.
func trapTest(p *analysis.Profile) func(analysis.Sample) bool {
	entries := map[*analysis.Function]bool{}
	return func(s analysis.Sample) bool {
		inKernel := false
		for at := range p.Stack(s.Stack) {
			if at.Tier != analysis.TierKernel {
				return inKernel && at.Tier != analysis.TierNative
			}
			isEntry, known := entries[at.Function]
			if !known {
				isEntry = trapEntry.MatchString(at.Function.Name)
				entries[at.Function] = isEntry
			}
			if inKernel = true; isEntry {
				return true
			}
		}
		return false
	}
}

// each calls f for every view at once.
func each[T any](views []*view, f func(*view) T) []T {
	results := make([]T, len(views))
	var group sync.WaitGroup
	for i, v := range views {
		group.Go(func() { results[i] = f(v) })
	}
	group.Wait()
	return results
}

func (c *comparison) matchFunctions(v *view) {
	p := v.application
	rec := p.Recording
	known := map[*analysis.Function]functionID{}
	v.steps = make([][]step, len(rec.Frames))
	for frame := range v.steps {
		positions := p.Positions(int32(frame))
		for i := range slices.Backward(positions) {
			at := &positions[i]
			id, ok := known[at.Function]
			if !ok {
				id = c.identify(at.Function)
				known[at.Function] = id
			}
			if id != noFunction && (!c.physical || len(v.steps[frame]) == 0) {
				v.steps[frame] = append(v.steps[frame], step{id, at})
			}
		}
	}
	v.owners = make([]functionID, len(rec.Stacks))
	for i, node := range rec.Stacks {
		if steps := v.steps[node.Frame]; len(steps) > 0 {
			v.owners[i] = steps[len(steps)-1].id
		} else if node.Caller != recording.None {
			v.owners[i] = v.owners[node.Caller]
		} else {
			v.owners[i] = noFunction
		}
	}
}

// identify returns noFunction for what is charged to its caller: the glue of virtual calls and
// lambdas, which nobody can edit, and the inside of system calls.
func (c *comparison) identify(f *analysis.Function) functionID {
	switch {
	case f.Kind == analysis.KindDispatch, f.Kind == analysis.KindKernel, f.Kind == analysis.KindTruncated,
		strings.HasPrefix(f.Name, "[kernel"), strings.Contains(f.Class, "$$Lambda"), strings.HasPrefix(f.Class, "java.lang.invoke.LambdaForm$"):
		return noFunction
	}
	id, ok := c.ids[f.SystemName]
	if !ok {
		id = functionID(len(c.functions))
		c.ids[f.SystemName], c.functions = id, append(c.functions, f)
	}
	return id
}

func (c *comparison) focus() error {
	for _, v := range c.views {
		v.tested = v.application
	}
	for _, filter := range []struct {
		flag, pattern string
		keep          bool
	}{{"--focus", c.opts.Focus, true}, {"--ignore", c.opts.Ignore, false}} {
		if filter.pattern == "" {
			continue
		}
		matched, left := false, false
		for _, v := range c.views {
			matches := v.tested.Matching(filter.pattern)
			matched = matched || slices.ContainsFunc(v.tested.Samples, matches)
			v.tested = v.tested.Select(func(s analysis.Sample) bool { return matches(s) == filter.keep })
			left = left || len(v.tested.Samples) > 0
		}
		if !matched {
			return fmt.Errorf("%s %q matches no sampled function in any run; jitlens report lists the names", filter.flag, filter.pattern)
		}
		if !left {
			return fmt.Errorf("%s %q leaves no samples; make it narrower", filter.flag, filter.pattern)
		}
	}
	return nil
}

// reversed returns the comparison with its sides swapped.
func (c *comparison) reversed() *comparison {
	swapped := *c
	swapped.sides = [2][]*view{c.sides[1], c.sides[0]}
	return &swapped
}

// stack yields the steps of a stack, innermost first.
func (v *view) stack(stack int32) iter.Seq[step] {
	return func(yield func(step) bool) {
		for frame := range v.application.Frames(stack) {
			for _, s := range slices.Backward(v.steps[frame]) {
				if !yield(s) {
					return
				}
			}
		}
	}
}
