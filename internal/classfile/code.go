package classfile

import (
	"errors"
	"fmt"
	"math"

	"jitlens/internal/wire"
)

// maxCodeSize is the JVM's limit on a method's bytecode.
const maxCodeSize = math.MaxUint16

// ErrNoCode reports a native or abstract method.
var ErrNoCode = errors.New("the method has no bytecode")

// Code is a method's Code attribute.
type Code struct {
	MaxStack, MaxLocals uint16
	Bytecode            []byte
	Handlers            []Handler
	Attributes          Attributes
}

// Handler is an entry of the exception table. A CatchType of 0 catches everything.
type Handler struct{ Start, End, Target, CatchType uint16 }

// Code decodes a method's Code attribute.
func (c *Class) Code(m *Member) (*Code, error) {
	attribute := m.Attributes.Find(c.Pool, "Code")
	if attribute == nil {
		return nil, ErrNoCode
	}
	cursor := wire.NewOrderedCursor(attribute.Data, true)
	code := &Code{MaxStack: cursor.U16(), MaxLocals: cursor.U16(), Bytecode: cursor.Bytes(int(cursor.U32()))}
	code.Handlers = make([]Handler, readCount(&cursor, 8))
	for i := range code.Handlers {
		code.Handlers[i] = Handler{cursor.U16(), cursor.U16(), cursor.U16(), cursor.U16()}
	}
	code.Attributes = readAttributes(&cursor)
	if size := len(code.Bytecode); cursor.Err() == nil && (size == 0 || size > maxCodeSize) {
		return nil, fmt.Errorf("the method has %d bytes of bytecode", size)
	}
	return code, finished(&cursor, "the Code attribute")
}

// Bytes returns the attribute's data.
func (code *Code) Bytes() []byte {
	b := be.AppendUint32(appendU16(nil, code.MaxStack, code.MaxLocals), uint32(len(code.Bytecode)))
	b = appendU16(append(b, code.Bytecode...), uint16(len(code.Handlers)))
	for _, h := range code.Handlers {
		b = appendU16(b, h.Start, h.End, h.Target, h.CatchType)
	}
	return code.Attributes.appendTo(b)
}

// decode returns the instructions, once it has checked that every jump and handler lands on one.
func (code *Code) decode() ([]Instruction, error) {
	instructions := make([]Instruction, 0, len(code.Bytecode)/2+1)
	size := int32(len(code.Bytecode))
	starts := make([]bool, size)
	for in, err := range Instructions(code.Bytecode) {
		if err != nil {
			return nil, err
		}
		instructions, starts[in.BCI] = append(instructions, in), true
	}
	isStart := func(bci int32) bool { return bci >= 0 && bci < size && starts[bci] }
	for _, in := range instructions {
		for target := range in.Targets() {
			if !isStart(target) {
				return nil, fmt.Errorf("bytecode %d: a jump to %d, where no instruction starts", in.BCI, target)
			}
		}
	}
	for i, h := range code.Handlers {
		if !isStart(int32(h.Start)) || !isStart(int32(h.Target)) || !isStart(int32(h.End)) && int32(h.End) != size {
			return nil, fmt.Errorf("exception handler %d points between instructions", i)
		}
	}
	return instructions, nil
}
