package disasm

import (
	"fmt"
	"strings"
	"sync"

	"golang.org/x/arch/arm/armasm"
)

// armasmLock is needed because armasm.Decode allocates a global on its first call.
var armasmLock sync.Mutex

func (c Code) textARM(s Step) (string, bool) {
	if text := extraARM(c.word(s.Offset)); text != "" {
		return text, true
	}
	armasmLock.Lock()
	inst, err := armasm.Decode(c.Bytes[s.Offset:s.End()], armasm.ModeARM)
	armasmLock.Unlock()
	if err != nil {
		return "", false
	}
	text := armasm.GNUSyntax(inst)
	if s.Direct {
		name, _, _ := strings.Cut(text, " ")
		text = fmt.Sprintf("%s %#x", name, c.AddressOf(s.Target))
	}
	return text, true
}

var (
	conditionNames = [...]string{"eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "", ""}
	barrierDomains = [16]string{0xa: "ishst", 0xb: "ish", 0xe: "st", 0xf: "sy"}
	registersARM   = [...]string{"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "sl", "fp", "ip", "sp", "lr", "pc"}
)

// extraARM names what armasm lacks, or returns "". NEON instructions get only their group.
func extraARM(w word) string {
	condition := conditionNames[w.bits(31, 28)]
	register := func(low uint) string { return registersARM[w.bits(low+3, low)] }
	switch {
	case w.is(0xfe000000, 0xf2000000):
		return fmt.Sprintf("neon.data %#08x", uint32(w))
	case w.is(0xff100000, 0xf4000000):
		return fmt.Sprintf("neon.%s %#08x", [...]string{"store", "load"}[w.bits(21, 21)], uint32(w))
	case w.is(0xffffffe0, 0xf57ff040) && barrierDomains[w.bits(3, 0)] != "":
		return [...]string{"dsb ", "dmb "}[w.bits(4, 4)] + barrierDomains[w.bits(3, 0)]
	case w.bits(31, 28) == conditionNone:
	case w.is(0x0ff000f0, 0x07f000f0):
		return fmt.Sprintf("udf #%d", w.bits(19, 8)<<4|w.bits(3, 0))
	case w.is(0x0ff00ff0, 0x07800000):
		return fmt.Sprintf("str%s %s, [%s, %s]", condition, register(12), register(16), register(0))
	case w.is(0x0f900f5f, 0x0e800b10) && (!w.bit(22) || !w.bit(5)):
		number := w.bits(7, 7)<<4 | w.bits(19, 16)
		return fmt.Sprintf("vdup%s.%d %c%d, %s", condition, 32>>(2*w.bits(22, 22)+w.bits(5, 5)), "dq"[w.bits(21, 21)], number>>w.bits(21, 21), register(12))
	case w.is(0x0fe00fd0, 0x0c400b10):
		double := w.bits(5, 5)<<4 | w.bits(3, 0)
		if w.bit(20) {
			return fmt.Sprintf("vmov%s %s, %s, d%d", condition, register(12), register(16), double)
		}
		return fmt.Sprintf("vmov%s d%d, %s, %s", condition, double, register(12), register(16))
	case w.is(0x0f800e00, 0x0c800a00), w.is(0x0fa00e00, 0x0d200a00):
		return multipleVFP(w, condition)
	}
	return ""
}

// multipleVFP spells vldm, vstm, vpush and vpop.
func multipleVFP(w word, condition string) string {
	bank, first, count := "s", w.bits(15, 12)<<1|w.bits(22, 22), w.bits(7, 0)
	if w.bit(8) {
		bank, first, count = "d", w.bits(22, 22)<<4|w.bits(15, 12), count/2
	}
	list := fmt.Sprintf("{%s%d-%s%d}", bank, first, bank, int(first+count)-1)
	if count == 1 {
		list = fmt.Sprintf("{%s%d}", bank, first)
	}
	load, writeBack := w.bits(20, 20), w.bits(21, 21)
	if w.bits(19, 16) == stackARM && writeBack == 1 && w.bit(23) == w.bit(20) {
		return [...]string{"vpush", "vpop"}[load] + condition + " " + list
	}
	return fmt.Sprintf("%s%s%s %s%s, %s", [...]string{"vstm", "vldm"}[load], [...]string{"db", "ia"}[w.bits(23, 23)],
		condition, registersARM[w.bits(19, 16)], "!"[:writeBack], list)
}
