package unwind

import (
	"jitlens/internal/hotspot"
	"jitlens/recording"
	"jitlens/symbolize"
)

// Chain appends to frames those of a frame-pointer call chain: the user-space pc and then return
// addresses, without perf's markers. It keeps the part that is certain, and ends in a truncated frame
// unless that reaches the root. Interpreted frames are the interpreter's own code.
func (u *Unwinder) Chain(frames []symbolize.Frame, at symbolize.Timestamp, pcs []uint64) []symbolize.Frame {
	u.time = at
	// firstCall is where the latest call stub is in frames, while only native frames have followed it.
	firstCall, inJava := -1, false
	var previous, s *site
	for i, pc := range pcs {
		next := u.siteAt(pc&u.arch.addressMask, i > 0)
		if i > 0 && !next.canBeReturnedTo() {
			break
		}
		previous, s = s, next
		switch {
		case s.role == hotspot.CallStub && i > 0:
			firstCall, inJava = len(frames), false
		case s.kind == inMethod || s.kind == inInterpreter:
			// Another producer may not tell where its code is entered.
			firstCall, inJava = -1, u.codeMap.Process() != nil
		}
		frames = append(frames, s.frame)
		if !u.keepsFramePointer(s) {
			return append(frames, truncated)
		}
		if s.role == hotspot.Dispatch && i == 0 && len(pcs) > 1 {
			// It has no frame, so the chain skips its caller. The next frame must not be charged for it.
			frames = append(frames, symbolize.Frame{Kind: recording.FrameUnknown, Return: true})
		}
		if s.kind == inLibrary && s.startsThread && !inJava && firstCall >= 0 {
			return frames[:firstCall]
		}
	}
	switch {
	case s == nil || s.kind != inLibrary || inJava:
	case s.startsThread, s.inLibc && previous != nil && previous.kind == inLibrary && previous.startsThread:
		return frames
	}
	return append(frames, truncated)
}

// canBeReturnedTo reports whether an address in a chain is more than a stray word.
func (s *site) canBeReturnedTo() bool {
	if s.kind == inMethod && len(s.code.Bytes) > 0 && s.code.Blob.IsMethod {
		return s.followsCall || s.isDeoptHandler() || s.code.HasRecordAt(s.pc)
	}
	return s.kind != nowhere || s.frame.Kind == recording.FrameUnknown
}

// keepsFramePointer reports whether the chain can be followed past a frame.
func (u *Unwinder) keepsFramePointer(s *site) bool {
	if s.kind == inLibrary || s.kind == inInterpreter || s.role == hotspot.CallStub {
		return true
	}
	if u.codeMap == nil {
		return false
	}
	started := u.codeMap.Started()
	if started == nil { // Another producer's code, whose chain is believed while it makes sense.
		return true
	}
	if !u.arch.unwinds { // The kernel expects another frame layout than HotSpot's.
		return false
	}
	return started.Flags["PreserveFramePointer"] != 0 || s.kind == inStub && s.hasEntered() ||
		s.kind == inMethod && s.isReturn && s.code.Blob.IsMethod && s.isWrapper()
}
