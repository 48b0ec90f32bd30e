//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func init() { benchmarks["agent"] = benchAgent }

// benchAgent weighs what it costs to tell perf about the code of the javac workload.
func benchAgent(l *lab) error {
	jvmti, err := peer("LIBPERF_JVMTI")
	if err != nil {
		return err
	}
	if _, err := run(l.command(workload("javac-workload"), "--prepare")); err != nil {
		return err
	}
	m, err := l.medians(func() ([]float64, error) {
		service, companion, err := l.agentCPU(l.probe)
		if err != nil {
			return nil, err
		}
		theirs, _, err := l.agentCPU(jvmti)
		return []float64{service, service + companion, theirs}, err
	})
	if err != nil {
		return err
	}
	l.report(row{what: "Service Thread CPU, javac", unit: "s", ours: m[0], peer: "libperf-jvmti", theirs: m[2], maxRatio: 0.5})
	l.report(row{what: "Service Thread, probe thread and companion CPU, javac", unit: "s", ours: m[1], peer: "libperf-jvmti", theirs: m[2], maxRatio: 1})
	return nil
}

// agentCPU returns the seconds of CPU that the Service Thread had used when last seen, at most 5 ms
// before it ended, and those of the companion together with the probe's own thread.
func (l *lab) agentCPU(library string) (service, companion float64, err error) {
	jvm := l.command(workload("javac-workload"), "-agentpath:"+library)
	if err := jvm.Start(); err != nil {
		return 0, 0, err
	}
	defer os.Remove(fmt.Sprintf("/tmp/perf-%d.map", jvm.Process.Pid))
	defer os.RemoveAll(filepath.Join(l.dir, ".debug"))
	done := make(chan error)
	go func() { done <- jvm.Wait() }()

	var serviceTask, probeTask, companionProcess string
	for {
		select {
		case err := <-done:
			return service, companion, err
		case <-time.After(5 * time.Millisecond):
		}
		if serviceTask == "" {
			serviceTask, probeTask = findThread(jvm.Process.Pid, "Service Thread"), findThread(jvm.Process.Pid, "jitlens-probe")
			companionProcess = findCompanion(library)
		}
		service = max(service, scheduledSeconds(serviceTask))
		if companionProcess != "" {
			companion = max(companion, scheduledSeconds(companionProcess+"/task/*")+scheduledSeconds(probeTask))
		}
	}
}

func findThread(jvm int, thread string) string {
	return findInProc(fmt.Sprintf("/proc/%d/task/*", jvm), func(task string) bool {
		name, _ := os.ReadFile(task + "/comm")
		return strings.TrimSpace(string(name)) == thread
	})
}

func findCompanion(library string) string {
	return findInProc("/proc/[0-9]*", func(process string) bool {
		program, _ := os.Readlink(process + "/exe")
		return program == filepath.Join(filepath.Dir(library), "jitlens")
	})
}

func findInProc(pattern string, matches func(path string) bool) string {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if matches(path) {
			return path
		}
	}
	return ""
}

// scheduledSeconds adds up the CPU time of the tasks that a pattern matches.
func scheduledSeconds(pattern string) float64 {
	paths, _ := filepath.Glob(pattern + "/schedstat")
	var total time.Duration
	for _, path := range paths {
		var nanoseconds int64
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		total += time.Duration(nanoseconds)
	}
	return total.Seconds()
}
