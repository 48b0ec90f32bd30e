package attach

import (
	"bytes"
	"encoding/binary"
)

// counters is the part of HotSpot's performance data file, hsperfdata_USER/PID, that says whether
// and to what we would attach.
type counters struct {
	// started is set once the JVM has finished starting.
	started bool
	// text holds the string counters by name.
	text map[string]string
}

// parseCounters returns nil for what is not a performance data file. It keeps the entries that
// come before a damaged one.
func parseCounters(data []byte) *counters {
	const prologueSize, entryHeaderSize = 32, 20
	if len(data) < prologueSize || binary.BigEndian.Uint32(data) != 0xcafec0c0 {
		return nil
	}
	c := &counters{started: data[7] != 0, text: map[string]string{}}
	word := func(b []byte, at int) uint64 { return uint64(binary.NativeEndian.Uint32(b[at:])) }
	rest := data[min(word(data, 24), uint64(len(data))):]
	for len(rest) >= entryHeaderSize {
		size, nameAt, valueAt := word(rest, 0), word(rest, 4), word(rest, 16)
		if size < entryHeaderSize || size > uint64(len(rest)) || nameAt > size || valueAt > size {
			break
		}
		if rest[12] == 'B' {
			c.text[cString(rest[nameAt:size])] = cString(rest[valueAt:size])
		}
		rest = rest[size:]
	}
	return c
}

func cString(b []byte) string {
	text, _, _ := bytes.Cut(b, []byte{0})
	return string(text)
}
