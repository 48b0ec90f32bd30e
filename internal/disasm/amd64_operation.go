package disasm

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// floatClassesAMD64 is keyed by the opcode in the map 0F, which SSE, AVX and AVX-512 share.
// The selector prefix gives the width.
var floatClassesAMD64 = map[byte]Class{
	0x51: SquareRoot,
	0x58: FloatAdd,
	0x5c: FloatAdd,
	0x59: FloatMultiply,
	0x5e: FloatDivide,
}

var classesAMD64 = map[x86asm.Op]Class{
	x86asm.DIV: IntDivide, x86asm.IDIV: IntDivide,
	x86asm.MUL: IntMultiply, x86asm.IMUL: IntMultiply, x86asm.VPMULLD: IntMultiply, x86asm.VPMULLQ: IntMultiply,
	x86asm.MFENCE: Fence,
	x86asm.POPCNT: BitCount, x86asm.LZCNT: BitCount, x86asm.TZCNT: BitCount, x86asm.BSF: BitCount, x86asm.BSR: BitCount,
	x86asm.ROUNDSD: Round, x86asm.VROUNDSD: Round, x86asm.VROUNDPD: Round, x86asm.VRNDSCALESD: Round, x86asm.VRNDSCALEPD: Round,
	x86asm.VFMADD231SD: FusedMultiplyAdd, x86asm.VFMADD231SS: FusedMultiplyAdd,
	x86asm.VFMADD231PD: FusedMultiplyAdd, x86asm.VFMADD231PS: FusedMultiplyAdd,
}

var (
	// withoutAccess have an address but do not wait for the memory there.
	withoutAccess = []x86asm.Op{x86asm.LEA, x86asm.NOP, x86asm.PREFETCHW, x86asm.PREFETCHNTA,
		x86asm.PREFETCHT0, x86asm.PREFETCHT1, x86asm.PREFETCHT2}
	// readFirstOperand have memory as their first operand, and leave it as it is.
	readFirstOperand = []x86asm.Op{x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.PUSH,
		x86asm.DIV, x86asm.IDIV, x86asm.MUL, x86asm.IMUL}
)

func operationAMD64(b []byte) Operation {
	var e encoding
	e.parse(b)
	if e.opcodeMap == mapPrimary && !e.usesMemory() && e.opcode != 0xf7 && e.opcode&^2 != 0x69 {
		return Operation{} // Most instructions are register moves and arithmetic, and x86asm is slow.
	}
	if e.opcodeMap == mapPrimary && e.opcode&^2 == 0x89 && e.selector == 0 && !e.lock {
		return Operation{Access: e.moveAccess()} // Most of the others move a word to or from memory.
	}
	return decodedOperationAMD64(&e, b)
}

func (e *encoding) moveAccess() Access {
	a := e.access()
	a.Width, a.Displacement, a.Reads, a.Writes = 4, e.displacement, e.opcode == 0x8b, e.opcode == 0x89
	if e.rex&rexW != 0 {
		a.Width = 8
	}
	return a
}

func decodedOperationAMD64(e *encoding, b []byte) Operation {
	inst, ok := decodeAMD64(e, b)
	if !ok {
		return Operation{}
	}
	op := Operation{Class: classesAMD64[inst.Op]}
	if e.usesMemory() && !slices.Contains(withoutAccess, inst.Op) {
		op.Access = accessAMD64(e, &inst)
	}
	switch class, isFloat := floatClassesAMD64[e.opcode]; {
	case e.lock && op.Access.Base == BaseRuntime:
		return Operation{Class: Fence} // HotSpot's fence adds zero to the stack.
	case e.lock || inst.Op == x86asm.XCHG && e.usesMemory():
		return Operation{Class: Atomic}
	case isFloat && e.opcodeMap == map0F:
		op.Class, op.Width = class, 4
		if e.selector == 0x66 || e.selector == 0xf2 {
			op.Width = 8
		}
	case op.Class == IntDivide:
		op.Width = uint8(inst.DataSize / 8)
	}
	return op
}

func accessAMD64(e *encoding, inst *x86asm.Inst) Access {
	a := e.access()
	a.Reads, a.Width = true, uint8(inst.MemBytes)
	for i, arg := range inst.Args {
		switch arg := arg.(type) {
		case x86asm.Mem:
			a.Displacement = int32(arg.Disp) // Unlike the encoding's, it has EVEX's scaling.
			a.Writes = i == 0 && !slices.Contains(readFirstOperand, inst.Op)
		case x86asm.Reg:
			a.Float = a.Float || x86asm.X0 <= arg && arg <= x86asm.Z31
		}
	}
	if e.opcodeMap == map0F && e.opcode == 0x2a { // A conversion from an integer.
		a.Float = false
	}
	if a.Writes && (inst.Op == x86asm.MOV || e.opcodeMap != mapPrimary) {
		a.Reads = false
	}
	return a
}

// access returns the part of an Access that the address tells.
func (e *encoding) access() Access {
	base, _, scale := e.address()
	a := Access{Scale: scale}
	switch {
	case base == r12 && scale != 0, base == noRegister && scale == 8:
		a.Base = BaseHeap
	case base == rsp || base == r15 || base == noRegister:
		a.Base = BaseRuntime
	}
	return a
}
