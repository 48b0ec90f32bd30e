//go:build linux

package integration

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"jitlens/internal/testenv"
	"jitlens/recording"
)

func recordEachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	for _, engine := range []string{"perf", "timer"} {
		t.Run(engine, func(t *testing.T) { test(t, engine) })
	}
}

// recordBurn returns the command line that runs Burn.java. Arguments with a dash go to the JVM.
func recordBurn(t *testing.T, args ...string) []string {
	line := []string{testenv.NewestJDK(t).Java(), "-cp", testenv.Compile(t, "testdata/record/Burn.java")}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		line, args = append(line, args[0]), args[1:]
	}
	return append(append(line, "Burn"), args...)
}

// recordRun is a program that runs as an ordinary user with default limits, in a folder of its own.
type recordRun struct {
	t      *testing.T
	dir    string
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
}

func recordPrepare(t *testing.T, line ...string) *recordRun {
	dir, err := os.MkdirTemp("", "record a b") // The probe's path, under this home, has spaces.
	if err == nil {
		err = os.Chmod(dir, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	limits := []string{"--nofile=1024:4096", "--memlock=8388608", "--core=0"}
	r := &recordRun{t: t, dir: dir, cmd: testenv.Command(t, dir, testenv.Tool(t, "prlimit"), append(limits, line...)...)}
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Getuid() == 0 {
		r.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: recordUser, Gid: recordUser}
	}
	r.cmd.Stderr, r.cmd.WaitDelay = &r.stderr, time.Minute
	r.cmd.Cancel = func() error { return syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) }
	return r
}

const recordUser = 54321

// recordCommand prepares jitlens record with flags, which are split at spaces, on a command.
func recordCommand(t *testing.T, flags string, command ...string) *recordRun {
	line := append([]string{testenv.Jitlens(t), "record"}, strings.Fields(flags)...)
	if len(command) > 0 {
		line = append(append(line, "--"), command...)
	}
	return recordPrepare(t, line...)
}

func (r *recordRun) start() *recordRun {
	r.t.Helper()
	r.check(r.launch())
	return r
}

func (r *recordRun) launch() error {
	stdin, childIn, err := os.Pipe()
	if err != nil {
		return err
	}
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	defer childOut.Close()
	r.t.Cleanup(func() { childIn.Close(); stdout.Close() })
	r.cmd.Stdin, r.cmd.Stdout, r.stdin, r.stdout = stdin, childOut, childIn, bufio.NewReader(stdout)
	return r.cmd.Start()
}

// startWithout starts the program under a filter that refuses system calls, as Docker's does.
func (r *recordRun) startWithout(calls ...uint32) *recordRun {
	r.t.Helper()
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The filter stays on this thread, which ends with the goroutine.
		program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
			err = errno
		}
		started <- errors.Join(err, r.launch())
	}()
	r.check(<-started)
	return r
}

func (r *recordRun) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// ready waits for Burn to reach a "ready" step, and returns its pid.
func (r *recordRun) ready() (pid int) {
	r.t.Helper()
	for {
		line, err := r.stdout.ReadString('\n')
		if err != nil {
			r.t.Fatalf("the JVM ended early: %v\n%s", r.cmd.Wait(), &r.stderr)
		}
		if _, err := fmt.Sscanf(line, "ready %d", &pid); err == nil {
			return pid
		}
	}
}

func (r *recordRun) resume() {
	r.t.Helper()
	_, err := io.WriteString(r.stdin, "\n")
	r.check(err)
}

func (r *recordRun) signal(signal syscall.Signal) {
	r.t.Helper()
	r.check(r.cmd.Process.Signal(signal))
}

// wait returns the rest of the program's output once it has ended with a status.
func (r *recordRun) wait(status int) string {
	r.t.Helper()
	rest, _ := io.ReadAll(r.stdout)
	if err := r.cmd.Wait(); r.cmd.ProcessState.ExitCode() != status {
		r.t.Fatalf("want exit status %d, got %v\n%s%s", status, err, rest, &r.stderr)
	}
	return string(rest)
}

// recordDone is Burn's last line when it has computed rightly.
const recordDone = "done 1ca2f2b113778554\n"

// finish waits for Burn to succeed, and returns the recording.
func (r *recordRun) finish() *recording.Recording {
	r.t.Helper()
	if out := r.wait(0); !strings.HasSuffix(out, recordDone) {
		r.t.Fatalf("the JVM printed %q\n%s", out, &r.stderr)
	}
	return r.recording()
}

func (r *recordRun) recording() *recording.Recording {
	r.t.Helper()
	rec, err := recording.Open(filepath.Join(r.dir, "jitlens.jlr"))
	if err != nil {
		r.t.Fatalf("%v\n%s", err, &r.stderr)
	}
	return rec
}

func (r *recordRun) wantMessage(text string) {
	r.t.Helper()
	if !strings.Contains(r.stderr.String(), text) {
		r.t.Errorf("want %q on stderr, got:\n%s", text, &r.stderr)
	}
}

// recordWeight adds up the samples of the threads whose name starts with prefix.
func recordWeight(rec *recording.Recording, prefix string) (total time.Duration) {
	for s := range rec.Samples.All() {
		if strings.HasPrefix(rec.Threads[s.Thread].Name, prefix) {
			total += time.Duration(s.Weight)
		}
	}
	return total
}

func recordWantNear(t *testing.T, what string, got, want time.Duration, tolerance float64) {
	t.Helper()
	if off := float64(got)/float64(want) - 1; off < -tolerance || off > tolerance {
		t.Errorf("%s: got %v, want %v to within %.0f%%", what, got, want, 100*tolerance)
	} else {
		t.Logf("%s: got %v of %v (%+.1f%%)", what, got, want, 100*off)
	}
}
