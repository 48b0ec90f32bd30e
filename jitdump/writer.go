package jitdump

import (
	"encoding/binary"
	"io"
	"strings"
)

const flushSize = 64 << 10

// Writer writes a little-endian dump. It buffers, and hands over only whole loads, so that a
// reader of a growing file never pairs lines with the wrong code. After a failure every call
// returns the same error.
type Writer struct {
	out     io.Writer
	pending []byte
	err     error
}

// NewWriter starts a dump. Nothing reaches out before the buffer fills or is flushed.
func NewWriter(out io.Writer, header Header) *Writer {
	w := &Writer{out: out, pending: make([]byte, 0, 2*flushSize)}
	w.u32(magic, version, headerSize, header.Machine, 0, header.PID)
	var flags uint64
	if header.CPUCounter {
		flags = flagCPUCounter
	}
	w.u64(header.Time, flags)
	return w
}

// Write appends a record and keeps no reference to it.
func (w *Writer) Write(record Record) error {
	switch r := record.(type) {
	case *Load:
		w.load(r)
	case *Move:
		start := w.begin(codeMove, r.Time)
		w.u32(r.PID, r.TID)
		w.u64(r.NewAddress, r.OldAddress, r.NewAddress, r.Size, r.Index)
		w.end(start)
	case *Close:
		w.end(w.begin(codeClose, r.Time))
	}
	if len(w.pending) >= flushSize {
		return w.Flush()
	}
	return w.err
}

// Flush hands over all that is buffered.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.pending) > 0 {
		_, w.err = w.out.Write(w.pending)
	}
	w.pending = w.pending[:0]
	return w.err
}

func (w *Writer) load(l *Load) {
	if len(l.Lines) > 0 {
		start := w.begin(debugInfo, l.Time)
		w.u64(l.Address, uint64(len(l.Lines)))
		for _, line := range l.Lines {
			w.u64(line.Address)
			w.u32(uint32(line.Line), uint32(line.Discriminator))
			w.text(line.File) // In full: older perf takes the "same file" marker for a name.
		}
		w.end(start)
	}
	if u := l.Unwinding; u != nil {
		start := w.begin(unwindingInfo, l.Time)
		w.u64(uint64(len(u.Data)), u.HeaderSize, u.MappedSize)
		w.pending = append(w.pending, u.Data...)
		w.end(start)
	}
	start := w.begin(codeLoad, l.Time)
	w.u32(l.PID, l.TID)
	w.u64(l.Address, l.Address, uint64(len(l.Code)), l.Index)
	w.text(l.Name)
	w.pending = append(w.pending, l.Code...)
	w.end(start)
}

func (w *Writer) begin(id uint32, time uint64) (start int) {
	start = len(w.pending)
	w.u32(id, 0)
	w.u64(time)
	return start
}

func (w *Writer) end(start int) {
	binary.LittleEndian.PutUint32(w.pending[start+4:], uint32(len(w.pending)-start))
}

func (w *Writer) u32(values ...uint32) {
	for _, v := range values {
		w.pending = binary.LittleEndian.AppendUint32(w.pending, v)
	}
}

func (w *Writer) u64(values ...uint64) {
	for _, v := range values {
		w.pending = binary.LittleEndian.AppendUint64(w.pending, v)
	}
}

// text appends a C string. A NUL inside it, which a Java name may hold, would shift all later fields.
func (w *Writer) text(s string) {
	if strings.IndexByte(s, 0) >= 0 {
		s = strings.ReplaceAll(s, "\x00", `\x00`)
	}
	w.pending = append(append(w.pending, s...), 0)
}
