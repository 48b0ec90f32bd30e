package disasm

import "math/bits"

func (e *Effect) decodeARM64(w word) {
	// Number 31 means sp in an address or a sum, and zero elsewhere.
	orSP := func(low uint) Register { return Register(w.bits(low+4, low)) }
	orZero := func(low uint) Register {
		if r := orSP(low); r != 31 {
			return r
		}
		return Zero
	}
	sign := 1 - 2*int64(w.bits(30, 30))

	switch {
	case w.is(0xff9ffc1f, 0xd61f0000): // br, blr, ret
		e.Via, e.Returns = orZero(5), w.bit(22)
	case w.is(0xfffffbff, 0xd65f0bff): // retaa, retab
		e.Via, e.Returns = 30, true
	case w.is(0xbf800000, 0x91000000): // add, sub with an immediate
		e.do(Add, orSP(0), orSP(5), sign*int64(w.bits(21, 10))<<(12*w.bits(22, 22)))
	case w.is(0xbfe06000, 0x8b206000): // add, sub with an extended 64-bit register
		e.do(AddRegister, orSP(0), orSP(5), sign<<w.bits(12, 10))
		e.transfers[0].Index = orZero(16)
	case w.is(0xffe0ffe0, 0xaa0003e0): // mov
		e.do(Add, orZero(0), orZero(16), 0)
	case w.is(0x7f800000, 0x52800000): // movz
		e.do(Add, orZero(0), Zero, int64(w.bits(20, 5))<<(16*w.bits(22, 21)))
	case w.is(0xffc00000, 0x92400000): // and
		e.do(Mask, orSP(0), orZero(5), logicalImmediate(w))
	case w.is(0xffc003e0, 0xb24003e0): // mov with a bit pattern
		e.do(Add, orSP(0), Zero, logicalImmediate(w))
	case w.is(0x3fe00000, 0x0b200000):
		e.forget(orSP(0))
	case w.is(0x1fe00000, 0x1a400000): // ccmp
	case w.is(0x1c000000, 0x10000000), w.is(0x0e000000, 0x0a000000), w.is(0xbf000000, 0x18000000): // arithmetic, ldr of a literal
		e.forget(orZero(0))
	case w.is(0x3a000000, 0x28000000): // ldp, stp
		size := int64(4) << (w.bits(31, 30) >> (1 - w.bits(26, 26)))
		e.access(w, w.signed(21, 15)*size, w.bits(24, 23), size == 8, orZero(0), orZero(10))
	case w.is(0x3b000000, 0x39000000): // ldr, str with a scaled offset
		e.access(w, int64(w.bits(21, 10))*8, 0, w.bits(31, 30) == 3, orZero(0))
	case w.is(0x3b200000, 0x38000000): // ldr, str with a signed offset
		e.access(w, w.signed(20, 12), w.bits(11, 10), w.bits(31, 30) == 3, orZero(0))
	case w.is(0x3f600c00, 0x38600800): // ldr with an index
		e.forget(orZero(0))
	case w.is(0xbfa00000, 0x0c800000): // ld1, st1 and their kin, which then move the base
		count := [16]int64{0: 4, 2: 4, 4: 3, 6: 3, 7: 1, 8: 2, 10: 2}[w.bits(15, 12)]
		if orZero(16) == Zero {
			e.do(Add, orSP(5), orSP(5), count*8<<w.bits(30, 30))
			break
		}
		e.do(AddRegister, orSP(5), orSP(5), 1)
		e.transfers[0].Index = orZero(16)
	case w.is(0xffe0f800, 0x04205000): // SVE's addvl
		e.forget(orSP(0))
	}
}

// access decodes a load or store. In mode 1 the base moves after it, and in mode 3 before it.
func (e *Effect) access(w word, offset int64, mode uint32, words bool, registers ...Register) {
	base := Register(w.bits(9, 5))
	e.Addresses = base
	at := offset
	if mode&1 != 0 {
		e.do(Add, base, base, offset)
		at = -offset * int64(1-mode>>1)
	}
	if w.bit(26) { // Vector registers.
		return
	}
	for i, r := range registers {
		switch loads := w.bit(22); {
		case loads && words:
			e.do(Load, r, base, at+8*int64(i))
		case loads:
			e.forget(r)
		case words:
			e.do(Store, r, base, at+8*int64(i))
		}
	}
}

// logicalImmediate decodes a bit pattern that is 64 bits long.
func logicalImmediate(w word) int64 {
	return int64(bits.RotateLeft64(1<<(w.bits(15, 10)+1)-1, -int(w.bits(21, 16))))
}
