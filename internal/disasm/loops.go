package disasm

import (
	"cmp"
	"slices"
	"sort"
)

// Loop is a cycle in the code.
type Loop struct {
	// Lines holds the indexes of its instructions in ascending order. The first is the one that its
	// backward branches go to.
	Lines []int32
}

// First returns the index of the loop's first line.
func (l Loop) First() int { return int(l.Lines[0]) }

// Last returns the index of the loop's last line.
func (l Loop) Last() int { return int(l.Lines[len(l.Lines)-1]) }

// Has reports whether the line with an index is part of the loop.
func (l Loop) Has(line int) bool {
	if line < l.First() || line > l.Last() {
		return false
	}
	_, found := slices.BinarySearch(l.Lines, int32(line))
	return found
}

// LineAt returns the index of the line that covers an offset, or len(lines) past the end.
func LineAt(lines []Step, offset int32) int {
	return sort.Search(len(lines), func(i int) bool { return lines[i].Offset+lines[i].Len > offset })
}

// loopWork bounds the steps that finding loops may take for each line. Real code needs a few.
const loopWork = 64

// Loops finds the loops among lines, smallest first. Returns says whether a call comes back.
//
// A backward branch closes a loop only if its target leads on to it. Most are the ends of slow
// paths, which compilers put out of line.
func Loops(lines []Step, returns func(call Step) bool) []Loop {
	g := flowGraph{lines: lines, returns: returns, nodes: make([]flowNode, len(lines))}
	latches := map[int32][]int32{}
	var heads []int32
	for i := range lines {
		switch target, ok := g.target(&lines[i]); {
		case !ok:
		case target > int32(i):
			g.nodes[i].nextSource, g.nodes[target].source = g.nodes[target].source, int32(i)+1
		case lines[target].Flow == Jump: // A stub that patches the jump to itself, and tries again.
		default:
			if latches[target] == nil {
				heads = append(heads, target)
			}
			latches[target] = append(latches[target], int32(i))
		}
	}
	var loops []Loop
	for _, head := range heads {
		if body := g.body(head, latches[head]); len(body) > 0 {
			loops = append(loops, Loop{body})
		}
		if g.work > loopWork*len(lines) {
			break
		}
	}
	slices.SortStableFunc(loops, func(a, b Loop) int { return cmp.Compare(len(a.Lines), len(b.Lines)) })
	return loops
}

// flowGraph holds the forward edges between lines.
type flowGraph struct {
	lines   []Step
	returns func(Step) bool
	// nodes parallels lines.
	nodes  []flowNode
	search int32
	work   int
	// leading is the buffer of a search.
	leading []int32
}

type flowNode struct {
	// source starts the list of the branches to the line, which goes on with each one's nextSource.
	// Both hold an index plus one.
	source, nextSource int32
	// seen is the number of the last search that met the line.
	seen int32
}

func (g *flowGraph) target(s *Step) (int32, bool) {
	if !s.Direct || s.Flow == Call || s.Target < 0 || s.Target >= int64(g.lines[len(g.lines)-1].End()) {
		return 0, false
	}
	return int32(LineAt(g.lines, int32(s.Target))), true
}

// before appends the lines from which control comes forward to a line.
func (g *flowGraph) before(lines []int32, line int32) []int32 {
	if line > 0 {
		if s := &g.lines[line-1]; s.Flow.FallsThrough() && (s.Flow != Call || g.returns(*s)) {
			lines = append(lines, line-1)
		}
	}
	for source := g.nodes[line].source; source != 0; source = g.nodes[source-1].nextSource {
		lines = append(lines, source-1)
	}
	return lines
}

// body returns the lines on the forward paths from head to its latches.
func (g *flowGraph) body(head int32, latches []int32) []int32 {
	g.search++
	leading := g.leading[:0]
	for pending := latches; len(pending) > 0; g.work++ {
		line := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if line >= head && g.nodes[line].seen != g.search {
			g.nodes[line].seen = g.search
			leading = append(leading, line)
			pending = g.before(pending, line)
		}
	}
	if g.leading = leading; g.nodes[head].seen != g.search {
		return nil
	}
	slices.Sort(leading)
	g.search++
	var body, sources []int32
	for _, line := range leading {
		sources = g.before(sources[:0], line)
		if line == head || slices.ContainsFunc(sources, func(source int32) bool { return g.nodes[source].seen == g.search }) {
			g.nodes[line].seen = g.search
			body = append(body, line)
		}
	}
	return body
}
