package rawio

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReadAt(t *testing.T) {
	const far = 5 << 30
	f, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := f.WriteAt([]byte("far"), far); err != nil {
		t.Fatal(err)
	}
	file, b := NewFile(f), make([]byte, 8)
	if n, err := file.ReadAt(b, far); string(b[:n]) != "far" || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, %v", b[:n], err)
	}
	f.Close()
	if n, err := file.ReadAt(b, far); n != 0 || err == nil {
		t.Errorf("a closed file gave %d bytes, %v", n, err)
	}
}

func TestReceiveNeverWaits(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(ends[0])
	b := make([]byte, 8)
	if _, err := Receive(ends[0], b); !errors.Is(err, unix.EAGAIN) {
		t.Errorf("an empty socket gave %v", err)
	}
	_, _ = unix.Write(ends[1], []byte("last"))
	unix.Close(ends[1])
	for _, want := range []string{"last", ""} {
		if n, err := Receive(ends[0], b); string(b[:n]) != want || err != nil {
			t.Errorf("got %q, %v, want %q", b[:n], err, want)
		}
	}
}
