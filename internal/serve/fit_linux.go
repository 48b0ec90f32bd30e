package serve

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/google/pprof/profile"
)

// limits bounds a profile. Its bytes are counted before compression.
type limits struct{ stacks, bytes int }

// pyroscopeLimits are the defaults beyond which Pyroscope rejects a whole profile.
var pyroscopeLimits = limits{stacks: 16000, bytes: 4 << 20}

// fit returns p encoded, without compression, within the limits and with its totals unchanged.
// It gives up addresses and bytecode offsets first, then the rarest stacks. It changes p.
func (l limits) fit(p *profile.Profile) ([]byte, error) {
	p = p.Compact()
	encoded, excess, err := l.measure(p)
	if excess <= 1 {
		return encoded, err
	}
	for _, location := range p.Location {
		location.Address = 0
		for i := range location.Line {
			location.Line[i].Column = 0
		}
	}
	p.Comments = append(p.Comments, "Addresses and bytecode offsets were left out to fit the limits of continuous profilers; full=true keeps them.")
	p = p.Compact()
	if encoded, excess, err = l.measure(p); excess <= 1 {
		return encoded, err
	}
	stacks, comments := sortStacks(p.Sample), p.Comments
	for least := int64(1); ; {
		least = max(least+1, int64(float64(least)*excess*1.1))
		p.Sample = thin(stacks, least)
		p.Comments = append(slices.Clip(comments), fmt.Sprintf("Stacks with under %d samples were resampled to fit those limits; totals are exact.", least))
		if encoded, excess, err = l.measure(p.Compact()); excess <= 1 || least > 1<<40 {
			return encoded, err
		}
	}
}

// measure encodes p, and says how many times too large it is.
func (l limits) measure(p *profile.Profile) (encoded []byte, excess float64, err error) {
	var buffer bytes.Buffer
	if err := p.WriteUncompressed(&buffer); err != nil {
		return nil, 0, err
	}
	return buffer.Bytes(), max(float64(len(p.Sample))/float64(l.stacks), float64(buffer.Len())/float64(l.bytes)), nil
}

// sortStacks groups samples by their labels, and orders each group from the root up.
func sortStacks(samples []*profile.Sample) [][]*profile.Sample {
	byLabels := map[[3]string][]*profile.Sample{}
	for _, sample := range samples {
		var key [3]string
		for i, label := range boundedLabels {
			if values := sample.Label[label]; len(values) > 0 {
				key[i] = values[0]
			}
		}
		byLabels[key] = append(byLabels[key], sample)
	}
	for _, group := range byLabels {
		slices.SortFunc(group, func(a, b *profile.Sample) int {
			for i, j := len(a.Location)-1, len(b.Location)-1; i >= 0 && j >= 0; i, j = i-1, j-1 {
				if order := cmp.Compare(a.Location[i].ID, b.Location[j].ID); order != 0 {
					return order
				}
			}
			return len(a.Location) - len(b.Location)
		})
	}
	return slices.Collect(maps.Values(byLabels))
}

// thin pools neighbouring stacks of fewer than least samples until a pool has that many. One of its
// stacks, drawn by weight, stands for the pool, so each stack's expected weight stays as it was.
func thin(groups [][]*profile.Sample, least int64) []*profile.Sample {
	var kept []*profile.Sample
	for _, group := range groups {
		var pool *profile.Sample
		for _, sample := range group {
			if sample.Value[0] >= least {
				kept = append(kept, sample)
				continue
			}
			if pool == nil || pool.Value[0] >= least {
				pool = &profile.Sample{Label: sample.Label, Value: make([]int64, len(sample.Value))}
				kept = append(kept, pool)
			}
			for i, value := range sample.Value {
				pool.Value[i] += value
			}
			if rand.Float64()*float64(pool.Value[0]) <= float64(sample.Value[0]) {
				pool.Location = sample.Location
			}
		}
	}
	return kept
}
