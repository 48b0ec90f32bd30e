package oprofile

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
)

// Target is a machine in the terms of libbfd, with which opjitconv writes its ELF file.
type Target struct {
	Name       string
	Arch, Mach uint32
	WordSize   int
}

// Each symbol is libbfd's description of the architecture. The numbers are those of binutils 2.40.
var targets = map[elf.Machine]struct {
	Target
	symbol string
}{
	elf.EM_X86_64:  {Target{"elf64-x86-64", 8, 8, 8}, "bfd_i386_arch"},
	elf.EM_AARCH64: {Target{"elf64-littleaarch64", 78, 0, 8}, "bfd_aarch64_arch"},
	elf.EM_ARM:     {Target{"elf32-littlearm", 30, 0, 4}, "bfd_arm_arch"},
}

var libraryPatterns = []string{"/usr/lib/*-linux-*/libbfd-*.so", "/usr/lib64/libbfd-*.so", "/usr/lib/libbfd-*.so"}

// FindTarget describes a machine. Arch changes between releases of binutils, and opjitconv
// refuses any but its own, so it is read from the libbfd that is installed, if there is one.
func FindTarget(machine elf.Machine) (Target, error) {
	known, ok := targets[machine]
	if !ok {
		return Target{}, fmt.Errorf("there is no oprofile dump for %v; jitlens writes them for amd64, arm64 and arm", machine)
	}
	for _, pattern := range libraryPatterns {
		libraries, _ := filepath.Glob(pattern)
		for _, library := range libraries {
			if arch, ok := archNumber(library, known.symbol); ok {
				known.Arch = arch
				return known.Target, nil
			}
		}
	}
	return known.Target, nil
}

// archNumber reads a bfd_arch_info, in which the number follows three sizes.
func archNumber(library, symbol string) (uint32, bool) {
	file, err := elf.Open(library)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == symbol })
	if i < 0 || symbols[i].Section == elf.SHN_UNDEF || int(symbols[i].Section) >= len(file.Sections) {
		return 0, false
	}
	section := file.Sections[symbols[i].Section]
	var info [16]byte
	_, err = section.ReadAt(info[:], int64(symbols[i].Value-section.Addr))
	return binary.LittleEndian.Uint32(info[12:]), err == nil
}
