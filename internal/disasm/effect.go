package disasm

// Register is a general register by its number in instructions. On arm64, 31 is sp.
type Register uint8

// Registers that no instruction names.
const (
	// Scratch carries a value within one instruction, such as the address that ret pops.
	Scratch Register = 32 + iota
	// Zero reads as 0, and Opaque as an unknown value. Writing to either does nothing.
	Zero
	Opaque
	// RegisterCount is the size of an array that any Register can index.
	RegisterCount
)

// Action is what a Transfer does.
type Action uint8

// The actions.
const (
	// Add sets Data to Base + Value, and Mask sets it to Base & Value.
	Add Action = iota
	Mask
	// AddRegister sets Data to Base + Index*Value.
	AddRegister
	// Load and Store move a word between Data and the memory at Base + Value.
	Load
	Store
)

// Transfer is one change to a register or to memory.
type Transfer struct {
	Action            Action
	Data, Base, Index Register
	Value             int64
}

// Effect is what an instruction does to the general registers and the stack, as far as an unwinder
// needs to know: pointers are followed through moves, sums and memory, and other results are Opaque.
type Effect struct {
	Step
	// Via holds the target of a Jump that is not Direct, or of a return, once the transfers are done.
	Via     Register
	Returns bool
	// Addresses is the base register of the instruction's memory operand, or Opaque.
	Addresses Register

	transfers [3]Transfer
	count     int
}

// Transfers returns the changes, in order. Those that a called function makes are not among them.
func (e *Effect) Transfers() []Transfer { return e.transfers[:e.count] }

// Effect decodes the amd64 or arm64 instruction at an offset inside the code into e.
func (c Code) Effect(offset int32, e *Effect) {
	e.Via, e.Returns, e.Addresses, e.count = Opaque, false, Opaque, 0
	if c.ISA == AMD64 {
		e.decodeAMD64(c.Bytes[offset:], offset)
	} else if e.Step = c.Step(offset); e.Flow != Invalid {
		e.decodeARM64(c.word(offset))
	}
}

func (e *Effect) do(action Action, data, base Register, value int64) {
	e.transfers[e.count] = Transfer{Action: action, Data: data, Base: base, Value: value}
	e.count++
}

func (e *Effect) forget(r Register) { e.do(Add, r, Opaque, 0) }

// StackPointer returns the stack pointer, on the instruction sets that [Code.Effect] decodes.
func (isa ISA) StackPointer() (Register, bool) {
	if isa == AMD64 {
		return rsp, true
	}
	return 31, isa == ARM64
}
