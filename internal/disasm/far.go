package disasm

import (
	"encoding/binary"
	"slices"
)

// farDestination returns the address of a call or jump that is too far for one instruction, and
// so takes it from a constant or from a register that the lines before it fill. It is 0 if unknown.
func (c Code) farDestination(s Step, before []Step) uint64 {
	switch c.ISA {
	case AMD64:
		if len(before) > 0 {
			return farAMD64(c.Bytes[before[len(before)-1].Offset:s.Offset], c.Bytes[s.Offset:s.End()])
		}
	case ARM64:
		return c.farARM64(c.word(s.Offset).bits(9, 5), before)
	case ARM:
		if s.Literal == 4 && c.Contains(s.Target) && c.Contains(s.Target+3) {
			return uint64(c.word(int32(s.Target)))
		}
		if s.Offset >= 8 {
			return farARM(c.word(s.Offset-8), c.word(s.Offset-4), c.word(s.Offset))
		}
	}
	return 0
}

// farAMD64 reads movabs into a register, then a call or jump through it.
func farAMD64(move, call []byte) uint64 {
	var m, c encoding
	if !m.parse(move) || !c.parse(call) || m.opcodeMap != mapPrimary || m.opcode&0xf8 != 0xb8 || m.immediateLen != 8 ||
		c.usesMemory() || m.extend(m.opcode&7, rexB) != c.extend(c.modRM&7, rexB) {
		return 0
	}
	return binary.LittleEndian.Uint64(move[m.len-8:])
}

// farARM64 reads movz and movk, or adrp and add.
func (c Code) farARM64(register uint32, before []Step) uint64 {
	const longestSequence = 4
	var address uint64
	for _, line := range slices.Backward(before[max(0, len(before)-longestSequence):]) {
		w := c.word(line.Offset)
		part := uint64(w.bits(20, 5)) << (16 * w.bits(22, 21))
		switch {
		case w.bits(4, 0) != register:
			return 0
		case w.is(0xff800000, 0xf2800000): // movk
			address |= part
		case w.is(0xff800000, 0xd2800000): // movz
			return address | part
		case w.is(0xffc00000, 0x91000000) && w.bits(9, 5) == register: // add
			address += uint64(w.bits(21, 10))
		case w.is(0x9f000000, 0x90000000): // adrp
			return c.AddressOf(int64(line.Offset))&^0xfff + uint64(w.signed(23, 5)<<14|int64(w.bits(30, 29))<<12) + address
		default:
			return 0
		}
	}
	return 0
}

// farARM reads movw and movt, then blx or bx.
func farARM(low, high, call word) uint64 {
	register := call.bits(3, 0) << 12
	if !call.is(0x0fffffd0, 0x012fff10) || !low.is(0x0ff0f000, 0x03000000|register) || !high.is(0x0ff0f000, 0x03400000|register) {
		return 0
	}
	half := func(w word) uint64 { return uint64(w.bits(19, 16)<<12 | w.bits(11, 0)) }
	return half(high)<<16 | half(low)
}
