//go:build linux

package live

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"jitlens/agent"
	"jitlens/internal/procfs"
)

// Command is a launched command, with the probe in every JVM that it starts.
type Command struct {
	cmd      *exec.Cmd
	folder   string
	listener *agent.Listener
	signals  chan os.Signal
	done     chan struct{}
}

// Launch starts cmd and profiles every JVM below it. Until Wait returns, the signals that would end
// jitlens go to the command instead. The command may outlive the profiler.
func (p *Profiler) Launch(cmd *exec.Cmd) (*Command, error) {
	var err error
	c := &Command{cmd: cmd, signals: make(chan os.Signal, 8), done: make(chan struct{})}
	if c.folder, err = os.MkdirTemp(socketParent(), "jitlens-"); err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that you may write", err)
	}
	socket := filepath.Join(c.folder, "probe")
	library, err := installProbe(c.folder)
	if err == nil {
		c.listener, err = agent.Listen(socket)
	}
	if err == nil && os.Geteuid() == 0 {
		// The command may change user. accept turns away the other users' JVMs that are not below it.
		err = errors.Join(os.Chmod(c.folder, 0o711), os.Chmod(socket, 0o666))
	}
	if err != nil {
		_ = os.RemoveAll(c.folder)
		return nil, err
	}
	cmd.Env = withToolOption(cmd.Environ(), "-agentpath:"+library+"=hold,connect="+agent.OptionValue(socket))
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGPIPE} {
		if !signal.Ignored(s) { // As under nohup, which the command inherits.
			signal.Notify(c.signals, s)
		}
	}
	if err := cmd.Start(); err != nil {
		c.release()
		return nil, err
	}
	go p.accept(c.listener)
	go c.forwardSignals()
	go func() {
		_ = cmd.Wait()
		close(c.done)
	}()
	return c, nil
}

// installProbe falls back on a temporary folder for a user without a home, as in many containers.
// A JVM does not start if it cannot map its agent, so a mount with noexec will not do.
func installProbe(temporary string) (string, error) {
	path, err := agent.InstallProbe()
	if err == nil && unix.Access(path, unix.X_OK) == nil {
		return path, nil
	}
	name, content, err := agent.Library(runtime.GOARCH)
	if err != nil {
		return "", err
	}
	path = filepath.Join(temporary, name)
	if os.WriteFile(path, content, 0o755) != nil || unix.Access(path, unix.X_OK) != nil || strings.Contains(path, "=") {
		return "", errors.New("found no place for the probe; set XDG_DATA_HOME to a folder that you can write and run programs from")
	}
	return path, nil
}

// socketParent returns a folder whose path is absolute and leaves room in a socket's 107 bytes.
func socketParent() string {
	if folder := os.TempDir(); filepath.IsAbs(folder) && len(folder) <= 64 {
		return folder
	}
	return "/tmp"
}

// withToolOption adds an option to JAVA_TOOL_OPTIONS, which the JVM splits at spaces outside quotes.
func withToolOption(environment []string, option string) []string {
	const name = "JAVA_TOOL_OPTIONS="
	if strings.ContainsAny(option, " \t\n\v\f\r'\"") {
		option = `"` + strings.ReplaceAll(option, `"`, `"'"'"`) + `"`
	}
	own := ""
	for _, entry := range environment {
		if value, ok := strings.CutPrefix(entry, name); ok {
			own = value
		}
	}
	return append(environment, name+strings.TrimSpace(option+" "+own)) // The last entry of a name counts.
}

// acceptPause keeps a lasting failure, such as a lack of descriptors, from taking a core.
const acceptPause = 10 * time.Millisecond

func (p *Profiler) accept(listener *agent.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			p.note(fmt.Sprintf("A JVM is left out: %v.", err))
			time.Sleep(acceptPause)
			continue
		}
		if conn.UID != os.Geteuid() && !procfs.Descends(conn.PID, os.Getpid()) {
			p.note(fmt.Sprintf("A JVM is left out: pid %d runs as another user, and not below the command.", conn.PID))
			_ = conn.Close()
			continue
		}
		go func() {
			if _, err := p.Add(conn); err != nil && !errors.Is(err, errClosed) {
				p.note(fmt.Sprintf("A JVM is left out: %v.", err))
			}
		}()
	}
}

func (c *Command) forwardSignals() {
	for s := range c.signals {
		switch {
		case s == unix.SIGPIPE: // Our own stderr is closed, which must not cost the profile.
		case (s == unix.SIGINT || s == unix.SIGQUIT) && InForeground(): // The terminal tells the command too.
		default:
			_ = c.cmd.Process.Signal(s)
		}
	}
}

// InForeground reports whether jitlens is in the foreground of a terminal.
func InForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// Done is closed when the command has exited.
func (c *Command) Done() <-chan struct{} { return c.done }

// Wait waits for the command and returns its exit status as a shell would. Call it once.
func (c *Command) Wait() int {
	<-c.done
	c.release()
	status := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (c *Command) release() {
	signal.Stop(c.signals)
	close(c.signals)
	c.listener.Close()
	_ = os.Remove(c.folder) // It stays if it holds the probe, without which a daemon's later JVMs would not start.
}
