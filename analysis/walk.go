package analysis

// Node is one physical frame in the tree of a profile's stacks.
type Node struct {
	// Stack and Frame index the recording's tables.
	Stack, Frame int32
	// Samples end here. Self is their cost, and Total adds that of all callees.
	Samples     []Sample
	Self, Total Cost
}

// Walk visits the tree of the profile's stacks depth first, from the roots. It calls enter before
// a node's callees and leave after them.
func (p *Profile) Walk(enter, leave func(Node)) {
	stacks := p.Recording.Stacks
	// Links count from 1, so that entry 0 can be the parent of the roots.
	type entry struct {
		total                      Cost
		child, sibling, start, end int32
	}
	tree := make([]entry, len(stacks)+1)
	for _, s := range p.Samples {
		tree[s.Stack+1].end++
		tree[s.Stack+1].total.Add(s.Cost)
	}
	used, frames := int32(0), make([]bool, len(p.Recording.Frames))
	for i := int32(len(stacks)); i > 0; i-- {
		if e := &tree[i]; e.total.Count > 0 {
			e.start, e.end, used = used, used, used+e.end
			frames[stacks[i-1].Frame] = true
			parent := &tree[stacks[i-1].Caller+1]
			parent.total.Add(e.total)
			e.sibling, parent.child = parent.child, i
		}
	}
	p.frames.expandAll(frames)
	byStack := make([]Sample, len(p.Samples))
	for _, s := range p.Samples {
		e := &tree[s.Stack+1]
		byStack[e.end] = s
		e.end++
	}
	type visit struct {
		Node
		sibling int32
	}
	var path []visit
	for i := tree[0].child; i != 0; {
		e := &tree[i]
		n := Node{Stack: i - 1, Frame: stacks[i-1].Frame, Samples: byStack[e.start:e.end], Total: e.total}
		for _, s := range n.Samples {
			n.Self.Add(s.Cost)
		}
		enter(n)
		path = append(path, visit{n, e.sibling})
		for i = e.child; i == 0 && len(path) > 0; path = path[:len(path)-1] {
			last := &path[len(path)-1]
			leave(last.Node)
			i = last.sibling
		}
	}
}
