package infer

import (
	"strings"

	"jitlens/internal/classfile"
)

// intrinsic stands for the methods that the JIT replaces with instructions of its own.
type intrinsic struct {
	// names are parted by spaces. One that ends in * is a prefix.
	names string
	origin
}

// unseen is what code can give that works on memory in ways that no bytecode shows.
var unseen = origin{side: anyAccess | intMultiply | bitCount | fence}

var mathIntrinsics = []intrinsic{
	{"sqrt", origin{own: squareRoot}},
	{"fma", origin{own: fusedMultiplyAdd}},
	{"floor ceil rint", origin{own: rounding}},
	{"round", origin{side: rounding | floatAdd | doubleAdd}},
	{"multiplyHigh unsignedMultiplyHigh multiplyExact", origin{own: intMultiply}},
	{"pow", origin{side: squareRoot | doubleMultiply}},
	{"abs min max sin cos tan tanh cbrt exp log log10 signum copySign addExact subtractExact incrementExact decrementExact negateExact", origin{}},
}

func integerIntrinsics(divide effects) []intrinsic {
	return []intrinsic{
		{"divideUnsigned remainderUnsigned", origin{own: divide}},
		{"bitCount numberOfLeadingZeros numberOfTrailingZeros", origin{own: bitCount}},
		{"reverse reverseBytes compareUnsigned compress expand", origin{}},
	}
}

// A change of type can merge with the access next to it.
func rawBitsIntrinsics(types valueTypes) []intrinsic {
	var accesses effects
	for p := range placeCount {
		accesses |= p.of(types)
	}
	return []intrinsic{{"floatTo* doubleTo* intBitsTo* longBitsTo*", origin{side: accesses}}}
}

var unsafeIntrinsics = []intrinsic{
	{"compareAnd* weakCompareAnd* getAnd*", origin{atomic, unseen.side}},
	{"fullFence loadFence storeFence storeStoreFence", origin{own: fence}},
	{"get* put* set* copyMemory* allocate*", unseen},
}

var intrinsics = map[string][]intrinsic{
	"java/lang/Math":       mathIntrinsics,
	"java/lang/StrictMath": {{"sqrt", origin{own: squareRoot}}},
	"java/lang/Integer":    integerIntrinsics(intDivide),
	"java/lang/Long":       integerIntrinsics(longDivide),
	"java/lang/Float":      rawBitsIntrinsics(intType | floatType),
	"java/lang/Double":     rawBitsIntrinsics(longType | doubleType),

	"sun/misc/Unsafe":                      unsafeIntrinsics,
	"jdk/internal/misc/Unsafe":             unsafeIntrinsics,
	"java/lang/invoke/VarHandle":           unsafeIntrinsics,
	"java/lang/invoke/MethodHandle":        {{"invoke* linkTo*", origin{side: anyEffect}}},
	"jdk/internal/vm/vector/VectorSupport": {{"*", origin{side: anyEffect}}},

	"java/lang/System":                {{"nanoTime currentTimeMillis", origin{}}, {"arraycopy identityHashCode", unseen}},
	"java/lang/Object":                {{"<init>", origin{}}, {"getClass hashCode clone notify*", unseen}},
	"java/lang/Thread":                {{"onSpinWait", origin{}}, {"current* scopedValueCache", unseen}},
	"java/lang/Class":                 {{"is* cast getSuperclass getModifiers", unseen}},
	"java/lang/String":                {{"equals compareTo indexOf", unseen}},
	"java/lang/StringLatin1":          {{"equals compareTo* indexOf* inflate", unseen}},
	"java/lang/StringUTF16":           {{"equals compareTo* indexOf* compress getChar* putChar toBytes", unseen}},
	"java/lang/StringCoding":          {{"countPositives hasNegatives implEncode*", unseen}},
	"java/lang/StringBuilder":         {{"<init> append toString", unseen}},
	"java/lang/StringBuffer":          {{"<init> append toString", unseen}},
	"java/lang/ref/Reference":         {{"get* refersTo* clear*", unseen}},
	"java/lang/reflect/Array":         {{"getLength newArray", unseen}},
	"java/util/Arrays":                {{"copyOf* equals", unseen}},
	"jdk/internal/util/ArraysSupport": {{"vectorized*", unseen}},
	"jdk/internal/util/Preconditions": {{"checkIndex", origin{}}},
}

func intrinsicOrigin(ref classfile.Ref) (origin, bool) {
	for _, candidate := range intrinsics[ref.Class] {
		for name := range strings.SplitSeq(candidate.names, " ") {
			if prefix, isPrefix := strings.CutSuffix(name, "*"); name == ref.Name || isPrefix && strings.HasPrefix(ref.Name, prefix) {
				return candidate.origin, true
			}
		}
	}
	return origin{}, false
}
