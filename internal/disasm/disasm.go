// Package disasm decodes the machine code that JITs emit on amd64, arm64 and 32-bit ARM.
//
// [Code.Step] finds one instruction's length and control flow quickly, and never fails on an
// instruction that it cannot name. [Code.Operation] says what kind of work an instruction does,
// and [Code.Split] and a [Describer] turn a whole range into text.
package disasm

import (
	"encoding/binary"
	"fmt"
)

// ISA is an instruction set.
type ISA uint8

// The instruction sets.
const (
	AMD64 ISA = iota
	ARM64
	ARM
	Thumb
)

// ISAOf returns the instruction set of code from the architecture that GOARCH calls goarch.
func ISAOf(goarch string, thumb bool) (ISA, error) {
	switch {
	case goarch == "amd64":
		return AMD64, nil
	case goarch == "arm64":
		return ARM64, nil
	case goarch == "arm" && thumb:
		return Thumb, nil
	case goarch == "arm":
		return ARM, nil
	}
	return 0, fmt.Errorf("no decoder for the architecture %q, only for amd64, arm64 and arm", goarch)
}

// Code is a range of machine code.
type Code struct {
	ISA     ISA
	Address uint64
	Bytes   []byte
}

// Flow says where control goes after an instruction.
type Flow uint8

// The kinds of flow.
const (
	// Next goes on to the following instruction.
	Next Flow = iota
	// Branch goes to its target or to the following instruction.
	Branch
	Jump
	Call
	// Stop is a return or a trap.
	Stop
	// Invalid marks bytes that are no whole instruction.
	Invalid
)

// FallsThrough reports whether the following instruction can run next.
func (f Flow) FallsThrough() bool { return f == Next || f == Branch || f == Call }

// Step is the extent and the control flow of one instruction.
type Step struct {
	Offset, Len int32
	Flow        Flow
	// Direct is set when Target is known.
	Direct bool
	// Literal is the size of the constant that the instruction loads from Target, or 0.
	Literal uint8
	// Target counts from the start of the code, and may lie outside it.
	Target int64
}

// End returns the offset of the following instruction.
func (s Step) End() int32 { return s.Offset + s.Len }

// to gives s a target, at a distance from its own start.
func (s Step) to(flow Flow, distance int64) Step {
	s.Flow, s.Direct, s.Target = flow, true, int64(s.Offset)+distance
	return s
}

// loads notes that s reads a constant at a distance from its own start.
func (s Step) loads(size uint8, distance int64) Step {
	s.Literal, s.Target = size, int64(s.Offset)+distance
	return s
}

// Contains reports whether an offset lies inside the code.
func (c Code) Contains(offset int64) bool { return 0 <= offset && offset < int64(len(c.Bytes)) }

// Step decodes the instruction at an offset inside the code. Its Len is at least 1.
func (c Code) Step(offset int32) (s Step) {
	rest := c.Bytes[offset:]
	switch {
	case c.ISA == AMD64:
		s.decodeAMD64(c.Bytes, offset)
		return s
	case c.ISA == Thumb && len(rest) >= 2:
		return stepThumb(rest, offset, c.Address)
	case len(rest) < 4:
		return Step{Offset: offset, Len: int32(len(rest)), Flow: Invalid}
	case c.ISA == ARM64:
		return stepARM64(c.word(offset), offset)
	}
	return stepARM(c.word(offset), offset)
}

// Before returns the instruction that ends at offset. It reads on from start, an earlier offset at
// which an instruction is known to begin, and fails if none ends there.
func (c Code) Before(offset, start int32) (Step, bool) {
	if c.ISA == ARM64 || c.ISA == ARM {
		start = offset - 4
	}
	if start < 0 || start >= offset || int(offset) > len(c.Bytes) {
		return Step{}, false
	}
	s := c.Step(start)
	for next := s.End() + c.remnant(s); next < offset; next = s.End() + c.remnant(s) {
		s = c.Step(next)
	}
	return s, s.End() == offset && s.Flow != Invalid
}

func (c Code) word(offset int32) word { return word(binary.LittleEndian.Uint32(c.Bytes[offset:])) }

// AddressOf turns an offset, which may be negative, into an address.
func (c Code) AddressOf(offset int64) uint64 {
	address := c.Address + uint64(offset)
	if c.ISA == ARM || c.ISA == Thumb {
		return uint64(uint32(address))
	}
	return address
}

// word is an ARM instruction.
type word uint32

func (w word) is(mask, value uint32) bool { return uint32(w)&mask == value }

// bits returns the field from bit high down to bit low.
func (w word) bits(high, low uint) uint32 { return uint32(w) << (31 - high) >> (31 - high + low) }

func (w word) signed(high, low uint) int64 {
	return int64(int32(w) << (31 - high) >> (31 - high + low))
}

func (w word) bit(n uint) bool { return w>>n&1 != 0 }
