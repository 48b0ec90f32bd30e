//go:build linux

package procfs

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"jitlens/internal/testenv"
)

func TestProcessWithAnAwkwardName(t *testing.T) {
	const name = "a) 1 2 (b"
	program := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(testenv.Tool(t, "sh"), program); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, "-c", "echo; read line")
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = stdout.Read(make([]byte, 1))
	pid := int32(cmd.Process.Pid)
	p, err := Open(pid)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if _, ok := p.Usage(); !ok {
		t.Error("a running process has no usage")
	}
	if pages, ok := p.MappedPages(); !ok || pages < 16 {
		t.Errorf("%d pages are mapped, %v", pages, ok)
	}
	if p.ThreadName(pid) != name || p.ThreadCount() != 1 || !slices.Equal(p.Threads(), []int32{pid}) || p.InnerID(pid) != pid || !p.SharesFiles() {
		t.Errorf("%d threads, %v, named %q", p.ThreadCount(), p.Threads(), p.ThreadName(pid))
	}
	if s := p.status(pid); s.Name != name || s.Process != int(pid) || s.Parent != os.Getpid() || s.UID != os.Geteuid() || s.Threads != 1 {
		t.Errorf("got %+v", s)
	}

	stdin.Close()
	_ = cmd.Wait()
	_, mapped := p.MappedPages()
	if _, ok := p.Usage(); ok || mapped || len(p.Threads()) > 0 || len(p.Maps()) > 0 {
		t.Error("a process that has gone still answers")
	}
}
