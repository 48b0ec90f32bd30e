package classfile

import "math"

// NewClass starts a final public class. Its version is that of Java 5, whose methods need no stack map.
func NewClass(name string) *Class {
	pool := &Pool{data: []byte{0, 1}, starts: []uint32{0}}
	return &Class{
		Major: firstWithStackMaps - 1, Pool: pool, Access: AccPublic | AccFinal | AccSuper,
		This: pool.addClass(name), Super: pool.addClass("java/lang/Object"),
	}
}

// AddField adds a field and returns a reference to it.
func (c *Class) AddField(access uint16, name, descriptor string) Ref {
	c.Fields = append(c.Fields, Member{Access: access, Name: c.Pool.addUtf8(name), Descriptor: c.Pool.addUtf8(descriptor)})
	return Ref{c.Name(), name, descriptor}
}

// assembledSlots is the room that an assembled method gets for its stack, and for its variables.
const assembledSlots = 16

// AddMethod adds a method whose code write assembles, and returns a reference to it.
func (c *Class) AddMethod(access uint16, name, descriptor string, write func(*Assembler)) Ref {
	a := Assembler{pool: c.Pool, code: Code{MaxStack: assembledSlots, MaxLocals: assembledSlots}, labels: map[string]int{}}
	write(&a)
	for _, j := range a.jumps {
		be.PutUint16(a.code.Bytecode[j.from+1:], uint16(a.labels[j.label]-j.from))
	}
	c.Methods = append(c.Methods, Member{access, c.Pool.addUtf8(name), c.Pool.addUtf8(descriptor), Attributes{{c.Pool.addUtf8("Code"), a.code.Bytes()}}})
	return Ref{c.Name(), name, descriptor}
}

// Assembler writes the bytecode of a small method. It checks nothing; its calls chain.
type Assembler struct {
	pool   *Pool
	code   Code
	labels map[string]int
	jumps  []jump
}

type jump struct {
	from  int
	label string
}

// Op appends instructions that have no operands.
func (a *Assembler) Op(ops ...Opcode) *Assembler {
	for _, op := range ops {
		a.code.Bytecode = append(a.code.Bytecode, byte(op))
	}
	return a
}

func (a *Assembler) withU16(op Opcode, operand uint16) *Assembler {
	a.code.Bytecode = appendU16(append(a.code.Bytecode, byte(op)), operand)
	return a
}

// Local appends a load or a store of a variable.
func (a *Assembler) Local(op Opcode, index uint16) *Assembler {
	a.code.Bytecode = appendLocal(a.code.Bytecode, op, index)
	return a
}

// Int pushes a number.
func (a *Assembler) Int(n int32) *Assembler {
	if n >= math.MinInt16 && n <= math.MaxInt16 {
		return a.withU16(Sipush, uint16(n))
	}
	return a.withU16(LdcW, a.pool.addFields(TagInteger, uint16(n>>16), uint16(n)))
}

// Text pushes a string.
func (a *Assembler) Text(s string) *Assembler {
	return a.withU16(LdcW, a.pool.addFields(TagString, a.pool.addUtf8(s)))
}

// Class appends an instruction that names a class, such as anewarray or ldc_w.
func (a *Assembler) Class(op Opcode, name string) *Assembler {
	return a.withU16(op, a.pool.addClass(name))
}

// NewLongs appends newarray long.
func (a *Assembler) NewLongs() *Assembler {
	const longType = 11
	return a.Op(Newarray, longType)
}

// Member appends a field access, or a call of a class's method.
func (a *Assembler) Member(op Opcode, ref Ref) *Assembler {
	if op.IsInvoke() {
		return a.withU16(op, a.pool.addRef(TagMethodref, ref))
	}
	return a.withU16(op, a.pool.addRef(TagFieldref, ref))
}

// Jump appends a branch to a label.
func (a *Assembler) Jump(op Opcode, label string) *Assembler {
	a.jumps = append(a.jumps, jump{len(a.code.Bytecode), label})
	return a.withU16(op, 0)
}

// Label names the next instruction.
func (a *Assembler) Label(name string) *Assembler {
	a.labels[name] = len(a.code.Bytecode)
	return a
}

// Catch makes the next instruction the handler of one exception class for all code before it.
func (a *Assembler) Catch(class string) *Assembler {
	here := uint16(len(a.code.Bytecode))
	a.code.Handlers = append(a.code.Handlers, Handler{0, here, here, a.pool.addClass(class)})
	return a
}
