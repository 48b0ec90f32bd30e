// Package jitdump reads and writes the jitdump files from which perf inject --jit learns about
// generated code. Start with [NewReader] or [NewWriter].
package jitdump

// Header describes a dump.
type Header struct {
	// Machine is the ELF e_machine number.
	Machine uint32
	PID     uint32
	Time    uint64
	// CPUCounter is set when times are readings of a counter such as the TSC. Otherwise they are
	// CLOCK_MONOTONIC nanoseconds.
	CPUCounter bool
}

// Record is a *[Load], a *[Move] or a *[Close].
type Record interface{ record() }

// Load is a CODE_LOAD record, with the DEBUG_INFO and UNWINDING_INFO records that precede it.
type Load struct {
	Time     uint64
	PID, TID uint32
	Address  uint64
	// Index must differ between the loads of a dump: perf names a file after it.
	Index uint64
	Name  string
	Code  []byte
	// Lines must ascend by address for perf, which reads the last one only as the end of the one before.
	Lines     []Line
	Unwinding *Unwinding
}

// Line says that the code from Address up to the next Line comes from one source line.
type Line struct {
	Address uint64
	// Line counts from 1.
	Line          int32
	Discriminator int32
	File          string
}

// Unwinding holds the call frame information of a load.
type Unwinding struct {
	// Data is .eh_frame, followed by HeaderSize bytes of .eh_frame_hdr.
	Data       []byte
	HeaderSize uint64
	// MappedSize is how much of Data lies in memory after the code.
	MappedSize uint64
}

// Move is a CODE_MOVE record: the code that was loaded as Index now lies at another address.
type Move struct {
	Time                   uint64
	PID, TID               uint32
	OldAddress, NewAddress uint64
	Size                   uint64
	Index                  uint64
}

// Close is a CODE_CLOSE record. Many producers write none.
type Close struct{ Time uint64 }

func (*Load) record()  {}
func (*Move) record()  {}
func (*Close) record() {}

const (
	magic          = 0x4A695444
	version        = 1
	headerSize     = 40
	prefixSize     = 16
	flagCPUCounter = 1
)

// The record ids.
const (
	codeLoad = iota
	codeMove
	debugInfo
	codeClose
	unwindingInfo
)
