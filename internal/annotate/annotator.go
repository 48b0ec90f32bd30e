package annotate

import (
	"fmt"
	"iter"
	"slices"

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
	// decoded is keyed by code, and holds the first compilations to be listed, which are the hottest.
	decoded      map[int32]decoded
	decodedLines int

	// frames parallels the recording's Frames.
	frames []frameCounters
	// codeFrames lists the sampled frames in each of the recording's Code.
	codeFrames map[int32][]int32
}

// Listings returns all of [Each]'s listings.
func Listings(p *analysis.Profile, functions []*analysis.Function, sources *source.Library, opts Options) []*Listing {
	return slices.Collect(Each(p, functions, sources, opts))
}

// firstBatch is how many functions the first pass over the samples serves. Each further pass serves
// twice as many, so that there are few, and yet a caller who stops early wastes little.
const firstBatch = 512

// Each yields the listing of each function, with text from sources, which may be nil.
// It has to read all the samples, so ask for many functions together.
func Each(p *analysis.Profile, functions []*analysis.Function, sources *source.Library, opts Options) iter.Seq[*Listing] {
	return func(yield func(*Listing) bool) {
		a := &annotator{profile: p, rec: p.Recording, sources: sources, index: compiled.NewIndex(p.Recording), decoded: map[int32]decoded{}}
		for rest, size := functions, firstBatch; len(rest) > 0; size *= 2 {
			batch := rest[:min(size, len(rest))]
			rest = rest[len(batch):]
			tallies, versions := a.tally(batch), a.versions(batch)
			for _, function := range batch {
				if !yield(a.listing(function, tallies[function], versions[function], opts)) {
					return
				}
			}
		}
	}
}

func (a *annotator) listing(function *analysis.Function, t *tally, methods []int32, opts Options) *Listing {
	l := &Listing{Function: function, Costs: t.Costs, Whole: a.profile.Total}
	a.addFiles(l, t, methods)
	if opts.Bytecode {
		a.addBytecode(l, t, methods)
	}
	a.addCompilations(l, t, opts)
	return l
}

// versions returns the recording's methods that each of some functions stands for.
func (a *annotator) versions(functions []*analysis.Function) map[*analysis.Function][]int32 {
	members, methods := map[string]bool{}, map[*analysis.Function][]int32{}
	for _, function := range functions {
		members[function.Member] = true
	}
	for i := range a.rec.Methods {
		// Naming a method takes long, so only likely ones are asked.
		if name := a.rec.Methods[i].Name; members[name] {
			if function := a.profile.MethodFunction(int32(i)); function.Member == name {
				methods[function] = append(methods[function], int32(i))
			}
		}
	}
	return methods
}

func (l *Listing) note(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}
