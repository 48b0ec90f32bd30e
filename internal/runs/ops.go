package runs

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

const opsSuffix = ".ops"

// CountOps sets the Ops of each run from the value of --ops: one count for all runs, one for each
// side, one for each run, or "files" for the count in NAME.ops beside each NAME.jlr.
func CountOps(spec string, sides ...[]*Run) error {
	if spec == "" {
		return nil
	}
	counts := strings.Split(spec, ",")
	all := slices.Concat(sides...)
	if len(counts) != 1 && len(counts) != len(sides) && len(counts) != len(all) {
		return fmt.Errorf("--ops has %d counts for %d runs; give one for all, one for each side or one for each run", len(counts), len(all))
	}
	for side, runs := range sides {
		for _, run := range runs {
			var err error
			switch {
			case spec == "files":
				run.Ops, err = readOps(run.Path)
			case len(counts) == len(all):
				run.Ops, err = parseOps(counts[slices.Index(all, run)])
			default:
				run.Ops, err = parseOps(counts[min(side, len(counts)-1)])
			}
			if err != nil {
				return fmt.Errorf("--ops: %w", err)
			}
		}
	}
	return nil
}

func readOps(path string) (float64, error) {
	path = strings.TrimSuffix(strings.TrimSuffix(path, ".jlr"), ".pb.gz") + opsSuffix
	file, err := os.Open(path)
	if err != nil {
		return 0, fmt.Errorf("%w; write the run's number of operations there", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 256))
	if err != nil {
		return 0, err
	}
	ops, err := parseOps(strings.TrimPrefix(string(text), "\uFEFF"))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return ops, nil
}

func parseOps(text string) (float64, error) {
	ops, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(ops > 0) || math.IsInf(ops, 0) {
		return 0, fmt.Errorf("%q is not a positive number", strings.TrimSpace(text))
	}
	return ops, nil
}
