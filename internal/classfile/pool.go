// Package classfile reads and writes JVM class files and their parts.
//
// [ParsePool], [Instructions] and [ParseSMAP] read the parts that a recording keeps. [Parse] reads a
// whole class, [Class.Bracket] instruments one of its methods, and [NewClass] starts a class from nothing.
package classfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"jitlens/internal/mutf8"
	"jitlens/internal/wire"
)

var be = binary.BigEndian

// Tag is the kind of a constant.
type Tag uint8

// The kinds of constant, from JVMS 4.4.
const (
	TagUtf8               Tag = 1
	TagInteger            Tag = 3
	TagFloat              Tag = 4
	TagLong               Tag = 5
	TagDouble             Tag = 6
	TagClass              Tag = 7
	TagString             Tag = 8
	TagFieldref           Tag = 9
	TagMethodref          Tag = 10
	TagInterfaceMethodref Tag = 11
	TagNameAndType        Tag = 12
	TagMethodHandle       Tag = 15
	TagMethodType         Tag = 16
	TagDynamic            Tag = 17
	TagInvokeDynamic      Tag = 18
	TagModule             Tag = 19
	TagPackage            Tag = 20
)

// constantSizes holds the size of each kind with its tag, and for Utf8 without its text.
var constantSizes = [256]uint8{
	TagUtf8: 3, TagInteger: 5, TagFloat: 5, TagLong: 9, TagDouble: 9, TagClass: 3, TagString: 3,
	TagFieldref: 5, TagMethodref: 5, TagInterfaceMethodref: 5, TagNameAndType: 5, TagMethodHandle: 4,
	TagMethodType: 3, TagDynamic: 5, TagInvokeDynamic: 5, TagModule: 3, TagPackage: 3,
}

// Pool is a constant pool. Look-ups check their index and give a zero result for a constant that is
// missing or of another kind. A nil Pool is empty.
type Pool struct {
	// data is the pool in class-file form.
	data []byte
	// starts holds each constant's offset in data, and 0 for an index that has none.
	starts []uint32
	// indexes finds a constant by its bytes. The first addition builds it.
	indexes map[string]uint16
	// full is set once an addition has not fitted.
	full bool
}

// ParsePool reads a pool in class-file form, count first, from the start of b, which it keeps.
func ParsePool(b []byte) (*Pool, error) {
	c := wire.NewOrderedCursor(b, true)
	count := int(c.U16())
	if count == 0 {
		return nil, errors.New("the constant pool has no count")
	}
	starts := make([]uint32, 1+c.Fit(uint64(count-1), 3))
	for i := 1; i < len(starts) && c.Len() > 0; i++ {
		starts[i] = uint32(len(b) - c.Len())
		tag := Tag(c.U8())
		size := int(constantSizes[tag]) - 1
		switch {
		case size < 0:
			return nil, fmt.Errorf("constant %d has the unknown tag %d", i, tag)
		case tag == TagUtf8:
			size = int(c.U16())
		case tag == TagLong || tag == TagDouble:
			i++
		}
		c.Bytes(size)
		if c.Len() == 0 && i < count-1 {
			c.U8()
		}
	}
	if err := c.Err(); err != nil {
		return nil, fmt.Errorf("the constant pool is cut short: %w", err)
	}
	end := len(b) - c.Len()
	return &Pool{data: b[:end:end], starts: starts}, nil
}

// Tag returns the kind of constant i, or 0.
func (p *Pool) Tag(i uint16) Tag {
	if p == nil || int(i) >= len(p.starts) || p.starts[i] == 0 {
		return 0
	}
	return Tag(p.data[p.starts[i]])
}

// body returns what follows the tag of constant i, which must exist, to the end of the pool.
func (p *Pool) body(i uint16) []byte { return p.data[p.starts[i]+1:] }

// constant returns the bytes of constant i, tag first, or nothing.
func (p *Pool) constant(i uint16) []byte {
	size := int(constantSizes[p.Tag(i)]) + len(p.utf8Bytes(i))
	return p.data[p.starts[i]:][:size]
}

// first and second return the two-byte fields of constant i, which must have them.
func (p *Pool) first(i uint16) uint16  { return be.Uint16(p.body(i)) }
func (p *Pool) second(i uint16) uint16 { return be.Uint16(p.body(i)[2:]) }

func (p *Pool) utf8Bytes(i uint16) []byte {
	if p.Tag(i) != TagUtf8 {
		return nil
	}
	return p.body(i)[2:][:p.first(i)]
}

// Utf8 returns the text of a Utf8 constant.
func (p *Pool) Utf8(i uint16) string { return mutf8.Decode(p.utf8Bytes(i)) }

// Texts yields every Utf8 constant.
func (p *Pool) Texts() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range p.starts {
			if p.Tag(uint16(i)) == TagUtf8 && !yield(p.Utf8(uint16(i))) {
				return
			}
		}
	}
}

// ClassName returns the name of a Class constant: an internal name, or the descriptor of an array.
func (p *Pool) ClassName(i uint16) string {
	if p.Tag(i) != TagClass {
		return ""
	}
	return p.Utf8(p.first(i))
}

// Ref is a resolved reference to a field, a method, a dynamic constant or a dynamic call site.
type Ref struct {
	// Class is an internal name, and is empty for the dynamic kinds.
	Class            string
	Name, Descriptor string
}

// Ref resolves a Fieldref, Methodref, InterfaceMethodref, Dynamic or InvokeDynamic constant.
func (p *Pool) Ref(i uint16) (ref Ref, ok bool) {
	switch p.Tag(i) {
	case TagFieldref, TagMethodref, TagInterfaceMethodref:
		ref.Class = p.ClassName(p.first(i))
	case TagDynamic, TagInvokeDynamic:
	default:
		return Ref{}, false
	}
	nameAndType := p.second(i)
	if p.Tag(nameAndType) != TagNameAndType {
		return Ref{}, false
	}
	ref.Name, ref.Descriptor = p.Utf8(p.first(nameAndType)), p.Utf8(p.second(nameAndType))
	return ref, true
}

// BlankStrings returns a copy of a pool without its string literals, or nil if it is malformed.
// It empties every Utf8 constant that no class, name-and-type or method-type constant needs, and
// cuts each String constant loose from its text, which a name may share. Indexes stay as they are.
func BlankStrings(pool []byte) []byte {
	p, err := ParsePool(pool)
	if err != nil {
		return nil
	}
	var needed [1 << 16 / 64]uint64
	need := func(i uint16) { needed[i/64] |= 1 << (i % 64) }
	for i := range uint16(len(p.starts)) {
		switch p.Tag(i) {
		case TagNameAndType:
			need(p.first(i))
			need(p.second(i))
		case TagClass, TagMethodType:
			need(p.first(i))
		}
	}
	blanked := append(make([]byte, 0, len(p.data)), p.data[:2]...)
	for i := range uint16(len(p.starts)) {
		tag := p.Tag(i)
		if tag == TagString || tag == TagUtf8 && needed[i/64]&(1<<(i%64)) == 0 {
			blanked = append(blanked, byte(tag), 0, 0)
		} else {
			blanked = append(blanked, p.constant(i)...)
		}
	}
	return blanked
}
