package jitdump

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"jitlens/internal/wire"
)

// ErrTruncated reports a dump that ends inside a record, as that of a killed process may.
var ErrTruncated = errors.New("the jitdump is cut short")

// MaxRecordSize is the largest record that a Reader accepts.
const MaxRecordSize = 128 << 20

// sameFile stands for the file name of the previous line.
const sameFile = "\xff"

// Reader reads a dump of either byte order.
type Reader struct {
	Header Header

	in        *bufio.Reader
	bigEndian bool
	offset    int64
	body      []byte
	files     map[string]string
}

// NewReader reads the dump's header.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(in, 64<<10), files: map[string]string{}}
	head, err := r.in.Peek(headerSize)
	if len(head) >= 4 {
		r.bigEndian = binary.BigEndian.Uint32(head) == magic
		if !r.bigEndian && binary.LittleEndian.Uint32(head) != magic {
			return nil, fmt.Errorf("not a jitdump: it starts with %q", head[:4])
		}
	}
	if err != nil {
		return nil, headerError(len(head), err)
	}
	c := wire.NewOrderedCursor(head[4:], r.bigEndian)
	fileVersion, size, machine, _, pid, time, flags := c.U32(), c.U32(), c.U32(), c.U32(), c.U32(), c.U64(), c.U64()
	// The specification calls itself version 2, and some producers write that.
	if fileVersion > version+1 || flags&^flagCPUCounter != 0 {
		return nil, fmt.Errorf("jitdump version %d with flags %#x is not supported", fileVersion, flags)
	}
	if size < headerSize || size > MaxRecordSize {
		return nil, fmt.Errorf("the jitdump is damaged: its header claims %d bytes", size)
	}
	if n, err := r.in.Discard(int(size)); err != nil {
		return nil, headerError(n, err)
	}
	r.Header = Header{Machine: machine, PID: pid, Time: time, CPUCounter: flags != 0}
	r.offset = int64(size)
	return r, nil
}

func headerError(length int, err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the jitdump ends inside its header, after %d bytes", length)
	}
	return err
}

// Records yields the records in file order, and skips those of unknown kinds. The caller owns them.
// An error is the last thing it yields, and wraps [ErrTruncated] if the file is cut.
func (r *Reader) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			record, err := r.next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, fmt.Errorf("record at byte %d: %w", r.offset, err))
				return
			}
			if !yield(record, nil) {
				return
			}
		}
	}
}

func (r *Reader) next() (Record, error) {
	var lines []Line
	var unwinding *Unwinding
	for {
		id, time, err := r.readRecord()
		if errors.Is(err, io.EOF) && (lines != nil || unwinding != nil) {
			err = ErrTruncated
		}
		if err != nil {
			return nil, err
		}
		var record Record
		c := wire.NewOrderedCursor(r.body, r.bigEndian)
		switch id {
		case debugInfo:
			lines = r.decodeLines(&c)
		case unwindingInfo:
			size := c.U64()
			unwinding = &Unwinding{HeaderSize: c.U64(), MappedSize: c.U64()}
			unwinding.Data = bytes.Clone(c.Bytes(c.Fit(size, 1)))
		case codeLoad:
			load := &Load{Time: time, Lines: lines, Unwinding: unwinding}
			decodeLoad(&c, load)
			record = load
		case codeMove:
			move := &Move{Time: time, PID: c.U32(), TID: c.U32()}
			_, move.OldAddress, move.NewAddress, move.Size, move.Index = c.U64(), c.U64(), c.U64(), c.U64(), c.U64()
			record = move
		case codeClose:
			record = &Close{Time: time}
		}
		if err := c.Err(); err != nil {
			return nil, err
		}
		r.offset += prefixSize + int64(len(r.body))
		if record != nil {
			return record, nil
		}
	}
}

// readRecord reads the next record's payload into r.body.
func (r *Reader) readRecord() (id uint32, time uint64, err error) {
	prefix, err := r.in.Peek(prefixSize)
	if err != nil {
		if len(prefix) > 0 && errors.Is(err, io.EOF) {
			err = ErrTruncated
		}
		return 0, 0, err
	}
	c := wire.NewOrderedCursor(prefix, r.bigEndian)
	id, size, time := c.U32(), c.U32(), c.U64()
	if size < prefixSize || size > MaxRecordSize {
		return 0, 0, fmt.Errorf("its size of %d bytes is outside %d to %d; the jitdump is damaged", size, prefixSize, MaxRecordSize)
	}
	_, _ = r.in.Discard(prefixSize)
	length := int(size) - prefixSize
	if cap(r.body) < length {
		r.body = make([]byte, length)
	}
	r.body = r.body[:length]
	if _, err = io.ReadFull(r.in, r.body); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrTruncated
	}
	return id, time, err
}

func decodeLoad(c *wire.Cursor, load *Load) {
	var size uint64
	load.PID, load.TID, _, load.Address, size, load.Index = c.U32(), c.U32(), c.U64(), c.U64(), c.U64(), c.U64()
	load.Name = c.CString()
	// Padding may follow the name: the code is the record's end.
	if length := c.Fit(size, 1); length > 0 {
		c.Bytes(c.Len() - length)
		load.Code = bytes.Clone(c.Rest())
	}
}

func (r *Reader) decodeLines(c *wire.Cursor) []Line {
	const smallestEntry = 17
	c.U64() // perf ignores the code's address too.
	lines := make([]Line, c.Fit(c.U64(), smallestEntry))
	file := ""
	for i := range lines {
		address, line, discriminator := c.U64(), c.U32(), c.U32()
		if name := c.CBytes(); string(name) != file && string(name) != sameFile {
			file = r.intern(name)
		}
		lines[i] = Line{Address: address, Line: int32(line), Discriminator: int32(discriminator), File: file}
	}
	return lines
}

// intern shares file names, which make up most of a dump.
func (r *Reader) intern(name []byte) string {
	file, ok := r.files[string(name)]
	if !ok {
		file = string(name)
		r.files[file] = file
	}
	return file
}
