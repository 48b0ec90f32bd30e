package disasm

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"jitlens/internal/testenv"
)

// binutils holds each instruction set's prefix for the GNU tools, and objdump's name for it.
var binutils = map[ISA]struct{ prefix, machine string }{
	AMD64: {"x86_64-linux-gnu-", "i386:x86-64"},
	ARM64: {"aarch64-linux-gnu-", "aarch64"},
	ARM:   {"arm-linux-gnueabihf-", "arm"},
	Thumb: {"arm-linux-gnueabihf-", "arm"},
}

func runTool(t *testing.T, isa ISA, name string, args ...string) string {
	t.Helper()
	out, _ := testenv.Run(t, exec.Command(testenv.Tool(t, binutils[isa].prefix+name), args...))
	return out
}

func writeTemp(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// objdump returns the text at each offset where objdump starts a line.
func objdump(t *testing.T, isa ISA, args ...string) map[int32]string {
	t.Helper()
	texts := map[int32]string{}
	for line := range strings.Lines(runTool(t, isa, "objdump", append(args, "-z", "--no-show-raw-insn")...)) {
		address, text, _ := strings.Cut(line, ":\t")
		if offset, err := strconv.ParseInt(strings.TrimSpace(address), 16, 32); err == nil {
			texts[int32(offset)] = strings.Join(strings.Fields(text), " ")
		}
	}
	return texts
}

func textSection(t *testing.T, object string) ([]byte, []elf.Symbol) {
	t.Helper()
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := file.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	symbols, _ := file.Symbols() // Assembled snippets may have none.
	return text, symbols
}

// assemble turns lines of assembly, parted by semicolons, into code at address 0.
func assemble(t *testing.T, isa ISA, source string) Code {
	t.Helper()
	preamble := map[ISA]string{
		ARM64: ".arch armv8.5-a+sve+sha3\n",
		ARM:   ".syntax unified\n.arch armv7ve\n.fpu neon\n",
		Thumb: ".syntax unified\n.arch armv7ve\n.fpu neon\n.thumb\n",
	}[isa]
	path := writeTemp(t, "code.s", []byte(preamble+source+"\n"))
	runTool(t, isa, "as", "-o", path+".o", path)
	text, _ := textSection(t, path+".o")
	return Code{ISA: isa, Bytes: text}
}

// agreeWithObjdump checks the boundaries in pieces of code, listed with no hints, and that at
// least 99.9% of their instructions have a name. objdump cannot know data, so it gets nops there.
func agreeWithObjdump(t *testing.T, isa ISA, pieces [][]byte) {
	t.Helper()
	var all []byte
	var kinds [Data + 1]int
	var starts, unknown []int32
	for _, piece := range pieces {
		for _, line := range (Code{ISA: isa, Bytes: piece}).list(nil) {
			kinds[line.Kind]++
			starts = append(starts, int32(len(all)))
			if line.Kind == Unknown {
				unknown = append(unknown, int32(len(all)))
			}
			if line.Kind != Data || isa != AMD64 {
				all = append(all, piece[line.Offset:line.End()]...)
				continue
			}
			all = append(append(all, bytes.Repeat([]byte{0x66}, int(line.Len)-1)...), 0x90)
		}
	}
	want := objdump(t, isa, "-D", "-b", "binary", "-m", binutils[isa].machine, writeTemp(t, "code.bin", all))
	t.Logf("%d pieces: %d decoded, %d unknown, %d data", len(pieces), kinds[Decoded], kinds[Unknown], kinds[Data])
	for _, at := range unknown[:min(len(unknown), 20)] {
		t.Logf("unknown: % x, %s", all[at:at+4], want[at])
	}
	lines := len(starts)
	astray := len(slices.DeleteFunc(starts, func(at int32) bool { return want[at] != "" }))
	if astray != 0 || lines != len(want) {
		t.Errorf("%d of our %d lines start where none of objdump's %d does", astray, lines, len(want))
	}
	if kinds[Decoded] == 0 || kinds[Unknown]*1000 > kinds[Decoded] {
		t.Error("fewer than 99.9% of the instructions decode")
	}
}

func TestThumbAgreesWithObjdump(t *testing.T) {
	for _, level := range []string{"-O0", "-O2", "-Os"} {
		t.Run(level, func(t *testing.T) {
			object := filepath.Join(t.TempDir(), "thumb.o")
			runTool(t, Thumb, "gcc", level, "-mthumb", "-fno-pic", "-c", "-o", object, "testdata/thumb.c")
			if checked := compareThumb(t, object); checked < 400 {
				t.Errorf("only %d instructions were compared", checked)
			}
		})
	}
}

// compareThumb lists each function by itself, with no hints. objdump knows from the assembler's
// mapping symbols what is data.
func compareThumb(t *testing.T, object string) (checked int) {
	t.Helper()
	text, symbols := textSection(t, object)
	want := objdump(t, Thumb, "-d", "-j", ".text", object)
	for _, symbol := range symbols {
		if elf.ST_TYPE(symbol.Info) != elf.STT_FUNC || symbol.Section != 1 { // .text comes first.
			continue
		}
		start := int32(symbol.Value &^ 1)
		code := Code{ISA: Thumb, Address: uint64(start), Bytes: text[start:][:symbol.Size]}
		for _, line := range code.list(nil) {
			theirs, ok := want[start+line.Offset]
			isCode := ok && !strings.HasPrefix(theirs, ".")
			if isCode != (line.Kind == Decoded) && !strings.HasPrefix(theirs, "nop") {
				t.Fatalf("%s+%#x: ours %q, objdump's %q", symbol.Name, line.Offset, line.Text, theirs)
			}
			if line.Direct && line.Flow != Call && line.Target != int64(line.Offset) && // A jump to itself waits for the linker.
				!strings.Contains(theirs, " "+strconv.FormatUint(line.Destination, 16)+" <") {
				t.Errorf("%s+%#x: %q does not go to %#x", symbol.Name, line.Offset, theirs, line.Destination)
			}
			checked++
		}
	}
	return checked
}
