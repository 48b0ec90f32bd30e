package disasm

import "encoding/binary"

const (
	rax Register = 0
	rbp Register = 5
)

func (e *Effect) decodeAMD64(b []byte, offset int32) {
	var in encoding
	if !in.parse(b) {
		e.Step = Step{Offset: offset, Len: 1, Flow: Invalid}
		return
	}
	in.fill(&e.Step, b, offset)
	reg := Register(in.digit() | in.rex&rexR<<1)
	rm := Register(in.modRM&7 | in.rex&rexB<<3)
	inOpcode := Register(in.opcode&7 | in.rex&rexB<<3)
	if in.usesMemory() {
		e.Addresses, rm = in.plainBase(), Opaque
	}
	wide, displacement := in.rex&rexW != 0, int64(in.displacement)

	switch op := in.opcode; {
	case in.opcodeMap == map0F && !in.vex && !in.evex && (op&0xf0 == 0x40 || op&0xf6 == 0xb6 || op == 0xaf): // cmov, movzx, movsx, imul
		e.forget(reg)
	case in.opcodeMap != mapPrimary:
	case op&0xf8 == 0x50:
		e.push(inOpcode)
	case op&0xf8 == 0x58:
		e.pop(inOpcode)
	case op == 0x68 || op == 0x6a || op == 0x9c: // push imm, pushf
		e.push(Opaque)
	case op == 0xff && in.digit() == 6:
		e.push(rm)
	case op == 0x8f || op == 0x9d: // pop r/m, popf
		e.pop(Opaque)
	case op == 0xc9: // leave
		e.Addresses = rbp
		e.do(Add, rsp, rbp, 0)
		e.pop(rbp)
	case op == 0xc3:
		e.pop(Scratch)
		e.Via, e.Returns = Scratch, true
	case op == 0xff && in.digit() == 4:
		e.Via = rm
	case op == 0x89 && wide && in.usesMemory():
		e.do(Store, reg, e.Addresses, displacement)
	case op == 0x89 && wide:
		e.do(Add, rm, reg, 0)
	case op == 0x8b && wide && in.usesMemory():
		e.do(Load, reg, e.Addresses, displacement)
	case op == 0x8b && wide:
		e.do(Add, reg, rm, 0)
	case op == 0x8d && wide: // lea
		e.do(Add, reg, e.Addresses, displacement)
	case op == 0x81 || op == 0x83:
		value := int64(int8(b[in.len-1]))
		if in.immediateLen == 4 {
			value = int64(int32(binary.LittleEndian.Uint32(b[in.len-4:])))
		}
		e.arithmetic(in.digit(), wide, rm, value)
	case op == 0x8b || op == 0x8d || op == 0x63 || op == 0x69 || op == 0x6b || op < 0x38 && op&7 == 3:
		e.forget(reg)
	case op == 0x89 || op == 0xc7 || op == 0xc1 || op == 0xd1 || op == 0xd3 || op < 0x38 && op&7 == 1,
		op == 0xff && in.digit() < 2, op == 0xf7 && in.digit()&6 == 2:
		e.forget(rm)
	case op&0xf8 == 0xb8:
		e.forget(inOpcode)
	case op < 0x38 && op&7 == 5:
		e.forget(rax)
	}
}

// plainBase returns the base register of a memory operand that has no index, or Opaque.
func (e *encoding) plainBase() Register {
	base := e.modRM & 7
	if base == 4 {
		if base = e.sib & 7; e.sib>>3&7 != 4 || e.rex&rexX != 0 {
			return Opaque
		}
	}
	if base == 5 && e.modRM>>6 == 0 {
		return Opaque
	}
	return Register(base | e.rex&rexB<<3)
}

func (e *Effect) push(r Register) {
	e.do(Store, r, rsp, -8)
	e.do(Add, rsp, rsp, -8)
}

func (e *Effect) pop(r Register) {
	e.do(Add, rsp, rsp, 8)
	e.do(Load, r, rsp, -8)
}

func (e *Effect) arithmetic(digit byte, wide bool, r Register, value int64) {
	const add, and, sub, cmp = 0, 4, 5, 7
	switch {
	case digit == cmp:
	case digit == add && wide:
		e.do(Add, r, r, value)
	case digit == sub && wide:
		e.do(Add, r, r, -value)
	case digit == and && wide:
		e.do(Mask, r, r, value)
	default:
		e.forget(r)
	}
}
