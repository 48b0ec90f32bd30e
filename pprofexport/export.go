// Package pprofexport turns an analysed recording into a profile for go tool pprof, Parca and
// Pyroscope. [Write] makes the file, and [Profile] the same in memory.
package pprofexport

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"

	"jitlens/analysis"
)

// Options shapes a profile. The zero value keeps everything.
type Options struct {
	// FewLabels leaves out the labels tid and pid, and names each thread by its pool. A continuous
	// profiler makes a series of every set of labels, and limits their number.
	FewLabels bool
}

// gzipLevel is where the file stops getting much smaller.
const gzipLevel = 2

// Write writes p as a gzipped profile.proto.
func Write(w io.Writer, p *analysis.Profile, opts Options) error {
	zipped, err := gzip.NewWriterLevel(w, gzipLevel)
	if err != nil {
		return err
	}
	if err := encode(zipped, p, opts); err != nil {
		return err
	}
	return zipped.Close()
}

// Profile returns the profile that [Write] writes.
func Profile(p *analysis.Profile, opts Options) (*profile.Profile, error) {
	var encoded bytes.Buffer
	if err := encode(&encoded, p, opts); err != nil {
		return nil, err
	}
	return profile.ParseUncompressed(encoded.Bytes())
}

// encoder streams the message itself. Building a profile.Profile first takes several times as
// long, and memory for every frame of every sample.
type encoder struct {
	stream
	profile *analysis.Profile
	opts    Options
	tables

	// columns holds each event's index among the sample types.
	columns []int
	types   int
	// threadLabels holds each thread's encoded labels.
	threadLabels []string
	leafLabels   [analysis.Tiers][analysis.Precisions]message
	stack        stackBuffer
	message      message
}

func encode(w io.Writer, p *analysis.Profile, opts Options) error {
	e := &encoder{stream: newStream(w, len(p.Recording.Symbols)+len(p.Recording.Methods)), profile: p, opts: opts, tables: newTables(p.Recording)}
	e.threadLabels = make([]string, len(p.Recording.Threads))
	all := *p
	all.Samples = append(slices.Clip(p.Samples), p.OtherEvents...)
	e.header()
	all.Walk(e.enter, func(analysis.Node) { e.stack.pop() })
	e.finishTables()
	return e.close()
}

func (e *encoder) header() {
	p, info := e.profile, &e.profile.Recording.Info
	event := p.Event
	event.Name, event.Unit = cmp.Or(event.Name, "cpu"), cmp.Or(event.Unit, "nanoseconds")
	e.valueType(profileSampleType, "samples", "count")
	e.valueType(profileSampleType, event.Name, event.Unit)
	e.columns, e.types = slices.Repeat([]int{1}, len(info.Events)), 2
	for _, s := range p.OtherEvents {
		if other := info.Events[s.Event]; e.columns[s.Event] == 1 {
			e.valueType(profileSampleType, other.Name, other.Unit)
			e.columns[s.Event] = e.types
			e.types++
		}
	}
	e.valueType(profilePeriodType, event.Name, event.Unit)
	e.out.number(profilePeriod, event.Period)
	e.out.number(profileDefaultSampleType, e.text(event.Name))
	if !info.Start.IsZero() {
		e.out.number(profileTimeNanos, uint64(info.Start.Add(p.From).UnixNano()))
	}
	e.out.number(profileDurationNanos, uint64(max(0, p.To-p.From)))
	if info.Lost > 0 {
		e.out.number(profileComment, e.text(fmt.Sprintf("%d samples were lost.", info.Lost)))
	}
	for _, note := range p.Notes {
		e.out.number(profileComment, e.text(note))
	}
}

func (e *encoder) valueType(field int, name, unit string) {
	var m message
	m.number(valueTypeType, e.text(name))
	m.number(valueTypeUnit, e.text(unit))
	e.put(field, m)
}

func (e *encoder) enter(node analysis.Node) {
	e.stack.push(e.locationOf(node.Frame))
	samples := node.Samples
	if e.opts.FewLabels {
		samples = e.mergePools(samples)
	}
	for _, s := range samples {
		e.sample(s)
	}
}

// mergePools adds up those samples of one stack that get the same labels.
func (e *encoder) mergePools(samples []analysis.Sample) []analysis.Sample {
	order := func(a, b analysis.Sample) int {
		return cmp.Or(cmp.Compare(a.Event, b.Event), cmp.Compare(e.labelsOf(a.Thread), e.labelsOf(b.Thread)))
	}
	slices.SortFunc(samples, order)
	merged := samples[:0]
	for _, s := range samples {
		if last := len(merged) - 1; last >= 0 && order(merged[last], s) == 0 {
			merged[last].Add(s.Cost)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func (e *encoder) sample(s analysis.Sample) {
	var few [4]uint64
	values := append(few[:0], make([]uint64, e.types)...)
	values[0], values[e.columns[s.Event]] = uint64(s.Count), uint64(s.Weight)

	m := e.message[:0]
	m.bytes(sampleLocationID, e.stack.leafFirst())
	m.packed(sampleValue, values)
	m = append(m, e.labelsOf(s.Thread)...)
	m = append(m, e.leafLabelsOf(s.Stack)...)
	e.put(profileSample, m)
	e.message = m
}

func (e *encoder) leafLabelsOf(stack int32) message {
	tier, precision := e.profile.Leaf(stack).Tier, e.profile.Precision(stack)
	labels := &e.leafLabels[tier][precision]
	if *labels == nil {
		if tier != analysis.TierUnknown {
			e.label(labels, "tier", tier.String())
		}
		e.label(labels, "precision", precision.String())
	}
	return *labels
}

func (e *encoder) labelsOf(index int32) string {
	if e.threadLabels[index] == "" {
		rec := e.profile.Recording
		thread := rec.Threads[index]
		name := cmp.Or(thread.Name, analysis.UnknownName)
		var m message
		if e.opts.FewLabels {
			e.label(&m, "thread", analysis.Pool(name))
		} else {
			e.label(&m, "thread", name)
			e.label(&m, "tid", strconv.Itoa(int(thread.TID)))
			e.label(&m, "pid", strconv.Itoa(int(rec.Processes[thread.Process].PID)))
		}
		e.threadLabels[index] = string(m)
	}
	return e.threadLabels[index]
}

func (e *encoder) label(sample *message, key, value string) {
	start := sample.open(sampleLabel)
	sample.number(labelKey, e.text(key))
	sample.number(labelStr, e.text(value))
	sample.shut(start)
}
