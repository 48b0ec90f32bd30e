// Package stacktree numbers distinct stacks, be they of frames or of functions.
package stacktree

import "jitlens/recording"

// Tree is empty as a zero value. It is an open-addressed table because adding to it is
// the inner loop of every profile, and a Go map takes twice the time and memory.
type Tree struct {
	// Nodes is in order of first appearance.
	Nodes []recording.Stack
	// slots holds a node's index plus one, or 0. Most nodes directly follow their caller, and need none.
	slots []int32
	used  int
}

// Add returns the index of the node that puts frame on top of caller, which may be recording.None.
func (t *Tree) Add(frame, caller int32) int32 {
	node := recording.Stack{Frame: frame, Caller: caller}
	if int(caller+1) == len(t.Nodes) {
		t.Nodes = append(t.Nodes, node)
	}
	if t.Nodes[caller+1] == node {
		return caller + 1
	}
	if 2*t.used >= len(t.slots) {
		t.slots = make([]int32, max(1<<10, 4*len(t.slots)))
		for i, other := range t.Nodes {
			if other.Caller+1 != int32(i) {
				*t.slot(other) = int32(i + 1)
			}
		}
	}
	slot := t.slot(node)
	if *slot == 0 {
		t.Nodes = append(t.Nodes, node)
		*slot = int32(len(t.Nodes))
		t.used++
	}
	return *slot - 1
}

func (t *Tree) slot(node recording.Stack) *int32 {
	for i := (uint64(node.Frame)<<32 | uint64(uint32(node.Caller))) * 0x9e3779b97f4a7c15 >> 32; ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if *slot == 0 || t.Nodes[*slot-1] == node {
			return slot
		}
	}
}
