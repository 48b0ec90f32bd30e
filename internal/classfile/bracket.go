package classfile

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// firstWithStackMaps is the class-file version of Java 6.
const firstWithStackMaps = 50

// Bracket makes a method call enter when it starts, and pass the result to exit when it returns or
// throws. Both are static methods of classes: enter is ()J and exit is (J)V. After an error the
// method is unchanged.
//
// The verifier allows no handler around a constructor's call of super(...) or this(...), so exit
// misses an exception from there.
func (c *Class) Bracket(m *Member, enter, exit Ref) error {
	code, err := c.Code(m)
	if err != nil {
		return err
	}
	instructions, err := code.decode()
	if err != nil {
		return err
	}
	if max(code.MaxLocals, code.MaxStack) > math.MaxUint16-2 {
		return errors.New("the method has no room for another variable")
	}
	call := func(b []byte, ref Ref) []byte {
		return appendU16(append(b, byte(Invokestatic)), c.Pool.addRef(TagMethodref, ref))
	}
	prologue := appendLocal(call(nil, enter), Lstore, code.MaxLocals)
	epilogue := call(appendLocal(nil, Lload, code.MaxLocals), exit)
	b := bracketing{class: c, old: code, layout: newLayout(code.Bytecode, instructions, prologue, epilogue)}
	if err := b.findTypes(m); err != nil {
		return err
	}
	if err := b.build(); err != nil {
		return err
	}
	m.Attributes.Find(c.Pool, "Code").Data = b.new.Bytes()
	return nil
}

func appendLocal(b []byte, op Opcode, index uint16) []byte {
	if index > math.MaxUint8 {
		return appendU16(append(b, byte(Wide), byte(op)), index)
	}
	return append(b, byte(op), byte(index))
}

// guard says which of the added handlers may cover an instruction.
type guard uint8

const (
	guardPlain guard = iota
	// guardConstructing covers a constructor before its object is initialized.
	guardConstructing
	guardNone
)

// bracketing is one call of Bracket.
type bracketing struct {
	class *Class
	*layout
	old, new *Code
	// typed is set when the method needs a stack map.
	typed  bool
	frames []frame
	guards []guard
}

// findTypes fills in frames, at their old offsets, and guards.
func (b *bracketing) findTypes(m *Member) error {
	b.guards = make([]guard, len(b.instructions))
	table := b.old.Attributes.Find(b.class.Pool, "StackMapTable")
	if b.typed = b.usesStackMap(table != nil); !b.typed {
		return nil
	}
	entry, err := b.class.entryLocals(m)
	if err == nil && table != nil {
		b.frames, err = readFrames(table.Data, entry, int(b.old.MaxLocals))
	}
	if err != nil || !slices.Contains(b.far, true) && !slices.Contains(entry, slot{item: itemUninitializedThis}) {
		return err
	}
	return b.simulate(entry)
}

// usesStackMap is false for old classes and subroutines, which the JVM checks by inference, and for
// a method whose map the JVM has dropped because it does not verify the class.
func (b *bracketing) usesStackMap(hasTable bool) bool {
	if b.class.Major < firstWithStackMaps || !hasTable && len(b.old.Handlers) > 0 {
		return false
	}
	return !slices.ContainsFunc(b.instructions, func(in Instruction) bool {
		return in.Op == Jsr || in.Op == JsrW || !hasTable && in.Op.HasTarget()
	})
}

// simulate finds where a constructor's object is initialized, and adds the frame that each widened
// conditional branch needs after it.
func (b *bracketing) simulate(entry []slot) error {
	m := machine{class: b.class, code: b.old}
	m.reset(frame{locals: entry})
	current := func() guard {
		if !m.constructing {
			return guardPlain
		}
		if len(m.locals) > 0 && m.locals[0].item == itemUninitializedThis {
			return guardConstructing
		}
		return guardNone
	}
	given := b.frames
	b.frames = nil
	for i, in := range b.instructions {
		if len(given) > 0 && given[0].bci == in.BCI {
			m.reset(given[0])
			b.frames, given = append(b.frames, given[0]), given[1:]
		} else if i > 0 && b.far[i-1] {
			b.frames = append(b.frames, frame{in.BCI, slices.Clone(m.locals), slices.Clone(m.stack)})
		}
		b.guards[i] = current()
		if m.step(in); current() != b.guards[i] {
			b.guards[i] = guardNone
		}
	}
	return m.err
}

func (b *bracketing) build() (err error) {
	pool := b.class.Pool
	b.new = &Code{MaxStack: max(b.old.MaxStack+2, 3), MaxLocals: b.old.MaxLocals + 2, Bytecode: b.emit()}
	if b.new.Attributes, err = b.moveDebugTables(pool, b.old.Attributes); err != nil {
		return err
	}
	for i, f := range b.frames {
		b.frames[i] = frame{int32(b.moveOffset(int(f.bci))), b.withStartTime(b.moveSlots(f.locals)), b.moveSlots(f.stack)}
	}
	b.shieldEpilogues()
	for _, h := range b.old.Handlers {
		b.new.Handlers = append(b.new.Handlers, Handler{b.moveOffset(int(h.Start)), b.moveOffset(int(h.End)), b.moveOffset(int(h.Target)), h.CatchType})
	}
	b.catchAll(guardConstructing, slot{item: itemUninitializedThis})
	b.catchAll(guardPlain)
	if b.typed {
		b.new.Attributes = append(b.new.Attributes, Attribute{pool.addUtf8("StackMapTable"), writeFrames(b.frames)})
	}
	if len(b.new.Bytecode) > maxCodeSize || len(b.new.Handlers) > math.MaxUint16 {
		return fmt.Errorf("the method would grow past the JVM's limit of %d bytes", maxCodeSize)
	}
	if pool.full {
		return errPoolFull
	}
	return nil
}

func (b *bracketing) moveSlots(slots []slot) []slot {
	slots = slices.Clone(slots)
	for i, s := range slots {
		if s.item == itemUninitialized {
			slots[i].index = b.moveOffset(int(s.index))
		}
	}
	return slots
}

// withStartTime adds the variable that holds the result of enter, after all of the method's own.
func (b *bracketing) withStartTime(locals []slot) []slot {
	locals = append(locals, make([]slot, max(0, int(b.old.MaxLocals)-len(locals)))...)
	return appendSlot(locals, slot{item: itemLong})
}

// addHandler appends code that runs body and throws on, as the catch-all handler of some ranges.
func (b *bracketing) addHandler(ranges []Handler, body []byte, locals []slot) {
	if len(ranges) == 0 {
		return
	}
	target := len(b.new.Bytecode)
	b.new.Bytecode = append(append(b.new.Bytecode, body...), byte(Athrow))
	thrown := []slot{{itemObject, b.class.Pool.addClass("java/lang/Throwable")}}
	b.frames = append(b.frames, frame{int32(target), b.withStartTime(locals), thrown})
	for _, r := range ranges {
		b.new.Handlers = append(b.new.Handlers, Handler{r.Start, r.End, uint16(target), 0})
	}
}

// shieldEpilogues keeps the method's own handlers away from the added calls. One that unlocks a
// monitor would otherwise look unbalanced, and HotSpot would never compile the method.
func (b *bracketing) shieldEpilogues() {
	var ranges []Handler
	for _, in := range b.instructions {
		covers := func(h Handler) bool { return int32(h.Start) <= in.BCI && in.BCI < int32(h.End) }
		if in.Op.IsReturn() && slices.ContainsFunc(b.old.Handlers, covers) {
			start := b.moveOffset(int(in.BCI))
			ranges = append(ranges, Handler{Start: start, End: start + uint16(len(b.epilogue))})
		}
	}
	b.addHandler(ranges, nil, nil)
}

// catchAll runs the epilogue for exceptions that leave the instructions with one guard.
func (b *bracketing) catchAll(which guard, locals ...slot) {
	var ranges []Handler
	for i, in := range b.instructions {
		if b.guards[i] != which {
			continue
		}
		if i == 0 || b.guards[i-1] != which {
			ranges = append(ranges, Handler{Start: b.moveOffset(int(in.BCI))})
		}
		ranges[len(ranges)-1].End = b.moveOffset(int(in.BCI + in.Size))
	}
	b.addHandler(ranges, b.epilogue, locals)
}
