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
)

// process is what /proc says of a process. It goes through a descriptor of /proc/PID, so that
// neither a read nor a signal can reach a later process with the same pid.
type process struct {
	pid int
	dir *os.File

	// innerPID is the pid in the process's own namespace.
	innerPID int
	// uid and gid are effective ids, as our user namespace numbers them.
	uid, gid     int
	groups       []int
	name         string
	state        byte
	threads      int
	catchesQuit  bool
	capabilities string
	// started counts from boot.
	started time.Duration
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
	status, statusErr := os.ReadFile(p.procPath("status"))
	stat, statErr := os.ReadFile(p.procPath("stat"))
	if statusErr != nil || statErr != nil {
		return errExited
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(status)) {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.TrimSpace(value)
	}
	if group := fields["Tgid"]; group != strconv.Itoa(p.pid) {
		return fmt.Errorf("it is a thread; give its process, %s", group)
	}
	pids, uids, gids := numbers(fields["NSpid"]), numbers(fields["Uid"]), numbers(fields["Gid"])
	// The name in stat may hold spaces and parentheses, so count from its end.
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const startTimeField, tick = 19, 10 * time.Millisecond
	if len(uids) < 2 || len(gids) < 2 || len(afterName) <= startTimeField {
		return errExited
	}
	p.innerPID = p.pid // A kernel without pid namespaces prints no NSpid.
	if len(pids) > 0 {
		p.innerPID = pids[len(pids)-1]
	}
	p.uid, p.gid, p.groups = uids[1], gids[1], numbers(fields["Groups"])
	p.name, p.state, p.capabilities = fields["Name"], afterName[0][0], fields["CapPrm"]
	p.threads, _ = strconv.Atoi(fields["Threads"])
	caught, _ := strconv.ParseUint(fields["SigCgt"], 16, 64)
	p.catchesQuit = caught&(1<<(unix.SIGQUIT-1)) != 0
	ticks, _ := strconv.ParseInt(afterName[startTimeField], 10, 64)
	p.started = time.Duration(ticks) * tick
	if p.state == 'Z' {
		return errExited
	}
	return nil
}

func numbers(text string) []int {
	var values []int
	for field := range strings.FieldsSeq(text) {
		value, _ := strconv.ParseUint(field, 10, 32)
		values = append(values, int(value))
	}
	return values
}

func (p *process) age() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano()) - p.started
}

func (p *process) signal(signal unix.Signal) error {
	return unix.PidfdSendSignal(int(p.dir.Fd()), signal, nil, 0)
}

func (p *process) owner() string {
	id := strconv.FormatUint(uint64(uint32(p.uid)), 10)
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
