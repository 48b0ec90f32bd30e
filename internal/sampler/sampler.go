//go:build linux

// Package sampler interrupts the threads of JVMs and copies their registers and stacks, through
// perf events where the kernel allows them and otherwise through the probe's timers.
// Start with [New].
package sampler

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"jitlens/agent"
	"jitlens/capture"
	"jitlens/internal/procfs"
	"jitlens/internal/unwind"
)

// Engine is a way to take samples.
type Engine string

// The engines.
const (
	// Auto is Perf where it works, and otherwise Timer.
	Auto  Engine = ""
	Perf  Engine = "perf"
	Timer Engine = "timer"
)

// MaxFrequency is the highest rate. Each sample stops its thread for tens of microseconds.
const MaxFrequency = 10000

// Options says what to sample.
type Options struct {
	Engine Engine
	Event  Event
	// Frequency is in samples for each second that a thread runs.
	Frequency int
	// Adaptive lowers the frequency while samples are being lost.
	Adaptive bool
	// Note receives a sentence for the user whenever sampling departs from what was asked.
	// It must not call the Sampler.
	Note func(string)
}

// Sample is the state of one thread at one moment.
type Sample struct {
	// PID is in our namespace. So is TID, unless InnerTID is set.
	PID, TID int32
	InnerTID bool
	Time     capture.Timestamp
	// Weight is in nanoseconds for CPU, and otherwise in events.
	Weight    uint64
	Registers unwind.Registers
	// Stack is a copy of the memory from the stack pointer up.
	Stack []byte
	// Kernel is the kernel's own call chain, leaf first.
	Kernel []uint64
}

// Now reads the clock of the samples, which is also that of a capture.
func Now() capture.Timestamp {
	var t unix.Timespec
	// A raw call, for the reason that package rawio gives.
	unix.RawSyscallNoError(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&t)), 0)
	return capture.Timestamp(t.Nano())
}

// Sampler samples any number of JVMs. Its methods may be called from any goroutine.
type Sampler struct {
	options Options
	// perf is nil when it is not wanted, or when perfErr says why it does not work.
	perf    *perfEngine
	perfErr error

	// control is held through the slow business of opening and closing events, and guards these.
	control  sync.Mutex
	governor governor
	files    int

	// mu is held to drain the rings, and guards these. Changing targets takes both locks.
	mu             sync.Mutex
	targets        map[int32]*target
	filling, taken *Batch

	ready chan struct{}
	// due makes the drain loop look at its state. When that is closing, it closes stopped.
	due chan struct{}
	// wake is an eventfd that ends the watch on the rings.
	wake    int
	state   atomic.Int32
	stopped chan struct{}
}

// target is one JVM, which has either events or timers.
type target struct {
	process *procfs.Process
	conn    *agent.Conn
	arch    string
	events  *eventSet
	timers  *timerSet
}

// New prepares to sample, and fails if the options cannot work on this machine.
func New(options Options) (*Sampler, error) {
	switch {
	case options.Frequency < 1 || options.Frequency > MaxFrequency:
		return nil, fmt.Errorf("the frequency must be from 1 to %d Hz, not %d", MaxFrequency, options.Frequency)
	case options.Engine != Auto && options.Engine != Perf && options.Engine != Timer:
		return nil, fmt.Errorf("unknown engine %q; give perf or timer", options.Engine)
	case options.Engine == Timer && options.Event != CPU:
		return nil, fmt.Errorf("the timer engine samples only CPU time; %s needs the perf engine", options.Event.Name)
	}
	s := &Sampler{
		options: options, files: filesForEvents(), targets: map[int32]*target{}, filling: &Batch{}, taken: &Batch{},
		ready: make(chan struct{}, 1), due: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	pace := pace{time.Duration(period(options.Frequency)), options.Event == CPU}
	if options.Engine != Timer {
		if s.perf, s.perfErr = newPerfEngine(options.Event, pace); s.perfErr != nil && !s.mayUseTimers() {
			return nil, s.perfErr
		}
	}
	frequency := options.Frequency
	if options.Adaptive && s.perf != nil && s.perf.ringSize() == smallestRing && frequency > smallRingFrequency {
		frequency = smallRingFrequency
		options.Note(fmt.Sprintf("Sampling at %d Hz, because locked memory allows only small rings; ulimit -l raises it.", frequency))
	}
	s.governor = governor{wanted: frequency, frequency: frequency}
	var err error
	if s.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		if s.perf != nil {
			s.perf.close()
		}
		return nil, err
	}
	go s.drainLoop(pace)
	return s, nil
}

func (s *Sampler) mayUseTimers() bool { return s.options.Engine != Perf && s.options.Event == CPU }

// SeesKernel reports whether the perf engine may sample the kernel.
func (s *Sampler) SeesKernel() bool { return s.perf != nil && s.perf.seesKernel() }

// Period returns the usual weight of a sample of CPU time.
func (s *Sampler) Period() uint64 { return period(s.governor.wanted) }

func period(frequency int) uint64 { return uint64(time.Second) / uint64(frequency) }

// Add starts to sample a JVM, whose architecture is spelt as GOARCH, and returns the engine that
// does it. The caller keeps conn and process open until Remove, which it calls even after a failure.
func (s *Sampler) Add(conn *agent.Conn, process *procfs.Process, arch string) (Engine, error) {
	whyNotPerf := s.addTarget(&target{process: process, conn: conn, arch: arch})
	switch {
	case whyNotPerf == nil && s.perf != nil:
		return Perf, nil
	case !s.mayUseTimers():
		return Auto, whyNotPerf
	}
	if err := s.UseTimers(process.PID); err != nil {
		return Auto, errors.Join(whyNotPerf, err)
	}
	if whyNotPerf != nil {
		s.options.Note(fmt.Sprintf("Sampling with the timer engine, because %v.", whyNotPerf))
	}
	return Timer, nil
}

// addTarget gives a new target perf events, or says why not.
func (s *Sampler) addTarget(t *target) error {
	s.control.Lock()
	defer s.control.Unlock()
	s.mu.Lock()
	s.targets[t.process.PID] = t
	s.mu.Unlock()
	switch {
	case s.perf == nil:
		return s.perfErr
	case t.arch != runtime.GOARCH:
		return fmt.Errorf("perf events cannot show the registers of an %s JVM to jitlens for %s", t.arch, runtime.GOARCH)
	}
	return s.startEvents(t)
}

// UseTimers moves a JVM to the timer engine. It waits for the JVM, but holds up no other call.
func (s *Sampler) UseTimers(pid int32) error {
	s.control.Lock()
	t, period := s.targets[pid], s.timerPeriod()
	s.control.Unlock()
	if t == nil {
		return agent.ErrClosed
	}
	timers, err := startTimers(t.conn, t.process, t.arch, period, s.options.Note)
	if err != nil {
		return err
	}
	s.control.Lock()
	defer s.control.Unlock()
	if s.targets[pid] != t {
		timers.close()
		return agent.ErrClosed
	}
	if t.events != nil {
		s.stopEvents(t)
	}
	if period != s.timerPeriod() {
		timers.setPeriod(s.timerPeriod())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.timers = timers
	return nil
}

func (s *Sampler) startEvents(t *target) error {
	events, err := openEvents(t.process, s.perf.attrAt(s.governor.frequency), s.perf.rings, s.files)
	if err != nil {
		return err
	}
	s.files -= len(events.fds)
	s.mu.Lock()
	t.events = events
	s.mu.Unlock()
	if s.running() {
		events.enable(true)
	}
	return nil
}

// CountLosses makes the next Take include the losses that the kernel has not reported, as it never
// does those after a process's last sample.
func (s *Sampler) CountLosses() {
	s.control.Lock()
	defer s.control.Unlock()
	for _, t := range s.targets {
		if t.events != nil {
			s.countLosses(t.events)
		}
	}
}

func (s *Sampler) countLosses(events *eventSet) {
	lost := events.newlyLost()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.perf.countedLost += lost
}

func (s *Sampler) stopEvents(t *target) {
	events := t.events
	events.enable(false)
	s.countLosses(events)
	s.mu.Lock()
	s.drain()
	t.events = nil
	s.mu.Unlock()
	events.close()
	s.files += len(events.fds)
}

// Remove ends the sampling of a JVM, whose last samples the next Take returns.
// The probe's timers run on, into a ring that nobody reads, until the connection is closed.
func (s *Sampler) Remove(pid int32) {
	s.control.Lock()
	defer s.control.Unlock()
	t := s.targets[pid]
	if t == nil {
		return
	}
	if t.events != nil {
		s.stopEvents(t)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.timers != nil {
		t.timers.drain(s.filling)
		t.timers.close()
	}
	delete(s.targets, pid)
}

// SetRunning starts or stops the sampling of all JVMs. A new Sampler is stopped.
func (s *Sampler) SetRunning(running bool) {
	s.control.Lock()
	defer s.control.Unlock()
	if s.running() == running || s.state.Load() == closing {
		return
	}
	s.setState(map[bool]int32{true: sampling, false: resting}[running])
	for _, t := range s.targets {
		if t.timers != nil {
			t.timers.setPeriod(s.timerPeriod())
		} else if t.events != nil {
			t.events.enable(running)
		}
	}
}

func (s *Sampler) timerPeriod() uint64 {
	if !s.running() {
		return 0
	}
	return period(s.governor.frequency)
}

// Ready signals that samples are waiting for Take.
func (s *Sampler) Ready() <-chan struct{} { return s.ready }

// Take returns every sample up to this moment. The batch is valid until the next call.
func (s *Sampler) Take() *Batch {
	s.control.Lock()
	defer s.control.Unlock()
	s.mu.Lock()
	s.drain()
	s.taken.reset()
	s.filling, s.taken = s.taken, s.filling
	s.mu.Unlock()
	if s.taken.throttled > 0 {
		s.options.Note("The kernel held samples back, so some time is missing; lower -F, or raise kernel.perf_event_max_sample_rate.")
	}
	before := s.governor.frequency
	if s.options.Adaptive && s.governor.observe(time.Now(), uint64(len(s.taken.Samples)), s.taken.Lost+s.taken.throttled) {
		if s.governor.frequency < before {
			s.options.Note(fmt.Sprintf("Samples were being lost, so the rate was lowered to %d Hz; their weights allow for it.", s.governor.frequency))
		}
		s.retune()
	}
	return s.taken
}

// retune applies the governor's frequency. Perf events are opened anew, because a change of
// period does not reach the threads that inherited one.
func (s *Sampler) retune() {
	for _, t := range s.targets {
		if t.timers != nil {
			t.timers.setPeriod(s.timerPeriod())
		} else if t.events != nil {
			s.stopEvents(t)
			if err := s.startEvents(t); err != nil {
				s.options.Note(fmt.Sprintf("Sampling of process %d stopped: %v.", t.process.PID, err))
			}
		}
	}
}

// Close releases the rings. Every JVM must have been removed, and none added later.
func (s *Sampler) Close() {
	s.control.Lock()
	s.setState(closing)
	s.control.Unlock()
	<-s.stopped
	unix.Close(s.wake)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.perf != nil {
		s.perf.close()
	}
}
