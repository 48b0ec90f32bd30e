package classfile

import (
	"fmt"
	"math"
	"slices"
)

// layout moves a method's instructions apart to make room for a prologue and for an epilogue before
// each return, and widens the jumps that no longer reach.
type layout struct {
	bytecode           []byte
	instructions       []Instruction
	prologue, epilogue []byte
	// far marks the instructions whose jump needs four bytes.
	far []bool
	// moved maps each old offset, and the old end, to the new one. A return's includes its epilogue.
	moved []int32
}

const (
	branchSize    = 3
	farBranchSize = 5
)

func newLayout(bytecode []byte, instructions []Instruction, prologue, epilogue []byte) *layout {
	l := &layout{bytecode, instructions, prologue, epilogue, make([]bool, len(instructions)), make([]int32, len(bytecode)+1)}
	for widened := true; widened; {
		l.place()
		widened = false
		for i, in := range instructions {
			if in.Op.format() != formatBranch || l.far[i] {
				continue
			}
			if jump := l.moved[in.Target] - l.moved[in.BCI]; jump < math.MinInt16 || jump > math.MaxInt16 {
				l.far[i], widened = true, true
			}
		}
	}
	return l
}

func isConditional(op Opcode) bool { return op.format() == formatBranch && op != Goto && op != Jsr }

func (l *layout) place() {
	at := int32(len(l.prologue))
	for i, in := range l.instructions {
		for offset := range in.Size { // Debug tables may point into an instruction.
			l.moved[in.BCI+offset] = at
		}
		switch {
		case in.Op.IsReturn():
			at += int32(len(l.epilogue)) + in.Size
		case in.Op.format() == formatSwitch:
			at += in.Size - switchPadding(in.BCI) + switchPadding(at)
		case l.far[i] && isConditional(in.Op):
			at += branchSize + farBranchSize
		case l.far[i]:
			at += farBranchSize
		default:
			at += in.Size
		}
	}
	l.moved[len(l.bytecode)] = at
}

func (l *layout) emit() []byte {
	b := append(make([]byte, 0, l.moved[len(l.bytecode)]+32), l.prologue...)
	for i, in := range l.instructions {
		switch format := in.Op.format(); {
		case format == formatSwitch:
			b = l.appendSwitch(b, in)
		case format == formatFarBranch || l.far[i]:
			b = l.appendFarBranch(b, in)
		case format == formatBranch:
			b = appendU16(append(b, byte(in.Op)), uint16(l.moved[in.Target]-l.moved[in.BCI]))
		case in.Op.IsReturn():
			b = append(append(b, l.epilogue...), byte(in.Op))
		default:
			b = append(b, l.bytecode[in.BCI:][:in.Size]...)
		}
	}
	return b
}

func (l *layout) appendFarBranch(b []byte, in Instruction) []byte {
	if isConditional(in.Op) { // These have no wide form, so the opposite test skips a goto_w.
		opposite := (in.Op - Ifeq) ^ 1 + Ifeq
		if in.Op >= Ifnull {
			opposite = in.Op ^ 1
		}
		b = appendU16(append(b, byte(opposite)), branchSize+farBranchSize)
	}
	op := GotoW
	if in.Op == Jsr || in.Op == JsrW {
		op = JsrW
	}
	return be.AppendUint32(append(b, byte(op)), uint32(l.moved[in.Target]-int32(len(b))))
}

func (l *layout) appendSwitch(b []byte, in Instruction) []byte {
	at := l.moved[in.BCI]
	b = append(append(b, byte(in.Op)), make([]byte, switchPadding(at))...)
	put := func(v int32) { b = be.AppendUint32(b, uint32(v)) }
	put(l.moved[in.Target] - at)
	if in.Op == Tableswitch {
		put(in.Cases[0].Key)
		put(in.Cases[len(in.Cases)-1].Key)
	} else {
		put(int32(len(in.Cases)))
	}
	for _, c := range in.Cases {
		if in.Op == Lookupswitch {
			put(c.Key)
		}
		put(l.moved[c.Target] - at)
	}
	return b
}

// moveOffset moves an offset from one of the code's tables, where it may lie past the end.
func (l *layout) moveOffset(bci int) uint16 { return uint16(l.moved[min(bci, len(l.bytecode))]) }

// moveDebugTables returns the line and variable tables at their new offsets. What starts at 0 still
// does, so the prologue has the first line. Other attributes may hold offsets too, and the JVM reads
// none of them, so they are dropped.
func (l *layout) moveDebugTables(pool *Pool, attributes Attributes) (Attributes, error) {
	const lineSize, variableSize = 4, 10
	var tables Attributes
	for _, a := range attributes {
		name, size := pool.Utf8(a.Name), variableSize
		if name == "LineNumberTable" {
			size = lineSize
		} else if name != "LocalVariableTable" && name != "LocalVariableTypeTable" {
			continue
		}
		if len(a.Data) < 2 || len(a.Data) != 2+size*int(be.Uint16(a.Data)) {
			return nil, fmt.Errorf("the method's %s is malformed", name)
		}
		a.Data = slices.Clone(a.Data)
		for entry := range slices.Chunk(a.Data[2:], size) {
			start := int(be.Uint16(entry))
			if start > 0 {
				be.PutUint16(entry, l.moveOffset(start))
			}
			if size == variableSize {
				be.PutUint16(entry[2:], l.moveOffset(start+int(be.Uint16(entry[2:])))-be.Uint16(entry))
			}
		}
		tables = append(tables, a)
	}
	return tables, nil
}
