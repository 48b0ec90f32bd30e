// Package perfmap reads and writes /tmp/perf-PID.map, the text file from which perf names
// generated code. Start with [Entries] or [Append].
package perfmap

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode"
)

// Entry names Size bytes of code at Start.
type Entry struct {
	Start, Size uint64
	Name        string
}

// shortestName is the length below which perf skips a line.
const shortestName = 3

// Append appends the entry's line to b. Control characters in the name are written as Go escapes,
// so that it stays on its line, and a name too short for perf is padded with spaces.
func Append(b []byte, entry Entry) []byte {
	b = append(strconv.AppendUint(b, entry.Start, 16), ' ')
	b = append(strconv.AppendUint(b, entry.Size, 16), ' ')
	nameStart := len(b)
	name := entry.Name
	if name == "" {
		name = "[unnamed]"
	}
	if !strings.ContainsFunc(name, unicode.IsControl) {
		b = append(b, name...)
	} else {
		for _, r := range name {
			text := string(r)
			if unicode.IsControl(r) {
				text = strings.Trim(strconv.QuoteRune(r), "'")
			}
			b = append(b, text...)
		}
	}
	for len(b)-nameStart < shortestName {
		b = append(b, ' ')
	}
	return append(b, '\n')
}

// ErrTruncated reports a last line without its line end, whose name may therefore be cut.
var ErrTruncated = errors.New("the perf map's last line has no line end, so it may be cut short")

// ErrSyntax reports a line that is not an entry.
var ErrSyntax = errors.New("want a hexadecimal address, a hexadecimal size and a name")

// MaxLineSize is the longest line that Entries accepts.
const MaxLineSize = 1 << 20

// Entries yields the entries in file order, which may overlap. It accepts CRLF, blank lines and
// numbers with or without 0x.
//
// A line that is not an entry yields an error that wraps [ErrSyntax], and reading can go on.
// Any other error is the last thing yielded. A last line without a line end is yielded if it is an
// entry, and followed by [ErrTruncated].
func Entries(in io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		lines := bufio.NewReaderSize(in, MaxLineSize)
		for number := 1; ; number++ {
			raw, err := lines.ReadSlice('\n')
			last := errors.Is(err, io.EOF)
			if errors.Is(err, bufio.ErrBufferFull) {
				err = fmt.Errorf("line %d is longer than %d bytes; this is not a perf map", number, MaxLineSize)
			}
			if err != nil && !last {
				yield(Entry{}, err)
				return
			}
			line := strings.TrimSpace(strings.TrimPrefix(string(raw), "\ufeff"))
			if strings.Contains(line, "\r") {
				yield(Entry{}, fmt.Errorf("line %d holds a carriage return; save the perf map with LF or CRLF line ends", number))
				return
			}
			entry, ok := parse(line)
			switch {
			case ok && !yield(entry, nil):
				return
			case last:
				if line != "" {
					yield(Entry{}, fmt.Errorf("line %d: %w", number, ErrTruncated))
				}
				return
			case !ok && line != "" && !yield(Entry{}, fmt.Errorf("line %d is %.40q: %w", number, line, ErrSyntax)):
				return
			}
		}
	}
}

func parse(line string) (Entry, bool) {
	start, line, startOK := cutHex(line)
	size, name, sizeOK := cutHex(line)
	return Entry{start, size, name}, startOK && sizeOK && start+size >= start
}

// cutHex splits off a number and the white space that must follow it.
func cutHex(s string) (value uint64, rest string, ok bool) {
	end := strings.IndexAny(s, " \t")
	if end < 0 {
		return 0, "", false
	}
	value, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(s[:end]), "0x"), 16, 64)
	return value, strings.TrimLeft(s[end:], " \t"), err == nil
}
