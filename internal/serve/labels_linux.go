package serve

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/pprof/profile"
)

// boundedLabels have few values. Pyroscope makes a series of each combination, and allows 5,000
// series for a whole tenant, so tid and pid are not among them.
var boundedLabels = []string{"thread", "tier", "precision"}

// parseLabels reads the labels parameter.
func parseLabels(list string) ([]string, error) {
	switch list {
	case "":
		return boundedLabels, nil
	case "none":
		return nil, nil
	}
	labels := strings.Split(list, ",")
	for _, label := range labels {
		if !slices.Contains(boundedLabels, label) {
			return nil, fmt.Errorf("labels must be none, or some of %s; full=true gives them all", strings.Join(boundedLabels, ","))
		}
	}
	return labels, nil
}

const (
	maxPools = 32
	// maxLabelLength is Pyroscope's limit.
	maxLabelLength = 2048
	otherThreads   = "[other]"
)

// threadPools lets only so many pools keep their name in the server's life, since a series
// outlives the profile that began it.
type threadPools struct {
	mutex sync.Mutex
	named []string
}

// relabel keeps only the given labels. Free names go to the busiest pools.
func (t *threadPools) relabel(p *profile.Profile, keep []string) {
	weights := map[string]int64{}
	for _, sample := range p.Sample {
		maps.DeleteFunc(sample.Label, func(key string, _ []string) bool { return !slices.Contains(keep, key) })
		for _, pool := range sample.Label["thread"] {
			weights[pool] += sample.Value[0]
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, pool := range slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Compare(weights[b], weights[a]) }) {
		if len(t.named) < maxPools && len(pool) <= maxLabelLength && !slices.Contains(t.named, pool) {
			t.named = append(t.named, pool)
		}
	}
	for _, sample := range p.Sample {
		if pools := sample.Label["thread"]; len(pools) > 0 && !slices.Contains(t.named, pools[0]) {
			sample.Label["thread"] = []string{otherThreads}
		}
	}
}
