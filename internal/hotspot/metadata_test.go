package hotspot

import (
	"slices"
	"testing"

	"jitlens/capture"
)

func TestDecodeLines(t *testing.T) {
	// Line 200 at 0, then 2 lines on at 9, then 1 line back at 4.
	want := []capture.LineEntry{{Start: 0, Line: 200}, {Start: 4, Line: 201}, {Start: 9, Line: 202}}
	for excess, table := range []string{"\xff\x00\xd0\x03\x4a\xff\x09\x01\x00", "\xff\x01\xd1\x04\x4a\xff\x0a\x02\x00"} {
		if got := decodeLines([]byte(table), uint32(excess)); !slices.Equal(got, want) {
			t.Errorf("excess %d: got %v, want %v", excess, got, want)
		}
		if got := decodeLines([]byte(table[:len(table)-1]), uint32(excess)); got != nil {
			t.Errorf("excess %d: got %v from a table with no end", excess, got)
		}
	}
}

func FuzzDecodeLines(f *testing.F) {
	f.Add([]byte("\xff\x01\xd1\x04\x4a\x00"))
	f.Fuzz(func(t *testing.T, table []byte) {
		if lines := decodeLines(table, 1); len(lines) > len(table) {
			t.Fatalf("%d lines from %d bytes", len(lines), len(table))
		}
	})
}
