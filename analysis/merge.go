package analysis

import (
	"errors"
	"fmt"
	"slices"

	"jitlens/recording"
)

// Merge returns one profile with the samples of all, as if they had been recorded one after
// another. They must be of the same event.
func Merge(profiles []*Profile) (*Profile, error) {
	switch len(profiles) {
	case 0:
		return nil, errors.New("there is no profile to merge")
	case 1:
		return profiles[0], nil
	}
	first := profiles[0]
	merged := &recording.Recording{Info: first.Recording.Info}
	merged.Info.Start = merged.Info.Start.Add(first.From)
	merged.Info.Events = []recording.Event{first.Event}
	merged.Info.Duration, merged.Info.Lost, merged.Info.UserCPU, merged.Info.SystemCPU, merged.Info.Notes = 0, 0, 0, 0, nil
	for _, p := range profiles {
		switch info := &p.Recording.Info; {
		case p.Event.Name != first.Event.Name:
			return nil, fmt.Errorf("cannot merge samples of %q with samples of %q", first.Event.Name, p.Event.Name)
		case info.Arch != merged.Info.Arch:
			return nil, fmt.Errorf("cannot merge recordings from %q and %q machines", merged.Info.Arch, info.Arch)
		}
		appendProfile(merged, p)
	}
	return New(merged, Options{NoInfer: first.frames.inferrer == nil})
}

// moved returns an index into a table that now starts at base.
func moved(index int32, base int) int32 {
	if index == recording.None {
		return index
	}
	return index + int32(base)
}

func appendProfile(to *recording.Recording, p *Profile) {
	from, base := p.Recording, *to
	shift := to.Info.Duration - p.From
	to.Info.Duration += p.To - p.From
	to.Info.Lost += from.Info.Lost
	to.Info.UserCPU += from.Info.UserCPU
	to.Info.SystemCPU += from.Info.SystemCPU
	for _, note := range p.Notes {
		if !slices.Contains(to.Info.Notes, note) {
			to.Info.Notes = append(to.Info.Notes, note)
		}
	}
	to.Processes = append(to.Processes, from.Processes...)
	to.Classes = append(to.Classes, from.Classes...)
	to.Symbols = append(to.Symbols, from.Symbols...)
	for _, thread := range from.Threads {
		thread.Process = moved(thread.Process, len(base.Processes))
		to.Threads = append(to.Threads, thread)
	}
	for _, method := range from.Methods {
		method.Class = moved(method.Class, len(base.Classes))
		to.Methods = append(to.Methods, method)
	}
	for _, code := range from.Code {
		code.Process, code.Method = moved(code.Process, len(base.Processes)), moved(code.Method, len(base.Methods))
		if code.Loaded += shift; code.Unloaded != 0 {
			code.Unloaded += shift
		}
		code.Scopes = slices.Clone(code.Scopes)
		for i := range code.Scopes {
			code.Scopes[i].Method = moved(code.Scopes[i].Method, len(base.Methods))
		}
		to.Code = append(to.Code, code)
	}
	for _, frame := range from.Frames {
		switch frame.Kind {
		case recording.FrameCode:
			frame.Ref = moved(frame.Ref, len(base.Code))
		case recording.FrameInterpreted:
			frame.Ref = moved(frame.Ref, len(base.Methods))
		case recording.FrameNative, recording.FrameKernel:
			frame.Ref = moved(frame.Ref, len(base.Symbols))
		}
		to.Frames = append(to.Frames, frame)
	}
	for _, node := range from.Stacks {
		to.Stacks = append(to.Stacks, recording.Stack{Frame: moved(node.Frame, len(base.Frames)), Caller: moved(node.Caller, len(base.Stacks))})
	}
	for s := range p.Timeline() {
		s.Time, s.Thread, s.Stack, s.Event = s.Time+shift, moved(s.Thread, len(base.Threads)), moved(s.Stack, len(base.Stacks)), 0
		to.Samples.Add(s)
	}
}
