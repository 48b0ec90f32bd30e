package disasm

import "bytes"

const nearJumpLen = 5

// stopARM64 is the dcps1 with which HotSpot halts. The address of a message follows it.
const stopARM64 = 0xd4bbd5c1

// remnant returns how many bytes after an instruction are no code, though nothing refers to them.
func (c Code) remnant(s Step) int32 {
	switch {
	case s.Flow == Jump && c.ISA == AMD64 && s.Direct && s.Len == nearJumpLen:
		return c.overwritten(s)
	case s.Flow == Stop && c.ISA == ARM64 && c.word(s.Offset) == stopARM64:
		return 8
	}
	return 0
}

// overwritten returns how many bytes after a jump are left over from a longer instruction that
// HotSpot wrote the jump over. Taken for instructions, they would throw a listing out of step.
func (c Code) overwritten(s Step) int32 {
	rest := c.Bytes[s.End():]
	if !c.Contains(s.Target) {
		// The entry of code that must no longer run was a stack probe before push, or a sub with imm32.
		if len(rest) > 2 && rest[0] >= 0xf0 && rest[1] == 0xff && rest[2] == 0x55 || bytes.HasPrefix(rest, []byte{0, 0}) {
			return 2
		}
		return 0
	}
	// C1 jumps to a stub in place of an instruction whose class is not loaded yet. The stub is a
	// call, and follows a note that is dressed as a mov and ends in the instruction's length.
	if s.Target < nearJumpLen || c.Bytes[s.Target] != 0xe8 {
		return 0
	}
	note := c.Bytes[s.Target-nearJumpLen : s.Target]
	left := int(note[4]) - nearJumpLen
	if note[0] != 0xb8 || note[1] != 0 || left < 0 || left > len(rest) {
		return 0
	}
	return int32(left)
}
