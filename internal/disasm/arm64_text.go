package disasm

import (
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

func (c Code) textARM64(s Step) (string, bool) {
	w := c.word(s.Offset)
	if text := extraARM64(w); text != "" {
		return text, true
	}
	inst, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(w)))
	if err != nil {
		text := textSVE(w)
		return text, text != ""
	}
	text := strings.TrimSpace(arm64asm.GNUSyntax(inst))
	for _, arg := range inst.Args {
		if distance, ok := arg.(arm64asm.PCRel); ok {
			from := c.AddressOf(int64(s.Offset))
			if inst.Op == arm64asm.ADRP {
				from &^= 0xfff
			}
			text = strings.Replace(text, distance.String(), fmt.Sprintf("%#x", from+uint64(distance)), 1)
		}
	}
	return text, true
}

var namedARM64 = map[word]string{
	0xd50320ff: "xpaclri", 0xd50330ff: "sb",
	0xd503211f: "pacia1716", 0xd503215f: "pacib1716", 0xd503219f: "autia1716", 0xd50321df: "autib1716",
	0xd503231f: "paciaz", 0xd503233f: "paciasp", 0xd503235f: "pacibz", 0xd503237f: "pacibsp",
	0xd503239f: "autiaz", 0xd50323bf: "autiasp", 0xd50323df: "autibz", 0xd50323ff: "autibsp",
	0xd503241f: "bti", 0xd503245f: "bti c", 0xd503249f: "bti j", 0xd50324df: "bti jc",
	0xd65f0bff: "retaa", 0xd65f0fff: "retab",
}

// extraARM64 names what arm64asm lacks outside SVE: LSE, LDAPR, pointer authentication and a few
// later NEON instructions. It returns "" for anything else.
func extraARM64(w word) string {
	if name, ok := namedARM64[w]; ok {
		return name
	}
	wide := w.bits(31, 30) == 3
	size := [...]string{"b", "h", "", ""}[w.bits(31, 30)]
	source, target, base := general(w.bits(20, 16), wide), general(w.bits(4, 0), wide), pointer(w.bits(9, 5))
	d, n, m := w.bits(4, 0), w.bits(9, 5), w.bits(20, 16)
	switch {
	case w.is(0x3fa07c00, 0x08a07c00):
		return fmt.Sprintf("cas%s%s %s, %s, [%s]", ordering(w.bit(22), w.bit(15)), size, source, target, base)
	case w.is(0xbfa17c01, 0x08207c00):
		wide = w.bit(30)
		return fmt.Sprintf("casp%s %s, %s, %s, %s, [%s]", ordering(w.bit(22), w.bit(15)),
			general(m, wide), general(m+1, wide), general(d, wide), general(d+1, wide), base)
	case w.is(0x3ffffc00, 0x38bfc000):
		return fmt.Sprintf("ldapr%s %s, [%s]", size, target, base)
	case w.is(0x3f200c00, 0x38200000) && w.bits(15, 12) <= 8:
		name := [...]string{"ldadd", "ldclr", "ldeor", "ldset", "ldsmax", "ldsmin", "ldumax", "ldumin", "swp"}[w.bits(15, 12)]
		return fmt.Sprintf("%s%s%s %s, %s, [%s]", name, ordering(w.bit(23), w.bit(22)), size, source, target, base)
	case w.is(0x3fa00c00, 0x19000000):
		name := [...]string{"stlur", "ldapur"}[w.bits(22, 22)]
		return fmt.Sprintf("%s%s %s, [%s,#%d]", name, size, target, base, w.signed(20, 12))
	case w.is(0xffffe000, 0xdac10000):
		name := [...]string{"pacia", "pacib", "pacda", "pacdb", "autia", "autib", "autda", "autdb"}[w.bits(12, 10)]
		return fmt.Sprintf("%s %s, %s", name, target, base)
	case w.is(0xffffe3e0, 0xdac123e0):
		return [...]string{"paciza", "pacizb", "pacdza", "pacdzb", "autiza", "autizb", "autdza", "autdzb"}[w.bits(12, 10)] + " " + target
	case w.is(0xfffffbe0, 0xdac143e0):
		return [...]string{"xpaci", "xpacd"}[w.bits(10, 10)] + " " + target
	case w.is(0xffc08000, 0xce000000):
		return fmt.Sprintf("%s v%d.16b, v%d.16b, v%d.16b, v%d.16b", [...]string{"eor3", "bcax"}[w.bits(21, 21)], d, n, m, w.bits(14, 10))
	case w.is(0xffff0000, 0):
		return fmt.Sprintf("udf #%d", w)
	}
	return ""
}

func general(number uint32, wide bool) string {
	prefix := "w"
	if wide {
		prefix = "x"
	}
	if number == 31 {
		return prefix + "zr"
	}
	return fmt.Sprint(prefix, number)
}

func pointer(number uint32) string {
	if number == stackARM64 {
		return "sp"
	}
	return general(number, true)
}

func ordering(acquire, release bool) (suffix string) {
	if acquire {
		suffix = "a"
	}
	if release {
		suffix += "l"
	}
	return suffix
}
