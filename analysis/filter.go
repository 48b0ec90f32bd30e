package analysis

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"jitlens/recording"
)

// Filter chooses samples. The zero value takes them all.
//
// A pattern matches a name that contains it as it stands, or that it matches as a regular
// expression, so a name can be pasted without quoting its brackets.
type Filter struct {
	// From and To count from the start of the recording. A To of 0 is the end.
	From, To time.Duration
	// AutoFrom moves From, for each process, to where its compilation settles.
	AutoFrom bool
	// Thread is a pattern for thread names, or a thread id.
	Thread string
	// Focus keeps only the stacks that have a function that it matches, and Ignore drops those.
	Focus, Ignore string
	// Event names the event to take.
	Event string
}

func (p *Profile) filter(f Filter) error {
	if err := p.setWindow(f); err != nil {
		return err
	}
	samples := p.aggregate()
	if len(samples) == 0 && (f.From != 0 || f.To != 0) {
		return fmt.Errorf("no sample lies between --from and --to; the recording lasts %v", p.Recording.Info.Duration.Round(time.Millisecond))
	}
	if err := p.chooseEvent(f.Event, samples); err != nil {
		return err
	}
	p.Samples = samples[:0]
	for _, s := range samples {
		if s.Event == p.event {
			p.Samples = append(p.Samples, s)
			p.Total.Add(s.Cost)
		} else if f.Event == "" {
			p.OtherEvents = append(p.OtherEvents, s)
		}
	}
	if f.Thread != "" {
		all := p.Samples
		if *p = *p.Select(p.threadMatcher(f.Thread)); len(p.Samples) == 0 {
			return fmt.Errorf("%w; the busiest threads are %s", noMatch("--thread", f.Thread, "thread"), p.busiestThreads(all))
		}
	}
	if f.Focus != "" {
		if *p = *p.Select(p.Matching(f.Focus)); len(p.Samples) == 0 {
			return fmt.Errorf("%w; jitlens report lists the names", noMatch("--focus", f.Focus, "function"))
		}
	}
	if f.Ignore != "" {
		matches := p.Matching(f.Ignore)
		if !slices.ContainsFunc(p.Samples, matches) {
			return fmt.Errorf("%w; jitlens report lists the names", noMatch("--ignore", f.Ignore, "function"))
		}
		if *p = *p.Select(func(s Sample) bool { return !matches(s) }); len(p.Samples) == 0 {
			return fmt.Errorf("--ignore %q leaves no samples; make it narrower", f.Ignore)
		}
	}
	return nil
}

func (p *Profile) setWindow(f Filter) error {
	switch {
	case f.From < 0 || f.To < 0:
		return errors.New("--from and --to count from the start of the recording, and cannot be negative")
	case f.To != 0 && f.To <= f.From:
		return fmt.Errorf("--to %v must come after --from %v", f.To, f.From)
	}
	p.From, p.To, p.until = f.From, p.Recording.Info.Duration, math.MaxInt64
	if f.To != 0 {
		p.To, p.until = min(p.To, f.To), f.To
	}
	start := f.From
	if start == 0 {
		start = math.MinInt64
	}
	p.starts = slices.Repeat([]time.Duration{start}, len(p.Recording.Processes))
	if f.AutoFrom {
		p.skipWarmUp(p.processesWith(f.Thread))
	}
	return nil
}

func (p *Profile) inWindow(s recording.Sample) bool {
	return s.Time >= p.starts[p.Recording.Threads[s.Thread].Process] && s.Time < p.until
}

func (p *Profile) aggregate() []Sample {
	set := newSampleSet(p.Recording, p.Recording.Samples.Len())
	for s := range p.Recording.Samples.All() {
		if p.inWindow(s) {
			set.add(Sample{s.Stack, s.Thread, s.Event, Cost{1, int64(s.Weight)}})
		}
	}
	return set.samples
}

func (p *Profile) chooseEvent(name string, samples []Sample) error {
	events := p.Recording.Info.Events
	sampled := make([]bool, len(events))
	for _, s := range samples {
		sampled[s.Event] = true
	}
	chosen := max(0, slices.Index(sampled, true))
	var names []string
	for i, event := range events {
		if !sampled[i] {
			continue
		}
		names = append(names, event.Name)
		if event.Name == name || name == "" && event.Name == "cpu" {
			chosen = i
			break
		}
	}
	if name != "" && !slices.Contains(names, name) {
		return fmt.Errorf("--event %q matches no sample; the sampled events are %q", name, names)
	}
	if len(events) > 0 {
		p.event, p.Event = int32(chosen), events[chosen]
	}
	return nil
}

func (p *Profile) threadMatcher(pattern string) func(Sample) bool {
	matches := Matcher(pattern)
	if tid, err := strconv.Atoi(pattern); err == nil {
		return func(s Sample) bool {
			thread := &p.Recording.Threads[s.Thread]
			return int(thread.TID) == tid || thread.Name == pattern
		}
	}
	kept := make([]bool, len(p.Recording.Threads))
	for i, thread := range p.Recording.Threads {
		kept[i] = matches(thread.Name)
	}
	return func(s Sample) bool { return kept[s.Thread] }
}

// processesWith marks the processes that have a thread which a pattern matches, as an empty one does all.
func (p *Profile) processesWith(thread string) []bool {
	matches, marked := p.threadMatcher(thread), make([]bool, len(p.Recording.Processes))
	for i, t := range p.Recording.Threads {
		marked[t.Process] = marked[t.Process] || matches(Sample{Thread: int32(i)})
	}
	return marked
}

// Matching returns a test for the samples whose stack has a function that a pattern matches.
func (p *Profile) Matching(pattern string) func(Sample) bool {
	matches := Matcher(pattern)
	functions := map[*Function]bool{}
	frames := make([]bool, len(p.Recording.Frames))
	for frame := range frames {
		for _, position := range p.Positions(int32(frame)) {
			matched, seen := functions[position.Function]
			if !seen {
				matched = matches(position.Function.Name)
				functions[position.Function] = matched
			}
			frames[frame] = frames[frame] || matched
		}
	}
	stacks := make([]bool, len(p.Recording.Stacks))
	for i, node := range p.Recording.Stacks {
		stacks[i] = frames[node.Frame] || node.Caller != recording.None && stacks[node.Caller]
	}
	return func(s Sample) bool { return stacks[s.Stack] }
}

// Matcher returns the test for one of [Filter]'s patterns.
func Matcher(pattern string) func(name string) bool {
	expression, err := regexp.Compile(pattern)
	// As an expression, a name such as [truncated] would match nearly everything.
	if err != nil || bracketed.MatchString(pattern) {
		return func(name string) bool { return strings.Contains(name, pattern) }
	}
	return func(name string) bool { return strings.Contains(name, pattern) || expression.MatchString(name) }
}

var bracketed = regexp.MustCompile(`^\[[^\[\]]+\]$`)

func noMatch(flag, pattern, subject string) error {
	if _, err := regexp.Compile(pattern); err != nil {
		return fmt.Errorf("%s %q matches no sampled %s as text, and is no regular expression: %w", flag, pattern, subject, err)
	}
	return fmt.Errorf("%s %q matches no sampled %s", flag, pattern, subject)
}

func (p *Profile) busiestThreads(samples []Sample) string {
	counts := map[string]int64{}
	var names []string
	for _, s := range samples {
		name := strconv.Quote(p.Recording.Threads[s.Thread].Name)
		if counts[name] == 0 {
			names = append(names, name)
		}
		counts[name] += s.Count
	}
	slices.SortStableFunc(names, func(a, b string) int { return int(counts[b] - counts[a]) })
	return strings.Join(names[:min(len(names), 5)], ", ")
}
