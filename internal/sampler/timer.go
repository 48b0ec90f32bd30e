//go:build linux

package sampler

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"jitlens/agent"
	"jitlens/capture"
	"jitlens/internal/procfs"
)

const (
	maxSlots    = 1024
	slotSize    = 1 << 16
	slotsOffset = 8192

	slotFree = 0
	slotFull = 2
)

// sharedHeader and slot are the memory that the probe's signal handler fills; timer.h has the same.
type (
	sharedHeader struct {
		lost   atomic.Uint32
		states [maxSlots]atomic.Uint32
	}
	slot struct {
		// weight counts the timer's periods, and cpuTime is the thread's exact clock.
		time, weight, cpuTime uint64
		tid, stackSize        uint32
		// registers are in the order of the architecture's mcontext_t.
		registers [33]uint64
		stack     [slotSize - 37*8]byte
	}
)

const (
	// The JVM tells the probe of new Java threads. To find the others, such as GC and compiler
	// threads, it is asked to look when the number of threads has changed, and now and then in case
	// one has replaced another.
	rescanInterval = time.Second
	// rescanPause, for each thread, keeps looking to a small share of a core.
	rescanPause = 200 * time.Microsecond
)

// timerSet is the probe's timers in one JVM.
type timerSet struct {
	process *procfs.Process
	context signalContext
	mapping []byte
	header  *sharedHeader
	slots   []slot
	lost    uint32
	full    []int
	scale   scale

	period  atomic.Uint64
	rescan  chan struct{}
	threads int
	scanned time.Time
}

func startTimers(conn *agent.Conn, process *procfs.Process, arch string, period uint64, note func(string)) (*timerSet, error) {
	// A slot that is never needed is never touched, and takes no memory.
	count := min(max(64*runtime.NumCPU(), 256), maxSlots)
	reply, err := conn.Call(agent.CommandTimerStart, binary.AppendUvarint(nil, uint64(count)))
	if err != nil {
		return nil, fmt.Errorf("start the timer engine: %w", err)
	}
	t := &timerSet{process: process, context: signalContexts[arch], rescan: make(chan struct{}, 1)}
	if t.mapping, err = mapShared(reply.Files, slotsOffset+count*slotSize); err != nil {
		return nil, fmt.Errorf("map the timer engine's ring: %w", err)
	}
	t.header = (*sharedHeader)(unsafe.Pointer(&t.mapping[0]))
	t.slots = unsafe.Slice((*slot)(unsafe.Pointer(&t.mapping[slotsOffset])), count)
	t.period.Store(period)
	if err := t.arm(conn); err != nil {
		t.close()
		return nil, fmt.Errorf("start the timer engine: %w", err)
	}
	go func() { // A stopped JVM does not answer, and must not hold up the others.
		for range t.rescan {
			if err := t.arm(conn); err != nil && !errors.Is(err, agent.ErrClosed) {
				note(fmt.Sprintf("The timer engine misses threads of process %d: %v.", process.PID, err))
			}
		}
	}()
	return t, nil
}

// mapShared maps the probe's memory, which must be unable to shrink under us.
func mapShared(files []*os.File, size int) ([]byte, error) {
	for _, file := range files {
		defer file.Close()
	}
	if len(files) != 1 {
		return nil, errors.New("the probe sent no descriptor")
	}
	seals, sealErr := unix.FcntlInt(files[0].Fd(), unix.F_GET_SEALS, 0)
	info, statErr := files[0].Stat()
	if sealErr != nil || statErr != nil || seals&unix.F_SEAL_SHRINK == 0 || info.Size() != int64(size) {
		return nil, errors.New("the probe's memory is not sealed at the agreed size")
	}
	return unix.Mmap(int(files[0].Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// arm gives every thread a timer with the current period, or none if that is 0.
func (t *timerSet) arm(conn *agent.Conn) error {
	_, err := conn.Call(agent.CommandTimerArm, binary.AppendUvarint(nil, t.period.Load()))
	return err
}

func (t *timerSet) setPeriod(period uint64) {
	t.period.Store(period)
	t.scale.restart.Store(true)
	signal(t.rescan)
}

func (t *timerSet) noticeThreads() {
	if t.period.Load() == 0 {
		return
	}
	threads, since := t.process.ThreadCount(), time.Since(t.scanned)
	if since >= time.Duration(threads)*rescanPause && (threads != t.threads || since >= rescanInterval) {
		t.threads, t.scanned = threads, time.Now()
		signal(t.rescan)
	}
}

func (t *timerSet) drain(batch *Batch) {
	t.full = t.full[:0]
	for i := range t.slots {
		if t.header.states[i].Load() == slotFull {
			t.full = append(t.full, i)
		}
	}
	slices.SortFunc(t.full, func(a, b int) int { return cmp.Compare(t.slots[a].time, t.slots[b].time) })
	for _, i := range t.full {
		if s := t.sample(&t.slots[i]); s.Weight > 0 {
			batch.add(s)
		}
		t.header.states[i].Store(slotFree)
	}
	if lost := t.header.lost.Load(); lost != t.lost {
		batch.Lost, t.lost = batch.Lost+uint64(lost-t.lost), lost
		t.scale.restart.Store(true)
	}
}

func (t *timerSet) sample(from *slot) Sample {
	s := Sample{
		PID: t.process.PID, TID: int32(from.tid), InnerTID: true, Time: capture.Timestamp(from.time), Weight: t.scale.weigh(from),
		Stack: from.stack[:min(from.stackSize, uint32(len(from.stack)))],
	}
	for i, number := range t.context.perfNumbers {
		s.Registers.Set(number, from.registers[i])
	}
	t.context.leaveOtherHandlers(&s)
	return s
}

func (t *timerSet) close() {
	close(t.rescan)
	_ = unix.Munmap(t.mapping)
}
