//go:build linux

// Package doctor finds out what jitlens can do on this machine, by trying it. Start with [Examine].
package doctor

import (
	"fmt"
	"io"
	"slices"

	"jitlens/internal/printable"
)

// Status says how well something works.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Limited leaves jitlens record working.
	Limited Status = "limited"
	Failed  Status = "FAILED"
)

// Finding is the result of one check.
type Finding struct {
	Status        Status
	Topic, Detail string
	// Fix is what to do about it, unless Detail says so.
	Fix string
}

// Findings are in the order in which they matter.
type Findings []Finding

// Examine runs every check, with java as the JVM to try. Without one it takes $JAVA_HOME's or PATH's.
// It changes nothing, except that it installs the probe, and it touches no running JVM.
func Examine(java string) Findings {
	return slices.Concat(tryJava(java), checkPerfEvents(), Findings{checkAttach(), checkPerfTool(), checkPprof()})
}

// CanRecord reports whether jitlens record works.
func (all Findings) CanRecord() bool {
	return !slices.ContainsFunc(all, func(f Finding) bool { return f.Status == Failed })
}

// WriteText writes the findings for a terminal.
func (all Findings) WriteText(w io.Writer) error {
	var text []byte
	for _, f := range all {
		text = fmt.Appendf(text, "%-8s %-14s %s\n", f.Status, f.Topic, printable.Text(f.Detail))
		if f.Fix != "" {
			text = fmt.Appendf(text, "%23s Fix: %s\n", "", f.Fix)
		}
	}
	_, err := w.Write(text)
	return err
}
