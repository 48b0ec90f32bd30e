//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func init() { benchmarks["import"] = benchImport }

// benchImport turns one recording of the javac workload into stacks, with jitlens and with perf alone.
func benchImport(l *lab) error {
	if _, err := run(l.command(workload("javac-workload"), "--prepare")); err != nil {
		return err
	}
	defer os.RemoveAll(filepath.Join(l.dir, ".debug"))
	if _, err := run(l.command("perf", "record", "-k", "mono", "-g", "-e", "cpu-clock", "-F", "999", "-o", "perf.data",
		workload("javac-workload"), "-XX:+PreserveFramePointer", "-agentpath:"+l.probe)); err != nil {
		return err
	}
	dumps, _ := filepath.Glob(filepath.Join(l.dir, ".debug", "jit", "*", "jit-*.dump"))
	if len(dumps) != 1 {
		return fmt.Errorf("want one jitdump, found %v", dumps)
	}
	var pid int
	_, _ = fmt.Sscanf(filepath.Base(dumps[0]), "jit-%d.dump", &pid)
	defer os.Remove(fmt.Sprintf("/tmp/perf-%d.map", pid))

	m, err := l.medians(func() ([]float64, error) {
		ours, err := run(l.command(l.jitlens, "import", "perf.data"))
		if err != nil {
			return nil, err
		}
		inject, script, err := l.injectAndScript(filepath.Dir(dumps[0]))
		return []float64{ours.wall.Seconds(), (inject.wall + script.wall).Seconds(), ours.peakMB, max(inject.peakMB, script.peakMB)}, err
	})
	if err != nil {
		return err
	}
	const peer = "perf inject --jit, then perf script"
	l.report(row{what: "import, javac", unit: "s", ours: m[0], peer: peer, theirs: m[1], maxRatio: 0.05})
	l.report(row{what: "import's peak memory, javac", unit: "MB", ours: m[2], peer: peer, theirs: m[3], maxRatio: 1})

	var megabytes [3]float64
	for i, path := range []string{filepath.Join(l.dir, "jitlens.jlr"), filepath.Join(l.dir, "perf.data"), dumps[0]} {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		megabytes[i] = float64(info.Size()) / (1 << 20)
	}
	l.report(row{what: "Recording size, javac", unit: "MB", ours: megabytes[0], peer: "perf.data and the jitdump", theirs: megabytes[1] + megabytes[2], maxRatio: 0.2})
	return nil
}

// injectAndScript leaves nothing behind, so that each run does the work of a first one.
func (l *lab) injectAndScript(dumpFolder string) (inject, script outcome, err error) {
	cache := filepath.Join(l.dir, "perf-cache")
	defer func() {
		files, _ := filepath.Glob(filepath.Join(dumpFolder, "jitted-*.so"))
		for _, path := range append(files, cache, filepath.Join(l.dir, "injected.data")) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}()
	if inject, err = run(l.command("perf", "--buildid-dir", cache, "inject", "--jit", "-i", "perf.data", "-o", "injected.data")); err != nil {
		return inject, script, err
	}
	discard, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return inject, script, err
	}
	defer discard.Close()
	command := l.command("perf", "--buildid-dir", cache, "script", "-i", "injected.data")
	command.Stdout = discard
	script, err = run(command)
	return inject, script, err
}
