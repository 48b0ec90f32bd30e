// Package wire is the one checked cursor that jitlens's binary formats are decoded through.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
)

// ErrShort reports a field, or a count of fields, that runs past the end of its record.
var ErrShort = errors.New("a field runs past the end of its record")

// Cursor reads fields from a byte slice. After the first failure it is empty and every read
// returns zero, so callers check Err once for each record.
type Cursor struct {
	rest      []byte
	bigEndian bool
	failed    bool
}

// NewCursor reads little-endian fields from b.
func NewCursor(b []byte) Cursor { return Cursor{rest: b} }

// NewOrderedCursor reads fields in either byte order from b.
func NewOrderedCursor(b []byte, bigEndian bool) Cursor { return Cursor{rest: b, bigEndian: bigEndian} }

// Err returns ErrShort if any read has failed.
func (c *Cursor) Err() error {
	if c.failed {
		return ErrShort
	}
	return nil
}

// Len returns the number of unread bytes.
func (c *Cursor) Len() int { return len(c.rest) }

func (c *Cursor) fail() { c.rest, c.failed = nil, true }

// Bytes returns the next n bytes without copying them.
func (c *Cursor) Bytes(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.fail()
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

// Rest returns all unread bytes without copying them.
func (c *Cursor) Rest() []byte { return c.Bytes(len(c.rest)) }

// U8 reads one byte.
func (c *Cursor) U8() uint8 {
	if b := c.Bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 {
	b := c.Bytes(2)
	if b == nil {
		return 0
	}
	if c.bigEndian {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

// U32 reads four bytes.
func (c *Cursor) U32() uint32 {
	b := c.Bytes(4)
	if b == nil {
		return 0
	}
	if c.bigEndian {
		return binary.BigEndian.Uint32(b)
	}
	return binary.LittleEndian.Uint32(b)
}

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 {
	if len(c.rest) < 8 {
		c.fail()
		return 0
	}
	v := binary.LittleEndian.Uint64(c.rest)
	c.rest = c.rest[8:]
	if c.bigEndian {
		return bits.ReverseBytes64(v)
	}
	return v
}

// Uvarint reads an unsigned LEB128 number.
func (c *Cursor) Uvarint() uint64 {
	var v uint64
	for i, b := range c.rest {
		v |= uint64(b&0x7f) << (7 * uint(i))
		if b < 0x80 {
			c.rest = c.rest[i+1:]
			return v
		}
	}
	c.fail()
	return 0
}

// Varint reads a zigzag-coded LEB128 number.
func (c *Cursor) Varint() int64 {
	v := c.Uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Fit returns n if n items of at least size bytes each can remain, and otherwise fails.
// Pass every count through it before allocating.
func (c *Cursor) Fit(n uint64, size int) int {
	if n > uint64(len(c.rest)/size) {
		c.fail()
		return 0
	}
	return int(n)
}

// Count reads a Uvarint count of items that take at least size bytes each.
func (c *Cursor) Count(size int) int { return c.Fit(c.Uvarint(), size) }

// Blob reads a Uvarint length and that many bytes, without copying them. An empty blob is nil.
func (c *Cursor) Blob() []byte {
	if n := c.Count(1); n > 0 {
		return c.Bytes(n)
	}
	return nil
}

// Text reads a Blob as a string.
func (c *Cursor) Text() string { return string(c.Blob()) }

// CBytes reads up to and past the next NUL, without copying.
func (c *Cursor) CBytes() []byte {
	b := c.Bytes(bytes.IndexByte(c.rest, 0))
	c.U8()
	return b
}

// CString reads CBytes as a string.
func (c *Cursor) CString() string { return string(c.CBytes()) }

// AppendBlob appends what Blob and Text read.
func AppendBlob[T string | []byte](b []byte, blob T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(blob))), blob...)
}
