package attach

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The holder is a jitlens process in the background that keeps a session open and writes the perf
// files. Its command line is its only record, so nothing goes stale when it is killed.
func holderArgs(pid int) []string { return []string{"jitlens", "agent", "hold", strconv.Itoa(pid)} }

// holderReport is the one message that a holder prints.
type holderReport struct {
	Files PerfFiles
	Error string
}

// StartPerfFiles starts a holder for a JVM, and returns once the files hold its existing code.
// The running program must pass the arguments "agent hold PID" to [Hold].
func StartPerfFiles(pid int, options PerfOptions) (PerfFiles, error) {
	request, err := json.Marshal(options)
	if err != nil {
		return PerfFiles{}, err
	}
	program, err := os.Executable()
	if err != nil {
		return PerfFiles{}, err
	}
	holder := &exec.Cmd{Path: program, Args: holderArgs(pid), Dir: "/", Stdin: bytes.NewReader(request), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	printed, err := holder.StdoutPipe()
	if err != nil {
		return PerfFiles{}, err
	}
	if err := holder.Start(); err != nil {
		return PerfFiles{}, err
	}
	var report holderReport
	if err := json.NewDecoder(printed).Decode(&report); err != nil {
		return PerfFiles{}, attachError(pid, fmt.Errorf("the background process ended early: %w", errors.Join(err, holder.Wait())))
	}
	go func() { _ = holder.Wait() }()
	if report.Error != "" {
		return PerfFiles{}, attachError(pid, errors.New(report.Error))
	}
	return report.Files, nil
}

// Hold is the whole life of a holder.
func Hold(pid int) error {
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	var options PerfOptions
	if err := json.NewDecoder(os.Stdin).Decode(&options); err != nil {
		return errors.New("only jitlens agent attach runs this command")
	}
	var once sync.Once
	// If whoever started us has been interrupted, the write ends this process, and so detaches.
	send := func(report holderReport) { once.Do(func() { _ = json.NewEncoder(os.Stdout).Encode(report) }) }
	err := writePerfFiles(ctx, pid, options, func(files PerfFiles) { send(holderReport{Files: files}) })
	if err != nil {
		send(holderReport{Error: err.Error()})
	}
	return err
}

// StopPerfFiles ends a JVM's holder, and returns once the files are whole and the probe is off.
func StopPerfFiles(ctx context.Context, pid int) error {
	if err := stopHolder(ctx, pid); err != nil {
		return fmt.Errorf("detach from pid %d: %w", pid, err)
	}
	return nil
}

func stopHolder(ctx context.Context, pid int) error {
	target, err := openProcess(pid)
	if err != nil {
		return err
	}
	defer target.dir.Close()
	holder, err := findHolder(target)
	if err != nil {
		return err
	}
	defer holder.dir.Close()
	if err := holder.signal(unix.SIGTERM); err != nil {
		return target.errNotOwner()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for holder.readStatus() == nil {
		if !sleep(ctx, time.Millisecond) {
			return fmt.Errorf("process %d, which writes the files, has not ended; killing it detaches too", holder.pid)
		}
	}
	// The probe unmaps the jitdump last. A stopped JVM does so once it runs again.
	for start := time.Now(); time.Since(start) < patience; {
		if mapped, _ := target.mappedFiles(); !target.writesPerfFiles(mapped) || !sleep(ctx, pollInterval) {
			break
		}
	}
	return nil
}

func findHolder(target *process) (*process, error) {
	pids, err := allPIDs()
	if err != nil {
		return nil, err
	}
	for _, pid := range pids {
		p, err := openProcess(pid)
		if err != nil {
			continue
		}
		// A holder inside a container means another JVM by the same number.
		if p.InnerID() == pid && p.UID == target.UID && slices.Equal(p.nulSeparated("cmdline"), holderArgs(target.pid)) {
			return p, nil
		}
		p.dir.Close()
	}
	return nil, errors.New("jitlens agent attach is not running for it; a probe loaded with -agentpath stays on until the JVM exits")
}
