package perfmap_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"jitlens/jitdump/perfmap"
)

func ExampleEntries() {
	for entry, err := range perfmap.Entries(strings.NewReader("0x7f00 0x40 long Cart.total(int)\r\n")) {
		fmt.Printf("%x %d %q %v\n", entry.Start, entry.Size, entry.Name, err)
	}
	// Output: 7f00 64 "long Cart.total(int)" <nil>
}

func ExampleAppend() {
	os.Stdout.Write(perfmap.Append(nil, perfmap.Entry{Start: 0x7f00, Size: 64, Name: "two\nlines"}))
	// Output: 7f00 40 two\nlines
}

func read(text string) (entries []perfmap.Entry, problems error) {
	for entry, err := range perfmap.Entries(strings.NewReader(text)) {
		if err == nil {
			entries = append(entries, entry)
		}
		problems = errors.Join(problems, err)
	}
	return entries, problems
}

func TestFilesAsSaved(t *testing.T) {
	both := []perfmap.Entry{{0xab00, 0x10, "a b"}, {0xac00, 0x2f, "größe"}}
	for _, test := range []struct {
		name, text string
		want       []perfmap.Entry
		err        error
	}{
		{"plain", "ab00 10 a b\nac00 2f größe\n", both, nil},
		{"jcmd", "0x000000000000ab00 0x0000000000000010 a b\n0x000000000000ac00 0x000000000000002f größe\n", both, nil},
		{"notepad", "\ufeffab00 10 a b\r\n\r\n  0XAC00\t2F  größe \r\n ", both, nil},
		{"no line end", "ab00 10 a b\nac00 2f größe", both, perfmap.ErrTruncated},
		{"cut number", "ab00 10 a b\nac00 2", both[:1], perfmap.ErrTruncated},
		{"stray line", "ab00 10 a b\nhello, world\nac00 2f größe\n", both, perfmap.ErrSyntax},
		{"wraps around", "ffffffffffffffff 10 a b\n", nil, perfmap.ErrSyntax},
		{"empty", "", nil, nil},
	} {
		if got, err := read(test.text); !slices.Equal(got, test.want) || !errors.Is(err, test.err) {
			t.Errorf("%s: got %v, %v; want %v, %v", test.name, got, err, test.want, test.err)
		}
	}
}

func TestEndlessLineIsRefused(t *testing.T) {
	if _, err := read(strings.Repeat("a", 2*perfmap.MaxLineSize)); err == nil || !strings.Contains(err.Error(), "line 1 is longer") {
		t.Errorf("got %v", err)
	}
}

func TestBareCarriageReturnsAreNamed(t *testing.T) {
	if got, err := read("ab00 10 a\rac00 2f b\r"); got != nil || err == nil || !strings.Contains(err.Error(), "carriage return") {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzNameStaysOnItsLine(f *testing.F) {
	for _, name := range []string{"", "f", "é", "a\nff 1 b", "\r\x00\x1b[2J\u0085", "Cart.total(int)"} {
		f.Add(uint32(0x1000), uint32(16), name)
	}
	f.Fuzz(func(t *testing.T, start, size uint32, name string) {
		_, _ = read(name)
		line := perfmap.Append(nil, perfmap.Entry{Start: uint64(start), Size: uint64(size), Name: name})
		written := bytes.SplitN(line[:len(line)-1], []byte(" "), 3)[2]
		if len(written) < 3 || bytes.ContainsFunc(written, unicode.IsControl) {
			t.Fatalf("perf would misread %q", line)
		}
		if name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return
		}
		if got, err := read(string(line)); err != nil || !slices.Equal(got, []perfmap.Entry{{uint64(start), uint64(size), name}}) {
			t.Fatalf("%q reads as %v, %v", line, got, err)
		}
	})
}
