package analysis

import (
	"fmt"
	"math"
	"slices"
	"time"

	"jitlens/recording"
)

// settledShare is how much of the steady state must run in code that is there when warm-up ends.
const settledShare = 0.95

// skipWarmUp starts each wanted process at the time by which the code that runs in the second half of
// its life had been compiled. Counting compilations would not do: cold methods trickle in for ever.
func (p *Profile) skipWarmUp(wanted []bool) {
	rec := p.Recording
	type life struct {
		first, last time.Duration
		sampled     bool
		loads       []time.Duration
	}
	lives := make([]life, len(rec.Processes))
	for s := range rec.Samples.All() {
		if l := &lives[rec.Threads[s.Thread].Process]; p.inWindow(s) {
			if !l.sampled {
				l.first, l.sampled = s.Time, true
			}
			l.last = max(l.last, s.Time)
		}
	}
	loaded := p.codeLoadTimes()
	for s := range rec.Samples.All() {
		l := &lives[rec.Threads[s.Thread].Process]
		if p.inWindow(s) && s.Time >= (l.first+l.last)/2 && loaded[s.Stack] != notJava {
			l.loads = append(l.loads, loaded[s.Stack])
		}
	}
	from := time.Duration(math.MaxInt64)
	var whole, kept time.Duration
	for i, l := range lives {
		if len(l.loads) == 0 || !wanted[i] {
			continue
		}
		slices.Sort(l.loads)
		settled := l.loads[int(settledShare*float64(len(l.loads)))]
		if middle := (l.first + l.last) / 2; settled > middle {
			settled, p.Unsettled = middle, true
			p.Notes = append(p.Notes, fmt.Sprintf("Compilation had not settled halfway through process %d, so --from auto left out its first half. Record for longer.", rec.Processes[i].PID))
		}
		p.starts[i] = max(p.starts[i], settled)
		from = min(from, settled)
		whole += l.last - l.first
		kept += l.last - max(l.first, settled)
	}
	if kept > 0 {
		p.From, p.Settled = max(p.From, from), float64(kept)/float64(whole)
	}
}

const notJava = time.Duration(-1)

// codeLoadTimes returns, by stack, when the code of the innermost Java frame was loaded.
func (p *Profile) codeLoadTimes() []time.Duration {
	rec := p.Recording
	loaded := make([]time.Duration, len(rec.Stacks))
	for i, node := range rec.Stacks {
		switch frame := rec.Frames[node.Frame]; {
		case frame.Kind == recording.FrameCode && rec.Code[frame.Ref].Kind != recording.CodeStub:
			loaded[i] = max(0, rec.Code[frame.Ref].Loaded)
		case frame.Kind == recording.FrameInterpreted:
			loaded[i] = 0
		case node.Caller != recording.None:
			loaded[i] = loaded[node.Caller]
		default:
			loaded[i] = notJava
		}
	}
	return loaded
}
