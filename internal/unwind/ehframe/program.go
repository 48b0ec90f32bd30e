package ehframe

// Columns is how many DWARF registers a row describes: all the general ones of amd64 and arm64.
const Columns = 32

const maxRemembered = 16

// state is one row of the table, while it is being built.
type state struct {
	cfa     Rule
	columns [Columns]Rule
}

// program runs call frame instructions (DWARF 5, section 6.4.2).
type program struct {
	*cie
	state
	remembered []state
}

// run stops at the row that holds at an offset into the function. It reports whether all was understood.
func (p *program) run(r *reader, offset uint64) bool {
	for location := uint64(0); r.Len() > 0; {
		var advance uint64
		switch op := r.U8(); {
		case op>>6 == 1: // DW_CFA_advance_loc
			advance = uint64(op & 0x3f)
		case op>>6 == 2: // DW_CFA_offset
			p.set(uint64(op&0x3f), Rule{Kind: AtOffset, Offset: int64(r.Uvarint()) * p.dataAlignment})
		case op>>6 == 3: // DW_CFA_restore
			p.restore(uint64(op & 0x3f))
		case op == 0x02:
			advance = uint64(r.U8())
		case op == 0x03:
			advance = uint64(r.U16())
		case op == 0x04:
			advance = uint64(r.U32())
		case !p.extended(op, r):
			return false
		}
		if location += advance * p.codeAlignment; location > offset {
			break
		}
	}
	return r.Err() == nil
}

func (p *program) extended(op uint8, r *reader) bool {
	switch op {
	case 0x00, 0x2d: // DW_CFA_nop, DW_CFA_AARCH64_negate_ra_state
	case 0x05: // DW_CFA_offset_extended
		p.set(r.Uvarint(), Rule{Kind: AtOffset, Offset: int64(r.Uvarint()) * p.dataAlignment})
	case 0x06: // DW_CFA_restore_extended
		p.restore(r.Uvarint())
	case 0x07: // DW_CFA_undefined
		p.set(r.Uvarint(), Rule{Kind: Undefined})
	case 0x08: // DW_CFA_same_value
		p.set(r.Uvarint(), Rule{})
	case 0x09: // DW_CFA_register
		p.set(r.Uvarint(), Rule{Kind: InRegister, Register: column(r.Uvarint())})
	case 0x0a: // DW_CFA_remember_state
		p.remembered = append(p.remembered, p.state)
		return len(p.remembered) <= maxRemembered
	case 0x0b: // DW_CFA_restore_state
		last := len(p.remembered) - 1
		if last < 0 {
			return false
		}
		p.state, p.remembered = p.remembered[last], p.remembered[:last]
	case 0x0c: // DW_CFA_def_cfa
		p.cfa = Rule{Kind: InRegister, Register: column(r.Uvarint()), Offset: int64(r.Uvarint())}
	case 0x0d: // DW_CFA_def_cfa_register
		p.cfa = Rule{Kind: InRegister, Register: column(r.Uvarint()), Offset: p.cfa.Offset}
	case 0x0e: // DW_CFA_def_cfa_offset
		p.cfa.Offset = int64(r.Uvarint())
	case 0x0f: // DW_CFA_def_cfa_expression
		p.cfa = Rule{Kind: IsExpression, Expression: r.Text()}
	case 0x10: // DW_CFA_expression
		p.set(r.Uvarint(), Rule{Kind: AtExpression, Expression: r.Text()})
	case 0x11: // DW_CFA_offset_extended_sf
		p.set(r.Uvarint(), Rule{Kind: AtOffset, Offset: r.signed() * p.dataAlignment})
	case 0x12: // DW_CFA_def_cfa_sf
		p.cfa = Rule{Kind: InRegister, Register: column(r.Uvarint()), Offset: r.signed() * p.dataAlignment}
	case 0x13: // DW_CFA_def_cfa_offset_sf
		p.cfa.Offset = r.signed() * p.dataAlignment
	case 0x14: // DW_CFA_val_offset
		p.set(r.Uvarint(), Rule{Kind: IsOffset, Offset: int64(r.Uvarint()) * p.dataAlignment})
	case 0x16: // DW_CFA_val_expression
		p.set(r.Uvarint(), Rule{Kind: IsExpression, Expression: r.Text()})
	case 0x2e: // DW_CFA_GNU_args_size
		r.Uvarint()
	default:
		return false
	}
	return true
}

// column maps every register that has no column to Columns.
func column(register uint64) uint8 { return uint8(min(register, Columns)) }

func (p *program) set(register uint64, rule Rule) {
	if register < Columns && len(rule.Expression) <= maxExpression {
		p.columns[register] = rule
	}
}

func (p *program) restore(register uint64) {
	if register < Columns {
		p.columns[register] = p.initial.columns[register]
	}
}

func (p *program) row() *Row {
	if len(p.cfa.Expression) > maxExpression {
		return nil
	}
	row := &Row{CFA: p.cfa, ReturnColumn: uint8(p.returnColumn), Signal: p.signal}
	var changed [Columns]Rule
	n := 0
	for i, rule := range p.columns {
		if rule.Column = uint8(i); rule.Kind != Unchanged {
			changed[n] = rule
			n++
		}
	}
	row.Rules = append(row.Rules, changed[:n]...)
	row.Outermost = p.columns[p.returnColumn].Kind == Undefined
	return row
}
