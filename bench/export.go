//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/pprof/profile"
)

func init() { benchmarks["export"] = benchmarkExport }

// benchmarkExport converts a recording of the javac workload to pprof, and then about a million
// samples, made of copies of it.
func benchmarkExport(l *lab) error {
	converter, err := peer("ASYNC_PROFILER_HOME", "bin", "jfrconv")
	if err != nil {
		return err
	}
	recorded, err := l.javacRecording()
	if err != nil {
		return err
	}
	jfr, err := l.javac.jfrRecorded()
	if err != nil {
		return err
	}
	ours, err := exportedSamples(strings.TrimSuffix(recorded, ".jlr") + ".pb.gz")
	if err != nil {
		return err
	}
	chunks, err := os.ReadFile(jfr.path)
	if err != nil {
		return err
	}
	for _, copies := range []int{1, 1 + 1_000_000/ours} {
		for i := range copies {
			if err := os.Link(recorded, filepath.Join(l.dir, fmt.Sprintf("export-%d-%d.jlr", copies, i))); err != nil {
				return err
			}
		}
		if err := os.WriteFile(filepath.Join(l.dir, "export.jfr"), bytes.Repeat(chunks, copies), 0o644); err != nil {
			return err
		}
		times, err := l.medians(func() ([]float64, error) {
			exported, err := run(l.command(l.jitlens, "export", fmt.Sprintf("export-%d-*.jlr", copies), "--format", "pprof", "-o", "ours.pb.gz"))
			if err != nil {
				return nil, err
			}
			converted, err := run(l.command(converter, "--cpu", "-o", "pb.gz", "export.jfr", "theirs.pb.gz"))
			return []float64{exported.wall.Seconds(), converted.wall.Seconds()}, err
		})
		if err != nil {
			return err
		}
		theirs, err := exportedSamples(filepath.Join(l.dir, "theirs.pb.gz"))
		if err != nil {
			return err
		}
		l.report(row{
			what: fmt.Sprintf("`export --format pprof`, javac × %d, %d samples", copies, copies*ours), unit: "s", ours: times[0],
			peer: fmt.Sprintf("jfrconv, %d samples", theirs), theirs: times[1], maxRatio: 0.25,
		})
	}
	return nil
}

// exportedSamples adds up the first sample type of a pprof file, which both tools make the count.
func exportedSamples(path string) (int, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	p, err := profile.ParseData(data)
	if err != nil {
		return 0, err
	}
	samples := 0
	for _, s := range p.Sample {
		samples += int(s.Value[0])
	}
	if samples == 0 {
		return 0, fmt.Errorf("%s has no samples", path)
	}
	return samples, nil
}
