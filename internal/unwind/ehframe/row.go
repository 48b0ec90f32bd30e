package ehframe

import "jitlens/internal/wire"

// Kind says where a Rule finds a value.
type Kind uint8

// The kinds of rule. CFA is the canonical frame address, which is the caller's stack pointer.
const (
	Unchanged Kind = iota
	Undefined
	// AtOffset loads the word at CFA + Offset, and IsOffset is that address.
	AtOffset
	IsOffset
	// InRegister is Register + Offset.
	InRegister
	// AtExpression loads the word at the address that Expression gives, and IsExpression is that address.
	AtExpression
	IsExpression
)

// Rule gives the value that the register Column had in the caller. Registers have their DWARF numbers.
type Rule struct {
	Kind             Kind
	Column, Register uint8
	Offset           int64
	Expression       string
}

// Row says how to find the caller's registers from one address.
type Row struct {
	CFA Rule
	// Rules omits the registers that are unchanged.
	Rules        []Rule
	ReturnColumn uint8
	// Outermost marks a thread's first function, and Signal one whose caller was interrupted.
	Outermost, Signal bool
}

// Frame is the state that a rule is applied to. Its methods report whether the value is known.
type Frame interface {
	Column(number uint8) (uint64, bool)
	Word(address uint64) (uint64, bool)
}

// Value applies the rule, and reports whether the result is known.
func (r *Rule) Value(f Frame, cfa uint64) (uint64, bool) {
	switch r.Kind {
	case AtOffset:
		return f.Word(cfa + uint64(r.Offset))
	case IsOffset:
		return cfa + uint64(r.Offset), true
	case InRegister:
		value, ok := f.Column(r.Register)
		return value + uint64(r.Offset), ok
	case IsExpression:
		return evaluate(r.Expression, f, cfa)
	case AtExpression:
		if address, ok := evaluate(r.Expression, f, cfa); ok {
			return f.Word(address)
		}
	}
	return 0, false
}

const maxExpression = 64

// evaluate knows the DWARF operations that PLTs, signal trampolines and realigned stacks use.
func evaluate(expression string, f Frame, cfa uint64) (uint64, bool) {
	r := reader{Cursor: wire.NewCursor([]byte(expression))}
	stack := append(make([]uint64, 0, 8), cfa)
	for r.Len() > 0 {
		top, ok := &stack[len(stack)-1], true
		switch op := r.U8(); {
		case op >= 0x30 && op < 0x50: // DW_OP_lit0
			stack = append(stack, uint64(op-0x30))
		case op >= 0x70 && op < 0x90: // DW_OP_breg0
			var value uint64
			value, ok = f.Column(op - 0x70)
			stack = append(stack, value+uint64(r.signed()))
		case op == 0x06: // DW_OP_deref
			*top, ok = f.Word(*top)
		case op == 0x08: // DW_OP_const1u
			stack = append(stack, uint64(r.U8()))
		case op == 0x23: // DW_OP_plus_uconst
			*top += r.Uvarint()
		case len(stack) < 2:
			ok = false
		default:
			stack = stack[:len(stack)-1]
			stack[len(stack)-1], ok = operate(op, stack[len(stack)-1], *top)
		}
		if !ok {
			return 0, false
		}
	}
	return stack[len(stack)-1], r.Err() == nil
}

func operate(op uint8, a, b uint64) (uint64, bool) {
	switch op {
	case 0x1a: // DW_OP_and
		return a & b, true
	case 0x1c: // DW_OP_minus
		return a - b, true
	case 0x1e: // DW_OP_mul
		return a * b, true
	case 0x22: // DW_OP_plus
		return a + b, true
	case 0x24: // DW_OP_shl
		return a << b, true
	case 0x2a: // DW_OP_ge
		if int64(a) >= int64(b) {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}
