package ehframe

import (
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"jitlens/internal/testenv"
)

// flatImage is a file whose addresses are its offsets, as a C library's read-only part is.
type flatImage []byte

func (b flatImage) Bytes(address uint64, size int) []byte {
	rest := b[min(address, uint64(len(b))):]
	return rest[:min(size, len(rest))]
}

func openLibc(t testing.TB, compiler string) (path string, image flatImage, header uint64) {
	out, _ := testenv.Run(t, exec.Command(testenv.Tool(t, compiler), "-print-file-name=libc.so.6"))
	path = filepath.Clean(strings.TrimSpace(out))
	file, err := elf.Open(testenv.File(t, path))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if image, err = os.ReadFile(path); err != nil {
		t.Fatal(err)
	}
	return path, image, file.Section(".eh_frame_hdr").Addr
}

func TestRowsMatchReadelf(t *testing.T) {
	for compiler, registers := range map[string]map[string]uint8{
		"x86_64-linux-gnu-gcc":  {"rbx": 3, "rbp": 6, "rsp": 7, "r12": 12, "ra": 16},
		"aarch64-linux-gnu-gcc": {"x19": 19, "x29": 29, "ra": 30, "sp": 31},
	} {
		t.Run(compiler, func(t *testing.T) {
			path, image, header := openLibc(t, compiler)
			table := NewTable(image, header)
			// readelf's status also covers sections that are of no interest here.
			dump, _ := exec.Command(testenv.Tool(t, "readelf"), "--debug-dump=frames-interp,no-follow-links", path).Output()
			var heading []string
			var end uint64
			compared := 0
			for line := range strings.Lines(string(dump)) {
				fields := strings.Fields(line)
				switch {
				case len(fields) < 3 || fields[1] == "ZERO" || strings.Contains(line, "("):
				case len(fields) > 3 && fields[3] == "CIE":
					end = 0
				case len(fields) > 3 && fields[3] == "FDE":
					_, last, _ := strings.Cut(fields[5], "..")
					end, _ = strconv.ParseUint(last, 16, 64)
				case fields[0] == "LOC":
					heading = fields
				default:
					if address, err := strconv.ParseUint(fields[0], 16, 64); err == nil && address < end {
						compareRow(t, table.Row(address), heading, fields, registers)
						compared++
					}
				}
			}
			if compared < 10000 {
				t.Errorf("compared only %d rows", compared)
			}
		})
	}
}

func compareRow(t *testing.T, row *Row, heading, want []string, registers map[string]uint8) {
	if row == nil {
		t.Fatalf("no row for %v", want)
	}
	name, offset, _ := strings.Cut(want[1], "+")
	if number, ok := registers[name]; ok && (row.CFA.Register != number || fmt.Sprint(row.CFA.Offset) != offset) {
		t.Fatalf("CFA %+v, want %v", row.CFA, want)
	}
	for i, name := range heading {
		number, ok := registers[name]
		if !ok {
			continue
		}
		got := ""
		for _, rule := range row.Rules {
			if rule.Column == number && rule.Kind == AtOffset {
				got = fmt.Sprintf("c%+d", rule.Offset)
			}
		}
		if got != want[i] && (got != "" || want[i][0] == 'c') {
			t.Fatalf("%s is %q, want %v", name, got, want)
		}
	}
}

// echoFrame has 0x1000 times its number in each register, and its address plus 1 in each word.
type echoFrame struct{ pc uint64 }

func (f echoFrame) Column(number uint8) (uint64, bool) {
	if number == 16 {
		return f.pc, true
	}
	return 0x1000 * uint64(number), true
}

func (echoFrame) Word(address uint64) (uint64, bool) { return address + 1, true }

func TestExpressions(t *testing.T) {
	const plt, signal = "\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22", "\x77\xa0\x01\x06"
	for _, c := range []struct {
		expression string
		pc, want   uint64
	}{{plt, 0x406, 0x7008}, {plt, 0x40b, 0x7010}, {signal, 0, 0x70a1}, {"\x22", 0, 0}, {"\x77", 0, 0}} {
		got, ok := (&Rule{Kind: IsExpression, Expression: c.expression}).Value(echoFrame{c.pc}, 0)
		if ok != (c.want != 0) || ok && got != c.want {
			t.Errorf("%x at %#x = %#x, %v; want %#x", c.expression, c.pc, got, ok, c.want)
		}
	}
}

func applyRow(t *testing.T, row *Row) {
	if row == nil {
		return
	}
	for _, rule := range append(row.Rules, row.CFA) {
		if rule.Value(echoFrame{}, 0); rule.Column >= Columns || row.ReturnColumn >= Columns {
			t.Fatalf("a column out of range in %+v", row)
		}
	}
}

func TestDamagedTables(t *testing.T) {
	_, image, header := openLibc(t, "gcc")
	random := rand.New(rand.NewPCG(1, 2))
	damaged := slices.Clone(image)
	for range 20 {
		for range 1000 {
			damaged[header+12+random.Uint64N(1<<17)] = byte(random.Uint32())
		}
		table := NewTable(damaged, header)
		for range 1000 {
			applyRow(t, table.Row(random.Uint64N(header)))
		}
	}
}

func FuzzRow(f *testing.F) {
	const header = "\x01\x1b\x03\x3b\x10\x00\x00\x00\x01\x00\x00\x00\x00\x01\x00\x00\x2c\x00\x00\x00"
	const cie = "\x14\x00\x00\x00\x00\x00\x00\x00\x01zR\x00\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\x00\x00"
	const fde = "\x10\x00\x00\x00\x1c\x00\x00\x00\xcc\x00\x00\x00\x20\x00\x00\x00\x00\x41\x0e\x10"
	if row := NewTable(flatImage(header+cie+fde), 0).Row(0x101); row == nil || row.CFA.Offset != 16 {
		f.Fatalf("the seed has the row %+v", row)
	}
	f.Add([]byte(header+cie+fde), uint64(0x101))
	f.Fuzz(func(t *testing.T, image []byte, address uint64) {
		applyRow(t, NewTable(flatImage(image), 0).Row(address))
	})
}
