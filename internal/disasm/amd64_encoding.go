package disasm

import "encoding/binary"

// The opcode maps say what follows each opcode, sixteen opcodes a row:
//
//	.  nothing             m  ModRM               x  invalid in 64-bit mode
//	b  imm8                B  ModRM, imm8         p  prefix or escape
//	z  imm16 or imm32      Z  ModRM, z            v  z, or imm64 with REX.W
//	w  imm16               e  imm16, imm8         a  an address
//	d  rel32               t  ModRM; B for test   T  ModRM; Z for test
const (
	primaryMap = "" +
		"mmmmbzxxmmmmbzxp" + "mmmmbzxxmmmmbzxx" + "mmmmbzpxmmmmbzpx" + "mmmmbzpxmmmmbzpx" +
		"pppppppppppppppp" + "................" + "xxpmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZxBmmmmmmmmmmmm" + "..........x....." + "aaaa....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.ppBZe.w..bx." + "mmmmxpx.mmmmmmmm" + "bbbbbbbbddxb...." + "p.pp..tT......mm"
	escapeMap = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "mmmmxxxxmmmmmmmm" + "......x.pxpxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmxxmmmm" +
		"dddddddddddddddd" + "mmmmmmmmmmmmmmmm" + "...mBmxx...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"
)

// The opcode maps, numbered as VEX and EVEX number them.
const (
	mapPrimary = iota
	map0F
	map0F38
	map0F3A
	mapAPX
)

// The bits of a REX prefix.
const (
	rexB = 1 << iota
	rexX
	rexR
	rexW
)

const maxInstructionLen = 15

// encoding is an amd64 instruction taken apart, which needs no knowledge of what it does.
type encoding struct {
	len                int
	opcodeMap, opcode  byte
	selector           byte // The prefix 66, F2 or F3 that picks among an opcode's instructions.
	rex                byte
	lock, short        bool
	vex, evex          bool
	vvvv               byte
	hasModRM           bool
	modRM, sib         byte
	displacement       int32
	immediateLen       int
	has32BitAddressing bool
}

// parse reports whether b starts with a whole instruction.
func (e *encoding) parse(b []byte) bool {
	// Working on a padded copy near the end leaves one bounds check, on the final length.
	available := min(len(b), maxInstructionLen)
	if len(b) < 2*maxInstructionLen {
		var padded [2 * maxInstructionLen]byte
		copy(padded[:], b)
		b = padded[:]
	}
	form := e.parseOpcode(b)
	switch form {
	case 'x', 'p':
		return false
	case 'm', 'B', 'Z', 't', 'T':
		e.parseModRM(b)
	}
	e.immediateLen = e.immediateLenOf(form)
	e.len += e.immediateLen
	return e.len <= available
}

// parseOpcode reads the prefixes and the opcode, and returns the opcode's letter in the maps.
func (e *encoding) parseOpcode(b []byte) byte {
	for e.len < maxInstructionLen {
		c := b[e.len]
		e.len++
		if form := primaryMap[c]; form != 'p' {
			e.opcode = c
			return form
		}
		switch c {
		case 0x0f:
			return e.parseEscape(b)
		case 0xc4, 0xc5, 0x62:
			return e.parseVector(c, b)
		case 0xd5: // APX's REX2.
			e.rex, e.opcodeMap, e.opcode = b[e.len]&0xf, b[e.len]>>7, b[e.len+1]
			e.len += 2
			return [...]string{primaryMap, escapeMap}[e.opcodeMap][e.opcode]
		case 0x66:
			e.short = true
			e.selector = max(e.selector, c)
		case 0xf2, 0xf3:
			e.selector = c
		case 0x67:
			e.has32BitAddressing = true
		case 0xf0:
			e.lock = true
		}
		e.rex = 0 // It counts only straight before the opcode.
		if c&0xf0 == 0x40 {
			e.rex = c & 0xf
		}
	}
	return 'x'
}

func (e *encoding) parseEscape(b []byte) byte {
	e.opcodeMap, e.opcode = map0F, b[e.len]
	e.len++
	if form := escapeMap[e.opcode]; form != 'p' {
		return form
	}
	e.opcodeMap, e.opcode = map0F38+e.opcode>>1&1, b[e.len]
	e.len++
	return e.vectorForm()
}

func (e *encoding) parseVector(prefix byte, b []byte) byte {
	first, last := b[e.len], b[e.len+1]
	e.rex = ^first>>5 | last>>4&rexW
	switch prefix {
	case 0xc5:
		e.vex, e.opcodeMap, e.rex, last = true, map0F, e.rex&rexR, first
		e.len++
	case 0xc4:
		e.vex, e.opcodeMap = true, first&0x1f
		e.len += 2
	default:
		e.evex, e.opcodeMap = true, first&7
		e.len += 3
	}
	e.vvvv, e.selector = ^last>>3&0xf, [...]byte{0, 0x66, 0xf3, 0xf2}[last&3]
	e.opcode = b[e.len]
	e.len++
	return e.vectorForm()
}

func (e *encoding) vectorForm() byte {
	switch e.opcodeMap {
	case map0F:
		if form := escapeMap[e.opcode]; form == 'B' || e.opcode == 0x77 {
			return form
		}
		return 'm'
	case map0F38:
		return 'm'
	case map0F3A:
		return 'B'
	}
	switch {
	case !e.evex || e.opcodeMap == mapPrimary:
		return 'x'
	case e.opcodeMap != mapAPX:
		return 'm'
	case e.opcode == 0x24 || e.opcode == 0x2c: // shld and shrd.
		return 'B'
	}
	e.short = e.selector == 0x66
	switch form := primaryMap[e.opcode]; form {
	case 'B', 'Z', 't', 'T':
		return form
	}
	return 'm'
}

func (e *encoding) parseModRM(b []byte) {
	e.hasModRM, e.modRM = true, b[e.len]
	e.len++
	mod, base := e.modRM>>6, e.modRM&7
	if mod != 3 && base == 4 {
		e.sib = b[e.len]
		e.len++
		base = e.sib & 7
	}
	switch {
	case mod == 1:
		e.displacement = int32(int8(b[e.len]))
		e.len++
	case mod == 2 || mod == 0 && base == 5:
		e.displacement = int32(binary.LittleEndian.Uint32(b[e.len:]))
		e.len += 4
	}
}

func (e *encoding) immediateLenOf(form byte) int {
	switch {
	case form == '.' || form == 'm' || (form == 't' || form == 'T') && e.digit() > 1:
		return 0
	case form == 'b' || form == 'B' || form == 't':
		return 1
	case form == 'e':
		return 3
	case form == 'v' && e.rex&rexW != 0, form == 'a' && !e.has32BitAddressing:
		return 8
	case form == 'w', form != 'd' && form != 'a' && e.short && e.rex&rexW == 0:
		return 2
	}
	return 4
}

// digit returns the ModRM field that names a register or extends the opcode.
func (e *encoding) digit() byte { return e.modRM >> 3 & 7 }

func (e *encoding) usesMemory() bool { return e.hasModRM && e.modRM>>6 != 3 }

func (e *encoding) ripRelative() bool { return e.hasModRM && e.modRM&0xc7 == 5 }

func (s *Step) decodeAMD64(code []byte, offset int32) {
	var e encoding
	if b := code[offset:]; e.parse(b) {
		e.fill(s, b, offset)
	} else {
		*s = Step{Offset: offset, Len: 1, Flow: Invalid}
	}
}

// fill sets s to the instruction, whose bytes are b.
func (e *encoding) fill(s *Step, b []byte, offset int32) {
	*s = Step{}
	s.Offset, s.Len, s.Flow = offset, int32(e.len), e.flow()
	if s.Flow == Next || s.Flow == Stop || e.hasModRM {
		return
	}
	distance := int64(int8(b[e.len-1]))
	if e.immediateLen == 4 {
		distance = int64(int32(binary.LittleEndian.Uint32(b[e.len-4:])))
	}
	s.Direct, s.Target = true, int64(offset)+int64(e.len)+distance
}

func (e *encoding) flow() Flow {
	switch op := e.opcode; {
	case e.vex || e.evex || e.opcodeMap > map0F:
	case e.opcodeMap == map0F && op&0xf0 == 0x80:
		return Branch
	case e.opcodeMap == map0F && op == 0x0b:
		return Stop
	case e.opcodeMap == map0F:
	case op&0xf0 == 0x70 || op&0xfc == 0xe0:
		return Branch
	case op == 0xe9 || op == 0xeb || op == 0xff && e.digit() == 4:
		return Jump
	case op == 0xe8 || op == 0xff && e.digit() == 2:
		return Call
	case op == 0xc3 || op == 0xc2 || op == 0xcc || op == 0xf4:
		return Stop
	}
	return Next
}
