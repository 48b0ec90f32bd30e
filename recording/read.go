package recording

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"jitlens/internal/wire"
)

// Open reads a .jlr file.
func Open(path string) (*Recording, error) { return OpenOutline(path, "") }

// OpenOutline reads what it takes to name every frame, which is about a seventh of a file. The
// result lacks all machine code, the PC records and scopes that no frame is charged to, and the
// constant pools of classes that have a source file. Unless the file's Inferences are by the given
// build, it reads everything, so that they can be made afresh.
func OpenOutline(path, build string) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := read(file, build)
	if errors.Is(err, syscall.EISDIR) {
		err = ErrNotRecording
	}
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, err
}

// ErrNotRecording reports a file of another kind.
var ErrNotRecording = errors.New("not a jitlens recording; give the .jlr file that jitlens record or jitlens import wrote")

// Parse decodes the content of a .jlr file. Of one that is cut after its first samples it returns
// the whole chunks, with a note in Info.
func Parse(file []byte) (*Recording, error) { return read(bytes.NewReader(file), "") }

func read(in io.Reader, build string) (*Recording, error) {
	f := chunkReader{in: in, build: build}
	header := wire.NewCursor(f.next(len(magic) + 4))
	if string(header.Bytes(len(magic))) != magic {
		return nil, cmp.Or(f.err, ErrNotRecording)
	}
	if version := header.U32(); version > formatVersion {
		return nil, fmt.Errorf("the recording has format version %d; open it with a newer jitlens", version)
	}
	whole, err := f.decodeAll()
	if f.err != nil {
		return nil, f.err
	}
	if err != nil {
		return nil, damaged(err)
	}
	r := join(f.parts)
	r.Inferences.Irreplaceable = !whole && r.Inferences.By != ""
	switch {
	case whole:
	case r.Samples.Len() == 0:
		return nil, errors.New("the recording is cut short before its first samples; copy it again")
	case f.inBulk:
		r.Info.Notes = append(r.Info.Notes, "The recording's file is cut short, so listings lack some machine code and constants.")
	default:
		r.Info.Notes = append(r.Info.Notes, "The recording's file is cut short, so it has no machine code, and its later samples may be missing.")
	}
	if err := cmp.Or(r.addBulk(f.parts), r.check()); err != nil {
		return nil, damaged(err)
	}
	return r, nil
}

var errTooDense = errors.New("it claims to hold more than a file of its size can")

func damaged(cause error) error {
	return fmt.Errorf("the recording is damaged: %w; copy it again", cause)
}

// chunkReader decodes each chunk into a part of its own.
type chunkReader struct {
	in io.Reader
	// build, if set, is the one whose inferences leave the bulk unread.
	build  string
	parts  []*part
	inBulk bool
	// stored and plain count the bytes so far, before and after decompression.
	stored, plain uint64
	err           error
}

// next returns fewer bytes where the file ends. It allocates little more than the file has.
func (f *chunkReader) next(size int) []byte {
	const usual = 4 << 20
	b := bytes.NewBuffer(make([]byte, 0, min(size, usual)+bytes.MinRead))
	_, err := b.ReadFrom(io.LimitReader(f.in, int64(size)))
	f.err, f.stored = cmp.Or(f.err, err), f.stored+uint64(b.Len())
	return b.Bytes()
}

// decodeAll reports whether it came to all that was wanted.
func (f *chunkReader) decodeAll() (whole bool, err error) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for !whole {
		header := wire.NewCursor(f.next(chunkHeaderSize))
		kind, storedSize, size := chunkKind(header.U32()), int(min(header.U32(), MaxSize)), header.U32()
		if kind.isBulk() && !f.inBulk && f.build != "" {
			if err := group.Wait(); err != nil || slices.ContainsFunc(f.parts, func(p *part) bool { return p.Inferences.By == f.build }) {
				return true, err
			}
		}
		f.inBulk = f.inBulk || kind.isBulk()
		stored := f.next(storedSize)
		if header.Err() != nil || len(stored) < storedSize {
			break
		}
		// Empty chunks are not free either.
		if f.plain += uint64(size) + 512; f.plain > min(MaxSize, alwaysAllowed+maxExpansion*f.stored) {
			return false, errors.Join(errTooDense, group.Wait())
		}
		p := new(part)
		f.parts, whole = append(f.parts, p), kind == chunkEnd
		group.Go(func() error {
			content, err := decompressor().DecodeAll(stored, make([]byte, 0, size))
			if len(content) != int(size) || err != nil {
				return errors.Join(errors.New("a chunk does not decompress"), err)
			}
			return p.decodeChunk(kind, content, maxExpansion*int64(chunkHeaderSize+storedSize+1))
		})
	}
	return whole, group.Wait()
}
