package hotspot

import "strings"

// Slots of an interpreted frame that every JDK and architecture shares, in words from fp.
const (
	SenderSPSlot = -1
	MethodSlot   = -3
)

// Conventions says where one JVM keeps things on the stack and in registers, which have their
// numbers in instructions. Slots count words from fp. vmStructs exports almost none of this.
type Conventions struct {
	// BCPSlot and BCPRegister hold an interpreted frame's bytecode pointer.
	BCPSlot     int
	BCPRegister uint8
	// SenderSPRegister holds the caller's sp on the way into an interpreted method.
	SenderSPRegister uint8
	// ThrowingPCRegister holds the return address on the way to an exception handler.
	ThrowingPCRegister uint8
	// CallWrapperSlot, in the call stub's frame, points to a JavaCallWrapper. The word at
	// LastJavaSPOffset in that is 0 if there are no Java frames further down.
	CallWrapperSlot  int
	LastJavaSPOffset uint64
}

// Conventions returns the JVM's conventions on amd64 or arm64, and reports whether they are known.
func (l *Layout) Conventions(goarch string) (Conventions, bool) {
	var c Conventions
	switch goarch {
	case "amd64":
		c = Conventions{BCPSlot: -8, BCPRegister: 13, SenderSPRegister: 13, ThrowingPCRegister: 2, CallWrapperSlot: -6}
	case "arm64":
		c = Conventions{BCPSlot: -9, BCPRegister: 22, SenderSPRegister: 13, ThrowingPCRegister: 3, CallWrapperSlot: -8}
		if l.since21() {
			c.SenderSPRegister = 19
		}
	default:
		return c, false
	}
	if !l.since9() { // JDK 9 added the class's mirror to the frame.
		c.BCPSlot = -7
	}
	anchor, lastSP := l.Field("JavaCallWrapper::_anchor"), l.Field("JavaFrameAnchor::_last_Java_sp")
	c.LastJavaSPOffset = anchor.Offset + lastSP.Offset
	return c, anchor.Exists() && lastSP.Exists() && l.blob.frameSize.Exists()
}

// Releases are told by their fields, since vendors number them as they like.

func (l *Layout) since9() bool  { return l.Field("CodeCache::_heaps").Exists() }
func (l *Layout) since21() bool { return l.Field("ConstMethod::_flags._flags").Exists() }

// Role is what a stub does to the stack.
type Role uint8

// The roles.
const (
	// PlainStub returns to its caller, or jumps on as if its caller had called the target.
	PlainStub Role = iota
	// CallStub is where the JVM calls Java code.
	CallStub
	// Adapter moves arguments between the compiled and the interpreted convention.
	Adapter
	// Dispatch is a vtable, itable or inline cache stub, or a JNI signature handler. It has no frame,
	// and its code may have changed since it was reported.
	Dispatch
	// ExceptionStub drops its return address and jumps to a handler.
	ExceptionStub
	// DeoptStub replaces its caller with interpreted frames.
	DeoptStub
)

// RoleOf returns the role of the stub that JVMTI reported under a name.
func RoleOf(name string) Role {
	has := func(part string) bool { return strings.Contains(name, part) }
	switch {
	case has("call_stub"):
		return CallStub
	case has("I2C/C2I"), has("MethodHandle"):
		return Adapter
	case has("vtable"), has("itable"), has("InlineCacheBuffer"), has("signature handlers"):
		return Dispatch
	case has("DeoptimizationBlob"), has("UncommonTrapBlob"):
		return DeoptStub
	case has("xception"), has("rethrow"):
		return ExceptionStub
	}
	return PlainStub
}
