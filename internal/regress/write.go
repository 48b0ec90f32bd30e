package regress

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"jitlens/internal/printable"
)

// style is what differs between text and Markdown.
type style struct {
	// name marks a function or a place, and prose escapes a sentence that may hold users' text.
	name, prose                  func(string) string
	title, section, item, detail string
}

// WriteText writes the result for a terminal.
func (r *Result) WriteText(w io.Writer) error {
	return r.write(w, style{printable.Text, printable.Text, "%s\n", "\n%s:\n", "  %s\n", "      %s\n"})
}

// WriteMarkdown writes the result as a comment for a pull request.
func (r *Result) WriteMarkdown(w io.Writer) error {
	return r.write(w, style{codeSpan, markdownEscaper.Replace, "### jitlens: %s\n\n", "\n**%s**\n\n", "- %s\n", "  - %s\n"})
}

// codeSpan fences text with more backticks than it holds, so that nothing in it is markup or a mention.
func codeSpan(text string) string {
	text = printable.Text(text)
	if fence := strings.Repeat("`", strings.Count(text, "`")+1); len(fence) > 1 {
		return fence + " " + text + " " + fence
	}
	return "`" + text + "`"
}

var markdownEscaper = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@&#8203;", "$", `\$`, "~", `\~`)

func (r *Result) write(w io.Writer, s style) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, s.title, r.headline())
	fmt.Fprintln(out, r.scope())
	list := func(title string, changes []Change) {
		if len(changes) > 0 {
			fmt.Fprintf(out, s.section, title)
		}
		for _, change := range changes {
			fmt.Fprintf(out, s.item, s.name(change.Function))
			for _, detail := range change.details(s) {
				fmt.Fprintf(out, s.detail, detail)
			}
		}
	}
	list("Regressions", r.Regressions)
	list("Improvements", r.Improvements)
	list("Moved, with no clear cost (renamed, split, or charged to a neighbour)", r.Moved)
	if len(r.JIT) > 0 {
		fmt.Fprintf(out, s.section, "Other changes by the JIT")
	}
	for _, cause := range r.JIT {
		fmt.Fprintf(out, s.item, cause.sentence(s))
	}
	notes := r.Notes
	if r.Even != nil {
		notes = append([]string{r.evenSentence()}, notes...)
	}
	if len(notes) > 0 {
		fmt.Fprintf(out, s.section, "Notes")
	}
	for _, note := range notes {
		fmt.Fprintf(out, s.item, s.prose(printable.Text(note)))
	}
	return out.Flush()
}

// headline is the verdict in words.
func (r *Result) headline() string {
	switch r.Verdict {
	case Regression:
		return count(len(r.Regressions), "regression")
	case EvenlySlower:
		return fmt.Sprintf("No regression in any one method, but all are evenly slower by %.0f%%", r.Even.Value)
	case TooFewRuns:
		return "Too few runs to tell"
	}
	return "No regression"
}

// scope says what was compared, and how small a change would have shown.
func (r *Result) scope() string {
	side := func(runs []Run) string {
		var samples int64
		for _, run := range runs {
			samples += run.Samples
		}
		return fmt.Sprintf("%s, %d samples", count(len(runs), "run"), samples)
	}
	return fmt.Sprintf("Base: %s. New: %s. %s tested; one with a tenth of the cost would show from about %+.0f%%.",
		side(r.Base), side(r.New), count(r.Tested, "method"), r.Detectable)
}

// evenSentence explains Even, which must be set.
func (r *Result) evenSentence() string {
	unit, reason := "run", "the machine's speed or the runs' length"
	if r.PerOp {
		unit, reason = "operation", "the machine's speed, or the work in an operation,"
	}
	return fmt.Sprintf("The unchanged methods all cost %s per %s. An even change means that %s differs, and is not counted.", r.Even, unit, reason)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func (i Interval) String() string {
	digits := 0
	if math.Abs(i.Value) < 10 {
		digits = 1
	}
	return fmt.Sprintf("%+.*f%% (95%%: %+.*f%% to %+.*f%%)", digits, i.Value, digits, i.Low, digits, i.High)
}

func (s Share) String() string { return fmt.Sprintf("%.1f%% (%d samples)", s.Percent, s.Samples) }

// size says how much the cost changed.
func (c Change) size() string {
	cost := map[Kind]string{Self: "self cost", Total: "total cost", Call: "total cost from one caller"}[c.Kind]
	switch {
	case c.Growth != nil:
		cost += " " + c.Growth.String()
	case c.New.Percent > c.Base.Percent:
		cost += " is new"
	default:
		cost += " is gone"
	}
	return fmt.Sprintf("%s; the whole program %s", cost, c.Impact)
}

func (c Change) details(s style) []string {
	details := []string{c.size(), fmt.Sprintf("share %s, was %s", c.New, c.Base)}
	if site := c.CallSite; site != nil {
		called := "called from " + s.name(site.Function)
		if site.Line != 0 {
			called += " at " + s.name(site.place())
		}
		details = append(details, called)
	}
	if len(c.Chain) > 0 {
		details = append(details, fmt.Sprintf("through %s, down to %s", count(len(c.Chain), "callee"), s.name(c.Chain[len(c.Chain)-1])))
	}
	for _, line := range c.Lines {
		details = append(details, fmt.Sprintf("line %s: the whole program %+.1f%% (%d samples, was %d)", s.name(line.place()), line.Impact, line.NewSamples, line.BaseSamples))
	}
	for _, cause := range c.Causes {
		details = append(details, "JIT: "+cause.sentence(s))
	}
	return details
}

// place is the line as a stack trace has it, such as Cart.java:42.
func (l Line) place() string { return fmt.Sprintf("%s:%d", path.Base(l.File), l.Line) }

func (c Cause) sentence(s style) string {
	text := c.Text
	if c.Caller != "" {
		text = strings.TrimSuffix(text, c.Caller) + s.name(c.Caller)
	}
	return s.name(c.Function) + " " + text
}
