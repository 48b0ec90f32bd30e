package disasm

func stepARM64(w word, offset int32) Step {
	s := Step{Offset: offset, Len: 4}
	switch {
	case w.is(0xfc000000, 0x14000000): // b
		return s.to(Jump, 4*w.signed(25, 0))
	case w.is(0xfc000000, 0x94000000): // bl
		return s.to(Call, 4*w.signed(25, 0))
	case w.is(0xff000000, 0x54000000), w.is(0x7e000000, 0x34000000): // b.cond, cbz, cbnz
		return s.to(Branch, 4*w.signed(23, 5))
	case w.is(0x7e000000, 0x36000000): // tbz, tbnz
		return s.to(Branch, 4*w.signed(18, 5))
	case w.is(0x3b000000, 0x18000000) && w.bits(31, 30) != 3: // ldr from a label
		size := uint8(4) << w.bits(31, 30)
		if size == 16 && !w.bit(26) { // ldrsw
			size = 4
		}
		return s.loads(size, 4*w.signed(23, 5))
	case w.is(0xfeff0000, 0xd61f0000): // br
		s.Flow = Jump
	case w.is(0xfeff0000, 0xd63f0000): // blr
		s.Flow = Call
	case w.is(0xffff0000, 0xd65f0000), w.is(0xffe0001f, 0xd4200000), w.is(0xffe0001f, 0xd4a00001): // ret, brk, dcps1
		s.Flow = Stop
	}
	return s
}

var classesARM64 = []pattern{
	{0x7fe0f800, 0x1ac00800, IntDivide, 31},       // udiv, sdiv
	{0xff3ee000, 0x04140000, IntDivide, 22},       // SVE sdiv, udiv
	{0xffa0fc00, 0x1e201800, FloatDivide, 22},     // fdiv
	{0xbfa0fc00, 0x2e20fc00, FloatDivide, 22},     // NEON fdiv
	{0xffbee000, 0x658c8000, FloatDivide, 22},     // SVE fdiv, fdivr
	{0xffbffc00, 0x1e21c000, SquareRoot, 22},      // fsqrt
	{0xbfbffc00, 0x2ea1f800, SquareRoot, 22},      // NEON fsqrt
	{0xffbfe000, 0x658da000, SquareRoot, 22},      // SVE fsqrt
	{0x3f800000, 0x08000000, Atomic, 0},           // ldxr, stxr and their kin, casp
	{0x3fa07c00, 0x08a07c00, Atomic, 0},           // cas
	{0x3f208c00, 0x38200000, Atomic, 0},           // ldadd, ldclr, ldset and their kin
	{0x3f20fc00, 0x38208000, Atomic, 0},           // swp
	{0xfffff0df, 0xd503309f, Fence, 0},            // dsb, dmb
	{0x7f000000, 0x1b000000, IntMultiply, 0},      // madd, msub, smaddl, smulh, umulh
	{0xbf20fc00, 0x0e209c00, IntMultiply, 0},      // NEON mul
	{0xffa07c00, 0x1e200800, FloatMultiply, 22},   // fmul, fnmul
	{0xbfa0fc00, 0x2e20dc00, FloatMultiply, 22},   // NEON fmul
	{0xffa0fc00, 0x65800800, FloatMultiply, 22},   // SVE fmul
	{0xffa0ec00, 0x1e202800, FloatAdd, 22},        // fadd, fsub
	{0xbf20fc00, 0x0e20d400, FloatAdd, 22},        // NEON fadd, fsub
	{0xffa0f800, 0x65800000, FloatAdd, 22},        // SVE fadd, fsub
	{0xff800000, 0x1f000000, FusedMultiplyAdd, 0}, // fmadd and its kin
	{0xffbc7c00, 0x1e244000, Round, 0},            // frint
	{0x7ffffc00, 0x5ac01000, BitCount, 0},         // clz
	{0xbffffc00, 0x0e205800, BitCount, 0},         // cnt
}

// HotSpot's fixed registers.
const (
	heapBaseARM64 = 27
	threadARM64   = 28
	stackARM64    = 31
)

func (c Code) operationARM64(offset int32) Operation {
	w := c.word(offset)
	op := classify(w, classesARM64)
	if op.Class != Plain {
		return op
	}
	a, ok := accessARM64(w)
	if !ok {
		return op
	}
	base := w.bits(9, 5)
	// An add with an extended or a shifted register.
	if sum := c.lastWrite(offset, base, 4, 0); a.Scale == 0 && (sum.is(0xffe00000, 0x8b200000) || sum.is(0xffe0e000, 0x8b000000)) {
		base, a.Scale = sum.bits(9, 5), 1<<sum.bits(12, 10)
	}
	switch base {
	case heapBaseARM64:
		a.Base = BaseHeap
	case threadARM64, stackARM64:
		a.Base = BaseRuntime
	}
	return Operation{Access: a}
}

func accessARM64(w word) (Access, bool) {
	size, load := w.bits(31, 30), w.bits(23, 22) != 0
	a := Access{Float: w.bit(26)}
	if a.Float {
		size, load = size|w.bits(23, 23)<<2, w.bit(22)
	}
	switch {
	case w.is(0xfcc00000, 0xf8800000): // prfm
		return a, false
	case w.is(0x3b000000, 0x39000000): // a scaled displacement
		a.Displacement = int32(w.bits(21, 10) << size)
	case w.is(0x3b200c00, 0x38000000): // an unscaled one
		a.Displacement = int32(w.signed(20, 12))
	case w.is(0x3b200c00, 0x38200800): // an index
		a.Scale = 1 << (size * w.bits(12, 12))
	case w.is(0xfe00e000, 0xa400a000), w.is(0xfe00e000, 0xa4004000): // SVE ld1
		return Access{Reads: true, Float: true, Width: 16}, true
	case w.is(0xfe00e000, 0xe400e000), w.is(0xfe00e000, 0xe4004000): // SVE st1
		return Access{Writes: true, Float: true, Width: 16}, true
	default:
		return a, false
	}
	a.Reads, a.Writes, a.Width = load, !load, 1<<size
	return a, true
}
