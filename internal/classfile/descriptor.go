package classfile

import (
	"fmt"
	"strings"
)

// Type is a field descriptor, such as I or [Ljava/lang/String;, or V for void.
type Type string

var primitiveNames = map[Type]string{
	"B": "byte", "C": "char", "D": "double", "F": "float", "I": "int", "J": "long", "S": "short", "Z": "boolean", "V": "void",
}

// Slots returns how many local variables or stack entries a value of the type takes.
func (t Type) Slots() int {
	switch t {
	case "V":
		return 0
	case "J", "D":
		return 2
	}
	return 1
}

// Java returns the type as source code spells it in full, such as java.lang.String[].
func (t Type) Java() string {
	element := strings.TrimLeft(string(t), "[")
	name, primitive := primitiveNames[Type(element)]
	if !primitive {
		name = JavaName(strings.TrimSuffix(strings.TrimPrefix(element, "L"), ";"))
	}
	return name + strings.Repeat("[]", len(t)-len(element))
}

// Simple returns the type without its package, such as String[] or Map$Entry.
func (t Type) Simple() string {
	name := t.Java()
	return name[strings.LastIndexByte(name, '.')+1:]
}

// JavaName turns an internal name, such as com/acme/Cart, into com.acme.Cart.
func JavaName(internal string) string { return strings.ReplaceAll(internal, "/", ".") }

// Signature is a parsed method descriptor.
type Signature struct {
	Params []Type
	Result Type
}

// ParseSignature parses a method descriptor, such as (ILjava/lang/String;)J.
func ParseSignature(descriptor string) (Signature, error) {
	var s Signature
	rest, ok := strings.CutPrefix(descriptor, "(")
	for ok && !strings.HasPrefix(rest, ")") {
		size := typeSize(rest)
		s.Params, rest, ok = append(s.Params, Type(rest[:size])), rest[size:], size > 0
	}
	if !ok || len(rest) == 1 || rest != ")V" && typeSize(rest[1:]) != len(rest)-1 {
		return Signature{}, fmt.Errorf("%q is not a method descriptor", descriptor)
	}
	s.Result = Type(rest[1:])
	return s, nil
}

// typeSize returns the length of the field descriptor that s starts with, or 0.
func typeSize(s string) int {
	element := strings.TrimLeft(s, "[")
	dimensions := len(s) - len(element)
	if element != "" && strings.IndexByte("BCDFIJSZ", element[0]) >= 0 {
		return dimensions + 1
	}
	if end := strings.IndexByte(element, ';'); end > 1 && element[0] == 'L' {
		return dimensions + end + 1
	}
	return 0
}

// ParamSlots returns how many slots the parameters take, without the receiver.
func (s Signature) ParamSlots() int {
	slots := 0
	for _, param := range s.Params {
		slots += param.Slots()
	}
	return slots
}

// String returns the parameter list with simple type names, such as (int, String).
func (s Signature) String() string {
	names := make([]string, len(s.Params))
	for i, param := range s.Params {
		names[i] = param.Simple()
	}
	return "(" + strings.Join(names, ", ") + ")"
}
