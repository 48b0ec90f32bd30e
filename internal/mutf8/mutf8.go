// Package mutf8 converts between Go strings and the JVM's modified UTF-8, which spells NUL in two
// bytes and a supplementary character as two three-byte surrogates.
package mutf8

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns b as valid UTF-8. Standard UTF-8 passes unchanged; a malformed byte or a lone
// surrogate becomes U+FFFD.
func Decode(b []byte) string {
	if utf8.Valid(b) {
		return string(b)
	}
	text := make([]byte, 0, len(b))
	for len(b) > 0 {
		r, size := decodeRune(b)
		text, b = utf8.AppendRune(text, r), b[size:]
	}
	return string(text)
}

func decodeRune(b []byte) (r rune, size int) {
	if len(b) >= 2 && b[0] == 0xc0 && b[1] == 0x80 {
		return 0, 2
	}
	high := surrogate(b)
	if high == 0 {
		return utf8.DecodeRune(b)
	}
	if r = utf16.DecodeRune(high, surrogate(b[3:])); r != utf8.RuneError {
		return r, 6
	}
	return utf8.RuneError, 3
}

// surrogate returns the surrogate that b starts with, or 0.
func surrogate(b []byte) rune {
	if len(b) < 3 || b[0] != 0xed || b[1]&0xe0 != 0xa0 || b[2]&0xc0 != 0x80 {
		return 0
	}
	return 0xd000 | rune(b[1]&0x3f)<<6 | rune(b[2]&0x3f)
}

// Encode returns s in modified UTF-8.
func Encode(s string) []byte {
	b := make([]byte, 0, len(s))
	for _, r := range s {
		switch {
		case r == 0:
			b = append(b, 0xc0, 0x80)
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			b = appendSurrogate(appendSurrogate(b, high), low)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return b
}

func appendSurrogate(b []byte, r rune) []byte {
	return append(b, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
}
