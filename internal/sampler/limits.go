//go:build linux

package sampler

// Limits says what the perf engine can do on this machine, for this user.
type Limits struct {
	SeesKernel bool
	// RingSize is that of each CPU. With SmallRings the default rate is lowered.
	RingSize   int
	SmallRings bool
	// Threads is how many a running JVM may have.
	Threads int
	// Events names those that work, apart from cache and raw events.
	Events []string
}

// PerfLimits tries the perf engine out.
func PerfLimits() (Limits, error) {
	e, err := newPerfEngine(CPU, pace{})
	if err != nil {
		return Limits{}, err
	}
	defer e.close()
	limits := Limits{SeesKernel: e.seesKernel(), RingSize: e.ringSize(), SmallRings: e.ringSize() == smallestRing, Threads: filesForEvents() / len(e.rings)}
	for _, event := range namedEvents {
		if _, err := negotiate(event, e.rings[0].cpu); err == nil {
			limits.Events = append(limits.Events, event.Name)
		}
	}
	return limits, nil
}
