// Package ehframe reads the call frame information of 64-bit ELF files, one function at a time.
//
// [NewTable] reads only the index in .eh_frame_hdr. [Table.Row] then says how to find the caller
// from one address. The file is not trusted: whatever cannot be understood has no row.
package ehframe

import (
	"encoding/binary"
	"sort"

	"jitlens/internal/wire"
)

// Image is a file as the loader lays it out.
type Image interface {
	// Bytes returns up to size bytes at an address, and fewer where the segment ends.
	Bytes(address uint64, size int) []byte
}

// Pointer encodings, from the Linux Standard Base.
const (
	peAbsolute = 0x00
	peULEB128  = 0x01
	peUData2   = 0x02
	peUData4   = 0x03
	peUData8   = 0x04
	peSLEB128  = 0x09
	peSData2   = 0x0a
	peSData4   = 0x0b
	peSData8   = 0x0c
	pePCRel    = 0x10
	peDataRel  = 0x30
)

const (
	maxFunctions = 8 << 20
	maxEntry     = 1 << 18
	maxCIEs      = 1 << 10
)

// Table finds the rows of one file.
type Table struct {
	image  Image
	header uint64
	// index holds two offsets from header for each function, sorted: its start and its FDE.
	index []byte
	cies  map[uint64]*cie
}

// NewTable reads the .eh_frame_hdr at an address.
func NewTable(image Image, header uint64) *Table {
	t := &Table{image: image, header: header, cies: map[uint64]*cie{}}
	r := t.reader(header, 32)
	version, frameEncoding, countEncoding, indexEncoding := r.U8(), r.U8(), r.U8(), r.U8()
	r.pointer(frameEncoding)
	count := r.pointer(countEncoding)
	if version == 1 && indexEncoding == peDataRel|peSData4 && count <= maxFunctions {
		t.index = image.Bytes(r.address(), int(count)*8)
	}
	return t
}

// Row returns the rules at an address, or nil. For a return address, pass the address before it.
func (t *Table) Row(address uint64) *Row {
	entry := func(i int) uint64 { return t.header + uint64(int32(binary.LittleEndian.Uint32(t.index[4*i:]))) }
	i := sort.Search(len(t.index)/8, func(i int) bool { return entry(2*i) > address })
	if i == 0 {
		return nil
	}
	r := t.entry(entry(2*i - 1))
	at := r.address()
	common := t.cie(at - uint64(r.U32()))
	if common == nil {
		return nil
	}
	start, size := r.pointer(common.encoding), r.pointer(common.encoding&0x0f)
	if common.augmented {
		r.Blob()
	}
	p := program{cie: common, state: common.initial}
	if r.Err() != nil || address-start >= size || !p.run(&r, address-start) {
		return nil
	}
	return p.row()
}

// entry returns a reader of the CIE or FDE at an address, after its length.
func (t *Table) entry(address uint64) reader {
	const usual = 256
	r := t.reader(address, usual)
	size := r.U32()
	if size > usual-4 && size <= maxEntry {
		return t.reader(address+4, int(size))
	}
	return reader{wire.NewCursor(r.Bytes(int(size))), address + 4 + uint64(size)}
}

// cie is a Common Information Entry.
type cie struct {
	codeAlignment     uint64
	dataAlignment     int64
	returnColumn      uint64
	encoding          uint8
	augmented, signal bool
	initial           state
}

func (t *Table) cie(address uint64) *cie {
	c, ok := t.cies[address]
	if !ok {
		if c = parseCIE(t.entry(address)); len(t.cies) < maxCIEs {
			t.cies[address] = c
		}
	}
	return c
}

func parseCIE(r reader) *cie {
	id, _, augmentation := r.U32(), r.U8(), r.CString()
	c := &cie{codeAlignment: r.Uvarint(), dataAlignment: r.signed(), returnColumn: r.Uvarint()}
	var data reader
	for _, letter := range augmentation {
		switch letter {
		case 'z':
			c.augmented, data.Cursor = true, wire.NewCursor(r.Blob())
		case 'R':
			c.encoding = data.U8()
		case 'P':
			data.pointer(data.U8())
		case 'L':
			data.U8()
		case 'S':
			c.signal = true
		}
	}
	p := program{cie: c}
	if id != 0 || c.returnColumn >= Columns || !p.run(&r, 0) {
		return nil
	}
	c.initial = p.state
	return c
}

// reader is a cursor that knows the address of its bytes.
type reader struct {
	wire.Cursor
	end uint64
}

func (t *Table) reader(address uint64, size int) reader {
	b := t.image.Bytes(address, size)
	return reader{wire.NewCursor(b), address + uint64(len(b))}
}

func (r *reader) address() uint64 { return r.end - uint64(r.Len()) }

// signed reads a signed LEB128 number.
func (r *reader) signed() int64 {
	before := r.Len()
	value := r.Uvarint()
	unused := max(0, 64-7*(before-r.Len()))
	return int64(value) << unused >> unused
}

func (r *reader) pointer(encoding uint8) uint64 {
	var base uint64
	if encoding&0x70 == pePCRel {
		base = r.address()
	}
	switch encoding & 0x0f {
	case peAbsolute, peUData8, peSData8:
		return base + r.U64()
	case peULEB128:
		return base + r.Uvarint()
	case peSLEB128:
		return base + uint64(r.signed())
	case peUData2:
		return base + uint64(r.U16())
	case peSData2:
		return base + uint64(int16(r.U16()))
	case peUData4:
		return base + uint64(r.U32())
	case peSData4:
		return base + uint64(int32(r.U32()))
	}
	return 0
}
