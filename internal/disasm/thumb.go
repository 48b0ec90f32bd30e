package disasm

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// A Thumb instruction reads the pc as its own address plus this much.
const pcAheadThumb = 4

func stepThumb(b []byte, offset int32, address uint64) Step {
	s := Step{Offset: offset, Len: 2}
	// Constants are found from the pc rounded down to a word.
	alignedPC := pcAheadThumb - int64((address+uint64(offset))&3)
	h := word(binary.LittleEndian.Uint16(b))
	switch {
	case h >= 0xe800 && len(b) < 4:
		s.Flow = Invalid
	case h >= 0xe800:
		s.Len = 4
		return stepWideThumb(h<<16|word(binary.LittleEndian.Uint16(b[2:])), s, alignedPC)
	case h.is(0xff87, 0x4700) && h.bits(6, 3) == 14, h.is(0xff00, 0xbd00), h.is(0xff00, 0xde00): // bx lr, pop with pc, udf
		s.Flow = Stop
	case h.is(0xff87, 0x4700), h.is(0xfd87, 0x4487): // bx, add pc, mov pc
		s.Flow = Jump
	case h.is(0xff87, 0x4780): // blx
		s.Flow = Call
	case h.is(0xf000, 0xd000) && h.bits(11, 8) != conditionNone:
		return s.to(Branch, pcAheadThumb+2*h.signed(7, 0))
	case h.is(0xf800, 0xe000):
		return s.to(Jump, pcAheadThumb+2*h.signed(10, 0))
	case h.is(0xf500, 0xb100): // cbz, cbnz
		return s.to(Branch, pcAheadThumb+2*int64(h.bits(9, 9)<<5|h.bits(7, 3)))
	case h.is(0xf800, 0x4800): // ldr from a label
		return s.loads(4, alignedPC+4*int64(h.bits(7, 0)))
	}
	return s
}

// stepWideThumb takes the instruction with its first halfword on top.
func stepWideThumb(w word, s Step, alignedPC int64) Step {
	sign, j1, j2, low := w.signed(26, 26), int64(w.bits(13, 13)), int64(w.bits(11, 11)), 2*int64(w.bits(10, 0))
	far := sign<<24 | (^(j1^sign)&1)<<23 | (^(j2^sign)&1)<<22 | int64(w.bits(25, 16))<<12 | low
	direction := 2*int64(w.bits(23, 23)) - 1
	switch {
	case w.is(0xf800d000, 0xf000d000): // bl
		return s.to(Call, pcAheadThumb+far)
	case w.is(0xf800d000, 0xf000c000): // blx
		return s.to(Call, alignedPC+far)
	case w.is(0xf800d000, 0xf0009000):
		return s.to(Jump, pcAheadThumb+far)
	case w.is(0xf800d000, 0xf0008000) && w.bits(25, 22) < conditionAlways:
		return s.to(Branch, pcAheadThumb+(sign<<20|j2<<19|j1<<18|int64(w.bits(21, 16))<<12|low))
	case w.is(0xffd08000, 0xe8908000), w.is(0xffd08000, 0xe9108000): // ldm with pc
		s.Flow = Stop
	case w.is(0xff70f000, 0xf850f000), isTableBranch(w): // ldr pc
		s.Flow = Jump
	}
	switch {
	case w.is(0xff7f0000, 0xf85f0000): // ldr from a label
		return s.loads(4, alignedPC+direction*int64(w.bits(11, 0)))
	case w.is(0xff7f0000, 0xe95f0000): // ldrd
		return s.loads(8, alignedPC+direction*4*int64(w.bits(7, 0)))
	case w.is(0xff3f0e00, 0xed1f0a00): // vldr
		return s.loads(4<<w.bits(8, 8), alignedPC+direction*4*int64(w.bits(7, 0)))
	}
	return s
}

func isTableBranch(w word) bool { return w.is(0xffffffe0, 0xe8dff000) }

// branchTable returns the targets in the table that follows an indirect jump, and where the table
// ends, which is no later than the first code that it leads to.
func (sw *sweep) branchTable(s Step) (targets []int32, end int32) {
	if s.Flow != Jump || s.Direct {
		return nil, s.End()
	}
	// Where tbb and tbh do not reach, the table has words with the Thumb bit set: addresses for
	// ldr pc, and distances for bx.
	start, size := s.End()+int32(sw.AddressOf(int64(s.End()))&2), int32(4)
	if s.Len == 4 {
		if w := word(bits.RotateLeft32(uint32(sw.word(s.Offset)), 16)); isTableBranch(w) {
			start, size = s.End(), 1+int32(w.bits(4, 4))
		}
	}
	limit := int32(len(sw.Bytes))
	for end = start; end+size <= limit && sw.marks[end] == 0; end += size {
		var entry [4]byte
		copy(entry[:], sw.Bytes[end:end+size])
		distance := 2 * int64(binary.LittleEndian.Uint32(entry[:]))
		if size == 4 && s.Len == 4 {
			distance = distance/2 - 1 - int64(sw.AddressOf(int64(start)))
		} else if size == 4 {
			distance = int64(int32(distance/2)) - 1
		}
		target := int64(start) + distance
		if distance%2 != 0 || !sw.Contains(target) || int64(start) <= target && target <= int64(end) {
			break
		}
		if targets = append(targets, int32(target)); distance > 0 {
			limit = min(limit, int32(target))
		}
	}
	if targets == nil {
		return nil, s.End()
	}
	return targets, end + end&1
}

// conditionalAfter returns how many instructions an IT instruction makes conditional, or 0.
func (c Code) conditionalAfter(s Step) int {
	if b := c.Bytes[s.Offset:s.End()]; len(b) == 2 && b[1] == 0xbf && b[0]&0xf != 0 {
		return 4 - bits.TrailingZeros8(b[0])
	}
	return 0
}

// textThumb gives the halfwords, as the assembler takes them: armasm has no Thumb.
func textThumb(b []byte) string {
	if len(b) == 2 {
		return fmt.Sprintf(".inst.n %#04x", binary.LittleEndian.Uint16(b))
	}
	return fmt.Sprintf(".inst.w %#04x%04x", binary.LittleEndian.Uint16(b), binary.LittleEndian.Uint16(b[2:]))
}
