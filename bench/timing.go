//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"jitlens/internal/testenv"
	"jitlens/retransform"
)

func init() { benchmarks["timing"] = measureTiming }

// measureTiming compares the cost of a call under retransform --time with JFR's method timing,
// async-profiler's tracing and two bare clock reads.
func measureTiming(l *lab) error {
	asyncProfiler, err := peer("ASYNC_PROFILER_HOME", "lib", "libasyncProfiler.so")
	if err != nil {
		return err
	}
	classes, err := l.compile(testenv.Repo("bench", "testdata", "TimedCall.java"))
	if err != nil {
		return err
	}
	java := []string{l.jdk.Java(), "-cp", classes}
	var alone float64
	for _, threads := range []int{1, 16} {
		program := []string{"TimedCall", strconv.Itoa(threads)}
		costs, err := l.medians(func() ([]float64, error) {
			ours, err := l.timedCallCost(slices.Concat(java, program))
			costs := []float64{ours}
			for _, command := range [][]string{
				slices.Concat(java, program, []string{"clock"}),
				slices.Concat(java, []string{"-XX:StartFlightRecording:method-timing=TimedCall::work,filename=timing.jfr"}, program),
				slices.Concat(java, []string{"-agentpath:" + asyncProfiler + "=start,trace=TimedCall.work,file=trace.jfr"}, program),
			} {
				if err == nil {
					var cost float64
					cost, _, err = l.callCost(command)
					costs = append(costs, cost)
				}
			}
			return costs, err
		})
		if err != nil {
			return err
		}
		what := fmt.Sprintf("One timed call, %d thread(s)", threads)
		// Half the cheaper peer's cost may be less than that of the clock, which all of them must read.
		l.report(row{what: what, unit: "ns", ours: costs[0], peer: "two clock reads", theirs: costs[1], limit: math.Floor(max(costs[1]+10, min(costs[2], costs[3])/2))})
		l.report(row{what: what, unit: "ns", ours: costs[0], peer: "JFR method timing", theirs: costs[2]})
		l.report(row{what: what, unit: "ns", ours: costs[0], peer: "async-profiler tracing", theirs: costs[3]})
		if threads == 1 {
			alone = costs[0]
		} else {
			l.report(row{what: what, unit: "ns", ours: costs[0], peer: "jitlens, 1 thread", theirs: alone, maxRatio: 1.1})
		}
	}
	return nil
}

func (l *lab) callCost(command []string) (nanoseconds float64, calls int64, err error) {
	result, err := run(l.command(command[0], command[1:]...))
	if err == nil {
		_, figures, _ := strings.Cut(result.stdout, "cost ")
		_, err = fmt.Sscanf(figures, "%g calls %d", &nanoseconds, &calls)
	}
	return nanoseconds, calls, err
}

// timedCallCost also checks that the measured calls were timed.
func (l *lab) timedCallCost(java []string) (float64, error) {
	path := filepath.Join(l.dir, "timing.json")
	cost, calls, err := l.callCost(append([]string{
		l.jitlens, "retransform", "--time", "--by", "total", "--min-share", "0", "--match", "TimedCall.work", "--window", "300ms", "--json", "-o", path, "--",
	}, java...))
	if err != nil {
		return 0, err
	}
	var report retransform.Report
	text, _ := os.ReadFile(path)
	if err := json.Unmarshal(text, &report); err != nil || len(report.Timings) != 1 || report.Timings[0].Calls < calls {
		return 0, fmt.Errorf("jitlens did not time all %d calls: %s", calls, text)
	}
	return cost, nil
}
