package collect

import "jitlens/recording"

// stackTree numbers the distinct stacks. It is an open-addressed table because adding to it is
// the inner loop of every profile, and a Go map takes twice the time and memory.
type stackTree struct {
	nodes []recording.Stack
	// slots holds a node's index plus one, or 0. Most nodes directly follow their caller, and need none.
	slots []int32
	used  int
}

func (t *stackTree) add(frame, caller int32) int32 {
	node := recording.Stack{Frame: frame, Caller: caller}
	if int(caller+1) == len(t.nodes) {
		t.nodes = append(t.nodes, node)
	}
	if t.nodes[caller+1] == node {
		return caller + 1
	}
	if 2*t.used >= len(t.slots) {
		t.slots = make([]int32, max(1<<10, 4*len(t.slots)))
		for i, other := range t.nodes {
			if other.Caller+1 != int32(i) {
				*t.slot(other) = int32(i + 1)
			}
		}
	}
	slot := t.slot(node)
	if *slot == 0 {
		t.nodes = append(t.nodes, node)
		*slot = int32(len(t.nodes))
		t.used++
	}
	return *slot - 1
}

func (t *stackTree) slot(node recording.Stack) *int32 {
	for i := (uint64(node.Frame)<<32 | uint64(uint32(node.Caller))) * 0x9e3779b97f4a7c15 >> 32; ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if *slot == 0 || t.nodes[*slot-1] == node {
			return slot
		}
	}
}
