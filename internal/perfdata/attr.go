package perfdata

import (
	"fmt"
	"math/bits"

	"jitlens/internal/wire"
)

// The bits of perf_event_attr.sample_type that matter up to the user stack.
const (
	SampleIP          = 1 << 0
	SampleTID         = 1 << 1
	SampleTime        = 1 << 2
	SampleAddr        = 1 << 3
	SampleRead        = 1 << 4
	SampleCallchain   = 1 << 5
	SampleID          = 1 << 6
	SampleCPU         = 1 << 7
	SamplePeriod      = 1 << 8
	SampleStreamID    = 1 << 9
	SampleRaw         = 1 << 10
	SampleBranchStack = 1 << 11
	SampleRegsUser    = 1 << 12
	SampleStackUser   = 1 << 13
	SampleIdentifier  = 1 << 16
)

const (
	typeHardware = 0
	typeSoftware = 1

	clockMonotonic = 1
	smallestAttr   = 64
)

// Attr is the part of a perf_event_attr that says what an event is and how its records are laid out.
type Attr struct {
	// Name is perf's name for the event, such as cycles:u.
	Name   string
	Type   uint32
	Config uint64
	// Period is the number of events between samples, or the samples a second if Frequency is set.
	Period    uint64
	Frequency bool

	SampleType       uint64
	ReadFormat       uint64
	BranchSampleType uint64
	// RegsUser is the mask of the sampled user registers.
	RegsUser    uint64
	SampleIDAll bool

	ExcludeKernel bool
	// Monotonic is set when times are CLOCK_MONOTONIC readings, as with perf record -k mono.
	Monotonic bool

	bigEndian bool
}

// CountsTime reports whether the event is cpu-clock or task-clock, whose periods are nanoseconds.
func (a *Attr) CountsTime() bool { return a.Type == typeSoftware && a.Config <= 1 }

// decodeAttr takes fields that an older, shorter attr lacks as zero.
func decodeAttr(raw []byte, bigEndian bool) *Attr {
	var padded [96]byte
	copy(padded[:], raw)
	c := wire.NewOrderedCursor(padded[:], bigEndian)
	a := &Attr{bigEndian: bigEndian}
	a.Type, _, a.Config, a.Period, a.SampleType, a.ReadFormat = c.U32(), c.U32(), c.U64(), c.U64(), c.U64(), c.U64()
	flags := c.U64()
	if bigEndian { // Such compilers fill a bit field from the top.
		flags = bits.Reverse64(flags)
	}
	c.Bytes(24)
	a.BranchSampleType, a.RegsUser, _ = c.U64(), c.U64(), c.U32()
	a.ExcludeKernel, a.Frequency, a.SampleIDAll = flags&(1<<5) != 0, flags&(1<<10) != 0, flags&(1<<18) != 0
	a.Monotonic = flags&(1<<25) != 0 && c.U32() == clockMonotonic
	a.Name = genericName(a.Type, a.Config)
	return a
}

var genericNames = map[uint32][]string{
	typeHardware: {
		"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles",
		"stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
	},
	typeSoftware: {
		"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults",
		"alignment-faults", "emulation-faults", "dummy",
	},
}

// genericName serves where the file has lost its event descriptions, which perf writes last.
func genericName(eventType uint32, config uint64) string {
	if names := genericNames[eventType]; config < uint64(len(names)) {
		return names[config]
	}
	return fmt.Sprintf("event-%d-%#x", eventType, config)
}

// size returns how many bytes the one-word fields among mask take in a record.
func (a *Attr) size(mask uint64) int { return 8 * bits.OnesCount64(a.SampleType&mask) }
