package retransform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"jitlens/internal/classfile"
)

// maxOutput bounds a command's new class and its extra classes together.
const maxOutput = 32 << 20

var errTooMuchOutput = fmt.Errorf("it produced more than %d MB of classes", maxOutput>>20)

// Command is a Transformer that runs a shell command for each class.
//
// The command reads the class file on stdin and writes the new one to stdout, or nothing to leave it.
// Its environment has JITLENS_CLASS, such as com.acme.Cart; JITLENS_LOADER; JITLENS_METHODS, with a
// line such as total(I)J for each hot method; and JITLENS_EXTRA, an empty folder for extra classes.
type Command struct {
	Line string
	// Stderr receives what the command prints there.
	Stderr io.Writer
}

// Transform implements Transformer.
func (c Command) Transform(ctx context.Context, class Class) (Change, error) {
	extraDir, err := os.MkdirTemp("", "jitlens-extra-")
	if err != nil {
		return Change{}, err
	}
	defer func() { _ = os.RemoveAll(extraDir) }()
	methods := make([]string, len(class.Hot))
	for i, method := range class.Hot {
		methods[i] = method.Name + method.Descriptor
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	output := boundedBuffer{overflow: stop}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.Line)
	cmd.Env = append(os.Environ(), "JITLENS_CLASS="+classfile.JavaName(class.Name), "JITLENS_LOADER="+class.Loader,
		"JITLENS_METHODS="+strings.Join(methods, "\n"), "JITLENS_EXTRA="+extraDir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(class.Bytes), &output, c.Stderr
	// In a group of its own, a command that hangs can be ended together with its children.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // A daemon that it started may keep the pipes open.
	if err := cmd.Run(); ctx.Err() != nil {
		return Change{}, context.Cause(ctx)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return Change{}, err
	}
	extra, err := readExtraClasses(extraDir, maxOutput-int64(len(output.data)))
	return Change{output.data, extra}, err
}

type boundedBuffer struct {
	data     []byte
	overflow context.CancelCauseFunc
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxOutput {
		b.overflow(errTooMuchOutput)
		return 0, errTooMuchOutput
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

func readExtraClasses(dir string, room int64) (classes [][]byte, err error) {
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".class" {
			return err
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		if room -= info.Size(); room < 0 {
			return errTooMuchOutput
		}
		class, err := os.ReadFile(path)
		classes = append(classes, class)
		return err
	})
	return classes, err
}
