package classfile

import (
	"errors"
	"math"

	"jitlens/internal/mutf8"
)

var errPoolFull = errors.New("the class's constant pool is full")

// add returns the index of a one-slot constant, which it appends if need be. It returns 0 and marks
// the pool if there is no room.
func (p *Pool) add(constant []byte) uint16 {
	if p.indexes == nil {
		p.indexes = make(map[string]uint16, len(p.starts))
		for i := range uint16(len(p.starts)) {
			p.indexes[string(p.constant(i))] = i
		}
	}
	if i, ok := p.indexes[string(constant)]; ok {
		return i
	}
	if len(p.starts) == math.MaxUint16 {
		p.full = true
		return 0
	}
	i := uint16(len(p.starts))
	p.indexes[string(constant)] = i
	p.starts = append(p.starts, uint32(len(p.data)))
	p.data = append(p.data, constant...) // The first one copies: ParsePool left no spare capacity.
	be.PutUint16(p.data, i+1)
	return i
}

func appendU16(b []byte, values ...uint16) []byte {
	for _, v := range values {
		b = be.AppendUint16(b, v)
	}
	return b
}

func (p *Pool) addFields(tag Tag, fields ...uint16) uint16 {
	return p.add(appendU16([]byte{byte(tag)}, fields...))
}

// addEncoded adds text that is already in modified UTF-8. Names that come from the pool stay in that
// form, because obfuscators use lone surrogates, which decoding would lose.
func (p *Pool) addEncoded(text string) uint16 {
	return p.add(append(appendU16([]byte{byte(TagUtf8)}, uint16(len(text))), text...))
}

func (p *Pool) addUtf8(text string) uint16 { return p.addEncoded(string(mutf8.Encode(text))) }

func (p *Pool) addClass(name string) uint16 { return p.addFields(TagClass, p.addUtf8(name)) }

func (p *Pool) addRef(tag Tag, ref Ref) uint16 {
	return p.addFields(tag, p.addClass(ref.Class), p.addFields(TagNameAndType, p.addUtf8(ref.Name), p.addUtf8(ref.Descriptor)))
}
