package retransform

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"jitlens/analysis"
	"jitlens/internal/classfile"
	"jitlens/recording"
)

// endlessCall is one call of a method that lasted as long as the samples did. A retransformation
// never reaches it, and moves it to the interpreter for good: HotSpot compiles no old version.
type endlessCall struct {
	// selfShare is the percentage of its thread's samples that the method's own code took.
	selfShare float64
	// callees are the hottest methods of the application below it.
	callees []Method
}

const (
	// A thread needs this many samples, spread over this much of the time, to be judged.
	leastSamples = 10
	leastSpan    = 0.6
	// agreement leaves room for a few wrongly unwound stacks.
	agreement  = 0.98
	maxCallees = 3
)

// javaFrame is one Java method on a stack.
type javaFrame struct {
	method Method
	index  int32
	bci    recording.BCI
	// osr is the on-stack replacement that the method runs in, or None.
	osr int32
}

// javaStack is a complete stack, root first, with its number of samples.
type javaStack struct {
	frames  []javaFrame
	samples int
}

// findEndlessCalls looks at the second half of a profile, by which time a JVM that was just
// launched has started.
func findEndlessCalls(p *analysis.Profile, namer methodNamer) map[Method]endlessCall {
	type thread struct {
		first, last time.Duration
		stacks      map[int32]int
	}
	half := (p.To - p.From) / 2
	threads := map[int32]*thread{}
	for s := range p.Timeline() {
		if s.Time < p.From+half {
			continue
		}
		if threads[s.Thread] == nil {
			threads[s.Thread] = &thread{first: s.Time, stacks: map[int32]int{}}
		}
		threads[s.Thread].last = s.Time
		threads[s.Thread].stacks[s.Stack]++
	}
	calls := map[Method]endlessCall{}
	for _, t := range threads {
		if float64(t.last-t.first) < leastSpan*float64(half) {
			continue
		}
		var stacks []javaStack
		for stack, samples := range t.stacks {
			if frames := javaFrames(p, namer, stack); frames != nil {
				stacks = append(stacks, javaStack{frames, samples})
			}
		}
		addEndlessCalls(calls, p.Recording, stacks)
	}
	return calls
}

// javaFrames returns nil for a stack that does not reach its root.
func javaFrames(p *analysis.Profile, namer methodNamer, stack int32) []javaFrame {
	var frames []javaFrame
	for i := range p.Frames(stack) {
		physical := p.Recording.Frames[i]
		if physical.Kind == recording.FrameTruncated {
			return nil
		}
		for _, position := range p.Positions(i) {
			method, ok := namer.at(position)
			if !ok {
				continue
			}
			frame := javaFrame{method, position.Method, position.BCI, recording.None}
			if physical.Kind == recording.FrameCode && !position.Inlined && p.Recording.Code[physical.Ref].OSR != recording.NoBCI {
				frame.osr = physical.Ref
			}
			frames = append(frames, frame)
		}
	}
	slices.Reverse(frames)
	return frames
}

// addEndlessCalls descends the frames that all of a thread's stacks share. Being in every stack is
// not enough, since a loop may call a method again and again. It is one call if no caller has a loop
// around it, or if it never left one on-stack replacement, which a second call would not use.
func addEndlessCalls(calls map[Method]endlessCall, rec *recording.Recording, stacks []javaStack) {
	total := countSamples(stacks)
	if total < leastSamples {
		return
	}
	agree := func(stacks []javaStack) bool { return float64(countSamples(stacks)) >= agreement*float64(total) }
	once := false
	for depth := 0; ; depth++ {
		if stacks = commonest(stacks, depth, func(f javaFrame) Method { return f.method }); !agree(stacks) {
			return
		}
		method := stacks[0].frames[depth].method
		sameCode := commonest(stacks, depth, func(f javaFrame) int32 { return f.osr })
		once = once || depth == 0 && method.Name == "run" || method.Name == "main" && method.Descriptor == "([Ljava/lang/String;)V" ||
			depth == 0 && method.Name == "main" || agree(sameCode) && sameCode[0].frames[depth].osr != recording.None
		if call := describeEndlessCall(stacks, depth); once && call.selfShare >= calls[method].selfShare {
			calls[method] = call
		}
		sameSite := commonest(stacks, depth, func(f javaFrame) recording.BCI { return f.bci })
		site := sameSite[0].frames[depth]
		once = once && agree(sameSite) && !mayLoopAround(&rec.Methods[site.index], site.bci)
	}
}

func countSamples(stacks []javaStack) (samples int) {
	for _, s := range stacks {
		samples += s.samples
	}
	return samples
}

// commonest returns the stacks whose frame at depth has the key with the most samples.
func commonest[K comparable](stacks []javaStack, depth int, key func(javaFrame) K) []javaStack {
	samples := map[K]int{}
	var best K
	for _, s := range stacks {
		if depth < len(s.frames) {
			k := key(s.frames[depth])
			if samples[k] += s.samples; samples[k] > samples[best] {
				best = k
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(stacks), func(s javaStack) bool { return depth >= len(s.frames) || key(s.frames[depth]) != best })
}

// mayLoopAround reports whether a backward jump spans bci, or the bytecode is not known.
func mayLoopAround(method *recording.Method, bci recording.BCI) bool {
	for in := range classfile.Instructions(method.Bytecode) {
		for target := range in.Targets() {
			if target <= int32(bci) && int32(bci) <= in.BCI {
				return true
			}
		}
	}
	return len(method.Bytecode) == 0 || bci == recording.NoBCI
}

func describeEndlessCall(stacks []javaStack, depth int) endlessCall {
	self, below := 0, map[Method]int{}
	for _, s := range stacks {
		callees := s.frames[depth+1:]
		if len(callees) == 0 {
			self += s.samples
		}
		if i := slices.IndexFunc(callees, func(f javaFrame) bool { return !isJDK(f.method.Class) && !hiddenName.MatchString(f.method.Class) }); i >= 0 {
			below[callees[i].method] += s.samples
		}
	}
	total := countSamples(stacks)
	maps.DeleteFunc(below, func(_ Method, samples int) bool { return 100*samples < total })
	callees := slices.SortedFunc(maps.Keys(below), func(a, b Method) int {
		return cmp.Or(cmp.Compare(below[b], below[a]), cmp.Compare(a.String(), b.String()))
	})
	return endlessCall{100 * float64(self) / float64(total), callees[:min(len(callees), maxCallees)]}
}
