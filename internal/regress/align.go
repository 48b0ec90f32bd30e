package regress

import (
	"cmp"
	"maps"
	"slices"

	"jitlens/internal/classfile"
	"jitlens/recording"
)

const (
	// leastLikeness is what two lines must have in common to count as one that was edited.
	leastLikeness = 0.3
	// maxPairs bounds the table of an alignment.
	maxPairs = 1 << 20
)

// lineCode is a line with the operations that it compiles to, sorted. Operands are left out,
// because an edit renumbers constants and variables.
type lineCode struct {
	place
	ops []classfile.Opcode
}

// alignLines returns where each line of a method's base version lies in its new one. Lines are
// matched by their bytecode, and where that is missing by their distance from the method's start.
func alignLines(base, next version) func(place) (place, bool) {
	if base.profile == nil || next.profile == nil {
		return func(from place) (place, bool) { return from, true }
	}
	a, b := base.lines(), next.lines()
	if len(a) == 0 || len(b) == 0 || len(a) > maxPairs/len(b) {
		shift := next.profile.MethodFunction(next.method).StartLine - base.profile.MethodFunction(base.method).StartLine
		return func(from place) (place, bool) {
			if from.line != 0 {
				from.line += shift
			}
			return from, true
		}
	}
	// best[i][j] is the likeness of the best pairing, in order, of a[i:] with b[j:].
	best := make([][]float64, len(a)+1)
	for i := len(a); i >= 0; i-- {
		best[i] = make([]float64, len(b)+1)
		for j := len(b) - 1; j >= 0 && i < len(a); j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+likeness(a[i].ops, b[j].ops))
		}
	}
	pairs := map[place]place{}
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch like := likeness(a[i].ops, b[j].ops); {
		case like > 0 && best[i][j] == best[i+1][j+1]+like:
			pairs[a[i].place] = b[j].place
			i, j = i+1, j+1
		case best[i][j] == best[i+1][j]:
			i++
		default:
			j++
		}
	}
	return func(from place) (place, bool) {
		to, ok := pairs[from]
		return to, ok
	}
}

func (v version) lines() []lineCode {
	ops := map[place][]classfile.Opcode{}
	for in, err := range classfile.Instructions(v.get().Bytecode) {
		if err != nil {
			return nil
		}
		at := v.profile.MethodPosition(v.method, recording.BCI(in.BCI))
		ops[place{at.File, at.Line}] = append(ops[place{at.File, at.Line}], in.Op)
	}
	var lines []lineCode
	for _, at := range slices.SortedFunc(maps.Keys(ops), func(a, b place) int { return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line)) }) {
		slices.Sort(ops[at])
		lines = append(lines, lineCode{at, ops[at]})
	}
	return lines
}

// likeness is the part of two sorted lists that they share, or 0 if that is little.
func likeness(a, b []classfile.Opcode) float64 {
	shared := 0
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch {
		case a[i] == b[j]:
			shared, i, j = shared+1, i+1, j+1
		case a[i] < b[j]:
			i++
		default:
			j++
		}
	}
	if like := 2 * float64(shared) / float64(len(a)+len(b)); like >= leastLikeness {
		return like
	}
	return 0
}
