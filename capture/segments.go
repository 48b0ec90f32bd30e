package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const segmentPattern = "capture-%06d.jlc"

func segmentName(number int) string { return fmt.Sprintf(segmentPattern, number) }

func segmentNumber(name string) (number int, ok bool) {
	_, err := fmt.Sscanf(name, "capture-%d.jlc", &number)
	return number, err == nil && name == segmentName(number)
}

// Folder returns path, or the folder that holds it if it is a file.
func Folder(path string) string {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return filepath.Dir(path)
	}
	return path
}

// Open reads the capture in a folder. The path may also name any file in that folder.
func Open(path string) (*Reader, error) {
	folder, err := os.OpenRoot(Folder(path))
	if err != nil {
		return nil, err
	}
	r, err := Follow(folder)
	if err != nil {
		_ = folder.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.segments.ownsFolder = true
	if err := r.readHeader(); err != nil {
		_ = r.Close()
		return nil, fmt.Errorf("%s: %v", path, err) //nolint:errorlint // A cut header is no mere ErrTruncated.
	}
	return r, nil
}

// ErrNoCapture reports a folder without a capture.
var ErrNoCapture = errors.New("no capture here; give the jitlens-PID-* folder that holds capture-*.jlc")

// Follow reads a capture that may still be empty. The folder must stay open as long as the reader.
func Follow(folder *os.Root) (*Reader, error) {
	numbers, err := listSegments(folder)
	if err != nil {
		return nil, err
	}
	// Opening them all now keeps them whole if the companion drops some meanwhile.
	s := &segments{folder: folder, number: numbers[len(numbers)-1] + 1}
	for _, number := range slices.Backward(numbers) {
		file, err := openSegment(folder, number)
		if err != nil {
			return nil, errors.Join(err, s.close())
		}
		s.open = slices.Insert(s.open, 0, file)
		if isBase(file) {
			break
		}
	}
	r := NewReader(s.open[0])
	r.segments = s
	return r, nil
}

func listSegments(folder *os.Root) ([]int, error) {
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return nil, err
	}
	var numbers []int
	for _, entry := range entries {
		if number, ok := segmentNumber(entry.Name()); ok {
			numbers = append(numbers, number)
		}
	}
	if len(numbers) == 0 {
		return nil, ErrNoCapture
	}
	slices.Sort(numbers)
	return numbers, nil
}

// openSegment does not wait for a FIFO that the folder's owner may have put there.
func openSegment(folder *os.Root, number int) (*os.File, error) {
	file, err := folder.OpenFile(segmentName(number), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", segmentName(number)), file.Close())
	}
	return file, nil
}

func isBase(segment *os.File) bool {
	var header [segmentHeaderSize]byte
	_, err := segment.ReadAt(header[:], 0)
	return err == nil && binary.LittleEndian.Uint32(header[12:])&flagBase != 0
}

// segments is a reader's place in a folder.
type segments struct {
	folder     *os.Root
	ownsFolder bool
	// open holds the current segment and those after it, and number is the one after them.
	open   []*os.File
	number int
}

// advance is called at the end of the current segment, and reports whether there may be more to read.
func (s *segments) advance(r *Reader, atRecordBoundary bool) bool {
	if len(s.open) == 1 {
		next, err := openSegment(s.folder, s.number)
		if err == nil {
			s.open = append(s.open, next)
			s.number++
		}
		return err == nil // The current segment may have grown just before the next was begun.
	}
	if !atRecordBoundary {
		return false
	}
	_ = s.open[0].Close()
	s.open = s.open[1:]
	r.in.Reset(s.open[0])
	r.inBody = false
	return true
}

func (s *segments) close() (err error) {
	for _, file := range s.open {
		err = errors.Join(err, file.Close())
	}
	if s.ownsFolder {
		err = errors.Join(err, s.folder.Close())
	}
	return err
}
