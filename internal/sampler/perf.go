//go:build linux

package sampler

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"jitlens/capture"
	"jitlens/internal/perfdata"
	"jitlens/internal/unwind"
)

// stackCopy is the most that the kernel copies of a stack.
const stackCopy = 65528

// perfEngine samples through perf_event_open, into one ring for each CPU.
type perfEngine struct {
	rings  []*ring
	attr   unix.PerfEventAttr
	layout perfdata.Attr
	// The kernel reports a loss with the next sample that fits, so it never reports the last one.
	// Events also count their losses, which are read when they are closed, and on request.
	reportedLost, countedLost, handedLost uint64

	record  perfdata.Record
	scratch [1 << 16]byte
}

func newPerfEngine(event Event, pace pace) (*perfEngine, error) {
	rings, err := openRings(pace)
	if err != nil {
		return nil, err
	}
	e := &perfEngine{rings: rings}
	if e.attr, err = negotiate(event, rings[0].cpu); err != nil {
		e.close()
		return nil, err
	}
	e.layout = perfdata.Attr{SampleType: e.attr.Sample_type, RegsUser: e.attr.Sample_regs_user}
	return e, nil
}

// negotiate finds the most that this kernel lets this user sample of an event.
func negotiate(event Event, cpu int) (unix.PerfEventAttr, error) {
	attr := unix.PerfEventAttr{
		Type:   event.kind,
		Config: event.config,
		Sample: uint64(time.Millisecond),
		Sample_type: unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_PERIOD |
			unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Bits:              unix.PerfBitDisabled | unix.PerfBitInherit | unix.PerfBitUseClockID | userOnly,
		Clockid:           unix.CLOCK_MONOTONIC,
		Sample_regs_user:  unwind.RegisterMask(runtime.GOARCH),
		Sample_stack_user: stackCopy,
	}
	switch err := tryEvent(attr, cpu); {
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.EINVAL):
		return attr, fmt.Errorf("this machine cannot sample %s; virtual machines often lack hardware counters, and jitlens doctor lists the events that work", event.Name)
	case err != nil:
		return attr, explainOpen(err)
	}
	for _, improve := range []func(*unix.PerfEventAttr){
		func(a *unix.PerfEventAttr) {
			a.Bits = a.Bits&^userOnly | unix.PerfBitExcludeCallchainUser
			a.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN
		},
		func(a *unix.PerfEventAttr) { a.Bits |= inheritThreadsOnly },          // Linux 5.13
		func(a *unix.PerfEventAttr) { a.Read_format = unix.PERF_FORMAT_LOST }, // Linux 6.0
	} {
		improved := attr
		if improve(&improved); tryEvent(improved, cpu) == nil {
			attr = improved
		}
	}
	if attr.Bits&userOnly != 0 && event.kernelOnly() {
		return attr, fmt.Errorf("%s happen only in the kernel, which this user may not sample; run as root, or set kernel.perf_event_paranoid to 1", event.Name)
	}
	if event != CPU {
		attr.Bits |= unix.PerfBitFreq
	}
	return attr, nil
}

func (e *perfEngine) seesKernel() bool { return e.attr.Bits&userOnly == 0 }

func (e *perfEngine) ringSize() int { return len(e.rings[0].data) }

// attrAt returns the event's description for a sampling rate.
func (e *perfEngine) attrAt(frequency int) unix.PerfEventAttr {
	attr := e.attr
	if attr.Sample = period(frequency); attr.Bits&unix.PerfBitFreq != 0 {
		attr.Sample = uint64(frequency)
	}
	return attr
}

// drain moves the samples of targets from the rings into batch.
func (e *perfEngine) drain(targets map[int32]*target, batch *Batch) {
	r := &e.record
	for _, ring := range e.rings {
		ring.drain(&e.scratch, func(raw []byte) {
			if e.layout.Decode(raw, r) != nil {
				batch.Lost++
				return
			}
			switch r.Type {
			case perfdata.RecordLost, perfdata.RecordLostSamples:
				e.reportedLost += r.Lost
			case unix.PERF_RECORD_THROTTLE:
				batch.throttled++
			case perfdata.RecordSample:
				id := binary.LittleEndian.Uint64(raw[perfdata.HeaderSize:])
				if t := targets[r.PID]; t != nil && t.events != nil && t.events.accepts(id, r.TID, ring.cpu) {
					batch.add(perfSample(r))
				}
			}
		})
	}
	lost := max(e.reportedLost, e.countedLost)
	batch.Lost += lost - e.handedLost
	e.handedLost = lost
}

func perfSample(r *perfdata.Record) Sample {
	s := Sample{PID: r.PID, TID: r.TID, Time: capture.Timestamp(r.Time), Weight: r.Sample.Period, Stack: r.Sample.Stack}
	for number, value := range r.Registers() {
		s.Registers.Set(number, value)
	}
	s.Kernel, _ = r.Sample.SplitCallchain(nil, nil)
	return s
}

func (e *perfEngine) close() {
	closeRings(e.rings)
	e.rings = nil
}
