package disasm

// useReach is how many instructions after a load are searched for the first use of its value.
const useReach = 24

// MayCompare reports whether the value that a load reads may be compared, as an array's length is
// in a range check. It is false only where the value's first use is seen to be something else.
func (c Code) MayCompare(load Step) bool {
	if c.ISA != AMD64 {
		return true
	}
	var e encoding
	e.parse(c.Bytes[load.Offset:])
	if isMove := e.opcodeMap == mapPrimary && (e.opcode == 0x8b || e.opcode == 0x63); !isMove {
		return e.compares()
	}
	register := e.extend(e.digit(), rexR)
	s := load
	for range useReach {
		if !s.Flow.FallsThrough() || s.Flow == Call || !c.Contains(int64(s.End())) {
			break
		}
		s, e = c.Step(s.End()), encoding{}
		if e.parse(c.Bytes[s.Offset:]) && e.mentions(register) {
			// A copy or a spill may be compared later.
			return e.compares() || e.opcodeMap == mapPrimary && e.opcode&^2 == 0x89 && !e.addresses(register) || e.vex && e.opcode == 0x6e
		}
	}
	return true
}

func (e *encoding) compares() bool {
	op := e.opcode
	return e.opcodeMap == mapPrimary && (op&^2 == 0x39 || op == 0x85 || op&^2 == 0x81 && e.digit() == 7)
}

// mentions may also take an extension of the opcode for a register.
func (e *encoding) mentions(register byte) bool {
	isGroup := e.opcodeMap == mapPrimary && (e.opcode&^2 == 0x81 || e.opcode == 0xc1 || e.opcode == 0xd1 || e.opcode == 0xf7 || e.opcode == 0xff)
	return e.hasModRM && (!isGroup && e.extend(e.digit(), rexR) == register || e.addresses(register) ||
		!e.usesMemory() && e.extend(e.modRM&7, rexB) == register)
}

func (e *encoding) addresses(register byte) bool {
	base, index, _ := e.address()
	return e.usesMemory() && (base == register || index == register)
}
