package classfile

import (
	"fmt"
	"iter"

	"jitlens/internal/wire"
)

// Instruction is one decoded bytecode instruction. A wide prefix is part of the instruction it widens.
type Instruction struct {
	// BCI is the instruction's offset, and Size its length in bytes.
	BCI, Size int32
	Op        Opcode
	// Index is the explicit operand that names a constant or a local variable.
	Index uint16
	// Value is an immediate: a pushed number, an increment, an array's type or its dimensions.
	Value int32
	// Target is the offset that a branch goes to, or a switch's default.
	Target int32
	Cases  []Case
}

// Case is one arm of a switch.
type Case struct{ Key, Target int32 }

// Instructions yields the instructions of a method in order. After an error it stops.
func Instructions(code []byte) iter.Seq2[Instruction, error] {
	return func(yield func(Instruction, error) bool) {
		for bci := int32(0); int(bci) < len(code); {
			in, err := InstructionAt(code, bci)
			if !yield(in, err) || err != nil {
				return
			}
			bci += in.Size
		}
	}
}

// InstructionAt decodes the instruction that starts at bci.
func InstructionAt(code []byte, bci int32) (Instruction, error) {
	c := wire.NewOrderedCursor(code, true)
	c.Bytes(int(bci))
	in := Instruction{BCI: bci, Op: Opcode(c.U8())}
	wide := in.Op == Wide
	if wide {
		in.Op = Opcode(c.U8())
	}
	format := in.Op.format()
	if in.Op > JsrW || wide && format != formatLocal && format != formatIncrement {
		return Instruction{}, fmt.Errorf("bytecode %d: %s is not valid here", bci, in.Op)
	}
	switch format {
	case formatLocal, formatSmallConstant, formatIncrement:
		if wide {
			in.Index = c.U16()
		} else {
			in.Index = uint16(c.U8())
		}
		if format == formatIncrement {
			in.Value = signed(&c, wide)
		}
	case formatByte, formatShort:
		in.Value = signed(&c, format == formatShort)
	case formatConstant:
		in.Index = c.U16()
	case formatCall:
		in.Index = c.U16()
		c.U16()
	case formatDimensions:
		in.Index, in.Value = c.U16(), int32(c.U8())
	case formatBranch:
		in.Target = bci + signed(&c, true)
	case formatFarBranch:
		in.Target = bci + int32(c.U32())
	case formatSwitch:
		in.readSwitch(&c)
	}
	if err := c.Err(); err != nil {
		return Instruction{}, fmt.Errorf("bytecode %d: %w", bci, err)
	}
	in.Size = int32(len(code)-c.Len()) - bci
	return in, nil
}

func signed(c *wire.Cursor, twoBytes bool) int32 {
	if twoBytes {
		return int32(int16(c.U16()))
	}
	return int32(int8(c.U8()))
}

// switchPadding returns the number of bytes that align the operands of a switch at bci.
func switchPadding(bci int32) int32 { return 3 - bci%4 }

func (in *Instruction) readSwitch(c *wire.Cursor) {
	c.Bytes(int(switchPadding(in.BCI)))
	in.Target = in.BCI + int32(c.U32())
	if in.Op == Lookupswitch {
		in.Cases = make([]Case, c.Fit(uint64(c.U32()), 8))
		for i := range in.Cases {
			in.Cases[i] = Case{int32(c.U32()), in.BCI + int32(c.U32())}
		}
		return
	}
	low, high := c.U32(), c.U32()
	in.Cases = make([]Case, c.Fit(uint64(high-low)+1, 4))
	for i := range in.Cases {
		in.Cases[i] = Case{int32(low) + int32(i), in.BCI + int32(c.U32())}
	}
}

// Targets yields every offset that the instruction can jump to.
func (in Instruction) Targets() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		if !in.Op.HasTarget() || !yield(in.Target) {
			return
		}
		for _, c := range in.Cases {
			if !yield(c.Target) {
				return
			}
		}
	}
}
