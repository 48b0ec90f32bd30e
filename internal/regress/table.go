package regress

import (
	"cmp"
	"maps"
	"slices"

	"jitlens/analysis"
	"jitlens/recording"
)

// subject is one cost that can be tested.
type subject struct {
	kind Kind
	id   functionID
	// caller is set for Call.
	caller functionID
}

func selfOf(id functionID) subject         { return subject{Self, id, noFunction} }
func totalOf(id functionID) subject        { return subject{Total, id, noFunction} }
func callOf(caller, id functionID) subject { return subject{Call, id, caller} }

// table is the cost of every subject of the warm functions in some samples of one run.
type table struct {
	tree *callTree
	// cells is indexed by the tree's numbers.
	cells []cell
}

type cell struct {
	analysis.Cost
	// depths adds up, over the samples, how deep in the stack the subject lies.
	depths int64
	// interpreted and c1 count the samples of a Self that ran in those tiers.
	interpreted, c1 int64
	// inlined and called count the samples of a Call from optimised code.
	inlined, called int64
}

func (t *table) at(s subject) cell { return t.cells[t.tree.numbers[s]] }

func (c *cell) add(cost analysis.Cost, depth int32) *cell {
	c.Add(cost)
	c.depths += cost.Count * int64(depth)
	return c
}

// measure returns the table of some of the tree's samples.
func (t *callTree) measure(p *analysis.Profile) *table {
	costs := make([]analysis.Cost, len(t.nodes))
	for _, s := range p.Samples {
		if end := t.ends[s.Stack]; end != recording.None {
			costs[end].Add(s.Cost)
		}
	}
	cells := make([]cell, len(t.numbers)+1)
	for i, n := range t.nodes {
		switch self := cells[n.self].add(costs[i], n.depth); n.tier {
		case analysis.TierInterpreter:
			self.interpreted += costs[i].Count
		case analysis.TierC1:
			self.c1 += costs[i].Count
		}
	}
	for i, n := range slices.Backward(t.nodes) {
		cells[n.total].add(costs[i], n.depth)
		if n.caller == recording.None {
			continue
		}
		costs[n.caller].Add(costs[i])
		switch call, from := cells[n.call].add(costs[i], n.depth), t.nodes[n.caller].tier; {
		case from != analysis.TierC2 && from != analysis.TierUnknown:
		case n.inlined:
			call.inlined += costs[i].Count
		default:
			call.called += costs[i].Count
		}
	}
	cells[noSubject] = cell{}
	return &table{t, cells}
}

// holding returns a test for the samples that count towards any of some subjects.
func (t *callTree) holding(subjects ...subject) func(analysis.Sample) bool {
	wanted := make([]bool, len(t.numbers)+1)
	for _, s := range subjects {
		wanted[t.numbers[s]] = true
	}
	wanted[noSubject] = false
	holds := make([]bool, len(t.nodes))
	for i, n := range t.nodes {
		holds[i] = wanted[n.total] || wanted[n.call] || n.caller != recording.None && holds[n.caller]
	}
	return func(s analysis.Sample) bool {
		end := t.ends[s.Stack]
		return end != recording.None && (holds[end] || wanted[t.nodes[end].self])
	}
}

// hotSubjects returns, in a fixed order, the subjects that have at least percent of the cost of
// one of the two sides.
func (c *comparison) hotSubjects(tables []*table, percent float64) []subject {
	hot := func(s subject) bool { return c.reaches(column(tables, s), percent) }
	var subjects []subject
	isHot := map[functionID]bool{}
	for _, id := range c.warm {
		if hot(totalOf(id)) {
			isHot[id], subjects = true, append(subjects, totalOf(id))
			if hot(selfOf(id)) {
				subjects = append(subjects, selfOf(id))
			}
		}
	}
	calls := map[subject]bool{}
	for _, t := range tables {
		for s := range t.tree.numbers {
			if s.kind == Call && s.caller != s.id && isHot[s.caller] && isHot[s.id] {
				calls[s] = true
			}
		}
	}
	for _, call := range slices.SortedFunc(maps.Keys(calls), func(a, b subject) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.caller, b.caller)) }) {
		if hot(call) {
			subjects = append(subjects, call)
		}
	}
	return subjects
}
