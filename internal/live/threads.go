//go:build linux

package live

import (
	"maps"

	"jitlens/internal/collect"
	"jitlens/internal/procfs"
)

// threadTable knows a JVM's threads by the ids that the JVM itself uses, which in a container
// differ from those that perf events give and that a recording shows.
type threadTable struct {
	process *collect.Process
	proc    *procfs.Process
	threads map[int32]*thread
	// inner maps our ids to the JVM's, where they differ.
	inner map[int32]int32
}

type thread struct {
	collect.Thread
	sampled bool
	// missed is set once the thread has been found dead. Its samples may still be on their way.
	missed bool
}

func newThreadTable(process *collect.Process, proc *procfs.Process) threadTable {
	return threadTable{process, proc, map[int32]*thread{}, map[int32]int32{}}
}

func (t *threadTable) byInnerID(id int32) *thread {
	found := t.threads[id]
	if found == nil || found.missed && t.isAlive(id) { // The id has been used again.
		found = &thread{Thread: collect.Thread{Process: t.process, TID: id}}
		t.threads[id] = found
	}
	return found
}

func (t *threadTable) isAlive(inner int32) bool { return t.proc.ThreadName(t.outerID(inner)) != "" }

// innerID falls back, for a thread that has gone, on a negative id that is no other's.
func (t *threadTable) innerID(outer int32) int32 {
	if !t.proc.Namespaced {
		return outer
	}
	id, ok := t.inner[outer]
	if !ok {
		if id = t.proc.InnerID(outer); id == 0 {
			id = -outer
		}
		t.inner[outer] = id
	}
	return id
}

// outerID falls back, for a thread that has gone, on its inner id.
func (t *threadTable) outerID(inner int32) int32 {
	if t.proc.Namespaced {
		// Listing the threads for each of them would be quadratic, and an earlier list has most.
		for outer, id := range t.inner {
			if id == inner && t.proc.InnerID(outer) == inner {
				return outer
			}
		}
		for _, outer := range t.proc.Threads() {
			if t.innerID(outer) == inner {
				return outer
			}
		}
	}
	return inner
}

// sampled returns the thread of a sample.
func (t *threadTable) sampled(id int32, isInner bool) *collect.Thread {
	inner := id
	if !isInner {
		inner = t.innerID(id)
	}
	found := t.byInnerID(inner)
	if !found.sampled {
		if found.sampled, found.TID = true, id; isInner {
			found.TID = t.outerID(inner)
		}
		if found.JavaName == "" {
			found.KernelName = t.proc.ThreadName(found.TID)
		}
	}
	return &found.Thread
}

// forgetDead drops the threads that were dead at the previous call too.
func (t *threadTable) forgetDead() {
	alive, aliveOuter := map[int32]bool{}, map[int32]bool{}
	for _, outer := range t.proc.Threads() {
		alive[t.innerID(outer)], aliveOuter[outer] = true, true
	}
	maps.DeleteFunc(t.inner, func(outer, _ int32) bool { return !aliveOuter[outer] })
	for id, thread := range t.threads {
		if thread.missed && !alive[id] {
			delete(t.threads, id)
		}
		thread.missed = !alive[id]
	}
}
