package mutf8

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

func TestDecode(t *testing.T) {
	for encoded, want := range map[string]string{
		"plain":                     "plain",
		"a\xc0\x80b":                "a\x00b",
		"\xed\xa0\xbd\xed\xb8\x80":  "😀",
		"\xf0\x9f\x98\x80\xc0\x80":  "😀\x00",
		"\xed\xa0\xbdx\xed\xb8\x80": "\ufffdx\ufffd",
		"größe\xff":                 "größe\ufffd",
	} {
		if got := Decode([]byte(encoded)); got != want {
			t.Errorf("Decode(%q) = %q, want %q", encoded, got, want)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("größe\x00😀")
	f.Add("\xed\xa0")
	f.Fuzz(func(t *testing.T, s string) {
		if got := Decode([]byte(s)); !utf8.ValidString(got) {
			t.Fatalf("Decode(%q) = %q, which is not UTF-8", s, got)
		}
		encoded := Encode(s)
		if bytes.IndexByte(encoded, 0) >= 0 || bytes.IndexByte(encoded, 0xf0) >= 0 {
			t.Fatalf("Encode(%q) = %q", s, encoded)
		}
		if got := Decode(encoded); utf8.ValidString(s) && got != s {
			t.Fatalf("round trip of %q = %q", s, got)
		}
	})
}
