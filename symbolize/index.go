package symbolize

import "slices"

// index finds code by address. Each level files code under every bucket that it touches, and
// larger code goes to a level with larger buckets, so no size of range is costly.
type index struct {
	levels [indexLevels]map[uint64][]*Code
}

const (
	indexLevels = 6
	// A level's buckets are 2^bitsPerLevel times those below, and code touches about that many at most.
	bitsPerLevel   = 9
	smallestBucket = 11
)

func bucketShift(level int) int { return smallestBucket + level*bitsPerLevel }

func levelOf(code *Code) (level int) {
	for level < indexLevels-1 && (code.End-code.Address)>>bucketShift(level+1) > 0 {
		level++
	}
	return level
}

func (x *index) add(code *Code) {
	level := levelOf(code)
	if x.levels[level] == nil {
		x.levels[level] = map[uint64][]*Code{}
	}
	buckets, shift := x.levels[level], bucketShift(level)
	for b := code.Address >> shift; b <= (code.End-1)>>shift; b++ {
		buckets[b] = append(buckets[b], code)
	}
}

func (x *index) remove(code *Code) {
	level := levelOf(code)
	buckets, shift := x.levels[level], bucketShift(level)
	for b := code.Address >> shift; b <= (code.End-1)>>shift; b++ {
		if buckets[b] = slices.DeleteFunc(buckets[b], func(c *Code) bool { return c == code }); len(buckets[b]) == 0 {
			delete(buckets, b)
		}
	}
}

func (x *index) lookup(pc uint64, at Timestamp) (found *Code) {
	for level, buckets := range &x.levels {
		for _, c := range buckets[pc>>bucketShift(level)] {
			if c.Address <= pc && pc < c.End && c.From <= at && at < c.Until && (found == nil || c.Size < found.Size) {
				found = c
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// overlapping returns the code of all times that has an address from start up to end.
func (x *index) overlapping(start, end uint64) (found []*Code) {
	for level, buckets := range &x.levels {
		shift := bucketShift(level)
		first, last := start>>shift, (end-1)>>shift
		visit := func(b uint64) {
			for _, c := range buckets[b] {
				if c.Address < end && start < c.End && max(c.Address>>shift, first) == b {
					found = append(found, c)
				}
			}
		}
		if last-first >= uint64(len(buckets)) {
			for b := range buckets {
				visit(b)
			}
			continue
		}
		for b := first; b <= last; b++ {
			visit(b)
		}
	}
	return found
}

func (x *index) all(yield func(*Code) bool) {
	for level, buckets := range &x.levels {
		for b, codes := range buckets {
			for _, c := range codes {
				if c.Address>>bucketShift(level) == b && !yield(c) {
					return
				}
			}
		}
	}
}
