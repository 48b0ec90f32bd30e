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

// table is the cost of every subject in some samples of one run.
type table struct {
	self, total []cell
	calls       map[[2]functionID]*cell
}

type cell struct {
	analysis.Cost
	// depths adds up, over the samples, how deep in the stack the subject lies.
	depths int64
	// interpreted and c1 count the samples of a Self that ran in those tiers.
	interpreted, c1 int64
	// inlined and called count the samples of a Call from optimised code.
	inlined, called int64
	// open is how often the subject is on the stack, during a walk.
	open int32
}

func (t *table) at(s subject) cell {
	switch s.kind {
	case Self:
		return t.self[s.id]
	case Total:
		return t.total[s.id]
	}
	if call := t.calls[[2]functionID{s.caller, s.id}]; call != nil {
		return *call
	}
	return cell{}
}

// call returns the cell of a call, which it adds if need be.
func (t *table) call(caller, callee functionID) *cell {
	key := [2]functionID{caller, callee}
	call := t.calls[key]
	if call == nil {
		call = new(cell)
		t.calls[key] = call
	}
	return call
}

// enter reports whether this is the outermost time that c is on the stack.
func (c *cell) enter(cost analysis.Cost, depth int) bool {
	if c.open++; c.open == 1 {
		c.Add(cost)
		c.depths += cost.Count * int64(depth)
	}
	return c.open == 1
}

// measure returns the table of p, which is some of v's samples.
func (c *comparison) measure(v *view, p *analysis.Profile) *table {
	t := &table{self: make([]cell, len(c.functions)), total: make([]cell, len(c.functions)), calls: map[[2]functionID]*cell{}}
	type entered struct {
		step
		call *cell
	}
	var path []entered
	// A function mostly has the same caller as last time, which saves a look-up.
	type lastCall struct {
		caller functionID
		*cell
	}
	lastCalls := make([]lastCall, len(c.functions))
	p.Walk(func(n analysis.Node) {
		for i, s := range v.steps[n.Frame] {
			t.total[s.id].enter(n.Total, len(path))
			var call *cell
			if len(path) > 0 {
				caller := path[len(path)-1]
				last := &lastCalls[s.id]
				if last.cell == nil || last.caller != caller.id {
					*last = lastCall{caller.id, t.call(caller.id, s.id)}
				}
				call = last.cell
				if call.enter(n.Total, len(path)) && (caller.Tier == analysis.TierC2 || caller.Tier == analysis.TierUnknown) {
					if i > 0 {
						call.inlined += n.Total.Count
					} else {
						call.called += n.Total.Count
					}
				}
			}
			path = append(path, entered{s, call})
		}
		if n.Self.Count > 0 && len(path) > 0 {
			leaf := path[len(path)-1]
			self := &t.self[leaf.id]
			self.Add(n.Self)
			self.depths += n.Self.Count * int64(len(path)-1)
			switch leaf.Tier {
			case analysis.TierInterpreter:
				self.interpreted += n.Self.Count
			case analysis.TierC1:
				self.c1 += n.Self.Count
			}
		}
	}, func(n analysis.Node) {
		for range v.steps[n.Frame] {
			left := path[len(path)-1]
			t.total[left.id].open--
			if left.call != nil {
				left.call.open--
			}
			path = path[:len(path)-1]
		}
	})
	return t
}

// holding returns a test for the samples that count towards any of some subjects.
func (v *view) holding(subjects ...subject) func(analysis.Sample) bool {
	rec := v.application.Recording
	byFunction := map[functionID][]subject{}
	for _, s := range subjects {
		byFunction[s.id] = append(byFunction[s.id], s)
	}
	wanted := make([]bool, len(rec.Frames))
	for frame, steps := range v.steps {
		wanted[frame] = slices.ContainsFunc(steps, func(s step) bool { return byFunction[s.id] != nil })
	}
	holds := make([]bool, len(rec.Stacks))
	for i, node := range rec.Stacks {
		caller := noFunction
		if node.Caller != recording.None {
			caller, holds[i] = v.owners[node.Caller], holds[node.Caller]
		}
		if !wanted[node.Frame] {
			continue
		}
		for _, s := range v.steps[node.Frame] {
			holds[i] = holds[i] || slices.Contains(byFunction[s.id], totalOf(s.id)) || slices.Contains(byFunction[s.id], callOf(caller, s.id))
			caller = s.id
		}
	}
	return func(s analysis.Sample) bool {
		owner := v.owners[s.Stack]
		return holds[s.Stack] || slices.Contains(byFunction[owner], selfOf(owner))
	}
}

// hotSubjects returns, in a fixed order, the subjects that have at least percent of the cost of
// one of the two sides.
func (c *comparison) hotSubjects(tables []*table, percent float64) []subject {
	hot := func(s subject) bool {
		costs := column(tables, s)
		return max(c.share(costs, 0).Percent, c.share(costs, 1).Percent) >= percent
	}
	var subjects []subject
	isHot := make([]bool, len(c.functions))
	for i := range c.functions {
		if id := functionID(i); hot(totalOf(id)) {
			isHot[id], subjects = true, append(subjects, totalOf(id))
			if hot(selfOf(id)) {
				subjects = append(subjects, selfOf(id))
			}
		}
	}
	calls := map[subject]bool{}
	for _, t := range tables {
		for key := range t.calls {
			if key[0] != key[1] && isHot[key[0]] && isHot[key[1]] {
				calls[callOf(key[0], key[1])] = true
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

// amount is a cost in one run.
type amount struct{ count, weight float64 }

func amountOf(c analysis.Cost) amount { return amount{float64(c.Count), float64(c.Weight)} }

// amounts holds an amount for each view.
type amounts []amount

func column(tables []*table, s subject) amounts {
	costs := make(amounts, len(tables))
	for i, t := range tables {
		costs[i] = amountOf(t.at(s).Cost)
	}
	return costs
}

func totals(profiles []*analysis.Profile) amounts {
	costs := make(amounts, len(profiles))
	for i, p := range profiles {
		costs[i] = amountOf(p.Total)
	}
	return costs
}

// plus returns a + factor*b.
func (a amounts) plus(factor float64, b amounts) amounts {
	sum := make(amounts, len(a))
	for i := range a {
		sum[i] = amount{a[i].count + factor*b[i].count, a[i].weight + factor*b[i].weight}
	}
	return sum
}

// pooled adds up one side.
func (c *comparison) pooled(costs amounts, side int) (sum amount) {
	for _, v := range c.sides[side] {
		sum.count += costs[v.index].count
		sum.weight += costs[v.index].weight
	}
	return sum
}

func (c *comparison) share(costs amounts, side int) Share {
	var whole float64
	for _, v := range c.sides[side] {
		whole += float64(v.application.Total.Weight)
	}
	sum := c.pooled(costs, side)
	return Share{int64(sum.count), 100 * sum.weight / whole}
}
