package hotspot

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"

	"jitlens/capture"
	"jitlens/internal/mutf8"
	"jitlens/internal/wire"
)

const (
	maxLineTable = 1 << 18
	maxSMAP      = 1 << 20
	maxStructure = 1 << 10
)

// Metadata reads methods and classes from the memory of a running 64-bit JVM. That memory changes
// while it is read and is not trusted: what does not look like a method is refused.
type Metadata struct {
	memory io.ReaderAt
	layout *Layout
	offsets
	// excess is what JDK 20 and later add to each byte of an UNSIGNED5 number.
	excess   uint32
	counters *counters
}

type offsets struct {
	constMethod, accessFlags                                      uint64
	constants, constMethodWords, flags, codeSize, name, signature uint64
	holder, className, symbolLength, symbolBody                   uint64
	constMethodSize, poolSize                                     uint64
}

// NewMetadata returns nil if the layout lacks something that it needs.
func NewMetadata(l *Layout, memory io.ReaderAt) *Metadata {
	complete := true
	need := func(names ...string) uint64 {
		field := l.Field(names...)
		complete = complete && field.Exists() && field.Offset < maxStructure
		return field.Offset
	}
	m := &Metadata{memory: memory, layout: l, offsets: offsets{
		constMethod:      need("Method::_constMethod"),
		accessFlags:      need("Method::_access_flags"),
		constants:        need("ConstMethod::_constants"),
		constMethodWords: need("ConstMethod::_constMethod_size"),
		flags:            need("ConstMethod::_flags._flags", "ConstMethod::_flags"),
		codeSize:         need("ConstMethod::_code_size"),
		name:             need("ConstMethod::_name_index"),
		signature:        need("ConstMethod::_signature_index"),
		holder:           need("ConstantPool::_pool_holder"),
		className:        need("Klass::_name"),
		symbolLength:     need("Symbol::_length"),
		symbolBody:       need("Symbol::_body"),
		constMethodSize:  uint64(l.SizeOf("ConstMethod")),
		poolSize:         uint64(l.SizeOf("ConstantPool")),
	}}
	if l.since21() {
		m.excess = 1
	}
	if !complete || m.constMethodSize == 0 || m.constMethodSize > maxStructure || m.poolSize == 0 {
		return nil
	}
	return m
}

// read returns nil unless it can read all the bytes.
func (m *Metadata) read(address, size uint64) []byte {
	if address == 0 || address > math.MaxInt64 {
		return nil
	}
	b := make([]byte, size)
	if n, _ := m.memory.ReadAt(b, int64(address)); n < len(b) {
		return nil
	}
	return b
}

// number returns the unsigned number of size bytes at an offset, or 0 if b is too short.
func number(b []byte, offset, size uint64) uint64 {
	var word [8]byte
	if offset < uint64(len(b)) {
		copy(word[:size], b[offset:])
	}
	return binary.LittleEndian.Uint64(word[:])
}

func (m *Metadata) word(address uint64) uint64 { return number(m.read(address, 8), 0, 8) }

func (m *Metadata) symbol(address uint64) string {
	const usual = 128
	address &^= 1 // A constant pool may tag its entries.
	b := m.read(address, m.symbolBody+usual)
	if b == nil {
		b = m.read(address, m.symbolBody)
	}
	end := m.symbolBody + number(b, m.symbolLength, 2)
	if end > uint64(len(b)) {
		b = m.read(address, end)
	}
	if b == nil || bytes.IndexByte(b[m.symbolBody:end], 0) >= 0 {
		return ""
	}
	return mutf8.Decode(b[m.symbolBody:end])
}

func (m *Metadata) poolSymbol(pool, index uint64) string {
	if index == 0 {
		return ""
	}
	return m.symbol(m.word(pool + m.poolSize + 8*index))
}

// LiveMethod is a method as it is in a JVM's memory.
type LiveMethod struct {
	MethodIdentity
	Modifiers uint16
	// Lines is sorted by Start.
	Lines []capture.LineEntry
}

// MethodIdentity tells apart the methods that have had one address.
type MethodIdentity struct {
	Class, Name, Descriptor string
	// Code is the address of the bytecode, which the interpreter has rewritten.
	Code, CodeSize uint64
	// Pool is the address of the constant pool of this version of the class.
	Pool uint64
}

// Method reads the Method at an address, and reports whether there is one.
func (m *Metadata) Method(address uint64) (LiveMethod, bool) {
	method := m.read(address, max(m.constMethod, m.accessFlags)+8)
	constMethod := number(method, m.constMethod, 8)
	header := m.read(constMethod, m.constMethodSize)
	pool := number(header, m.constants, 8)
	if pool == 0 {
		return LiveMethod{}, false
	}
	const classFileModifiers = 0x1dff
	live := LiveMethod{
		MethodIdentity: MethodIdentity{
			Class:      m.symbol(m.word(m.word(pool+m.holder) + m.className)),
			Name:       m.poolSymbol(pool, number(header, m.name, 2)),
			Descriptor: m.poolSymbol(pool, number(header, m.signature, 2)),
			Code:       constMethod + m.constMethodSize,
			CodeSize:   number(header, m.codeSize, 2),
			Pool:       pool,
		},
		Modifiers: uint16(number(method, m.accessFlags, 2)) & classFileModifiers,
	}
	end := constMethod + 8*number(header, m.constMethodWords, 4)
	table := live.Code + live.CodeSize
	if live.Class == "" || live.Name == "" || !strings.HasPrefix(live.Descriptor, "(") || end < table {
		return LiveMethod{}, false
	}
	if hasLineTable := number(header, m.flags, 1)&1 != 0; hasLineTable {
		live.Lines = decodeLines(m.read(table, min(end-table, maxLineTable)), m.excess)
	}
	return live, true
}

// decodeLines reads a CompressedLineNumberWriteStream.
func decodeLines(table []byte, excess uint32) []capture.LineEntry {
	c := wire.NewCursor(table)
	signed := func() int32 {
		var sum uint32
		for i := range 5 {
			b := uint32(c.U8())
			if sum += (b - excess) << (6 * i); b < 192 {
				break
			}
		}
		return int32(sum>>1) ^ -int32(sum&1)
	}
	var lines []capture.LineEntry
	var at capture.LineEntry
	for b := c.U8(); b != 0; b = c.U8() {
		if b == 0xff {
			at.Start += signed()
			at.Line += signed()
		} else {
			at.Start += int32(b >> 3)
			at.Line += int32(b & 7)
		}
		lines = append(lines, at)
	}
	if c.Err() != nil {
		return nil
	}
	slices.SortStableFunc(lines, func(a, b capture.LineEntry) int { return cmp.Compare(a.Start, b.Start) })
	return lines
}

// Source returns the SourceFile and SourceDebugExtension attributes of the class that has a pool.
func (m *Metadata) Source(pool uint64) (file, smap string) {
	class := m.word(pool + m.holder)
	if field := m.layout.Field("ConstantPool::_source_file_name_index"); field.Exists() {
		file = m.poolSymbol(pool, number(m.read(pool+field.Offset, 2), 0, 2))
	} else if field := m.layout.Field("InstanceKlass::_source_file_name_index"); field.Exists() { // Before JDK 15.
		file = m.poolSymbol(pool, number(m.read(class+field.Offset, 2), 0, 2))
	}
	if field := m.layout.Field("InstanceKlass::_source_debug_extension"); field.Exists() {
		smap = m.smap(m.word(class + field.Offset))
	}
	return file, smap
}

func (m *Metadata) smap(address uint64) string {
	const page = 4096
	var text []byte
	for address != 0 && len(text) < maxSMAP {
		b := m.read(address, page-address%page)
		part, _, ended := bytes.Cut(b, []byte{0})
		text, address = append(text, part...), address+uint64(len(b))
		// Only an SMAP is kept, so that a stale pointer cannot copy other memory into a recording.
		if b == nil || len(text) >= 4 && !bytes.HasPrefix(text, []byte("SMAP")) {
			break
		}
		if ended && len(text) >= 4 {
			return mutf8.Decode(text)
		}
		if ended {
			break
		}
	}
	return ""
}
