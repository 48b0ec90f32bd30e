package native

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"jitlens/internal/wire"
)

// pltEntry returns the start of the PLT entry that holds address, and the GOT slot that it jumps through.
func (e *elfFile) pltEntry(address uint64) (start, slot uint64, ok bool) {
	for _, name := range []string{".plt", ".plt.sec", ".plt.got"} {
		s := e.section(name)
		if s == nil || address-s.address >= s.size {
			continue
		}
		size := uint64(16)
		if s.entrySize == 8 || s.entrySize == 24 {
			size = s.entrySize
		}
		offset := (address - s.address) / size * size
		start = s.address + offset
		slot, ok = gotSlot(e.machine, e.read(s.offset+offset, size, size), start)
		return start, slot, ok
	}
	return 0, 0, false
}

func gotSlot(machine elf.Machine, code []byte, address uint64) (uint64, bool) {
	le := binary.LittleEndian
	switch machine {
	case elf.EM_X86_64:
		if i := bytes.Index(code, []byte{0xff, 0x25}); i >= 0 && i+6 <= len(code) { // jmp *disp(%rip)
			return address + uint64(i+6) + uint64(int32(le.Uint32(code[i+2:]))), true
		}
	case elf.EM_AARCH64:
		if len(code) < 8 {
			break
		}
		if adrp, ldr := le.Uint32(code), le.Uint32(code[4:]); adrp&0x9f00001f == 0x90000010 && ldr&0xffc003ff == 0xf9400211 {
			pages := int32(adrp>>5<<13|adrp>>29&3<<11) >> 11
			return address&^0xfff + uint64(int64(pages)<<12) + uint64(ldr>>10&0xfff)*8, true
		}
	}
	return 0, false
}

// importedName returns the name of the function whose address the loader puts in a GOT slot.
func (e *elfFile) importedName(slot uint64) string {
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		s := e.section(name)
		if s == nil {
			continue
		}
		for c := wire.NewCursor(e.read(s.offset, s.size, maxTable)); c.Len() > 0; {
			if at, info, _ := c.U64(), c.U64(), c.U64(); at == slot {
				symbols := e.linked(s)
				symbol := wire.NewCursor(e.read(symbols.offset+uint64(elf.R_SYM64(info))*elf.Sym64Size, 4, 4))
				return readable(e.text(e.linked(symbols), symbol.U32()))
			}
		}
	}
	return ""
}
