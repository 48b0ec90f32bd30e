package perfdata

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"
	"time"

	"jitlens/internal/wire"
)

const (
	magic        = "PERFILE2"
	swappedMagic = "2ELIFREP"

	pipeHeaderSize = 16
	fileHeaderSize = 104
	sectionSize    = 16
	buildIDSize    = 20

	// maxSectionSize bounds each part of the header, and maxIDs the event ids of all CPUs and threads.
	maxSectionSize = 64 << 20
	maxAttrs       = 1 << 16
	maxIDs         = 4 << 20
)

// The features that are read.
const (
	featureBuildID   = 2
	featureOSRelease = 4
	featureArch      = 6
	featureEventDesc = 12
	featureClockData = 29
)

var (
	errCutHeader = errors.New("the file ends inside its header, so it holds no samples")
	errBadHeader = errors.New("the header is damaged")
)

type section struct{ offset, size uint64 }

func decodeSection(c *wire.Cursor) section { return section{c.U64(), c.U64()} }

func (f *File) cursor(b []byte) wire.Cursor { return wire.NewOrderedCursor(b, f.bigEndian) }

func (f *File) readSection(in *io.SectionReader, s section) (wire.Cursor, error) {
	if s.size > maxSectionSize {
		return wire.Cursor{}, fmt.Errorf("%w: it claims a part of %d bytes", errBadHeader, s.size)
	}
	if size := uint64(in.Size()); s.offset > size || s.size > size-s.offset {
		return wire.Cursor{}, errCutHeader
	}
	b := make([]byte, s.size)
	if n, err := in.ReadAt(b, int64(s.offset)); n < len(b) {
		return wire.Cursor{}, err
	}
	return f.cursor(b), nil
}

func (f *File) readHeader(in *io.SectionReader) error {
	head := make([]byte, fileHeaderSize)
	n, err := in.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	start := string(head[:min(n, len(magic))])
	if !strings.HasPrefix(magic, start) && !strings.HasPrefix(swappedMagic, start) {
		return fmt.Errorf("not a recording of perf record: it starts with %q", start)
	}
	f.bigEndian = start == swappedMagic
	c := f.cursor(head[len(start):n])
	if c.U64() == pipeHeaderSize {
		return f.readPipeHeader(io.NewSectionReader(in, pipeHeaderSize, in.Size()-pipeHeaderSize))
	}
	entrySize, attrs, data, _ := c.U64(), decodeSection(&c), decodeSection(&c), decodeSection(&c)
	features := c.U64()
	if n < fileHeaderSize {
		return errCutHeader
	}
	if err := f.readAttrs(in, attrs, entrySize); err != nil {
		return err
	}
	size := uint64(in.Size())
	if data.offset > size {
		return errCutHeader
	}
	switch rest := size - data.offset; {
	case data.size == 0:
		data.size = rest
		f.flaw = fmt.Errorf("%w: perf record was killed or is still running", ErrIncomplete)
	case data.size > rest:
		f.flaw = fmt.Errorf("%w: it is cut after %d of its %d bytes of records", ErrIncomplete, rest, data.size)
		data.size = rest
	case f.readFeatures(in, data.offset+data.size, features) != nil:
		f.flaw = fmt.Errorf("%w: it has every sample, but is cut or damaged in the description that follows them", ErrIncomplete)
	}
	f.streams = append(f.streams, io.NewSectionReader(in, int64(data.offset), int64(data.size)))
	return nil
}

func (f *File) readAttrs(in *io.SectionReader, attrs section, entrySize uint64) error {
	if entrySize < smallestAttr+sectionSize || attrs.size < entrySize {
		return fmt.Errorf("%w: it describes no event", errBadHeader)
	}
	c, err := f.readSection(in, attrs)
	if err != nil {
		return err
	}
	idCount := 0
	for range attrs.size / entrySize {
		attr := c.Bytes(int(entrySize) - sectionSize)
		ids, err := f.readSection(in, decodeSection(&c))
		if err != nil {
			return err
		}
		idCount += ids.Len() / 8
		if err := f.addAttr(attr, &ids, idCount); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) addAttr(raw []byte, ids *wire.Cursor, idCount int) error {
	if len(f.Attrs) == maxAttrs || idCount > maxIDs {
		return fmt.Errorf("%w: it claims more than %d events or %d event ids", errBadHeader, maxAttrs, maxIDs)
	}
	attr := decodeAttr(raw, f.bigEndian)
	f.Attrs = append(f.Attrs, attr)
	for ids.Len() >= 8 {
		f.attrByID[ids.U64()] = attr
	}
	return nil
}

// readPipeHeader gathers the description, which in this form lies among the records.
func (f *File) readPipeHeader(data *io.SectionReader) error {
	f.streams = append(f.streams, data)
	for records := f.newFramer(data); ; {
		recordType, raw, err := records.next()
		if err != nil { // Records reports it.
			break
		}
		switch c := f.cursor(raw[HeaderSize:]); recordType {
		case recordAttr:
			peek := c
			_, size := peek.U32(), max(peek.U32(), smallestAttr)
			attr := c.Bytes(c.Fit(uint64(size), 1))
			if c.Err() != nil {
				return errBadHeader
			}
			if err := f.addAttr(attr, &c, len(f.attrByID)); err != nil {
				return err
			}
		case recordFeature:
			f.decodeFeature(c.U64(), &c)
		case recordBuildID:
			c = f.cursor(raw)
			f.decodeBuildIDs(&c)
		}
	}
	if len(f.Attrs) == 0 {
		return errCutHeader
	}
	return nil
}

func (f *File) readFeatures(in *io.SectionReader, offset, features uint64) error {
	table, err := f.readSection(in, section{offset, sectionSize * uint64(bits.OnesCount64(features))})
	for ; features != 0 && err == nil; features &= features - 1 {
		var c wire.Cursor
		switch feature, s := uint64(bits.TrailingZeros64(features)), decodeSection(&table); feature {
		case featureBuildID, featureOSRelease, featureArch, featureEventDesc, featureClockData:
			if c, err = f.readSection(in, s); err == nil {
				f.decodeFeature(feature, &c)
			}
		default: // Only make sure that it is there.
			_, err = f.readSection(in, section{offset: s.offset + s.size})
		}
	}
	return err
}

func (f *File) decodeFeature(feature uint64, c *wire.Cursor) {
	switch feature {
	case featureBuildID:
		f.decodeBuildIDs(c)
	case featureOSRelease:
		f.OSRelease = decodeString(c)
	case featureArch:
		f.Arch = decodeString(c)
	case featureEventDesc:
		count, attrSize := c.U32(), uint64(c.U32())
		for _, attr := range f.Attrs[:min(count, uint32(len(f.Attrs)))] {
			c.Bytes(c.Fit(attrSize, 1))
			idCount := c.U32()
			if name := decodeString(c); name != "" {
				attr.Name = name
			}
			c.Bytes(8 * c.Fit(uint64(idCount), 8))
		}
	case featureClockData:
		if _, wall, clock := c.U64(), c.U64(), c.U64(); c.Err() == nil {
			f.WallClock, f.ClockTime = time.Unix(0, int64(wall)), clock
		}
	}
}

func decodeString(c *wire.Cursor) string {
	text, _, _ := bytes.Cut(c.Bytes(c.Fit(uint64(c.U32()), 1)), []byte{0})
	return string(text)
}

func (f *File) decodeBuildIDs(entries *wire.Cursor) {
	const miscHasLength = 1 << 15
	for entries.Len() > 0 {
		_, misc, size := entries.U32(), entries.U16(), entries.U16()
		c := f.cursor(entries.Bytes(int(size) - HeaderSize))
		_, id, length, _, path := c.U32(), c.Bytes(buildIDSize), c.U8(), c.Bytes(3), c.CString()
		if mode := Mode(misc & miscModeMask); c.Err() != nil || mode > ModeUser {
			continue
		}
		if misc&miscHasLength != 0 {
			id = id[:min(length, buildIDSize)]
		}
		// Before 5.10, perf padded shorter ids with zeros.
		for misc&miscHasLength == 0 && bytes.HasSuffix(id, []byte{0, 0, 0, 0}) {
			id = id[:len(id)-4]
		}
		f.BuildIDs[path] = hex.EncodeToString(id)
	}
}
