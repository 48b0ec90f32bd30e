package perfdata

import (
	"fmt"
	"iter"
	"math/bits"

	"jitlens/internal/wire"
)

// RecordType is perf_event_header.type.
type RecordType uint32

// The kernel's records that Decode understands.
const (
	RecordMmap        RecordType = 1
	RecordLost        RecordType = 2
	RecordComm        RecordType = 3
	RecordExit        RecordType = 4
	RecordFork        RecordType = 7
	RecordSample      RecordType = 9
	RecordMmap2       RecordType = 10
	RecordLostSamples RecordType = 13
)

// The records that perf itself writes.
const (
	recordAttr          RecordType = 64
	recordTracingData   RecordType = 66
	recordBuildID       RecordType = 67
	recordFinishedRound RecordType = 68
	recordAuxtrace      RecordType = 71
	recordFeature       RecordType = 80
	recordCompressed    RecordType = 81
	recordCompressed2   RecordType = 83
)

// HeaderSize is the size of perf_event_header.
const HeaderSize = 8

// Mode is the privilege level at which a record arose.
type Mode uint8

// The modes of the host. The others belong to a hypervisor or its guests.
const (
	ModeKernel Mode = 1
	ModeUser   Mode = 2
)

const (
	miscModeMask = 7
	miscMmapData = 1 << 13
	miscCommExec = 1 << 13
	miscBuildID  = 1 << 14
	// miscFiltered marks samples that a BPF filter dropped on purpose.
	miscFiltered = 1 << 15
)

// Record is one decoded record. Of the parts after Time, only the one for its Type is valid.
// Its byte slices point into the raw record.
type Record struct {
	Type RecordType
	Mode Mode
	Attr *Attr
	// PID and TID are the thread that the record is about: for a fork, the new one.
	PID, TID int32
	// Time is 0 where the event has no times, and for what perf found in /proc when it started.
	Time uint64

	Sample Sample
	// Mmap is valid for RecordMmap and RecordMmap2.
	Mmap Mmap
	Comm Comm
	// Parent is valid for RecordFork and RecordExit.
	Parent Parent
	// Lost is valid for RecordLost and RecordLostSamples.
	Lost uint64
}

// Sample is the body of a RecordSample. Fields that the event does not sample are empty.
type Sample struct {
	IP     uint64
	Period uint64
	// Callchain is as the kernel wrote it; [Sample.SplitCallchain] takes it apart.
	Callchain Words
	// Regs holds one word for each bit of Attr.RegsUser, lowest first. A kernel thread has none.
	Regs Words
	// Stack is the valid part of the copy of the user stack, from the stack pointer up.
	Stack []byte
}

// Mmap is a new mapping.
type Mmap struct {
	Start, Length, Offset uint64
	Path                  []byte
	Executable            bool
	// A RecordMmap2 has either a BuildID or an Inode.
	BuildID []byte
	Inode   uint64
}

// Comm is a thread's new name.
type Comm struct {
	Name []byte
	Exec bool
}

// Parent is the thread that created another.
type Parent struct{ PID, TID int32 }

// Words is an array of 64-bit words inside a raw record.
type Words struct {
	raw       []byte
	bigEndian bool
}

// Len returns the number of words.
func (w Words) Len() int { return len(w.raw) / 8 }

// At returns word i.
func (w Words) At(i int) uint64 {
	c := wire.NewOrderedCursor(w.raw[8*i:], w.bigEndian)
	return c.U64()
}

// Registers yields a sample's user registers, each after its bit in Attr.RegsUser.
func (r *Record) Registers() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		mask := r.Attr.RegsUser
		for i := range r.Sample.Regs.Len() {
			if !yield(bits.TrailingZeros64(mask), r.Sample.Regs.At(i)) {
				return
			}
			mask &= mask - 1
		}
	}
}

// The markers in a call chain.
const (
	contextKernel = 1<<64 - 128
	contextUser   = 1<<64 - 512
	contextFirst  = 1<<64 - 4095
)

// SplitCallchain appends the call chain's kernel and user addresses, leaf first. The first of each
// is an interrupted pc and the rest are return addresses.
func (s *Sample) SplitCallchain(kernel, user []uint64) (_, _ []uint64) {
	var context uint64
	for c := wire.NewOrderedCursor(s.Callchain.raw, s.Callchain.bigEndian); c.Len() > 0; {
		switch address := c.U64(); {
		case address >= contextFirst:
			context = address
		case context == contextUser:
			user = append(user, address)
		case context == contextKernel:
			kernel = append(kernel, address)
		}
	}
	return kernel, user
}

// Decode fills r from one whole record of this event, header included, without copying or
// allocating. For a type that it does not understand it fills only Type, Mode and Attr.
func (a *Attr) Decode(raw []byte, r *Record) error {
	c := wire.NewOrderedCursor(raw, a.bigEndian)
	recordType, misc, _ := RecordType(c.U32()), c.U16(), c.U16()
	r.Type, r.Mode, r.Attr = recordType, Mode(misc&miscModeMask), a
	r.PID, r.TID, r.Time = 0, 0, 0
	switch {
	case recordType == RecordSample:
		a.decodeSample(&c, r)
	case recordType.understood():
		a.decodeTrailer(&c, r)
		decodeSideBand(&c, misc, r)
	}
	if err := c.Err(); err != nil {
		return fmt.Errorf("perf record of type %d: %w", recordType, err)
	}
	return nil
}

func (t RecordType) understood() bool {
	switch t {
	case RecordMmap, RecordLost, RecordComm, RecordExit, RecordFork, RecordSample, RecordMmap2, RecordLostSamples:
		return true
	}
	return false
}

const trailerFields = SampleTID | SampleTime | SampleID | SampleStreamID | SampleCPU | SampleIdentifier

// decodeTrailer reads the sample_id at the end of the record and takes it off c.
func (a *Attr) decodeTrailer(c *wire.Cursor, r *Record) {
	if !a.SampleIDAll {
		return
	}
	body := c.Bytes(c.Len() - a.size(trailerFields))
	a.decodeThreadAndTime(c, r)
	if c.Err() == nil {
		*c = wire.NewOrderedCursor(body, a.bigEndian)
	}
}

func (a *Attr) decodeThreadAndTime(c *wire.Cursor, r *Record) {
	if a.SampleType&SampleTID != 0 {
		r.PID, r.TID = int32(c.U32()), int32(c.U32())
	}
	if a.SampleType&SampleTime != 0 {
		r.Time = c.U64()
	}
}

func decodeSideBand(c *wire.Cursor, misc uint16, r *Record) {
	switch r.Type {
	case RecordMmap, RecordMmap2:
		r.PID, r.TID = int32(c.U32()), int32(c.U32())
		r.Mmap = Mmap{Start: c.U64(), Length: c.U64(), Offset: c.U64(), Executable: misc&miscMmapData == 0}
		if r.Type == RecordMmap2 {
			if misc&miscBuildID != 0 {
				length, _, id := c.U8(), c.Bytes(3), c.Bytes(buildIDSize)
				r.Mmap.BuildID = id[:min(int(length), len(id))]
			} else {
				_, r.Mmap.Inode, _ = c.U64(), c.U64(), c.U64()
			}
			c.U64() // The protection, which perf does not always fill in, and the flags.
		}
		r.Mmap.Path = c.CBytes()
	case RecordComm:
		r.PID, r.TID = int32(c.U32()), int32(c.U32())
		r.Comm = Comm{Name: c.CBytes(), Exec: misc&miscCommExec != 0}
	case RecordFork, RecordExit:
		r.PID, r.Parent.PID, r.TID, r.Parent.TID = int32(c.U32()), int32(c.U32()), int32(c.U32()), int32(c.U32())
		if !r.Attr.SampleIDAll {
			r.Time = c.U64()
		}
	case RecordLost:
		_, r.Lost = c.U64(), c.U64()
	case RecordLostSamples:
		if r.Lost = c.U64(); misc&miscFiltered != 0 {
			r.Lost = 0
		}
	}
}

// decodeSample stops after the user stack: nothing later in a sample is of use.
func (a *Attr) decodeSample(c *wire.Cursor, r *Record) {
	s, has := &r.Sample, func(bit uint64) bool { return a.SampleType&bit != 0 }
	*s = Sample{}
	c.Bytes(a.size(SampleIdentifier))
	if has(SampleIP) {
		s.IP = c.U64()
	}
	a.decodeThreadAndTime(c, r)
	c.Bytes(a.size(SampleAddr | SampleID | SampleStreamID | SampleCPU))
	if has(SamplePeriod) {
		s.Period = c.U64()
	} else if !a.Frequency {
		s.Period = a.Period
	}
	if has(SampleRead) {
		a.skipCounters(c)
	}
	if has(SampleCallchain) {
		s.Callchain = a.words(c, c.U64())
	}
	if has(SampleRaw) {
		c.Bytes(c.Fit(uint64(c.U32()), 1))
	}
	if has(SampleBranchStack) {
		a.skipBranches(c)
	}
	if has(SampleRegsUser) {
		if abi := c.U64(); abi != 0 {
			s.Regs = a.words(c, uint64(bits.OnesCount64(a.RegsUser)))
		}
	}
	if has(SampleStackUser) {
		if size := c.Fit(c.U64(), 1); size > 0 {
			s.Stack = c.Bytes(size)
			s.Stack = s.Stack[:min(c.U64(), uint64(size))]
		}
	}
}

func (a *Attr) words(c *wire.Cursor, count uint64) Words {
	return Words{c.Bytes(8 * c.Fit(count, 8)), a.bigEndian}
}

func (a *Attr) skipCounters(c *wire.Cursor) {
	const times, perCounter, group = 1<<0 | 1<<1, 1<<2 | 1<<4, 1 << 3
	count := uint64(1)
	if a.ReadFormat&group != 0 {
		count = c.U64()
	}
	c.Bytes(8 * bits.OnesCount64(a.ReadFormat&times))
	size := 8 + 8*bits.OnesCount64(a.ReadFormat&perCounter)
	c.Bytes(size * c.Fit(count, size))
}

func (a *Attr) skipBranches(c *wire.Cursor) {
	const hardwareIndex, counters = 1 << 17, 1 << 19
	count, size := c.U64(), 24
	if a.BranchSampleType&hardwareIndex != 0 {
		c.U64()
	}
	if a.BranchSampleType&counters != 0 {
		size += 8
	}
	c.Bytes(size * c.Fit(count, size))
}
