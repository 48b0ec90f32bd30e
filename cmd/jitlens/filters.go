package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"jitlens/analysis"
	"jitlens/internal/heap"
	"jitlens/recording"
)

// addFilterFlags gives cmd the flags of every command that reads a recording, which fill in opts.
// What opts holds already is their default.
func addFilterFlags(cmd *cobra.Command, opts *analysis.Options) {
	flags := cmd.Flags()
	flags.Var(offsetFlag{&opts.From, &opts.AutoFrom}, "from", "skip the samples before this `time`, such as 5s, or with auto those before compilation settles")
	flags.Var(offsetFlag{&opts.To, nil}, "to", "skip the samples from this `time` on")
	flags.StringVar(&opts.Thread, "thread", "", "keep the threads with this id, or whose name matches this `pattern`")
	flags.StringVar(&opts.Focus, "focus", "", "keep the stacks with a function that matches this `pattern` (text or a regular expression)")
	flags.StringVar(&opts.Ignore, "ignore", "", "drop the stacks with a function that matches this `pattern`")
	flags.StringVar(&opts.Event, "event", "", "read the event of this `name`, in a recording of several")
	addInferFlag(cmd, opts)
}

// addInferFlag adds the one flag of addFilterFlags that commands which make a recording take too.
func addInferFlag(cmd *cobra.Command, opts *analysis.Options) {
	cmd.Flags().BoolVar(&opts.NoInfer, "no-infer", false, "keep the JVM's own line for every sample, even where the instruction cannot come from it")
}

// openProfile reads and analyses a recording.
func openProfile(path string, read func(string) (*recording.Recording, error), opts analysis.Options) (*analysis.Profile, error) {
	heap.PrepareToRead()
	rec, err := read(path)
	if err != nil {
		return nil, err
	}
	p, err := analysis.New(rec, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// offsetFlag is a time since the start of a recording. It also takes auto, if that is not nil.
type offsetFlag struct {
	offset *time.Duration
	auto   *bool
}

func (f offsetFlag) Type() string { return "time" }

func (f offsetFlag) String() string {
	switch {
	case f.auto != nil && *f.auto:
		return "auto"
	case *f.offset == 0:
		return ""
	}
	return f.offset.String()
}

func (f offsetFlag) Set(text string) (err error) {
	if f.auto != nil {
		if *f.auto = text == "auto"; *f.auto {
			return nil
		}
	}
	if *f.offset, err = parseDuration(text); err != nil {
		return errors.New("want a time since the start of the recording, such as 1.5s or 2m")
	}
	if f.auto == nil && *f.offset == 0 {
		return errors.New("that leaves no samples")
	}
	return nil
}
