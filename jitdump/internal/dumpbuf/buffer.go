// Package dumpbuf encodes the records of perf's jitdump and of oprofile's, from which it descends.
package dumpbuf

import (
	"encoding/binary"
	"io"
	"strings"
)

const flushSize = 64 << 10

// Buffer gathers little-endian records, and hands them over only when it is told to.
type Buffer struct {
	out     io.Writer
	pending []byte
	err     error
}

// New returns an empty buffer.
func New(out io.Writer) Buffer { return Buffer{out: out, pending: make([]byte, 0, 2*flushSize)} }

// Len returns the number of bytes since the last flush.
func (b *Buffer) Len() int { return len(b.pending) }

// Begin appends a record's prefix, whose size End fills in.
func (b *Buffer) Begin(id uint32, time uint64) (start int) {
	start = len(b.pending)
	b.U32(id, 0)
	b.U64(time)
	return start
}

// End ends the record for which Begin returned start.
func (b *Buffer) End(start int) {
	binary.LittleEndian.PutUint32(b.pending[start+4:], uint32(len(b.pending)-start))
}

// U32 appends 32-bit numbers.
func (b *Buffer) U32(values ...uint32) {
	for _, v := range values {
		b.pending = binary.LittleEndian.AppendUint32(b.pending, v)
	}
}

// U64 appends 64-bit numbers.
func (b *Buffer) U64(values ...uint64) {
	for _, v := range values {
		b.pending = binary.LittleEndian.AppendUint64(b.pending, v)
	}
}

// Bytes appends bytes as they are.
func (b *Buffer) Bytes(data []byte) { b.pending = append(b.pending, data...) }

// Text appends a C string. A NUL inside it, which a Java name may hold, would shift all later fields.
func (b *Buffer) Text(s string) {
	if strings.IndexByte(s, 0) >= 0 {
		s = strings.ReplaceAll(s, "\x00", `\x00`)
	}
	b.pending = append(append(b.pending, s...), 0)
}

// FlushIfFull is Flush once enough has gathered.
func (b *Buffer) FlushIfFull() error {
	if len(b.pending) >= flushSize {
		return b.Flush()
	}
	return b.err
}

// Flush hands over all that is buffered. After a failure every call returns the same error.
func (b *Buffer) Flush() error {
	if b.err == nil && len(b.pending) > 0 {
		_, b.err = b.out.Write(b.pending)
	}
	b.pending = b.pending[:0]
	return b.err
}
