package recording

import (
	"encoding/binary"
	"iter"
	"time"

	"jitlens/internal/wire"
)

// Sample is one observation of one thread.
type Sample struct {
	// Time counts from Info.Start.
	Time   time.Duration
	Thread int32
	Stack  int32
	Event  int32
	// Weight is in the event's unit.
	Weight uint64
}

// samplesPerChunk bounds what a reader loses to a cut file.
const samplesPerChunk = 1 << 16

// SampleLog holds samples in the order they were added, which is close to time order.
// It keeps them encoded, at about eight bytes each. The zero value is empty.
type SampleLog struct {
	chunks [][]byte
	count  int
	inLast int
	last   Sample
}

// Len returns the number of samples.
func (l *SampleLog) Len() int { return l.count }

// Add appends a sample. Its time is kept to the microsecond.
func (l *SampleLog) Add(s Sample) {
	if l.inLast%samplesPerChunk == 0 {
		l.chunks = append(l.chunks, nil)
		l.inLast, l.last = 0, Sample{}
	}
	b := l.chunks[len(l.chunks)-1]
	b = binary.AppendVarint(b, s.Time.Microseconds()-l.last.Time.Microseconds())
	b = binary.AppendUvarint(b, uint64(s.Thread))
	b = binary.AppendVarint(b, int64(s.Stack-l.last.Stack))
	b = binary.AppendUvarint(b, uint64(s.Event))
	b = binary.AppendVarint(b, int64(s.Weight-l.last.Weight))
	l.chunks[len(l.chunks)-1] = b
	l.count++
	l.inLast++
	l.last = s
}

// All yields every sample.
func (l *SampleLog) All() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		for _, chunk := range l.chunks {
			var s Sample
			for c := wire.NewCursor(chunk); c.Len() > 0; {
				s.advance(&c)
				if !yield(s) {
					return
				}
			}
		}
	}
}

// advance turns s into the sample that follows it in a chunk.
func (s *Sample) advance(c *wire.Cursor) {
	s.Time += time.Duration(c.Varint()) * time.Microsecond
	s.Thread = int32(c.Uvarint())
	s.Stack += int32(c.Varint())
	s.Event = int32(c.Uvarint())
	s.Weight += uint64(c.Varint())
}
