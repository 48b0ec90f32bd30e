package attach

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"jitlens/agent"
)

// PerfOptions are the probe's options of the same names. The zero value leaves the choice to us.
type PerfOptions struct {
	// Dir is a path as the JVM spells it.
	Dir              string
	Cap              string
	Unfold, Oprofile bool
}

// PerfFiles says where a JVM's files for perf are, as we see them.
type PerfFiles struct {
	Jitdump, PerfMap string
	// NoExec is set when the jitdump cannot be mapped as code, so perf record notes it only with -d.
	NoExec bool
}

// memoryCap replaces the probe's default on a tmpfs, where files count as the container's memory.
const memoryCap = "256m"

// writePerfFiles keeps a JVM's perf files up to date until the JVM or the context ends. It calls
// ready once they hold the existing code. It makes this process the JVM's user for good, because
// the JVM chooses the folder that it writes in.
func writePerfFiles(ctx context.Context, pid int, options PerfOptions, ready func(PerfFiles)) error {
	j, err := find(ctx, pid)
	if err != nil {
		return err
	}
	conn, files, err := j.startPerfSession(ctx, options)
	j.dir.Close()
	if err != nil {
		return err
	}
	defer conn.Close()
	// The map goes in our /tmp, under our pid for the JVM: there perf finds it after a container has gone.
	if err := os.Remove(files.PerfMap); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("replace the perf map: %w; have its owner remove it", err)
	}
	if j.UID != os.Geteuid() {
		if err := errors.Join(syscall.Setgroups(j.Groups), syscall.Setgid(j.GID), syscall.Setuid(j.UID)); err != nil {
			return fmt.Errorf("become user %s: %w", j.owner(), err)
		}
	}
	stopWaiting := context.AfterFunc(ctx, func() { conn.Close() })
	if _, err := conn.Call(agent.CommandSync, nil); err != nil {
		return err
	}
	stopWaiting()
	return agent.PerfFiles{PID: pid, CaughtUp: func() { ready(files) }}.Follow(ctx, conn)
}

func (p *process) jitdumpName() string { return fmt.Sprintf("jit-%d.dump", p.InnerID()) }

// writesPerfFiles tells our jitdump from another agent's by its folder.
func (p *process) writesPerfFiles(mapped map[string]string) bool {
	return strings.HasPrefix(path.Base(path.Dir(mapped[p.jitdumpName()])), "jitlens-")
}

func (j *jvm) startPerfSession(ctx context.Context, options PerfOptions) (*agent.Conn, PerfFiles, error) {
	if j.writesPerfFiles(j.mapped) {
		return nil, PerfFiles{}, fmt.Errorf("its perf files are being written already, in %q", path.Dir(j.mapped[j.jitdumpName()]))
	}
	dir, err := j.chooseOutput(options.Dir)
	if err != nil {
		return nil, PerfFiles{}, err
	}
	probeOptions := []string{"perf", "dir=" + agent.OptionValue(dir.path)}
	if options.Cap == "" && dir.inMemory {
		options.Cap = memoryCap
	}
	if options.Cap != "" {
		probeOptions = append(probeOptions, "cap="+agent.OptionValue(options.Cap))
	}
	if options.Unfold {
		probeOptions = append(probeOptions, "unfold")
	}
	if options.Oprofile {
		probeOptions = append(probeOptions, "oprofile")
	}
	conn, err := j.connect(ctx, probeOptions...)
	if err != nil {
		return nil, PerfFiles{}, err
	}
	mapped, _ := j.mappedFiles()
	files := PerfFiles{Jitdump: mapped[j.jitdumpName()], PerfMap: agent.PerfMapPath(j.pid), NoExec: dir.noExec}
	if !j.sharesRoot() {
		files.Jitdump = Root(j.pid) + files.Jitdump
	}
	return conn, files, nil
}

type output struct {
	path             string
	noExec, inMemory bool
}

// chooseOutput prefers the probe's usual places, and among the others one that perf will notice.
func (j *jvm) chooseOutput(given string) (output, error) {
	if given != "" {
		if !path.IsAbs(given) {
			return output{}, fmt.Errorf("--dir %q must be an absolute path, as the JVM sees it", given)
		}
		dir, err := j.examineOutput(given)
		if err != nil {
			return dir, fmt.Errorf("the JVM cannot write to %q: %w", given, err)
		}
		return dir, nil
	}
	environment := j.nulSeparated("environ")
	var fallback output
	for _, base := range []struct{ path, below string }{
		{lookUp(environment, "JITDUMPDIR"), ".debug/jit"}, {lookUp(environment, "HOME"), ".debug/jit"}, {"/var/tmp", ""}, {tmpPath, ""},
	} {
		if dir, err := j.examineOutput(base.path); err == nil && path.IsAbs(base.path) {
			if dir.path = path.Join(base.path, base.below); !dir.noExec {
				return dir, nil
			}
			fallback = dir
		}
	}
	if fallback.path == "" {
		return fallback, errors.New("the JVM can write to none of its home, /var/tmp and /tmp; name one of its volumes with --dir")
	}
	return fallback, nil
}

func (j *jvm) examineOutput(name string) (output, error) {
	dir, err := j.locate(name, unix.O_DIRECTORY)
	if err != nil {
		return output{}, err
	}
	defer dir.Close()
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(dir.Fd()), &stat); err != nil {
		return output{}, err
	}
	err = j.asOwner(func() error { return unix.Faccessat(int(dir.Fd()), ".", unix.W_OK, unix.AT_EACCESS) })
	return output{name, stat.Flags&unix.ST_NOEXEC != 0, stat.Type == unix.TMPFS_MAGIC}, err
}
