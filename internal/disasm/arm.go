package disasm

// An A32 instruction reads the pc as its own address plus this much.
const pcAheadARM = 8

// Registers with a fixed use. HotSpot keeps the thread in r10.
const (
	threadARM = 10
	stackARM  = 13
	pcARM     = 15
)

const (
	conditionAlways = 0xe
	// conditionNone marks the instructions that use the field for something else.
	conditionNone = 0xf
)

func stepARM(w word, offset int32) Step {
	s := Step{Offset: offset, Len: 4}
	condition := w.bits(31, 28)
	signed := func(distance uint32) int64 {
		if w.bit(23) {
			return pcAheadARM + int64(distance)
		}
		return pcAheadARM - int64(distance)
	}
	switch {
	case w == 0xffffffff: // HotSpot's padding.
		s.Flow = Invalid
		return s
	case w.is(0xfe000000, 0xfa000000): // blx to Thumb code
		return s.to(Call, pcAheadARM+4*w.signed(23, 0)+2*int64(w.bits(24, 24)))
	case w.is(0xfff000f0, 0xe7f000f0): // udf
		s.Flow = Stop
	case condition == conditionNone, w.is(0x0e000010, 0x06000010): // NEON and media, which look like loads
		return s
	case w.is(0x0f000000, 0x0b000000): // bl
		return s.to(Call, pcAheadARM+4*w.signed(23, 0))
	case w.is(0x0f000000, 0x0a000000): // b
		s = s.to(Jump, pcAheadARM+4*w.signed(23, 0))
	case w.is(0x0ffffff0, 0x012fff30): // blx
		s.Flow = Call
	case w.is(0x0fffffff, 0x012fff1e), w.is(0x0e108000, 0x08108000): // bx lr, ldm with pc
		s.Flow = Stop
	case w.is(0x0ffffff0, 0x012fff10), w.is(0x0c50f000, 0x0410f000), w.is(0x0feff000, 0x01a0f000): // bx, ldr pc, mov pc
		s.Flow = Jump
	}
	if condition != conditionAlways && !s.Flow.FallsThrough() {
		s.Flow = Branch
	}
	switch {
	case w.is(0x0f7f0000, 0x051f0000): // ldr from a label
		return s.loads(4, signed(w.bits(11, 0)))
	case w.is(0x0f7f00f0, 0x014f00d0): // ldrd
		return s.loads(8, signed(w.bits(11, 8)<<4|w.bits(3, 0)))
	case w.is(0x0f3f0e00, 0x0d1f0a00): // vldr
		return s.loads(4<<w.bits(8, 8), signed(4*w.bits(7, 0)))
	}
	return s
}

var classesARM = []pattern{
	{0xffffffe0, 0xf57ff040, Fence, 0},         // dsb, dmb
	{0xf0000000, 0xf0000000, Plain, 0},         // NEON, which the rest would take for conditional
	{0x0fd0f0f0, 0x0710f010, IntDivide, 0},     // sdiv, udiv
	{0x0fb00e50, 0x0e800a00, FloatDivide, 8},   // vdiv
	{0x0fbf0ed0, 0x0eb10ac0, SquareRoot, 8},    // vsqrt
	{0x0f800ff0, 0x01800f90, Atomic, 0},        // ldrex, strex
	{0x0f0000f0, 0x00000090, IntMultiply, 0},   // mul, mla, umull, smull
	{0x0fb00e10, 0x0e200a00, FloatMultiply, 8}, // vmul, vnmul
	{0x0fb00e10, 0x0e300a00, FloatAdd, 8},      // vadd, vsub
	{0x0fff0ff0, 0x016f0f10, BitCount, 0},      // clz
}

func (c Code) operationARM(offset int32) Operation {
	w := c.word(offset)
	op := classify(w, classesARM)
	if op.Class != Plain || w.bits(31, 28) == conditionNone {
		return op
	}
	a, ok := accessARM(w)
	if !ok {
		return op
	}
	base := w.bits(19, 16)
	// An add with a register that is shifted left by up to 3.
	if sum := c.lastWrite(offset, base, 15, 12); a.Scale == 0 && sum.is(0xffe00e70, 0xe0800000) {
		base, a.Scale = sum.bits(19, 16), 1<<sum.bits(8, 7)
	}
	if base == threadARM || base == stackARM || base == pcARM {
		a.Base = BaseRuntime
	}
	return Operation{Access: a}
}

func accessARM(w word) (Access, bool) {
	a := Access{Reads: w.bit(20), Width: 4 >> (2 * w.bits(22, 22))}
	switch {
	case w.is(0x0f000000, 0x05000000): // ldr, str and their byte forms
		a.Displacement = int32(w.bits(11, 0))
	case w.is(0x0f000e70, 0x07000000): // the same with an index
		a.Scale = 1 << w.bits(8, 7)
	case w.is(0x0f000090, 0x01000090) && w.bits(6, 5) != 0: // halfwords, signed bytes and pairs
		a.Width = 2
		if w.bit(6) && !w.bit(20) {
			a.Width, a.Reads = 8, !w.bit(5)
		} else if !w.bit(5) {
			a.Width = 1
		}
		if w.bit(22) {
			a.Displacement = int32(w.bits(11, 8)<<4 | w.bits(3, 0))
		} else {
			a.Scale = 1
		}
	case w.is(0x0f200e00, 0x0d000a00): // vldr, vstr
		a.Float, a.Width, a.Displacement = true, 4<<w.bits(8, 8), int32(4*w.bits(7, 0))
	default:
		return a, false
	}
	if !w.bit(23) {
		a.Displacement = -a.Displacement
	}
	a.Writes = !a.Reads
	return a, true
}
