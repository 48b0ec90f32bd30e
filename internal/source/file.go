package source

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits are far above those of any source file, generated ones included.
const (
	maxFileSize = 16 << 20
	maxLines    = 1 << 20
)

// File is the text of a source file.
type File struct {
	// Origin is its path, or that of an archive followed by ! and the entry's name.
	Origin string
	// Lines has no line ends. Line 1 is Lines[0].
	Lines []string
}

// size estimates the memory that the file takes.
func (f *File) size() (size int64) {
	const perLine = 16
	for _, line := range f.Lines {
		size += perLine + int64(len(line))
	}
	return size
}

func readFile(name string) (*File, error) {
	in, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return readText(name, in)
}

// buffers spares growing one for each of the hundreds of files that a page quotes.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func readText(origin string, in io.Reader) (*File, error) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileSize+1)); err != nil {
		return nil, fmt.Errorf("read %s: %w", origin, err)
	}
	// Java counts each of these as a line's end.
	text := strings.ReplaceAll(strings.ReplaceAll(buffer.String(), "\r\n", "\n"), "\r", "\n")
	if buffer.Len() > maxFileSize || strings.Count(text, "\n") > maxLines {
		return nil, fmt.Errorf("%s is over the limit for a source file, of %d MiB and %d lines", origin, maxFileSize>>20, maxLines)
	}
	return &File{origin, strings.Split(strings.TrimSuffix(text, "\n"), "\n")}, nil
}
