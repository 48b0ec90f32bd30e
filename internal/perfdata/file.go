// Package perfdata reads what perf record writes: files, pipes, compressed recordings and the
// folders of --threads. Start with [Open], or with [Attr.Decode] for records from a ring buffer.
package perfdata

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// ErrIncomplete reports a recording that is cut or damaged past some point. The records before it are good.
var ErrIncomplete = errors.New("the recording is incomplete")

// File is an open recording.
type File struct {
	Attrs []*Attr
	// Arch and OSRelease are uname -m and uname -r. They and the fields below come from the end
	// of a file, so a cut one lacks them.
	Arch, OSRelease string
	// BuildIDs holds the hexadecimal build id of each sampled file, by path. The kernel's path is [KernelPath].
	BuildIDs map[string]string
	// WallClock is the moment at which perf's clock read ClockTime. perf notes it only with -k.
	WallClock time.Time
	ClockTime uint64
	// Modified is when the recording was last written.
	Modified time.Time

	bigEndian bool
	attrByID  map[uint64]*Attr
	// streams holds the data section, and then each file of a --threads folder.
	streams []*io.SectionReader
	// flaw is what the header shows to be missing.
	flaw    error
	closers []func() error
}

// KernelPath is perf's name for the kernel. The path of its mapping has a symbol's name appended.
const KernelPath = "[kernel.kallsyms]"

// Open opens a perf.data file or folder. "-" is standard input.
func Open(path string) (*File, error) {
	f := newFile()
	if err := f.open(path); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// Read opens a recording that lies in one piece.
func Read(in io.ReaderAt, size int64) (*File, error) {
	f := newFile()
	if err := f.readHeader(io.NewSectionReader(in, 0, size)); err != nil {
		return nil, err
	}
	return f, nil
}

func newFile() *File { return &File{BuildIDs: map[string]string{}, attrByID: map[uint64]*Attr{}} }

// Close releases the recording's files.
func (f *File) Close() error {
	var err error
	for _, closeOne := range f.closers {
		err = errors.Join(err, closeOne())
	}
	return err
}

func (f *File) open(path string) error {
	main, parts := path, []string(nil)
	if entries, err := os.ReadDir(path); err == nil && path != "-" {
		main = filepath.Join(path, "data")
		for _, entry := range entries {
			if number, ok := strings.CutPrefix(entry.Name(), "data."); ok && strings.Trim(number, "0123456789") == "" {
				parts = append(parts, filepath.Join(path, entry.Name()))
			}
		}
	}
	in, err := f.openPart(main)
	if err != nil {
		return err
	}
	if err := f.readHeader(in); err != nil {
		return fmt.Errorf("read %s: %w", main, err)
	}
	for _, part := range parts {
		if in, err = f.openPart(part); err != nil {
			return err
		}
		f.streams = append(f.streams, in)
	}
	return nil
}

func (f *File) openPart(path string) (*io.SectionReader, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		f.closers = append(f.closers, file.Close)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return f.spool(file)
	}
	f.Modified = info.ModTime()
	return io.NewSectionReader(file, 0, info.Size()), nil
}

// spool drains a pipe into a temporary file. That never makes a running perf wait and lose
// samples, and what the profiled processes write about their code is whole by the time it ends.
func (f *File) spool(pipe io.Reader) (*io.SectionReader, error) {
	temp, err := os.CreateTemp("", "jitlens-perf-*.data")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room for the recording", err)
	}
	f.closers = append(f.closers, temp.Close)
	if os.Remove(temp.Name()) != nil { // Windows cannot remove an open file.
		f.closers = append(f.closers, func() error { return os.Remove(temp.Name()) })
	}
	// The magic goes first, so that an endless stream of something else is refused at once.
	size, err := io.CopyN(temp, pipe, int64(len(magic)))
	if start := make([]byte, len(magic)); err == nil {
		if _, err = temp.ReadAt(start, 0); string(start) == magic || string(start) == swappedMagic {
			size, err = io.Copy(temp, pipe)
			size += int64(len(magic))
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("keep the piped recording in %s: %w", os.TempDir(), err)
	}
	f.Modified = time.Now()
	return io.NewSectionReader(temp, 0, size), nil
}
