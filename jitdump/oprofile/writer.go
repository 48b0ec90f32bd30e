// Package oprofile writes the JIT dump that oprofile's opjitconv turns into an ELF file.
// Start with [FindTarget] and [NewWriter].
package oprofile

import (
	"io"
	"time"

	"jitlens/jitdump"
	"jitlens/jitdump/internal/dumpbuf"
)

// Folder is the one place where opjitconv looks for dumps, each named PID.dump.
const Folder = "/tmp/.oprofile/jitdump"

const (
	magic           = 0x4F74496A
	version         = 1
	fixedHeaderSize = 32
)

const (
	codeLoad = iota
	codeUnload
	codeClose
	debugInfo
)

// Load is a piece of generated code.
type Load struct {
	// Time is kept to the second. Of code that overlaps, opjitconv keeps what lived longest.
	Time    time.Time
	Address uint64
	Name    string
	Code    []byte
	// Lines ascend. Each covers the code up to the next, so the last one only marks the end.
	Lines []jitdump.Line
}

// Writer writes a little-endian dump. It buffers, and hands over only whole records, because
// opjitconv refuses a dump that ends inside one. [Writer.Flush] reports any failure.
type Writer struct {
	buffer   dumpbuf.Buffer
	wordSize int
}

// NewWriter starts a dump. Nothing reaches out before the buffer fills or is flushed.
func NewWriter(out io.Writer, target Target, started time.Time) *Writer {
	w := &Writer{buffer: dumpbuf.New(out), wordSize: target.WordSize}
	w.buffer.U32(magic, version, uint32(fixedHeaderSize+len(target.Name)+8)&^7, target.Arch, target.Mach, 0)
	w.buffer.U64(uint64(started.Unix()))
	w.buffer.Text(target.Name)
	w.pad()
	return w
}

// Load appends code and its lines, and keeps no reference to them.
func (w *Writer) Load(l *Load) {
	start := w.buffer.Begin(codeLoad, uint64(l.Time.Unix()))
	w.buffer.U64(l.Address, l.Address)
	w.buffer.U32(uint32(len(l.Code)), 0)
	w.buffer.Text(l.Name)
	w.buffer.Bytes(l.Code)
	w.end(start)
	if len(l.Lines) == 0 {
		return
	}
	start = w.buffer.Begin(debugInfo, uint64(l.Time.Unix()))
	w.buffer.U64(l.Address)
	w.buffer.U32(uint32(len(l.Lines)), 0)
	for _, line := range l.Lines {
		if w.wordSize == 4 { // Only this address is a C long.
			w.buffer.U32(uint32(line.Address))
		} else {
			w.buffer.U64(line.Address)
		}
		w.buffer.U32(uint32(line.Line))
		w.buffer.Text(line.File)
	}
	w.end(start)
}

// Unload ends the life of the code that was loaded at address.
func (w *Writer) Unload(at time.Time, address uint64) {
	start := w.buffer.Begin(codeUnload, uint64(at.Unix()))
	w.buffer.U64(address)
	w.end(start)
}

// End says that the process has ended.
func (w *Writer) End(at time.Time) { w.end(w.buffer.Begin(codeClose, uint64(at.Unix()))) }

// Flush hands over all that is buffered. After a failure every call returns the same error.
func (w *Writer) Flush() error { return w.buffer.Flush() }

func (w *Writer) end(start int) {
	w.pad()
	w.buffer.End(start)
	_ = w.buffer.FlushIfFull()
}

func (w *Writer) pad() { w.buffer.Bytes(make([]byte, -w.buffer.Len()&7)) }
