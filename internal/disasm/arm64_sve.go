package disasm

import (
	"fmt"
	"strconv"
	"strings"
)

// sveForm names a family of SVE instructions, of which the field from bit high to bit low picks one.
type sveForm struct {
	mask, value uint32
	high, low   uint
	names       string
	// operands is a template for the fields that textSVE fills in.
	operands string
}

// sveForms holds what C2's vectorized loops mostly consist of.
var sveForms = []sveForm{
	{0xff20e000, 0x04200000, 12, 10, "add sub - - sqadd uqadd sqsub uqsub", "zD.T, zN.T, zM.T"},
	{0xff20fc00, 0x04203000, 23, 22, "and orr eor bic", "zD.d, zN.d, zM.d"},
	{0xff20e000, 0x04000000, 20, 16, "add sub - subr - - - - smax umax smin umin sabd uabd - - " +
		"mul - smulh umulh sdiv udiv sdivr udivr orr eor and bic", "zD.T, pG/m, zD.T, zN.T"},
	{0xff20c000, 0x04004000, 13, 13, "mla mls", "zD.T, pG/m, zN.T, zM.T"},
	{0xff20e000, 0x65000000, 12, 10, "fadd fsub fmul", "zD.T, zN.T, zM.T"},
	{0xff30e000, 0x65008000, 19, 16, "fadd fsub fmul fsubr fmaxnm fminnm fmax fmin fabd fscale fmulx - fdivr fdiv",
		"zD.T, pG/m, zD.T, zN.T"},
	{0xff30e000, 0x6500a000, 19, 16, "frintn frintp frintm frintz frinta - frintx frinti - - - - frecpx fsqrt", "zD.T, pG/m, zN.T"},
	{0xff208000, 0x65200000, 14, 13, "fmla fmls fnmla fnmls", "zD.T, pG/m, zN.T, zM.T"},
	{0xff3ffc00, 0x05203800, 31, 31, "mov", "zD.T, R"},
	{0xff3fffe0, 0x0420e3e0, 23, 22, "cntb cnth cntw cntd", "xD"},
	{0xff3fffe0, 0x0430e3e0, 23, 22, "incb inch incw incd", "xD"},
	{0xff3efff0, 0x2518e3e0, 16, 16, "ptrue ptrues", "pD.T"},
	{0xfe10e000, 0xa400a000, 24, 21, sveLoads, "{zD.E}, pG/z, [B,#I,mul vl]"},
	{0xfe00e000, 0xa4004000, 24, 21, sveLoads, "{zD.E}, pG/z, [B,xM,lsl #S]"},
	{0xfe10e000, 0xe400e000, 24, 21, sveStores, "{zD.E}, pG, [B,#I,mul vl]"},
	{0xfe00e000, 0xe4004000, 24, 21, sveStores, "{zD.E}, pG, [B,xM,lsl #S]"},
}

const (
	sveLoads  = "ld1b ld1b ld1b ld1b - ld1h ld1h ld1h - - ld1w ld1w - - - ld1d"
	sveStores = "st1b st1b st1b st1b - st1h st1h st1h - - st1w st1w - - - st1d"
)

// sveGroups is indexed by the top three bits.
var sveGroups = [...]string{"integer", "predicate", "multiply", "floating-point", "gather", "load", "gather", "store"}

// textSVE spells out the common SVE instructions and gives the group of the others.
// It returns "" for an instruction outside SVE.
func textSVE(w word) string {
	if w.bits(28, 25) != 2 {
		return ""
	}
	const sizes = "bhsd"
	field := func(high, low uint) string { return strconv.Itoa(int(w.bits(high, low))) }
	if w.is(0xff20e400, 0x25200400) {
		name := [...]string{"whilelt", "whilele", "whilelo", "whilels"}[w.bits(11, 11)<<1|w.bits(4, 4)]
		return fmt.Sprintf("%s p%s.%c, %s, %s", name, field(3, 0), sizes[w.bits(23, 22)],
			general(w.bits(9, 5), w.bit(12)), general(w.bits(20, 16), w.bit(12)))
	}
	for _, f := range sveForms {
		if !w.is(f.mask, f.value) {
			continue
		}
		names, i := strings.Fields(f.names), int(w.bits(f.high, f.low))
		if i >= len(names) || names[i] == "-" {
			break
		}
		return names[i] + " " + strings.NewReplacer(
			"D", field(4, 0), "N", field(9, 5), "M", field(20, 16), "G", field(12, 10), "S", field(24, 23),
			"T", sizes[w.bits(23, 22):][:1], "E", sizes[w.bits(22, 21):][:1], "I", fmt.Sprint(w.signed(19, 16)),
			"B", pointer(w.bits(9, 5)), "R", general(w.bits(9, 5), w.bits(23, 22) == 3),
		).Replace(f.operands)
	}
	return fmt.Sprintf("sve.%s %#08x", sveGroups[w.bits(31, 29)], uint32(w))
}
