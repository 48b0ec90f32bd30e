package analysis

import (
	"cmp"
	"slices"

	"jitlens/recording"
)

// Node is one physical frame in the tree of a profile's stacks.
type Node struct {
	// Stack and Frame index the recording's tables.
	Stack, Frame int32
	// Self is the cost of the samples that end here. Total adds that of all callees.
	Self, Total Cost
}

// Walk visits the tree of the profile's stacks depth first, from the roots. It calls enter before
// a node's callees and leave after them.
func (p *Profile) Walk(enter, leave func(Node)) {
	stacks := p.Recording.Stacks
	// Links count from 1, so that entry 0 can be the parent of the roots.
	type entry struct {
		total                Cost
		self, child, sibling int32
	}
	tree := make([]entry, len(stacks)+1)
	selves := make([]Cost, 1, len(p.Samples)+1)
	for _, s := range p.Samples {
		e := &tree[s.Stack+1]
		if e.self == 0 {
			e.self = int32(len(selves))
			selves = append(selves, Cost{})
		}
		selves[e.self].Add(s.Cost)
		e.total.Add(s.Cost)
	}
	for i := int32(len(stacks)); i > 0; i-- {
		if e := &tree[i]; e.total.Count > 0 {
			parent := &tree[stacks[i-1].Caller+1]
			parent.total.Add(e.total)
			e.sibling, parent.child = parent.child, i
		}
	}
	node := func(i int32) Node { return Node{i - 1, stacks[i-1].Frame, selves[tree[i].self], tree[i].total} }
	for i := tree[0].child; i != 0; {
		enter(node(i))
		if tree[i].child != 0 {
			i = tree[i].child
			continue
		}
		for ; i != 0; i = stacks[i-1].Caller + 1 {
			leave(node(i))
			if tree[i].sibling != 0 {
				i = tree[i].sibling
				break
			}
		}
	}
}

// Entry is the cost of all the positions that have one key.
type Entry[K comparable] struct {
	Key K
	// Self is the cost of the samples in which the key is the innermost one. Total is the cost
	// of those that have it at all, counted once however deep it recurses.
	Self, Total Cost
}

// Tally adds up the profile by a key of each position, and returns the entries with the highest
// self cost first. A position for which key returns false is passed over, so its self cost goes
// to the nearest caller that has a key.
func Tally[K comparable](p *Profile, key func(Position) (K, bool)) []Entry[K] {
	var (
		entries []Entry[K]
		depths  []int32 // By entry: how often it is on the current stack.
		index   = map[K]int32{}
		keys    []int32 // The entries of all frames, each frame's outermost first.
		spans   = make([]struct{ start, end int32 }, len(p.Recording.Frames))
		current []int32
	)
	keys = append(keys, recording.None) // So that a span that has been filled never ends at 0.
	frameEntries := func(frame int32) []int32 {
		span := &spans[frame]
		if span.end == 0 {
			span.start = int32(len(keys))
			for _, position := range slices.Backward(p.Positions(frame)) {
				k, ok := key(position)
				if !ok {
					continue
				}
				i, seen := index[k]
				if !seen {
					i = int32(len(entries))
					index[k] = i
					entries, depths = append(entries, Entry[K]{Key: k}), append(depths, 0)
				}
				keys = append(keys, i)
			}
			span.end = int32(len(keys))
		}
		return keys[span.start:span.end]
	}
	p.Walk(func(n Node) {
		for _, i := range frameEntries(n.Frame) {
			if depths[i]++; depths[i] == 1 {
				entries[i].Total.Add(n.Total)
			}
			current = append(current, i)
		}
		if len(current) > 0 {
			entries[current[len(current)-1]].Self.Add(n.Self)
		}
	}, func(n Node) {
		for _, i := range frameEntries(n.Frame) {
			depths[i]--
			current = current[:len(current)-1]
		}
	})
	slices.SortStableFunc(entries, func(a, b Entry[K]) int {
		return cmp.Or(cmp.Compare(b.Self.Weight, a.Self.Weight), cmp.Compare(b.Total.Weight, a.Total.Weight))
	})
	return entries
}

// Functions returns the cost of each function, wherever it was inlined, highest self cost first.
func (p *Profile) Functions() []Entry[*Function] {
	return Tally(p, func(at Position) (*Function, bool) { return at.Function, true })
}

// Line is a source line of a function.
type Line struct {
	Function *Function
	File     string
	// Number is 0 for code without lines.
	Number int32
}

// SourceLine returns the line that p lies on.
func (p Position) SourceLine() Line { return Line{p.Function, p.File, p.Line} }

// Lines returns the cost of each source line, highest self cost first.
func (p *Profile) Lines() []Entry[Line] {
	return Tally(p, func(at Position) (Line, bool) { return at.SourceLine(), true })
}
