package report

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"jitlens/analysis"
	"jitlens/internal/printable"
	"jitlens/recording"
)

// WriteFolded writes one line for each distinct stack of functions in each profile, root first,
// with its number of samples. Flame graph tools read this, and add up the lines that repeat.
func WriteFolded(w io.Writer, profiles iter.Seq2[*analysis.Profile, error]) error {
	out := bufio.NewWriterSize(w, 1<<16)
	for p, err := range profiles {
		if err != nil {
			return err
		}
		writeStacks(out, p)
	}
	return out.Flush()
}

func writeStacks(out *bufio.Writer, p *analysis.Profile) {
	calls := analysis.CallTree(p, func(at analysis.Position) (*analysis.Function, bool) { return at.Function, true })
	names := map[*analysis.Function]string{}
	// Neighbours share most of their callers, so the line is kept and only its end rewritten.
	var line []byte
	var path, fresh []int32
	ends := make([]int, len(calls)) // Where each call on path ends in line, and 0 for the others.
	for i, call := range calls {
		if call.Self.Count == 0 {
			continue
		}
		shared := int32(i)
		for fresh = fresh[:0]; shared != recording.None && ends[shared] == 0; shared = calls[shared].Caller {
			fresh = append(fresh, shared)
		}
		for len(path) > 0 && path[len(path)-1] != shared {
			ends[path[len(path)-1]], path = 0, path[:len(path)-1]
		}
		if shared == recording.None {
			line = line[:0]
		} else {
			line = line[:ends[shared]]
		}
		for _, node := range slices.Backward(fresh) {
			function := calls[node].Key
			if names[function] == "" {
				names[function] = strings.ReplaceAll(printable.Text(function.Name), ";", ",")
			}
			line = append(append(line, names[function]...), ';')
			ends[node], path = len(line), append(path, node)
		}
		_, _ = out.Write(line[:len(line)-1])
		fmt.Fprintf(out, " %d\n", call.Self.Count)
	}
}
