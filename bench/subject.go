//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// subject is a Java program, with one run of it under each profiler. A run is made when it is
// first asked for, and all benchmarks share it.
type subject struct {
	recorded     func() (recordRun, error)
	perfRecorded func() (perfRun, error)
	jfrRecorded  func() (jfrRun, error)
}

// program says how to start a subject.
type program struct {
	// name is also that of its files.
	name      string
	frequency int
	line      func(jvmOptions ...string) []string
}

// recordRun is a run under jitlens record.
type recordRun struct {
	path string
	wall time.Duration
	own  footprint
}

// perfRun is a run under perf record, with the probe.
type perfRun struct {
	data, capture, jitdump string
	companion              footprint
	serviceThreadSeconds   float64
}

// jfrRun is a run under async-profiler.
type jfrRun struct {
	path string
	outcome
}

// newSubject calls prepare once, before the first run.
func (l *lab) newSubject(prepare func() (program, error)) *subject {
	prepare = sync.OnceValues(prepare)
	return &subject{runOnce(prepare, l.underRecord), runOnce(prepare, l.underPerf), runOnce(prepare, l.underAsyncProfiler)}
}

func runOnce[Run any](prepare func() (program, error), under func(program) (Run, error)) func() (Run, error) {
	return sync.OnceValues(func() (none Run, err error) {
		p, err := prepare()
		if err != nil {
			return none, err
		}
		return under(p)
	})
}

func (l *lab) prepareJavac() (program, error) {
	line := func(options ...string) []string { return append([]string{workload("javac-workload")}, options...) }
	_, err := run(l.command(workload("javac-workload"), "--prepare"))
	return program{"javac", 999, line}, err
}

// javacRecording returns a recording of the javac workload at 999 Hz.
func (l *lab) javacRecording() (string, error) {
	r, err := l.javac.recorded()
	return r.path, err
}

// footprint is what a process had used, without its children, when it was last seen.
type footprint struct {
	cpu    time.Duration
	peakMB float64
}

func (f *footprint) look(pid int) {
	f.cpu, f.peakMB = max(f.cpu, ownCPU(pid)), max(f.peakMB, peakMB(pid))
}

// peakMB returns 0 for a process that has ended.
func peakMB(pid int) float64 {
	var kilobytes float64
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes / 1024
}

// often turns look into a watcher for [watch] that calls it until the command ends.
func often(look func(pid int)) func(int, <-chan struct{}) {
	return func(pid int, ended <-chan struct{}) {
		for tick := time.Tick(10 * time.Millisecond); ; {
			look(pid)
			select {
			case <-tick:
			case <-ended:
				return
			}
		}
	}
}

func (l *lab) underRecord(p program) (recordRun, error) { return l.underEngine("perf", p) }

func (l *lab) underEngine(engine string, p program) (recordRun, error) {
	r := recordRun{path: filepath.Join(l.dir, p.name+".jlr")}
	args := slices.Concat([]string{"record", "--engine", engine, "-F", strconv.Itoa(p.frequency), "-o", r.path, "--"}, p.line())
	start := time.Now()
	err := watch(l.command(l.jitlens, args...), often(r.own.look))
	r.wall = time.Since(start)
	return r, err
}

func (l *lab) underPerf(p program) (perfRun, error) {
	r, folder := perfRun{data: filepath.Join(l.dir, p.name+".data")}, filepath.Join(l.dir, p.name+"-captures")
	if err := os.Mkdir(folder, 0o755); err != nil {
		return r, err
	}
	flags := []string{"record", "-k", "mono", "-g", "-e", "cpu-clock", "-F", strconv.Itoa(p.frequency), "-m", "4M", "-o", r.data}
	perf := l.command("perf", append(flags, p.line("-XX:+PreserveFramePointer", "-agentpath:"+l.probe)...)...)
	perf.Env = append(perf.Env, "JITDUMPDIR="+folder)
	var jvm, companion int
	var serviceThread string
	err := watch(perf, often(func(int) {
		if jvm == 0 {
			if dumps, _ := filepath.Glob(filepath.Join(folder, ".debug", "jit", "*", "jit-*.dump")); len(dumps) > 0 {
				r.jitdump, r.capture = dumps[0], filepath.Dir(dumps[0])
				_, _ = fmt.Sscanf(filepath.Base(r.jitdump), "jit-%d.dump", &jvm)
			}
			return
		}
		if serviceThread == "" || companion == 0 {
			serviceThread = findThread(jvm, "Service Thread")
			_, _ = fmt.Sscanf(findCompanion(l.probe), "/proc/%d", &companion)
			return
		}
		r.companion.look(companion)
		r.serviceThreadSeconds = max(r.serviceThreadSeconds, scheduledSeconds(serviceThread))
	}))
	if err == nil && jvm == 0 {
		err = fmt.Errorf("%s left no jitdump in %s", perf, folder)
	}
	_ = os.Remove(fmt.Sprintf("/tmp/perf-%d.map", jvm))
	return r, err
}

func (l *lab) underAsyncProfiler(p program) (jfrRun, error) {
	path := filepath.Join(l.dir, p.name+".jfr")
	option, err := asyncProfilerOption(fmt.Sprintf("event=cpu,interval=%d,file=%s", int(time.Second)/p.frequency, path))
	if err != nil {
		return jfrRun{}, err
	}
	line := p.line(option)
	o, err := run(l.command(line[0], line[1:]...))
	return jfrRun{path, o}, err
}
