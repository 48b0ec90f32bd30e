package unwind

import (
	"io"
	"slices"
	"time"

	"jitlens/capture"
	"jitlens/internal/hotspot"
	"jitlens/recording"
	"jitlens/symbolize"
)

const (
	// maxMethodBytes bounds the cache, which starts afresh when it is full.
	maxMethodBytes = 16 << 20
	methodOverhead = 400
	// recheckAfter is how long a name is trusted on a JVM that does not count the methods it parses.
	recheckAfter = symbolize.Timestamp(20 * time.Millisecond)
)

// methodCache names interpreted methods by their Method*, on first sight. Once a class is unloaded
// or redefined the JVM puts other methods at its addresses, so a name is read again whenever the
// JVM has parsed any method since.
type methodCache struct {
	memory   io.ReaderAt
	code     *symbolize.CodeMap
	now      func() symbolize.Timestamp
	metadata *hotspot.Metadata

	byAddress map[uint64]*liveMethod
	classes   map[uint64]*capture.Class // by constant pool
	bytes     int

	// epoch changes whenever a name may have. It holds for samples taken up to checked.
	epoch, generation uint64
	checked           symbolize.Timestamp
}

type liveMethod struct {
	hotspot.MethodIdentity
	named *symbolize.Method
	epoch uint64
	// since is when this method was found in the place of another. Older samples may be of either.
	since symbolize.Timestamp
}

func (c *methodCache) start(layout *hotspot.Layout) {
	if c.memory != nil {
		c.metadata = hotspot.NewMetadata(layout, c.memory)
		c.reset()
	}
}

func (c *methodCache) reset() {
	c.byAddress, c.classes, c.bytes = map[uint64]*liveMethod{}, map[uint64]*capture.Class{}, 0
}

// at returns the method that an interpreted frame pointed to at the time of a sample, or nil.
func (c *methodCache) at(address uint64, sampled symbolize.Timestamp) *liveMethod {
	if c.metadata == nil {
		return nil
	}
	if sampled > c.checked {
		c.checkGeneration()
	}
	m := c.byAddress[address]
	if m == nil || m.epoch != c.epoch {
		m = c.read(address, m)
	}
	if m == nil || sampled < m.since {
		return nil
	}
	return m
}

func (c *methodCache) checkGeneration() {
	c.checked = c.now()
	generation, counted := c.metadata.Generation()
	if !counted {
		c.checked += recheckAfter
	}
	if !counted || generation != c.generation {
		c.epoch++
		c.generation = generation
	}
}

func (c *methodCache) read(address uint64, old *liveMethod) *liveMethod {
	live, ok := c.metadata.Method(address)
	// Where there is no method now, the class was unloaded, or the JVM ended, after the sample.
	if old != nil && (!ok || old.MethodIdentity == live.MethodIdentity && slices.Equal(old.named.Lines, live.Lines)) {
		old.epoch = c.epoch
		return old
	}
	if !ok {
		return nil
	}
	if c.bytes > maxMethodBytes {
		c.reset()
	}
	class := c.classes[live.Pool]
	if class == nil || class.Name != live.Class {
		class = &capture.Class{Name: live.Class}
		class.SourceFile, class.SMAP = c.metadata.Source(live.Pool)
		c.code.RecoverSMAP(class)
		c.classes[live.Pool] = class
		c.bytes += len(class.SourceFile) + len(class.SMAP)
	}
	method := capture.Method{Name: live.Name, Descriptor: live.Descriptor, Modifiers: live.Modifiers, Lines: live.Lines}
	m := &liveMethod{MethodIdentity: live.MethodIdentity, named: &symbolize.Method{Method: method, Owner: class}, epoch: c.epoch}
	if old != nil {
		m.since = c.now()
	}
	c.byAddress[address] = m
	c.bytes += methodOverhead + len(live.Class) + len(live.Name) + len(live.Descriptor) + 8*len(live.Lines)
	return m
}

// bci finds a frame's place from its bytecode pointer. The register is ahead of the saved copy, but
// has other uses around calls. It reports false if the frame does not belong to this method.
func (m *liveMethod) bci(register, saved uint64, isSaved bool) (recording.BCI, bool) {
	switch {
	case m.CodeSize == 0: // A native method.
		return recording.NoBCI, true
	case !isSaved: // The frame is being built.
		return 0, true
	case saved-m.Code >= m.CodeSize:
		return 0, false
	case register-m.Code < m.CodeSize:
		return recording.BCI(register - m.Code), true
	}
	return recording.BCI(saved - m.Code), true
}
