package disasm

// What a sweep knows about a byte.
const (
	markStart = 1 << iota
	markData
)

// Split divides all the code into lines that cover every byte once, in order. Up to a word of data
// makes a line whose Flow is Invalid. Starts holds offsets at which an instruction is known to
// begin, in any order: no line runs across one of them.
func (c Code) Split(starts []int32) []Step {
	first := c.newSweep(starts)
	lines := first.run()
	if len(first.missed) == 0 {
		return lines
	}
	second := c.newSweep(starts)
	for _, load := range first.missed {
		second.markLiteral(load)
	}
	return second.run()
}

func (c Code) newSweep(starts []int32) *sweep {
	sw := &sweep{Code: c, marks: make([]uint8, len(c.Bytes))}
	for _, start := range starts {
		sw.markStart(int64(start))
	}
	return sw
}

// sweep divides code into instructions and data.
type sweep struct {
	Code
	marks     []uint8
	lastStart int32
	// conditional counts the instructions that are left in a Thumb IT block.
	conditional int
	// missed holds the loads that refer back to bytes which were taken for instructions.
	missed []Step
}

func (sw *sweep) markStart(offset int64) {
	if sw.Contains(offset) && offset%int64(sw.alignment()) == 0 {
		sw.marks[offset] |= markStart
		sw.lastStart = max(sw.lastStart, int32(offset))
	}
}

func (sw *sweep) markLiteral(load Step) { sw.markData(load.Target, load.Target+int64(load.Literal)) }

func (sw *sweep) markData(from, to int64) {
	for at := max(from, 0); at < min(to, int64(len(sw.marks))); at++ {
		sw.marks[at] |= markData
	}
}

func (c Code) alignment() int32 { return [...]int32{AMD64: 1, ARM64: 4, ARM: 4, Thumb: 2}[c.ISA] }

func (sw *sweep) run() []Step {
	lines := make([]Step, 0, len(sw.Bytes)/4+1)
	for at := int32(0); int(at) < len(sw.Bytes); {
		// Working in place spares copies of the step, which take as long as decoding it.
		lines = append(lines, Step{})
		step := &lines[len(lines)-1]
		if sw.ISA == AMD64 {
			step.decodeAMD64(sw.Bytes, at)
		} else {
			*step = sw.Step(at)
		}
		if !sw.isInstruction(step) {
			*step = sw.dataAt(at)
		} else if step.Flow != Next || step.Literal != 0 || sw.ISA == Thumb {
			sw.follow(step)
		}
		at += step.Len
	}
	return lines
}

// follow marks the data that an instruction shows to be there.
func (sw *sweep) follow(step *Step) {
	if step.Literal != 0 {
		if sw.Contains(step.Target) && step.Target < int64(step.Offset) && sw.marks[step.Target] != markData {
			sw.missed = append(sw.missed, *step)
		}
		sw.markLiteral(*step)
	}
	sw.markData(int64(step.End()), int64(step.End()+sw.remnant(*step)))
	if sw.ISA == Thumb {
		if sw.conditional > 0 && !step.Flow.FallsThrough() {
			step.Flow = Branch
		}
		sw.conditional = max(sw.conditional-1, sw.conditionalAfter(*step))
		sw.followThumb(*step)
	}
}

// followThumb finds the data in Thumb code, where nearly any bytes look like instructions: branch
// tables, and whatever follows the last code that can be reached.
func (sw *sweep) followThumb(step Step) {
	if step.Direct {
		sw.markStart(step.Target)
	}
	targets, end := sw.branchTable(step)
	for _, target := range targets {
		sw.markStart(int64(target))
	}
	sw.markData(int64(step.End()), int64(end))
	if !step.Flow.FallsThrough() && sw.lastStart < step.End() {
		sw.markData(int64(step.End()), int64(len(sw.Bytes)))
	}
}

func (sw *sweep) isInstruction(step *Step) bool {
	for _, mark := range sw.marks[step.Offset+1 : step.Offset+step.Len] {
		if mark != 0 {
			return false
		}
	}
	return step.Flow != Invalid && sw.marks[step.Offset] != markData
}

// dataAt takes the known data up to the end of a word, or else as little as keeps alignment.
func (sw *sweep) dataAt(at int32) Step {
	size := sw.alignment()
	for int(at+size) < len(sw.marks) && sw.marks[at+size] == markData && sw.AddressOf(int64(at+size))%4 != 0 {
		size += sw.alignment()
	}
	size = min(size, int32(len(sw.Bytes))-at)
	return Step{Offset: at, Len: size, Flow: Invalid}
}
