package classfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"jitlens/internal/wire"
)

// slot is the verification type of one local variable or stack entry (JVMS 4.7.4).
type slot struct {
	item uint8
	// index is the class of an object, or the offset of the new that made an uninitialized one.
	index uint16
}

const (
	itemTop = iota
	itemInteger
	itemFloat
	itemDouble
	itemLong
	itemNull
	itemUninitializedThis
	itemObject
	itemUninitialized
	// itemSecondHalf follows a long or a double. Class files leave it out.
	itemSecondHalf
)

// The frame types. Those below sameLocalsExtended also carry the offset.
const (
	sameLocalsFrame    = 64
	reservedFrames     = 128
	sameLocalsExtended = 247
	sameExtended       = 251
	fullFrame          = 255
)

// maxFrameSlots bounds the frames of one method times its local variables.
const maxFrameSlots = 1 << 24

// frame holds the types before the instruction at bci. Frames share their slices.
type frame struct {
	bci           int32
	locals, stack []slot
}

func appendSlot(slots []slot, s slot) []slot {
	if s.item == itemLong || s.item == itemDouble {
		return append(slots, s, slot{item: itemSecondHalf})
	}
	return append(slots, s)
}

// appendType appends the slots of a value whose type is in modified UTF-8.
func (p *Pool) appendType(slots []slot, t Type) []slot {
	switch t {
	case "", "V":
		return slots
	case "B", "C", "I", "S", "Z":
		return append(slots, slot{item: itemInteger})
	case "F":
		return append(slots, slot{item: itemFloat})
	case "D":
		return appendSlot(slots, slot{item: itemDouble})
	case "J":
		return appendSlot(slots, slot{item: itemLong})
	}
	name := string(t)
	if name[0] == 'L' {
		name = strings.TrimSuffix(name[1:], ";")
	}
	return append(slots, slot{itemObject, p.addFields(TagClass, p.addEncoded(name))})
}

// entryLocals returns the types that a method starts with.
func (c *Class) entryLocals(m *Member) ([]slot, error) {
	signature, err := ParseSignature(string(c.Pool.utf8Bytes(m.Descriptor)))
	var locals []slot
	if c.Pool.Utf8(m.Name) == "<init>" && c.Super != 0 {
		locals = append(locals, slot{item: itemUninitializedThis})
	} else if m.Access&AccStatic == 0 {
		locals = append(locals, slot{itemObject, c.This})
	}
	for _, param := range signature.Params {
		locals = c.Pool.appendType(locals, param)
	}
	return locals, err
}

// readFrames expands a StackMapTable. The first frame builds on locals.
func readFrames(table []byte, locals []slot, maxLocals int) ([]frame, error) {
	c := wire.NewOrderedCursor(table, true)
	frames := make([]frame, readCount(&c, 1))
	if int64(len(frames))*int64(maxLocals) > maxFrameSlots {
		return nil, fmt.Errorf("the method's stack map has more than %d entries", maxFrameSlots)
	}
	valid := true
	read := func(slots []slot, count int) []slot {
		for range c.Fit(uint64(count), 1) {
			s := slot{item: c.U8()}
			if s.item >= itemObject {
				s.index = c.U16()
			}
			slots, valid = appendSlot(slots, s), valid && s.item <= itemUninitialized
		}
		return slots
	}
	bci := int32(-1)
	for i := range frames {
		kind := int(c.U8())
		delta := int32(kind % sameLocalsFrame)
		if kind >= reservedFrames {
			delta, valid = int32(c.U16()), valid && kind >= sameLocalsExtended
		}
		var stack []slot
		switch {
		case kind < sameLocalsFrame:
		case kind <= sameLocalsExtended:
			stack = read(nil, 1)
		case kind <= sameExtended:
			for chop := sameExtended - kind; chop > 0 && len(locals) > 0; locals = locals[:len(locals)-1] {
				if locals[len(locals)-1].item != itemSecondHalf {
					chop--
				}
			}
		case kind < fullFrame:
			locals = read(slices.Clip(locals), kind-sameExtended)
		default:
			locals = read(nil, int(c.U16()))
			stack = read(nil, int(c.U16()))
		}
		if bci += delta + 1; !valid || bci > maxCodeSize || len(locals) > maxLocals {
			return nil, errors.New("the method's stack map is malformed")
		}
		frames[i] = frame{bci, locals, stack}
	}
	return frames, finished(&c, "the stack map")
}

// writeFrames encodes frames, which are sorted, as a StackMapTable.
func writeFrames(frames []frame) []byte {
	b := appendU16(nil, uint16(len(frames)))
	previous := frame{bci: -1}
	for i, f := range frames {
		delta := uint16(f.bci - previous.bci - 1)
		if i > 0 && len(f.stack) == 0 && slices.Equal(f.locals, previous.locals) {
			b = appendU16(append(b, sameExtended), delta)
		} else {
			b = writeSlots(writeSlots(appendU16(append(b, fullFrame), delta), f.locals), f.stack)
		}
		previous = f
	}
	return b
}

func writeSlots(b []byte, slots []slot) []byte {
	countAt, count := len(b), uint16(0)
	b = append(b, 0, 0)
	for _, s := range slots {
		if s.item == itemSecondHalf {
			continue
		}
		b, count = append(b, s.item), count+1
		if s.item >= itemObject {
			b = appendU16(b, s.index)
		}
	}
	be.PutUint16(b[countAt:], count)
	return b
}
