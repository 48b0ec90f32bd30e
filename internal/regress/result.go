package regress

import (
	"jitlens/analysis"
	"jitlens/internal/runs"
)

// Verdict is the outcome of a comparison.
type Verdict string

// The verdicts.
const (
	Regression Verdict = "regression"
	// EvenlySlower means that all methods grew alike, and none on its own.
	EvenlySlower Verdict = "evenly-slower"
	// TooFewRuns means that nothing was found, but only a gross change could have been.
	TooFewRuns   Verdict = "too-few-runs"
	NoRegression Verdict = "no-regression"
)

// Result is a comparison, and the shape of its JSON. All percentages are out of 100.
type Result struct {
	Verdict Verdict `json:"verdict"`
	Event   string  `json:"event"`
	Base    []Run   `json:"base"`
	New     []Run   `json:"new"`
	// Regressions and Improvements have the largest first.
	Regressions  []Change `json:"regressions"`
	Improvements []Change `json:"improvements"`
	// Moved holds cost that grew in one place and shrank as much beside it, as after a renaming.
	Moved []Change `json:"moved"`
	// JIT holds what the JIT did differently in hot methods that did not regress.
	JIT []Cause `json:"jit_changes"`
	// Even is how much the cost of all unchanged methods grew together, where that is clear.
	Even *Interval `json:"even_change_percent,omitempty"`
	// PerOp is set when costs were divided by counted operations, rather than taken per run.
	PerOp bool `json:"per_op"`
	// Physical is set when inlined methods were charged to the method they were compiled into.
	Physical bool `json:"physical_frames"`
	// Tested counts the methods that were hot enough to test.
	Tested int `json:"methods_tested"`
	// Detectable is the growth that a method with a tenth of the cost needs to be found nine times in ten.
	Detectable float64  `json:"detectable_percent"`
	Notes      []string `json:"notes"`
}

// Run is one run of a side.
type Run struct {
	*runs.Run
	Samples int64 `json:"samples"`
	// From is where its warm-up ended, in seconds.
	From float64 `json:"from"`
	// Application is the samples that were compared: those of the application's threads.
	Application *analysis.Profile `json:"-"`
	// Scale turns a weight of this run into a percentage of the cost of a base run.
	Scale float64 `json:"-"`
}

// Interval is an estimate with its 95% confidence interval.
type Interval struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Kind says which cost of a function a Change is about.
type Kind string

// The kinds of cost.
const (
	// Self is the function's own code.
	Self Kind = "self"
	// Total is the function with all that it calls.
	Total Kind = "total"
	// Call is the total cost of the function when one caller calls it.
	Call Kind = "call"
)

// Change is one place where cost changed. Its samples belong to no other Change of its list.
type Change struct {
	Function   string `json:"function"`
	SystemName string `json:"system_name"`
	Kind       Kind   `json:"kind"`
	Base       Share  `json:"base"`
	New        Share  `json:"new"`
	// Growth is relative to the function's own base cost. It is nil if that is next to nothing.
	Growth *Interval `json:"growth_percent,omitempty"`
	// Impact is the growth relative to the cost of the whole base.
	Impact Interval `json:"impact_percent"`
	// P is the one-sided p-value, adjusted for the number of tests.
	P float64 `json:"p"`
	// CallSite is the call of Function that grew most.
	CallSite *Line `json:"call_site,omitempty"`
	// Chain lists the callees, outermost first, that carry nearly all of the change in turn.
	Chain []string `json:"chain,omitempty"`
	// Lines are those of Function, or of the last of Chain, that grew most.
	Lines  []Line  `json:"lines,omitempty"`
	Causes []Cause `json:"causes,omitempty"`
}

// Share is a part of all the samples of one side.
type Share struct {
	Samples int64   `json:"samples"`
	Percent float64 `json:"percent"`
}

// Line is a source line, numbered as on the new side.
type Line struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int32  `json:"line,omitempty"`
	// Impact is as in [Change].
	Impact      float64 `json:"impact_percent"`
	BaseSamples int64   `json:"base_samples"`
	NewSamples  int64   `json:"new_samples"`
}

// CauseKind is a way in which the JIT treats a method differently.
type CauseKind string

// The kinds of cause.
const (
	NotInlined  CauseKind = "not-inlined"
	Interpreted CauseKind = "interpreter"
	StuckInC1   CauseKind = "c1"
	Recompiled  CauseKind = "recompiled"
	LargerCode  CauseKind = "larger-code"
)

// Cause is the JIT's part in a change.
type Cause struct {
	Kind     CauseKind `json:"kind"`
	Function string    `json:"function"`
	// Caller is set for NotInlined.
	Caller string `json:"caller,omitempty"`
	// Text is a clause that follows the function's name.
	Text string `json:"text"`
}
