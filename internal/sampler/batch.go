//go:build linux

package sampler

import (
	"sync"
	"unsafe"
)

const (
	chunkSize = 256 << 10
	// maxChunks bounds a batch while its taker is busy. Later samples are counted as lost.
	maxChunks = 192
)

// spareChunks saves a batch that is larger than the last from allocating, and lets the memory of a burst go.
var spareChunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// Batch holds the samples that were moved out of the rings since the batch before it.
type Batch struct {
	// Samples is in time order for each CPU, but not across them.
	Samples []Sample
	// Lost counts the samples for which a ring, or the batch, had no room.
	Lost uint64

	// throttled counts how often the kernel paused an event until its next tick, losing samples uncounted.
	throttled uint64
	chunks    [][]byte
	filled    int
}

// add copies a sample, with the memory that it refers to.
func (b *Batch) add(s Sample) {
	if b.filled < len(b.chunks) && chunkSize-len(b.chunks[b.filled]) < len(s.Stack) {
		b.filled++
	}
	if b.filled == maxChunks || len(b.Samples) >= maxChunks*chunkSize/int(unsafe.Sizeof(s)) {
		b.Lost++
		return
	}
	if b.filled == len(b.chunks) {
		b.chunks = append(b.chunks, spareChunks.Get().(*[chunkSize]byte)[:0])
	}
	chunk := append(b.chunks[b.filled], s.Stack...)
	s.Stack, b.chunks[b.filled] = chunk[len(chunk)-len(s.Stack):], chunk
	b.Samples = append(b.Samples, s)
}

func (b *Batch) reset() {
	for _, chunk := range b.chunks {
		spareChunks.Put((*[chunkSize]byte)(chunk[:chunkSize]))
	}
	clear(b.Samples)
	clear(b.chunks)
	*b = Batch{Samples: b.Samples[:0], chunks: b.chunks[:0]}
}
