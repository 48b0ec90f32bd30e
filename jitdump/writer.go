package jitdump

import (
	"io"

	"jitlens/jitdump/internal/dumpbuf"
)

// Writer writes a little-endian dump. It buffers, and hands over only whole loads, so that a
// reader of a growing file never pairs lines with the wrong code. After a failure every call
// returns the same error.
type Writer struct{ buffer dumpbuf.Buffer }

// NewWriter starts a dump. Nothing reaches out before the buffer fills or is flushed.
func NewWriter(out io.Writer, header Header) *Writer {
	w := &Writer{dumpbuf.New(out)}
	w.buffer.U32(magic, version, headerSize, header.Machine, 0, header.PID)
	var flags uint64
	if header.CPUCounter {
		flags = flagCPUCounter
	}
	w.buffer.U64(header.Time, flags)
	return w
}

// Write appends a record and keeps no reference to it.
func (w *Writer) Write(record Record) error {
	switch r := record.(type) {
	case *Load:
		w.load(r)
	case *Move:
		start := w.buffer.Begin(codeMove, r.Time)
		w.buffer.U32(r.PID, r.TID)
		w.buffer.U64(r.NewAddress, r.OldAddress, r.NewAddress, r.Size, r.Index)
		w.buffer.End(start)
	case *Close:
		w.buffer.End(w.buffer.Begin(codeClose, r.Time))
	}
	return w.buffer.FlushIfFull()
}

// Flush hands over all that is buffered.
func (w *Writer) Flush() error { return w.buffer.Flush() }

func (w *Writer) load(l *Load) {
	if len(l.Lines) > 0 {
		start := w.buffer.Begin(debugInfo, l.Time)
		w.buffer.U64(l.Address, uint64(len(l.Lines)))
		for _, line := range l.Lines {
			w.buffer.U64(line.Address)
			w.buffer.U32(uint32(line.Line), uint32(line.Discriminator))
			w.buffer.Text(line.File) // In full: older perf takes the "same file" marker for a name.
		}
		w.buffer.End(start)
	}
	if u := l.Unwinding; u != nil {
		start := w.buffer.Begin(unwindingInfo, l.Time)
		w.buffer.U64(uint64(len(u.Data)), u.HeaderSize, u.MappedSize)
		w.buffer.Bytes(u.Data)
		w.buffer.End(start)
	}
	start := w.buffer.Begin(codeLoad, l.Time)
	w.buffer.U32(l.PID, l.TID)
	w.buffer.U64(l.Address, l.Address, uint64(len(l.Code)), l.Index)
	w.buffer.Text(l.Name)
	w.buffer.Bytes(l.Code)
	w.buffer.End(start)
}
