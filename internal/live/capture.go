//go:build linux

package live

import (
	"errors"
	"fmt"
	"os"
	"time"

	"jitlens/agent"
	"jitlens/capture"
	"jitlens/internal/sampler"
)

const readPause = 4 * time.Millisecond

// pacedReader lets events gather for a moment, because waking for each would cost both jitlens and
// the JVM's thread that sends it more than the event does.
type pacedReader struct {
	file    *os.File
	drained bool
}

func (r *pacedReader) Read(b []byte) (int, error) {
	const burst = 32 << 10
	if r.drained {
		time.Sleep(readPause)
	}
	n, err := r.file.Read(b)
	r.drained = n < min(len(b), burst)
	return n, err
}

func (j *JVM) readCapture(reader *capture.Reader) {
	defer close(j.captureRead)
	for record, err := range reader.Records() {
		if err != nil {
			if !errors.Is(err, capture.ErrTruncated) && !errors.Is(err, os.ErrClosed) {
				j.profiler.note(fmt.Sprintf("Profiling of process %d stopped early: %v.", j.Conn.PID, err))
				j.leave()
			}
			return
		}
		select {
		case j.records <- record:
		case <-j.done:
			return
		}
		select {
		case j.profiler.recordsWaiting <- struct{}{}:
		default:
		}
		if _, last := record.(*capture.End); last {
			return
		}
	}
}

func (j *JVM) applyRecords() {
	for range len(j.records) {
		j.apply(<-j.records)
	}
}

func (j *JVM) apply(record capture.Record) {
	p, code := j.profiler, j.code.Apply(record)
	switch r := record.(type) {
	case *capture.Load, *capture.Stub, *capture.Started:
		j.lastCode = sampler.Now()
		for _, w := range p.windows {
			if record.When() < w.end {
				w.builder.AddCode(j.process, code)
			}
		}
	case *capture.Thread:
		thread := j.threads.byInnerID(r.TID)
		if thread.JavaName == "" {
			j.shortfall.newThreads++
		}
		thread.JavaName = r.Name
	case *capture.End:
		if r.Reason != "" {
			sentence := fmt.Sprintf("Profiling of process %d stopped early: %s.", j.Conn.PID, r.Reason)
			p.note(sentence)
			for _, w := range p.windows {
				w.note(sentence)
			}
		}
	}
	if p.options.Watch != nil {
		p.options.Watch(j, record, code)
	}
}

// refreshNames asks for the names of all threads, which may have changed since they started.
// The result is closed when the JVM has answered, which a stopped one never does.
func (j *JVM) refreshNames() <-chan struct{} {
	answered := make(chan struct{})
	if j.syncing.Swap(true) {
		close(answered)
		return answered
	}
	go func() {
		_, _ = j.Conn.Call(agent.CommandSync, nil)
		j.syncing.Store(false)
		close(answered)
	}()
	return answered
}
