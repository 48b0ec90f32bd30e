package disasm

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

func describeEffect(e *Effect) string {
	name := func(r Register) string {
		if r < Scratch {
			return fmt.Sprint("r", r)
		}
		return [...]string{"scratch", "0", "?"}[r-Scratch]
	}
	var parts []string
	for _, t := range e.Transfers() {
		format := [...]string{Add: "%[1]s=%[2]s%+[3]d", Mask: "%[1]s=%[2]s&%[3]d", AddRegister: "%[1]s=%[2]s%+[3]d*%[4]s", Load: "%[1]s=[%[2]s%+[3]d]", Store: "[%[2]s%+[3]d]=%[1]s"}[t.Action]
		parts = append(parts, fmt.Sprintf(format, name(t.Data), name(t.Base), t.Value, name(t.Index)))
	}
	if e.Via != Opaque {
		parts = append(parts, "goto "+name(e.Via))
	}
	return strings.Join(parts, " ")
}

func TestEffect(t *testing.T) {
	for _, c := range []struct {
		isa              ISA
		text, code, want string
	}{
		{AMD64, "push r13", "4155", "[r4-8]=r13 r4=r4-8"},
		{AMD64, "leave", "c9", "r4=r5+0 r4=r4+8 r5=[r4-8]"},
		{AMD64, "ret", "c3", "r4=r4+8 scratch=[r4-8] goto scratch"},
		{AMD64, "sub rsp, 0x98", "4881ec98000000", "r4=r4-152"},
		{AMD64, "and rsp, -16", "4883e4f0", "r4=r4&-16"},
		{AMD64, "mov [rsp+16], rbp", "48896c2410", "[r4+16]=r5"},
		{AMD64, "mov r13, [rbp-64]", "4c8b6dc0", "r13=[r5-64]"},
		{AMD64, "lea r14, [rsp+rcx*8-8]", "4c8d74ccf8", "r14=?-8"},
		{AMD64, "xor ebx, ebx", "33db", "r3=?+0"},
		{AMD64, "cmp rsp, [r15+40]", "493b6728", ""},
		{AMD64, "jmp r11", "41ffe3", "goto r11"},
		{ARM64, "stp x29, x30, [sp, #-16]!", "fd7bbfa9", "r31=r31-16 [r31+0]=r29 [r31+8]=r30"},
		{ARM64, "ldp x29, x30, [sp], #16", "fd7bc1a8", "r31=r31+16 r29=[r31-16] r30=[r31-8]"},
		{ARM64, "stp q0, q1, [sp, #-32]!", "e007bfad", "r31=r31-32"},
		{ARM64, "stp d8, d9, [sp, #-16]!", "e827bf6d", "r31=r31-16"},
		{ARM64, "ld1 {v0.1d-v3.1d}, [sp], #32", "e02fdf0c", "r31=r31+32"},
		{ARM64, "sub sp, sp, #1, lsl #12", "ff0740d1", "r31=r31-4096"},
		{ARM64, "sub sp, sp, x8", "ff6328cb", "r31=r31-1*r8"},
		{ARM64, "and sp, x20, #-16", "9fee7c92", "r31=r20&-16"},
		{ARM64, "ldur x20, [x29, #-8]", "b4835ff8", "r20=[r29-8]"},
		{ARM64, "str xzr, [sp, #8]", "ff0700f9", "[r31+8]=0"},
		{ARM64, "ret", "c0035fd6", "goto r30"},
	} {
		code, _ := hex.DecodeString(c.code)
		var e Effect
		Code{ISA: c.isa, Bytes: code}.Effect(0, &e)
		if got := describeEffect(&e); got != c.want || int(e.Len) != len(code) {
			t.Errorf("%s: %q in %d bytes, want %q", c.text, got, e.Len, c.want)
		}
	}
}
