package infer

import "jitlens/internal/classfile"

// effects is a set of the kinds of instruction that tell something about their origin. A bytecode
// can be the origin of an instruction if their sets meet.
type effects uint64

const (
	intDivide effects = 1 << iota
	longDivide
	floatDivide
	doubleDivide
	floatMultiply
	doubleMultiply
	floatAdd
	doubleAdd
	intMultiply
	squareRoot
	fusedMultiplyAdd
	rounding
	bitCount
	atomic
	fence
	// loadFence is one that orders a volatile load. x86 needs none.
	loadFence
	// length is a load of an array's length for its value, and rangeCheck one for a comparison.
	length
	rangeCheck
	// metadata is a load from the JVM's description of a class.
	metadata
	firstAccess
)

// valueTypes is a set of the types that memory can hold.
type valueTypes uint8

const (
	byteType valueTypes = 1 << iota
	shortType
	intType
	longType
	floatType
	doubleType
	referenceType
	typeCount = iota

	anyType valueTypes = 1<<typeCount - 1
)

// place is a kind of memory, together with the direction of the access.
type place uint8

const (
	arrayLoad place = iota
	fieldLoad
	staticLoad
	arrayStore
	fieldStore
	staticStore
	placeCount
)

func (p place) of(types valueTypes) effects {
	return firstAccess * effects(types) << (typeCount * p)
}

const (
	anyAccess = firstAccess<<(typeCount*placeCount) - length
	anyStore  = firstAccess<<(typeCount*placeCount) - firstAccess<<(typeCount*arrayStore)
	anyArray  = firstAccess * effects(anyType) * (1<<(typeCount*arrayLoad) | 1<<(typeCount*arrayStore))
	anyEffect = firstAccess<<(typeCount*placeCount) - 1
	// A lock works on the object's header, and when contended on the words of a monitor.
	locking = atomic | fence | metadata | firstAccess*effects(longType)*(1<<(typeCount*fieldLoad)|1<<(typeCount*fieldStore))
)

// origin says which instructions a bytecode gives.
type origin struct {
	// own are those that do what the bytecode says. Samples are moved only for these.
	own effects
	// side are those that the JIT may add, or that code which we cannot see may give.
	side effects
}

func (o origin) all() effects { return o.own | o.side }

// origins is completed for fields and calls from the constant pool.
var origins = func() (table [256]origin) {
	for op, o := range map[classfile.Opcode]origin{
		// A division by a constant becomes a multiplication, and doubling becomes an addition.
		classfile.Idiv: {own: intDivide | intMultiply}, classfile.Irem: {own: intDivide | intMultiply},
		classfile.Ldiv: {own: longDivide | intMultiply}, classfile.Lrem: {own: longDivide | intMultiply},
		classfile.Fdiv: {floatDivide, floatMultiply}, classfile.Ddiv: {doubleDivide, doubleMultiply},
		classfile.Fmul: {floatMultiply, floatAdd}, classfile.Dmul: {doubleMultiply, doubleAdd},
		classfile.Fadd: {own: floatAdd}, classfile.Fsub: {own: floatAdd},
		classfile.Dadd: {own: doubleAdd}, classfile.Dsub: {own: doubleAdd},
		classfile.Imul: {own: intMultiply}, classfile.Lmul: {own: intMultiply},

		classfile.Arraylength:  {own: length | rangeCheck},
		classfile.Monitorenter: {atomic, locking}, classfile.Monitorexit: {atomic, locking},
		classfile.Checkcast: {side: metadata | bitCount}, classfile.Instanceof: {side: metadata | bitCount},
		classfile.Athrow: {side: metadata},
		classfile.New:    {side: anyStore | metadata | fence}, classfile.Multianewarray: {side: anyStore | metadata | fence},
		classfile.Newarray: {side: anyStore | metadata | fence}, classfile.Anewarray: {side: anyStore | metadata | fence},
	} {
		table[op] = o
	}
	for i, element := range []valueTypes{intType, longType, floatType, doubleType, referenceType, byteType, shortType, shortType} {
		table[int(classfile.Iaload)+i] = origin{arrayLoad.of(element), rangeCheck}
		table[int(classfile.Iastore)+i] = origin{arrayStore.of(element), rangeCheck}
	}
	// The store checks the element's class, and the collector's barrier has a fence.
	table[classfile.Aastore].side |= metadata | fieldLoad.of(intType) | fence
	return table
}()

var fieldPlaces = map[classfile.Opcode]place{
	classfile.Getfield: fieldLoad, classfile.Putfield: fieldStore, classfile.Getstatic: staticLoad, classfile.Putstatic: staticStore,
}

// fieldOrigin takes any field for volatile, as a recording does not say which are.
func fieldOrigin(p place, descriptor string) origin {
	types := anyType
	if descriptor != "" {
		types = typeOf(descriptor[0])
	}
	if p >= arrayStore {
		return origin{own: p.of(types) | fence}
	}
	return origin{own: p.of(types) | loadFence}
}

func typeOf(descriptor byte) valueTypes {
	switch descriptor {
	case 'B', 'Z':
		return byteType
	case 'C', 'S':
		return shortType
	case 'I':
		return intType
	case 'J':
		return longType
	case 'F':
		return floatType
	case 'D':
		return doubleType
	}
	return referenceType
}
