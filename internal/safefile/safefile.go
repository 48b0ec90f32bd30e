// Package safefile writes output files so that a failure never costs the user the previous one.
package safefile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write creates path from what write produces. An existing file is replaced only once the new one
// is whole, and is kept as path.old. A device or pipe, such as /dev/stdout, is written in place.
func Write(path string, write func(io.Writer) error) error {
	if err := replace(path, write); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func replace(path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fill(path, 0, write)
	}
	temp := filepath.Join(filepath.Dir(path), ".jitlens-"+rand.Text())
	defer func() { _ = os.Remove(temp) }()
	if err := fill(temp, os.O_CREATE|os.O_EXCL, write); err != nil {
		return err
	}
	if err := os.Rename(path, path+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(temp, path)
}

func fill(path string, flags int, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o666)
	if err != nil {
		return errors.Unwrap(err) // The temporary name would only confuse.
	}
	buffered := bufio.NewWriterSize(file, 1<<16)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Close())
}
