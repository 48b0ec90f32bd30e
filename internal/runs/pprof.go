package runs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"

	"jitlens/internal/wire"
	"jitlens/recording"
)

var errNotPprof = errors.New("not a pprof file")

// The limits of a pprof file. Decoding takes many times a file's size, so memory is estimated first.
const (
	maxPprofBytes   = 64 << 20
	maxPprofMemory  = 500 << 20
	maxPprofSamples = 20_000_000
	// maxPprofCalls bounds the tree of distinct stacks, with its inlined frames.
	maxPprofCalls = 4_000_000
)

// readPprof reads a gzipped pprof file as a recording.
func readPprof(path string) (*recording.Recording, error) {
	// A pipe can be read only once, and is left to the recording's reader.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errNotPprof
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	zipped, err := gzip.NewReader(bufio.NewReader(file))
	if err != nil {
		return nil, errNotPprof
	}
	rec, err := decodePprof(zipped)
	if err != nil {
		return nil, fmt.Errorf("read %s as a pprof file: %w", path, err)
	}
	return rec, nil
}

var errPprofTooLarge = errors.New("it is too large; give the .jlr recording, or a shorter profile")

func decodePprof(r io.Reader) (*recording.Recording, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxPprofBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxPprofBytes || decodedSize(data, true) > maxPprofMemory {
		return nil, errPprofTooLarge
	}
	p, err := profile.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return nil, err
	}
	return convert(p)
}

// decodedSize estimates the memory that a protocol buffer takes as a profile.Profile.
func decodedSize(data []byte, top bool) (size int64) {
	const sampleField, locationField, perField, perNumber, perByte = 2, 4, 200, 32, 8
	for c := wire.NewCursor(data); c.Len() > 0; {
		switch tag := c.Uvarint(); tag & 7 {
		case 0:
			c.Uvarint()
			size += perNumber
		case 1:
			c.U64()
		case 5:
			c.U32()
		default:
			body := c.Blob()
			switch size += perField; {
			case !top:
				for _, b := range body {
					if b < 0x80 { // It ends a packed number.
						size += perNumber
					}
				}
			case tag>>3 == sampleField || tag>>3 == locationField:
				size += decodedSize(body, false)
			default:
				size += int64(len(body)) * perByte
			}
		}
	}
	return size
}
