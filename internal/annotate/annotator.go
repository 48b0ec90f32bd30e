package annotate

import (
	"fmt"

	"jitlens/analysis"
	"jitlens/internal/compiled"
	"jitlens/internal/source"
	"jitlens/recording"
)

// Options says what a listing holds beside source lines.
type Options struct {
	Bytecode, Assembly bool
	// Brief, unless 0, leaves long cold regions out, and starts on no further compilation once a
	// listing has this many instructions.
	Brief int
}

// annotator builds the listings of one profile.
type annotator struct {
	profile *analysis.Profile
	rec     *recording.Recording
	sources *source.Library
	index   *compiled.Index

	// frames parallels the recording's Frames.
	frames []frameCounters
	// codeFrames lists the sampled frames in each of the recording's Code.
	codeFrames map[int32][]int32
}

// Listings returns the listing of each function, with text from sources, which may be nil.
// It reads all the samples once, so ask for many functions together.
func Listings(p *analysis.Profile, functions []*analysis.Function, sources *source.Library, opts Options) []*Listing {
	a := &annotator{profile: p, rec: p.Recording, sources: sources, index: compiled.NewIndex(p.Recording)}
	tallies := a.tally(functions)
	listings := make([]*Listing, len(functions))
	for i, function := range functions {
		t := tallies[function]
		l := &Listing{Function: function, Costs: t.Costs, Whole: a.profile.Total}
		methods := a.versions(function)
		a.addFiles(l, t, methods)
		if opts.Bytecode {
			a.addBytecode(l, t, methods)
		}
		a.addCompilations(l, t, opts)
		listings[i] = l
	}
	return listings
}

// versions returns the recording's methods that a function stands for.
func (a *annotator) versions(function *analysis.Function) []int32 {
	var methods []int32
	for i := range a.rec.Methods {
		// Naming a method takes long, so only likely ones are asked.
		if m := &a.rec.Methods[i]; m.Name == function.Member && a.profile.MethodFunction(int32(i)) == function {
			methods = append(methods, int32(i))
		}
	}
	return methods
}

func (l *Listing) note(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}
