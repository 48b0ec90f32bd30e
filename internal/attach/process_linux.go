package attach

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"jitlens/internal/procfs"
)

// process is what /proc says of a process. It goes through a descriptor of /proc/PID, so that
// neither a read nor a signal can reach a later process with the same pid.
type process struct {
	pid int
	dir *os.File
	procfs.Status
	procfs.Stat
}

var errExited = errors.New("it has exited")

func openProcess(pid int) (*process, error) {
	dir, err := os.Open(fmt.Sprintf("/proc/%d", pid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no such process; jitlens list shows the JVMs in reach")
	}
	if err != nil {
		return nil, err
	}
	p := &process{pid: pid, dir: dir}
	if err := p.readStatus(); err != nil {
		dir.Close()
		return nil, err
	}
	return p, nil
}

// allPIDs returns the processes that we can see, in order.
func allPIDs() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids, err
}

// descriptorPath names an open file for calls that take only paths.
func descriptorPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

func (p *process) procPath(elem ...string) string {
	return path.Join(descriptorPath(p.dir), path.Join(elem...))
}

func (p *process) readStatus() error {
	statusText, _ := os.ReadFile(p.procPath("status"))
	statText, _ := os.ReadFile(p.procPath("stat"))
	status, hasStatus := procfs.ParseStatus(statusText)
	stat, hasStat := procfs.ParseStat(statText)
	if !hasStatus || !hasStat || stat.State == 'Z' {
		return errExited
	}
	if status.Process != p.pid {
		return fmt.Errorf("it is a thread; give its process, %d", status.Process)
	}
	p.Status, p.Stat = status, stat
	return nil
}

func (p *process) catches(signal unix.Signal) bool { return p.CaughtSignals&(1<<(signal-1)) != 0 }

func (p *process) age() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano()) - p.Started
}

func (p *process) signal(signal unix.Signal) error {
	return unix.PidfdSendSignal(int(p.dir.Fd()), signal, nil, 0)
}

func (p *process) owner() string {
	id := strconv.FormatUint(uint64(uint32(p.UID)), 10)
	if account, err := user.LookupId(id); err == nil {
		return account.Username
	}
	return id
}

// sharesNamespace reports whether the process is in our own namespace of a kind, such as "mnt".
func (p *process) sharesNamespace(kind string) bool {
	theirs, _ := os.Readlink(p.procPath("ns", kind))
	ours, _ := os.Readlink("/proc/self/ns/" + kind)
	return theirs == ours
}

// hasThread looks for a thread by the kernel's name for it, which is cut to 15 bytes.
func (p *process) hasThread(name string) bool {
	tasks, err := os.Open(p.procPath("task"))
	if err != nil {
		return false
	}
	defer tasks.Close()
	tids, _ := tasks.Readdirnames(0) // In order of creation, so the JVM's own threads come first.
	for _, tid := range tids {
		if comm, _ := os.ReadFile(p.procPath("task", tid, "comm")); string(comm) == name+"\n" {
			return true
		}
	}
	return false
}

// deletedSuffix is how /proc marks the path of a file that has been removed.
const deletedSuffix = " (deleted)"

// mappedFiles returns the path of each mapped file, as the process would spell it, by base name.
// A path keeps its deletedSuffix.
func (p *process) mappedFiles() (map[string]string, error) {
	maps, err := os.Open(p.procPath("maps"))
	if err != nil {
		return nil, err
	}
	defer maps.Close()
	root, _ := os.Readlink(p.procPath("root"))
	files := map[string]string{}
	lines := bufio.NewScanner(maps)
	for lines.Scan() {
		if start := bytes.IndexByte(lines.Bytes(), '/'); start >= 0 {
			file := insideRoot(root, string(lines.Bytes()[start:]))
			files[path.Base(strings.TrimSuffix(file, deletedSuffix))] = file
		}
	}
	return files, lines.Err()
}

// insideRoot strips the prefix that /proc puts before the paths of a process in a chroot.
func insideRoot(root, file string) string {
	if rest, ok := strings.CutPrefix(file+"/", root+"/"); ok {
		return path.Join("/", rest)
	}
	return file
}

// nulSeparated reads cmdline or environ.
func (p *process) nulSeparated(name string) []string {
	content, _ := os.ReadFile(p.procPath(name))
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
}
