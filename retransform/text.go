package retransform

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"jitlens/internal/classfile"
	"jitlens/internal/printable"
)

// WritePlan writes rows of a plan as a table.
func WritePlan(w io.Writer, plan []Planned) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%6s %8s %9s  %s\n", "share", "samples", "discards", "method")
	for _, row := range plan {
		discards := strconv.Itoa(row.Discards)
		if row.Skipped != "" {
			discards = "-"
		}
		fmt.Fprintf(&text, "%5.1f%% %8d %9s  %s\n", row.Share, row.Samples, discards, printable.Text(row.String()))
		if row.Skipped != "" {
			fmt.Fprintf(&text, "%29sskipped: %s\n", "", printable.Text(row.Skipped))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// String returns the outcome as one line that is safe for a terminal.
func (o Outcome) String() string {
	line := fmt.Sprintf("%s %s (%s)", o.Status, classfile.JavaName(o.Class), o.Loader)
	if detail := o.Reason + o.File; detail != "" {
		line += ": " + detail
	}
	return printable.Text(line)
}

// WriteTimings writes timings as a table.
func WriteTimings(w io.Writer, timings []Timing) error {
	const row = "%12v %9s %9s %9s %9s %9s  %s\n"
	var text strings.Builder
	fmt.Fprintf(&text, row, "calls", "total", "mean", "p50", "p99", "max", "method")
	for _, t := range timings {
		fmt.Fprintf(&text, row, t.Calls, brief(t.Total), brief(t.Mean), brief(t.P50), brief(t.P99), brief(t.Max), printable.Text(t.String()))
		if t.Warning != "" {
			fmt.Fprintf(&text, "%14swarning: %s\n", "", t.Warning)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// brief keeps four digits of a duration.
func brief(d time.Duration) string {
	unit := time.Nanosecond
	for d/unit >= 10000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
