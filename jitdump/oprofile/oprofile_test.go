package oprofile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jitlens/internal/testenv"
	"jitlens/jitdump"
)

func ExampleWriter() {
	target, _ := FindTarget(elf.EM_X86_64)
	var dump bytes.Buffer
	w := NewWriter(&dump, target, time.Now())
	w.Load(&Load{Time: time.Now(), Address: 0x1000, Name: "Cart.total()", Code: []byte{0xc3}})
	w.Unload(time.Now(), 0x1000)
	err := w.Flush()
	fmt.Println(string(dump.Bytes()[:4]), dump.Len(), err)
	// Output: jItO 128 <nil>
}

func TestLayoutOn32Bits(t *testing.T) {
	var dump bytes.Buffer
	w := NewWriter(&dump, targets[elf.EM_ARM].Target, time.Unix(1, 0))
	w.Load(&Load{
		Time: time.Unix(2, 0), Address: 0x1000, Name: "a\x00", Code: []byte{0x70, 0x47, 0x00, 0xbf},
		Lines: []jitdump.Line{{Address: 0x1000, Line: 7, File: "A.kt"}},
	})
	w.Unload(time.Unix(3, 0), 0x1000)
	w.End(time.Unix(4, 0))
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	want := strings.Join(strings.Fields(`
		6a49744f 01000000 30000000 1e000000 00000000 00000000 0100000000000000 656c6633322d6c6974746c6561726d00
		00000000 38000000 0200000000000000 0010000000000000 0010000000000000 04000000 00000000 615c78303000 704700bf 000000000000
		03000000 30000000 0200000000000000 0010000000000000 01000000 00000000 00100000 07000000 412e6b7400 000000
		01000000 18000000 0300000000000000 0010000000000000
		02000000 10000000 0400000000000000`), "")
	if got := hex.EncodeToString(dump.Bytes()); got != want {
		t.Errorf("dump = %s\n  want %s", got, want)
	}
}

type wholeRecords struct {
	t      *testing.T
	writes int
}

func (c *wholeRecords) Write(b []byte) (int, error) {
	at := 0
	if c.writes++; c.writes == 1 {
		at = int(binary.LittleEndian.Uint32(b[8:]))
	}
	for at < len(b) && at%8 == 0 {
		at += int(binary.LittleEndian.Uint32(b[at+4:]))
	}
	if at != len(b) || at%8 != 0 {
		c.t.Errorf("a write of %d bytes has a record that ends at %d", len(b), at)
	}
	return len(b), nil
}

func TestEachWriteIsWholeAlignedRecords(t *testing.T) {
	for machine, target := range targets {
		out := &wholeRecords{t: t}
		w := NewWriter(out, target.Target, time.Now())
		for size := range 1000 {
			w.Load(&Load{Name: strings.Repeat("m", size%11), Code: make([]byte, size), Lines: make([]jitdump.Line, size%5)})
		}
		if err := w.Flush(); err != nil || out.writes < 5 {
			t.Errorf("%v: %d writes, error %v", machine, out.writes, err)
		}
	}
}

func TestArchComesFromTheInstalledLibbfd(t *testing.T) {
	dir := t.TempDir()
	compile := exec.Command(testenv.Tool(t, "gcc"), "-shared", "-xc", "-", "-o", filepath.Join(dir, "libbfd-9.so"))
	compile.Stdin = strings.NewReader("const int bfd_arm_arch[] = {32, 32, 8, 41, 0};")
	testenv.Run(t, compile)
	defer func(patterns []string) { libraryPatterns = patterns }(libraryPatterns)
	libraryPatterns = []string{filepath.Join(dir, "*.so")}
	for machine, want := range map[elf.Machine]uint32{elf.EM_ARM: 41, elf.EM_AARCH64: 78} {
		if target, err := FindTarget(machine); err != nil || target.Arch != want {
			t.Errorf("FindTarget(%v) = %+v, %v; want arch %d", machine, target, err, want)
		}
	}
	if _, err := FindTarget(elf.EM_S390); err == nil {
		t.Error("FindTarget knows s390")
	}
}
