package analysis

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"jitlens/internal/infer"
	"jitlens/internal/version"
	"jitlens/recording"
)

// Infer returns the inferences for all of a recording's frames. Stored in it, they let
// [OpenOutline] leave the machine code unread.
func Infer(rec *recording.Recording) recording.Inferences {
	if rec.Inferences.By == version.Build() || rec.Inferences.Irreplaceable {
		return rec.Inferences
	}
	const mostWorkers = 4 // Each reads the bytecode of the hot methods for itself.
	shares := make([][]recording.Inference, min(runtime.GOMAXPROCS(0), mostWorkers))
	var workers sync.WaitGroup
	for worker := range shares {
		workers.Go(func() {
			inferrer := infer.New(rec)
			for i, frame := range rec.Frames {
				if !mayInfer(rec, frame) || int(frame.Ref)%len(shares) != worker {
					continue
				}
				if chain := inferrer.Chain(frame); chain != nil {
					shares[worker] = append(shares[worker], recording.Inference{Frame: int32(i), Chain: chain})
				}
			}
		})
	}
	workers.Wait()
	frames := slices.Concat(shares...)
	slices.SortFunc(frames, func(a, b recording.Inference) int { return cmp.Compare(a.Frame, b.Frame) })
	return recording.Inferences{By: version.Build(), Frames: frames}
}

func mayInfer(rec *recording.Recording, frame recording.Frame) bool {
	return frame.Kind == recording.FrameCode && !frame.Return && rec.Code[frame.Ref].Method != recording.None
}

// OpenOutline reads enough of a .jlr file for the positions of its frames, several times as fast as
// [recording.Open]. Listings, [Profile.PositionsAt] and the compilations' scopes need the whole.
func OpenOutline(path string) (*recording.Recording, error) {
	return recording.OpenOutline(path, version.Build())
}
