// Package recording is the one model that every jitlens output reads, and its
// self-contained .jlr file.
//
// A recording keeps facts: which code a sample hit, and what the JVM said about
// that code. Readers draw the conclusions. Start with [Open].
//
// Tables refer to each other by index. [Open] and [Parse] check every index, so
// readers may follow them without checking again.
package recording

import "time"

// None stands where an index refers to nothing.
const None = -1

// Recording is one profile of one or more processes.
type Recording struct {
	Info      Info
	Processes []Process
	Threads   []Thread
	Classes   []Class
	Methods   []Method
	// Code is the history of all compilations and stubs, sampled or not, in the order they were seen.
	Code    []Code
	Symbols []Symbol
	Frames  []Frame
	Stacks  []Stack
	Samples SampleLog
	// Inferences spare a reader the machine code. They may be missing.
	Inferences Inferences
}

// Inferences are the frames whose instructions show that the JVM's inline chain is wrong, as the
// writer saw it. Another build of jitlens may know better, and makes its own.
type Inferences struct {
	// By names the build that made them, and is empty if none did.
	By string
	// Irreplaceable is set where a cut file has lost the machine code that they were made from.
	Irreplaceable bool
	// Frames is sorted by Frame.
	Frames []Inference
}

// Inference is the inline chain of one of the Frames.
type Inference struct {
	Frame int32
	// Chain is innermost first, and not empty. Its Caller fields are not used.
	Chain []Scope
}

// Info says how and when a recording was made.
type Info struct {
	// Producer is the version of jitlens that wrote it.
	Producer string
	// Source is "import" or the sampling engine: "perf" or "timer".
	Source string
	// Arch is the profiled machine's architecture, as GOARCH spells it.
	Arch string
	// Start is the wall-clock time that all other times count from.
	Start    time.Time
	Duration time.Duration
	Events   []Event
	// Lost counts the samples that the kernel or the probe had to drop.
	Lost uint64
	// UserCPU and SystemCPU are the kernel's own account of the profiled processes, or 0 if unknown.
	UserCPU, SystemCPU time.Duration
	// KernelUnsampled is set when the sampler was not allowed to see time spent in the kernel.
	KernelUnsampled bool
	// Notes are sentences for the user about what limits this recording.
	Notes []string
}

// Event is something that was sampled.
type Event struct {
	// Name is "cpu" for CPU time, and otherwise perf's name for the event.
	Name string
	// Unit is "nanoseconds" or "count".
	Unit string
	// Period is the usual weight of one sample.
	Period uint64
}

// Process is a profiled process.
type Process struct {
	PID  int32
	Name string
	// Profiler marks jitlens's own companion, which is counted apart.
	Profiler bool
	// JVM is nil unless the probe ran in the process.
	JVM *JVM
}

// JVM describes a JVM that the probe ran in.
type JVM struct {
	Name    string
	Version string
	// Attached is set when the probe was loaded after start-up.
	Attached bool
	// Flags holds the JIT and GC flags that the probe reads. Booleans are 0 or 1.
	Flags map[string]int64
}

// Thread is a sampled thread.
type Thread struct {
	Process int32
	TID     int32
	// Name is the whole Java name where there is one, and otherwise the kernel's.
	Name string
}

// Class is one version of a loaded class.
type Class struct {
	// Name is the JVM's internal form, such as com/acme/Cart. Hidden classes keep their address.
	Name string
	// SourceFile is the class's SourceFile attribute, such as Cart.java, or empty.
	SourceFile string
	// SMAP is the SourceDebugExtension attribute, or empty, or SMAPWithheld.
	SMAP string
	// ConstantPool is in class-file form, count first, with string literals blanked. It may be empty.
	ConstantPool []byte
}

// SMAPWithheld stands for an SMAP that could not be had after an attach. The class's line numbers
// then mean nothing.
const SMAPWithheld = "withheld"

// Method is one version of a method.
//
// Code known only from a foreign jitdump or perf map has a method with Class set to None, the
// producer's whole symbol as its Name, and the producer's file name, if any, as its File.
type Method struct {
	Class      int32
	Name       string
	Descriptor string
	File       string
	// Modifiers holds the class-file access flags.
	Modifiers uint16
	// Lines is sorted by Start.
	Lines []LineEntry
	// Bytecode indexes the class's ConstantPool. It may be empty.
	Bytecode []byte
}

// BCI is an offset into a method's bytecode. A negative one is unknown.
type BCI int32

// NoBCI is the unknown bytecode offset.
const NoBCI BCI = -1

// LineEntry says that the bytecode from Start on belongs to Line.
type LineEntry struct {
	Start BCI
	Line  int32
}

// Symbol names native or kernel code.
type Symbol struct {
	// Name is demangled, and empty where the function is not known.
	Name string
	// Module is the path of the library, or [kernel]. It is empty where no mapping held the address.
	Module  string
	BuildID string
}

// FrameKind says what a Frame refers to.
type FrameKind uint8

// The kinds of frame.
const (
	// FrameCode lies Offset bytes into Code[Ref].
	FrameCode FrameKind = iota
	// FrameInterpreted runs Methods[Ref] at bytecode Offset, which is negative if unknown.
	FrameInterpreted
	// FrameNative and FrameKernel lie in Symbols[Ref].
	FrameNative
	FrameKernel
	// FrameUnknown lies in generated code that could not be named.
	FrameUnknown
	// FrameTruncated is the root of a stack that does not reach its real root.
	FrameTruncated
)

// Frame is one physical stack frame.
type Frame struct {
	Kind FrameKind
	// Return is set when Offset is a return address, and clear when the sample interrupted it.
	Return bool
	Ref    int32
	Offset int32
}

// Stack is a node of the tree of all stacks: a leaf frame on top of its callers.
type Stack struct {
	Frame int32
	// Caller is an earlier stack, or None at the root.
	Caller int32
}
