package perfdata

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
)

// Records yields the kernel's records in time order. Each is valid until the next.
// An error comes last, after all that could be read, and wraps [ErrIncomplete] if the file is cut or damaged.
// Every call starts from the beginning, and calls may run at the same time.
func (f *File) Records() iter.Seq2[*Record, error] { return f.records(false) }

// Outline is Records with only one sample of each event, and is much faster.
func (f *File) Outline() iter.Seq2[*Record, error] { return f.records(true) }

func (f *File) records(outline bool) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		p := pass{File: f}
		if outline {
			p.sampled = map[*Attr]bool{}
		}
		var record Record
		emit := func(e event) error {
			if err := e.attr.Decode(e.raw, &record); err != nil {
				return fmt.Errorf("%w: it is damaged: %w", ErrIncomplete, err)
			}
			if !yield(&record, nil) {
				return errStopped
			}
			return nil
		}
		var err error
		if len(f.streams) == 1 {
			err = p.sortRounds(emit)
		} else {
			err = p.merge(emit)
		}
		if errors.Is(err, errStopped) {
			return
		}
		if f.flaw != nil && (err == nil || errors.Is(err, ErrIncomplete)) {
			err = f.flaw
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

var errStopped = errors.New("the caller stopped")

// event is a kernel record that is not yet decoded.
type event struct {
	time uint64
	attr *Attr
	raw  []byte
}

// pass is one reading of a file.
type pass struct {
	*File
	// sampled is nil unless only each event's first sample is wanted.
	sampled map[*Attr]bool
}

// offer hands a raw record to accept, if it is wanted.
func (p pass) offer(recordType RecordType, raw []byte, accept func(event) error) error {
	if !recordType.understood() {
		return nil
	}
	e, err := p.identify(recordType, raw)
	if err != nil {
		return err
	}
	if p.sampled != nil && recordType == RecordSample {
		if p.sampled[e.attr] {
			return nil
		}
		p.sampled[e.attr] = true
	}
	return accept(e)
}

// identify finds a record's event and time.
func (f *File) identify(recordType RecordType, raw []byte) (event, error) {
	e := event{attr: f.Attrs[0], raw: raw}
	isSample := recordType == RecordSample
	if !isSample && !e.attr.SampleIDAll {
		return e, nil
	}
	if id := f.wordAt(raw, e.attr.idOffset(isSample, len(raw))); len(f.Attrs) > 1 && id != 0 {
		if e.attr = f.attrByID[id]; e.attr == nil {
			return e, fmt.Errorf("%w: it is damaged: a record belongs to event id %d, which the header lacks", ErrIncomplete, id)
		}
	}
	e.time = f.wordAt(raw, e.attr.timeOffset(isSample, len(raw)))
	return e, nil
}

// wordAt returns 0 outside the record's body.
func (f *File) wordAt(raw []byte, offset int) uint64 {
	if offset < HeaderSize || offset > len(raw) {
		return 0
	}
	c := f.cursor(raw[offset:])
	return c.U64()
}

// idOffset is the same for all events of a file, or 0 if records have no id.
func (a *Attr) idOffset(isSample bool, length int) int {
	switch {
	case a.SampleType&SampleIdentifier != 0 && isSample:
		return HeaderSize
	case a.SampleType&SampleIdentifier != 0:
		return length - 8
	case a.SampleType&SampleID == 0:
		return 0
	case isSample:
		return HeaderSize + a.size(SampleIP|SampleTID|SampleTime|SampleAddr)
	}
	return length - a.size(SampleID|SampleStreamID|SampleCPU)
}

func (a *Attr) timeOffset(isSample bool, length int) int {
	switch {
	case a.SampleType&SampleTime == 0:
		return 0
	case isSample:
		return HeaderSize + a.size(SampleIdentifier|SampleIP|SampleTID)
	}
	return length - a.size(trailerFields&^SampleTID)
}

// maxQueued bounds the records held for sorting where a file has no round markers, as after perf inject.
const maxQueued = 128 << 20

// queue holds copies of records until no earlier one can follow.
type queue struct {
	arena []byte
	// waiting is in arrival order, which is also that of the arena.
	waiting, ready []queued
}

type queued struct {
	time          uint64
	attr          *Attr
	start, length uint32
}

func (q *queue) add(e event) {
	q.waiting = append(q.waiting, queued{e.time, e.attr, uint32(len(q.arena)), uint32(len(e.raw))})
	q.arena = append(q.arena, e.raw...)
}

func (q *queue) full() bool { return len(q.arena)+64*len(q.waiting) > maxQueued }

func (q *queue) medianTime() uint64 {
	times := make([]uint64, len(q.waiting))
	for i, w := range q.waiting {
		times[i] = w.time
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// release emits the records up to a time, and drops all of them if emit fails.
func (q *queue) release(limit uint64, emit func(event) error) error {
	q.ready = q.ready[:0]
	later := q.waiting[:0]
	for _, w := range q.waiting {
		if w.time <= limit {
			q.ready = append(q.ready, w)
		} else {
			later = append(later, w)
		}
	}
	q.waiting = nil
	slices.SortFunc(q.ready, func(a, b queued) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Compare(a.start, b.start)
	})
	for _, r := range q.ready {
		if err := emit(event{r.time, r.attr, q.arena[r.start : r.start+r.length]}); err != nil {
			return err
		}
	}
	var end uint32
	for i, w := range later {
		copy(q.arena[end:], q.arena[w.start:w.start+w.length])
		later[i].start, end = end, end+w.length
	}
	q.waiting, q.arena = later, q.arena[:end]
	return nil
}

// sortRounds orders a single stream. perf empties one CPU's buffer after another and then marks the
// round, so at a marker nothing can follow that is older than the newest record of the round before.
func (p pass) sortRounds(emit func(event) error) error {
	var q queue
	var newest, settled uint64
	enqueue := func(e event) error {
		newest = max(newest, e.time)
		if q.add(e); q.full() {
			return q.release(q.medianTime(), emit)
		}
		return nil
	}
	err := p.walk(p.streams[0], func(recordType RecordType, raw []byte) error {
		if recordType != recordFinishedRound {
			return p.offer(recordType, raw, enqueue)
		}
		limit := settled
		settled = newest
		return q.release(limit, emit)
	})
	if err != nil && !errors.Is(err, ErrIncomplete) {
		return err
	}
	return cmp.Or(q.release(math.MaxUint64, emit), err)
}

// head is a stream with its next record.
type head struct {
	event
	index int
	next  func() (event, bool)
}

type heads []*head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h heads) Less(i, j int) bool {
	return h[i].time < h[j].time || h[i].time == h[j].time && h[i].index < h[j].index
}
func (h *heads) Push(x any) { *h = append(*h, x.(*head)) }
func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// merge orders the streams of a --threads folder. Each comes from one buffer, and so is in order itself.
func (p pass) merge(emit func(event) error) error {
	var open heads
	var failure error
	for index, data := range p.streams {
		next, stop := iter.Pull(p.events(data, &failure))
		defer stop()
		if first, ok := next(); ok {
			heap.Push(&open, &head{first, index, next})
		}
	}
	for len(open) > 0 {
		if err := emit(open[0].event); err != nil {
			return err
		}
		var ok bool
		if open[0].event, ok = open[0].next(); ok {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return failure
}

// events yields a stream's records in file order, and keeps the gravest error in failure.
func (p pass) events(data *io.SectionReader, failure *error) iter.Seq[event] {
	return func(yield func(event) bool) {
		accept := func(e event) error {
			if !yield(e) {
				return errStopped
			}
			return nil
		}
		err := p.walk(data, func(recordType RecordType, raw []byte) error { return p.offer(recordType, raw, accept) })
		if err != nil && (*failure == nil || errors.Is(*failure, ErrIncomplete)) {
			*failure = err
		}
	}
}
