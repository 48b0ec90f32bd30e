//go:build linux

package sampler

import (
	"encoding/binary"
	"slices"
)

// signalContext is how the kernel saves a thread's registers for a signal handler.
type signalContext struct {
	// perfNumbers gives perf's number for each register of mcontext_t.
	perfNumbers []int
	wordSize    uint64
	sp          int
	// At a handler's first instruction, its arguments point these distances above the stack pointer.
	infoRegister, contextRegister int
	infoAt, contextAt             uint64
	// registersAt is where, above that stack pointer, the interrupted registers lie.
	registersAt uint64
}

var signalContexts = map[string]signalContext{
	"amd64": {
		perfNumbers: []int{16, 17, 18, 19, 20, 21, 22, 23, 5, 4, 6, 1, 3, 0, 2, 7, 8}, wordSize: 8, sp: 7,
		infoRegister: 4, infoAt: 312, contextRegister: 3, contextAt: 8, registersAt: 48,
	},
	"arm64": {perfNumbers: upTo(33), wordSize: 8, sp: 31, infoRegister: 1, contextRegister: 2, contextAt: 128, registersAt: 312},
	"arm":   {perfNumbers: upTo(16), wordSize: 4, sp: 13, infoRegister: 1, contextRegister: 2, contextAt: 128, registersAt: 160},
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// leaveOtherHandlers undoes the entry into signal handlers that have yet to run an instruction.
// All CPU timers expire on the kernel's tick, so beside another profiler most samples would
// otherwise land at the start of its handler.
func (c signalContext) leaveOtherHandlers(s *Sample) {
	values := &s.Registers.Values
	word := func(index int) uint64 {
		at := s.Stack[c.registersAt+uint64(index)*c.wordSize:]
		if c.wordSize == 4 {
			return uint64(binary.LittleEndian.Uint32(at))
		}
		return binary.LittleEndian.Uint64(at)
	}
	for {
		sp, size := values[c.sp], uint64(len(s.Stack))
		if values[c.infoRegister] != sp+c.infoAt || values[c.contextRegister] != sp+c.contextAt ||
			size < c.registersAt+uint64(len(c.perfNumbers))*c.wordSize {
			return
		}
		frameSize := word(slices.Index(c.perfNumbers, c.sp)) - sp
		if frameSize == 0 || frameSize > size { // The handler has a stack of its own.
			return
		}
		for i, number := range c.perfNumbers {
			values[number] = word(i)
		}
		s.Stack = s.Stack[frameSize:]
	}
}
