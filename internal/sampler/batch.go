//go:build linux

package sampler

import "unsafe"

const (
	chunkSize = 256 << 10
	// maxChunks bounds a batch while its taker is busy. Later samples are counted as lost.
	maxChunks = 192
)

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
		b.chunks = append(b.chunks, make([]byte, 0, chunkSize))
	}
	chunk := append(b.chunks[b.filled], s.Stack...)
	s.Stack, b.chunks[b.filled] = chunk[len(chunk)-len(s.Stack):], chunk
	b.Samples = append(b.Samples, s)
}

// reset keeps most of the memory for the next use, and so gives that of a burst back by and by.
func (b *Batch) reset() {
	clear(b.Samples)
	kept := min(len(b.chunks), max(b.filled+1, len(b.chunks)*7/8))
	clear(b.chunks[kept:])
	*b = Batch{Samples: b.Samples[:0], chunks: b.chunks[:kept]}
	for i := range b.chunks {
		b.chunks[i] = b.chunks[i][:0]
	}
}
