package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"jitlens/internal/wire"
)

const (
	magic         = "JITLENSR"
	formatVersion = 1
)

// A file is a sequence of chunks, each compressed alone so that all cores can share the work.
// Each holds the next rows of one table.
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
)

// MaxSize is the most that a recording may hold once it is decompressed.
const MaxSize = 2<<30 - 1

// A real recording expands about four times. One that expands far more is refused before it is read.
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
	scratch := sync.Pool{New: func() any { return &encoder{make([]byte, 0, 4<<20)} }}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range chunks {
		group.Go(func() error {
			e := scratch.Get().(*encoder)
			defer scratch.Put(e)
			e.bytes = e.bytes[:0]
			c.encode(e)
			stored[i] = packChunk(c.kind, e.bytes)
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

func packChunk(kind chunkKind, content []byte) []byte {
	b := compressor().EncodeAll(content, make([]byte, chunkHeaderSize, chunkHeaderSize+len(content)/3))
	// Whatever we write must open, so a chunk that shrinks suspiciously well is padded.
	if padding := len(content)/maxExpansion - len(b); padding > 0 {
		b, _ = (&zstd.Header{Skippable: true, SkippableSize: uint32(padding)}).AppendTo(b)
		b = append(b, make([]byte, padding)...)
	}
	binary.LittleEndian.PutUint32(b, uint32(kind))
	binary.LittleEndian.PutUint32(b[4:], uint32(len(b)-chunkHeaderSize))
	binary.LittleEndian.PutUint32(b[8:], uint32(len(content)))
	return b
}

// Open reads a .jlr file.
func Open(path string) (*Recording, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// ErrNotRecording reports a file of another kind.
var ErrNotRecording = errors.New("not a jitlens recording; give the .jlr file that jitlens record or jitlens import wrote")

// Parse decodes the content of a .jlr file. Of one that is cut among its samples it returns
// the whole chunks, with a note in Info.
func Parse(file []byte) (*Recording, error) {
	c := wire.NewCursor(file)
	if string(c.Bytes(len(magic))) != magic {
		return nil, ErrNotRecording
	}
	if version := c.U32(); version > formatVersion {
		return nil, fmt.Errorf("the recording has format version %d; open it with a newer jitlens", version)
	}
	parts, whole, err := decodeChunks(&c, min(MaxSize, alwaysAllowed+maxExpansion*uint64(len(file))))
	if err != nil {
		return nil, fmt.Errorf("the recording is damaged: %w; copy it again", err)
	}
	r := join(parts)
	if !whole && r.Samples.Len() == 0 {
		return nil, errors.New("the recording is cut short before its first samples; copy it again")
	}
	if !whole {
		r.Info.Notes = append(r.Info.Notes, "The recording's file is cut short, so its later samples may be missing.")
	}
	if err := r.check(); err != nil {
		return nil, fmt.Errorf("the recording is damaged: %w; copy it again", err)
	}
	return r, nil
}

// decodeChunks decodes each chunk into a recording of its own.
func decodeChunks(c *wire.Cursor, budget uint64) (parts []*Recording, whole bool, err error) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for !whole {
		kind, storedSize, size := chunkKind(c.U32()), c.U32(), c.U32()
		stored := c.Bytes(c.Fit(uint64(storedSize), 1))
		if c.Err() != nil {
			break
		}
		cost := uint64(size) + 512 // Empty chunks are not free either.
		if cost > budget {
			return nil, false, errors.Join(errors.New("it claims to hold more than a file of its size can"), group.Wait())
		}
		budget -= cost
		part := new(Recording)
		parts, whole = append(parts, part), kind == chunkEnd
		group.Go(func() error {
			content, err := decompressor().DecodeAll(stored, make([]byte, 0, size))
			if len(content) != int(size) || err != nil {
				return errors.Join(errors.New("a chunk does not decompress"), err)
			}
			return part.decodeChunk(kind, content)
		})
	}
	return parts, whole, group.Wait()
}
