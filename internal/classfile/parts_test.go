package classfile

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
)

var samplePool = []byte("\x00\x0d" +
	"\x01\x00\x06a/Cart" + "\x07\x00\x01" + "\x01\x00\x05total" + "\x01\x00\x17(I[Ljava/lang/String;)J" + // 1 to 4
	"\x0c\x00\x03\x00\x04" + "\x0a\x00\x02\x00\x05" + "\x05\x00\x00\x00\x00\x00\x00\x00\x07" + // 5 to 8
	"\x01\x00\x06secret" + "\x08\x00\x09" + "\x08\x00\x03" + "\x03\xff\xff\xff\xff") // 9 to 12

func listing(t *testing.T, pool *Pool, code []byte) []string {
	t.Helper()
	var lines []string
	for in, err := range Instructions(code) {
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%d %s %s", in.BCI, in.Op, in.Operands(pool)))
	}
	return lines
}

func TestListing(t *testing.T) {
	pool, err := ParsePool(samplePool)
	if err != nil {
		t.Fatal(err)
	}
	got := listing(t, pool, []byte("\xb6\x00\x06"+"\x14\x00\x07"+"\x12\x0a"+"\x12\x0c"+"\x12\x08"+"\xc4\x84\x01\x00\xff\xfe"+
		"\xaa\x00"+"\x00\x00\x00\x16\x00\x00\x00\x01\x00\x00\x00\x02\xff\xff\xff\xee\x00\x00\x00\x18"+"\xbc\x0a"+"\xa7\xff\xfe"))
	want := []string{
		"0 invokevirtual a.Cart.total(int, String[])", "3 ldc2_w 7L", `6 ldc "secret"`, "8 ldc -1", "10 ldc #8", "12 iinc 256, -2",
		"18 tableswitch {1: 0, 2: 42, default: 40}", "40 newarray int", "42 goto 40",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestBlankStrings(t *testing.T) {
	blanked := BlankStrings(samplePool)
	pool, err := ParsePool(blanked)
	if err != nil || bytes.Contains(blanked, []byte("secret")) {
		t.Fatalf("blanked pool %q: %v", blanked, err)
	}
	for i, want := range map[uint16]string{6: "a.Cart.total(int, String[])", 7: "7L", 10: `"..."`, 11: `"..."`, 12: "-1"} {
		if got := pool.Text(i); got != want {
			t.Errorf("constant %d = %s, want %s", i, got, want)
		}
	}
}

func TestCutPoolIsRefused(t *testing.T) {
	for size := range len(samplePool) {
		if _, err := ParsePool(samplePool[:size]); err == nil {
			t.Errorf("a pool cut to %d bytes was accepted", size)
		}
	}
}

func TestParseSignature(t *testing.T) {
	s, err := ParseSignature("(J[[DLa/B$C;)[La/B;")
	if err != nil || s.String() != "(long, double[][], B$C)" || s.ParamSlots() != 4 || s.Result.Java() != "a.B[]" {
		t.Errorf("got %v, %v", s, err)
	}
	for _, bad := range []string{"", "I", "(", "()", "(V)V", "(L;)V", "(La)V", "()II", "([)V", "()[V"} {
		if _, err := ParseSignature(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzListing(f *testing.F) {
	f.Add(samplePool, []byte("\xb6\x00\x06\x12\x0a\xab\x00\x00"))
	f.Fuzz(func(t *testing.T, poolBytes, code []byte) {
		pool, err := ParsePool(poolBytes)
		if _, blankErr := ParsePool(BlankStrings(poolBytes)); (err == nil) != (blankErr == nil) {
			t.Fatalf("the pool gives %v, and blanked %v", err, blankErr)
		}
		for in, err := range Instructions(code) {
			if in.Operands(pool); err == nil && int(in.BCI+in.Size) > len(code) {
				t.Fatalf("%v runs past the code", in)
			}
		}
	})
}
