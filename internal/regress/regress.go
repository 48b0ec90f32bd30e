// Package regress compares two sets of runs, and says which method and line got slower, and
// whether the JIT is why. Start with [Compare].
//
// Runs differ in length, rate and the speed of their machine, so a method's cost is measured
// against a yardstick from the same run: the methods that did not change. Every method is tested
// against a model of the noise. The change that explains most is then reported and its samples
// are set aside, so that its callers and callees are not reported again.
package regress

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"jitlens/internal/runs"
)

// Options says what counts as a regression.
type Options struct {
	// Threshold is the least growth of a method's cost, in percent.
	Threshold float64
	// MinImpact is the least growth in percent of the whole base.
	MinImpact float64
	// Focus and Ignore are as in [analysis.Filter]. They limit what is tested but not the
	// yardstick, and need to match on one side only.
	Focus, Ignore string
}

// The defaults of the command.
const (
	DefaultThreshold = 5
	DefaultMinImpact = 1
)

// enoughRuns is the fewest on each side with which a rank test can be significant.
const enoughRuns = 4

// Compare compares the runs of two sides.
func Compare(base, next []*runs.Run, opts Options) (*Result, error) {
	if err := check(base, next, opts); err != nil {
		return nil, err
	}
	c, err := newComparison(base, next, opts)
	if err != nil {
		return nil, err
	}
	result := &Result{
		Event: base[0].Profile.Event.Name, PerOp: base[0].Ops != 0, Physical: c.physical,
		Regressions: []Change{}, Improvements: []Change{}, Moved: []Change{}, JIT: []Cause{},
	}
	c.chooseYardstick()
	causes := c.findCauses()
	even := c.evenChange()
	// What slows a whole program is no slow machine if the JIT is seen to have changed.
	jitExplains := even != nil && even.Value > 0 && slices.ContainsFunc(causes, func(cause cause) bool { return cause.share >= sweepingCause })
	if jitExplains || result.PerOp && c.yardsticks < fewestYardsticks {
		c.useWork()
	} else {
		result.Even = even
	}

	search := newSearch(c, causes)
	result.Regressions, result.Moved = search.run()
	result.Tested, result.Detectable = search.methods, search.detectable()
	for _, cause := range causes {
		if cause.share >= notableCause && !search.blamed[cause.Cause] {
			result.JIT = append(result.JIT, cause.Cause)
		}
	}
	improvements, _ := newSearch(c.reversed(), nil).run()
	for _, change := range improvements {
		result.Improvements = append(result.Improvements, change.reversed(c.sizeOfNew()))
	}
	result.Base, result.New = c.describe(c.sides[0]), c.describe(c.sides[1])
	result.Notes = c.notes(result)

	switch {
	case len(result.Regressions) > 0:
		result.Verdict = Regression
	case result.Even != nil && result.Even.Value > 0:
		result.Verdict = EvenlySlower
	case min(len(base), len(next)) < enoughRuns:
		result.Verdict = TooFewRuns
	default:
		result.Verdict = NoRegression
	}
	return result, nil
}

func check(base, next []*runs.Run, opts Options) error {
	if len(base) == 0 || len(next) == 0 {
		return errors.New("each side needs at least one recording")
	}
	if !(opts.Threshold >= 0 && opts.MinImpact >= 0) {
		return errors.New("--threshold and --min-impact are percentages, and cannot be negative")
	}
	var files []os.FileInfo
	for _, run := range slices.Concat(base, next) {
		if first := base[0]; run.Profile.Event.Name != first.Profile.Event.Name {
			return fmt.Errorf("%s samples %q but %s samples %q; compare recordings of one event",
				first.Path, first.Profile.Event.Name, run.Path, run.Profile.Event.Name)
		}
		if info, err := os.Stat(run.Path); err == nil {
			if slices.ContainsFunc(files, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
				return fmt.Errorf("%s is given twice; make --base and --new name different runs", run.Path)
			}
			files = append(files, info)
		}
	}
	return nil
}

// reversed turns a regression from new to base into an improvement from base to new, where size
// is the cost of the new side over that of the base.
func (c Change) reversed(size float64) Change {
	c.Base, c.New = c.New, c.Base
	c.Impact = Interval{-c.Impact.Value * size, -c.Impact.High * size, -c.Impact.Low * size}
	if g := c.Growth; g != nil {
		shrunk := func(growth float64) float64 { return 100 * (100/(100+growth) - 1) }
		c.Growth = &Interval{shrunk(g.Value), shrunk(g.High), shrunk(g.Low)}
	}
	c.Lines, c.CallSite = nil, nil // They are numbered as in the base.
	return c
}

func (c *comparison) describe(side []*view) []Run {
	described := make([]Run, len(side))
	for i, v := range side {
		described[i] = Run{
			Run: v.run, Samples: v.application.Total.Count, From: v.run.Profile.From.Seconds(),
			Application: v.application, Scale: c.toPercent(c.yardstick) / c.yardstick[v.index].weight,
		}
	}
	return described
}
