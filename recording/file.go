package recording

import (
	"encoding/binary"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

const (
	magic         = "JITLENSR"
	formatVersion = 1
)

// A file is a sequence of chunks, each compressed alone so that all cores can share the work.
// Each holds the next rows of one table. The bulk, which only listings need, comes last.
type chunkKind uint32

const (
	chunkInfo chunkKind = iota + 1
	chunkProcesses
	chunkThreads
	chunkClasses
	chunkMethods
	chunkCode
	chunkSymbols
	chunkFrames
	chunkStacks
	chunkSamples
	chunkEnd
	chunkInferences
	chunkPools
	chunkCodeDetails
)

func (k chunkKind) isBulk() bool { return k == chunkPools || k == chunkCodeDetails }

// MaxSize is the most that a recording may hold once it is decompressed.
const MaxSize = 2<<30 - 1

// A real recording expands about four times. A chunk whose bytes, or whose rows in memory, are far
// larger is refused before they are allocated.
const (
	maxExpansion    = 32
	alwaysAllowed   = 32 << 20
	chunkHeaderSize = 12
)

var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

type chunk struct {
	kind   chunkKind
	encode func(*encoder)
}

// Write writes the recording as a .jlr file.
func (r *Recording) Write(w io.Writer) error {
	chunks := r.chunks()
	stored := make([][]byte, len(chunks))
	scratch := sync.Pool{New: func() any { return &encoder{bytes: make([]byte, 0, 4<<20)} }}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range chunks {
		group.Go(func() error {
			e := scratch.Get().(*encoder)
			defer scratch.Put(e)
			*e = encoder{bytes: e.bytes[:0]}
			c.encode(e)
			stored[i] = packChunk(c.kind, e)
			return nil
		})
	}
	_ = group.Wait()
	for _, part := range slices.Insert(stored, 0, binary.LittleEndian.AppendUint32([]byte(magic), formatVersion)) {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func packChunk(kind chunkKind, e *encoder) []byte {
	content := e.bytes
	b := compressor().EncodeAll(content, make([]byte, chunkHeaderSize, chunkHeaderSize+len(content)/3))
	// Whatever we write must open, so a chunk that shrinks suspiciously well is padded.
	if padding := max(len(content), e.memory)/maxExpansion - len(b); padding > 0 {
		b, _ = (&zstd.Header{Skippable: true, SkippableSize: uint32(padding)}).AppendTo(b)
		b = append(b, make([]byte, padding)...)
	}
	binary.LittleEndian.PutUint32(b, uint32(kind))
	binary.LittleEndian.PutUint32(b[4:], uint32(len(b)-chunkHeaderSize))
	binary.LittleEndian.PutUint32(b[8:], uint32(len(content)))
	return b
}
