package capture

import "jitlens/internal/wire"

// PCTable holds a compilation's inline chains, still encoded, since most code is never sampled.
type PCTable []byte

// NoScope is the caller of an outermost frame, and the scope of a pc that has no frames.
const NoScope = -1

// Walk decodes the table, in the JVM's order. It calls scope for each new frame, after that frame's
// caller; frames are numbered from 0 in that order. It calls pc with each offset into the code and
// the number of its innermost frame. Walk stops quietly where a table is malformed.
func (t PCTable) Walk(scope func(method MethodID, bci, caller int32), pc func(offset, scope int32)) {
	chain := append(make([]int32, 0, 32), NoScope)
	var offset, scopes int32
	for c := wire.NewCursor(t); c.Len() > 0; {
		offset += int32(c.Varint())
		kept := c.Uvarint()
		if kept >= uint64(len(chain)) {
			return
		}
		chain = chain[:kept+1]
		for range c.Count(2) {
			scope(MethodID(c.Uvarint()), int32(c.Varint()), chain[len(chain)-1])
			chain = append(chain, scopes)
			scopes++
		}
		if c.Err() != nil {
			return
		}
		pc(offset, chain[len(chain)-1])
	}
}
