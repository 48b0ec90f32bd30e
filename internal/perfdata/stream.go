package perfdata

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"jitlens/internal/wire"
)

// framer splits bytes into records.
type framer struct {
	in        *bufio.Reader
	bigEndian bool
	offset    uint64
}

// framerBuffer holds the largest record twice.
const framerBuffer = 128 << 10

func (f *File) newFramer(data *io.SectionReader) *framer {
	return &framer{in: bufio.NewReaderSize(io.NewSectionReader(data, 0, data.Size()), framerBuffer), bigEndian: f.bigEndian}
}

// next returns a record that is valid until the next call, or io.EOF after the last.
func (f *framer) next() (RecordType, []byte, error) {
	header, err := f.in.Peek(HeaderSize)
	if err != nil {
		if len(header) == 0 {
			return 0, nil, err
		}
		return 0, nil, f.cut(err)
	}
	c := wire.NewOrderedCursor(header, f.bigEndian)
	recordType, _, size := RecordType(c.U32()), c.U16(), int(c.U16())
	if size < HeaderSize {
		return 0, nil, fmt.Errorf("%w: it is damaged after %d bytes of records", ErrIncomplete, f.offset)
	}
	raw, err := f.in.Peek(size)
	if err != nil {
		return 0, nil, f.cut(err)
	}
	// Two types are followed by data that their size leaves out.
	var trailing uint64
	switch c = wire.NewOrderedCursor(raw[HeaderSize:], f.bigEndian); recordType {
	case recordTracingData:
		trailing = uint64(c.U32())
	case recordAuxtrace:
		trailing = min(c.U64(), 1<<62)
	}
	_, _ = f.in.Discard(size)
	if trailing > 0 {
		if _, err := io.CopyN(io.Discard, f.in, int64(trailing)); err != nil {
			return 0, nil, f.cut(err)
		}
	}
	f.offset += uint64(size) + trailing
	return recordType, raw, nil
}

func (f *framer) cut(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it is cut after %d bytes of records", ErrIncomplete, f.offset)
	}
	return err
}

// A visitor sees a stream's records in file order. Its error ends the walk.
type visitor func(recordType RecordType, raw []byte) error

// walk shows visit each record of a stream, with the compressed ones replaced by their content.
func (f *File) walk(data *io.SectionReader, visit visitor) error {
	source := &compressedSource{outer: f.newFramer(data), visit: visit}
	if source.fill(); source.err == nil {
		if err := f.inflate(source); err != nil {
			return err
		}
	}
	if errors.Is(source.err, io.EOF) {
		return nil
	}
	return source.err
}

// compressedSource joins the compressed records into the one zstd stream that they are.
// The decoder asks for more only once its output is used up, so the plain records that are met
// on the way are visited in their turn.
type compressedSource struct {
	outer   *framer
	visit   visitor
	payload []byte
	total   uint64
	err     error
}

func (s *compressedSource) fill() {
	for len(s.payload) == 0 && s.err == nil {
		recordType, raw, err := s.outer.next()
		switch {
		case err != nil:
			s.err = err
		case recordType == recordCompressed:
			s.payload = raw[HeaderSize:]
		case recordType == recordCompressed2:
			c := wire.NewOrderedCursor(raw[HeaderSize:], s.outer.bigEndian)
			s.payload = c.Bytes(c.Fit(c.U64(), 1))
		default:
			s.err = s.visit(recordType, raw)
		}
	}
}

func (s *compressedSource) Read(p []byte) (int, error) {
	if s.fill(); s.err != nil {
		return 0, io.EOF
	}
	n := copy(p, s.payload)
	s.payload = s.payload[n:]
	s.total += uint64(n)
	return n, nil
}

// inflated turns the end of perf's zstd frame, which it never closes, into a plain end.
type inflated struct {
	decoder *zstd.Decoder
	source  *compressedSource
	total   uint64
}

func (i *inflated) Read(p []byte) (int, error) {
	n, err := i.decoder.Read(p)
	i.total += uint64(n)
	switch {
	case i.total > inflationAllowance+maxInflation*i.source.total:
		return 0, errInflation
	case err == nil:
		return n, nil
	case i.source.err != nil:
		return n, io.EOF
	}
	return n, fmt.Errorf("%w: its compressed data is damaged: %w", ErrIncomplete, err)
}

const (
	// maxInflation is far above what stack copies, which are mostly padding, reach.
	maxInflation       = 8192
	inflationAllowance = 64 << 20
	// recordCost is charged for each record, since a real one has at least a time of its own.
	recordCost = 2048
	// maxWindow is that of zstd's highest level.
	maxWindow = 128 << 20
)

var errInflation = errors.New("the compressed data expands further than any real recording does")

func (f *File) inflate(source *compressedSource) error {
	decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer decoder.Close()
	content := &inflated{decoder: decoder, source: source}
	inner := &framer{in: bufio.NewReaderSize(content, framerBuffer), bigEndian: f.bigEndian}
	for {
		recordType, raw, err := inner.next()
		if err == nil {
			content.total += recordCost
			err = source.visit(recordType, raw)
		}
		if errors.Is(err, io.EOF) || source.err != nil && !errors.Is(source.err, io.EOF) {
			return nil // The source's own error says more.
		}
		if err != nil {
			return err
		}
	}
}
