package classfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jitlens/internal/testenv"
)

var (
	testEnter = Ref{"Edges$Calls", "enter", "()J"}
	testExit  = Ref{"Edges$Calls", "exit", "(J)V"}
)

// edgesSource has methods whose jumps only just fit in two bytes until their returns grow.
func edgesSource() string {
	var returns, variables strings.Builder
	for i := range 1150 {
		fmt.Fprintf(&returns, "if (x == %d) return x; y += x * 1000 + 777 + y * y * x;\n", 1000+i)
	}
	for i := range 200 {
		fmt.Fprintf(&variables, "long v%d = x + %d;\n", i, i)
	}
	return `public class Edges {
		public static class Calls {
			static int entered, exited;
			public static long enter() { entered++; return 42; }
			public static void exit(long token) { if (token == 42) exited++; }
		}
		Edges(Object o, int x) { if (x == 3) throw new IllegalStateException(); }
		Edges(int x) { this(x == 1 ? new StringBuilder(x > 0 ? "a" : "b") : new int[x][2], 6 / x); }
		static int forward(int x, String[] words) {
			int y = 0; double d = x; String word = words[0]; long[][] grid = new long[2][2]; float f = 2f * x; Object none = null;
			if (x > 0) {` + returns.String() + `}
			switch (x) { case 1: return y; case 2: case 3: return -y; }
			switch (x) { case -1: return word.length() + grid.length + (int) (d + f); case 1000000: return 7; }
			return none == null ? y : 0;
		}
		static int backward(int x) {
			int y = 0;
			do {` + returns.String() + `} while (++x < 5);
			return y;
		}
		static int jump(int x) {
			int y = 0;
			while (x++ < 5) {` + returns.String() + `}
			return y;
		}
		static long wide(long x) {` + variables.String() + `return x > 0 ? v199 : v0; }
		static int guarded(int x) { synchronized (Edges.class) { try { return 6 / x; } catch (ArithmeticException e) { return -1; } } }
		public static void main(String[] args) {
			for (int x : new int[] {-1, 0, 1, 2, 5, 1500}) {
				System.out.println(forward(x, new String[] {"abc"}) + " " + backward(x) + " " + jump(x) + " " + wide(x) + " " + guarded(x));
			}
			for (int x : new int[] {1, 0, -1}) {
				try { new Edges(x); } catch (RuntimeException e) { System.out.println(e.getClass() + " " + e.getStackTrace()[0]); }
			}
			try { new Edges(null, 3); } catch (RuntimeException e) { System.out.println(e.getStackTrace()[0]); }
			System.err.print(Calls.entered + " " + Calls.exited);
		}
	}`
}

func compileEdges(t testing.TB) (classes string, edges []byte) {
	source := filepath.Join(t.TempDir(), "Edges.java")
	if err := os.WriteFile(source, []byte(edgesSource()), 0o644); err != nil {
		t.Fatal(err)
	}
	classes = testenv.Compile(t, source)
	edges, err := os.ReadFile(filepath.Join(classes, "Edges.class"))
	if err != nil {
		t.Fatal(err)
	}
	return classes, edges
}

func opcodes(t *testing.T, class *Class, m *Member) (ops []Opcode) {
	code, err := class.Code(m)
	if err != nil {
		t.Fatal(err)
	}
	for in := range Instructions(code.Bytecode) {
		ops = append(ops, in.Op)
	}
	return ops
}

func TestBracketKeepsBehaviour(t *testing.T) {
	classes, edges := compileEdges(t)
	jdk := testenv.NewestJDK(t)
	run := func(t *testing.T, first string) (stdout, stderr string) {
		return testenv.Run(t, testenv.Command(t, first, jdk.Java(), "-Xint", "-cp", first+":"+classes, "Edges"))
	}
	want, _ := run(t, t.TempDir())
	for _, major := range []uint16{45, 49, 50, 52, uint16(44 + jdk.Version)} {
		t.Run(fmt.Sprint("version", major), func(t *testing.T) {
			class, _ := Parse(edges)
			class.Major = major
			if major == 45 { // Too old for the class constant in guarded, which becomes a string.
				class.Minor = 3
				code, _ := class.Code(class.Method("guarded", "(I)I"))
				for i := range uint16(256) {
					if class.Pool.Tag(i) == TagString {
						code.Bytecode = append([]byte{byte(Ldc), byte(i)}, code.Bytecode[2:]...)
					}
				}
				class.Method("guarded", "(I)I").Attributes.Find(class.Pool, "Code").Data = code.Bytes()
			}
			for i := range class.Methods {
				m := &class.Methods[i]
				name := class.Pool.Utf8(m.Name)
				wasFar := slices.Contains(opcodes(t, class, m), GotoW)
				if err := class.Bracket(m, testEnter, testExit); err != nil {
					t.Fatal(err)
				}
				widened := !wasFar && slices.Contains(opcodes(t, class, m), GotoW)
				if widened != slices.Contains([]string{"forward", "backward", "jump"}, name) {
					t.Errorf("%s has a widened jump: %t", name, widened)
				}
			}
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "Edges.class"), class.Bytes(), 0o644); err != nil {
				t.Fatal(err)
			}
			// 30 calls in the loop, 5 constructors, and main, which has not returned yet.
			if got, calls := run(t, dir); got != want || calls != "36 35" {
				t.Errorf("entered and exited %s, and printed\n%swant\n%s", calls, got, want)
			}
		})
	}
}

func TestBracketKeepsSubroutines(t *testing.T) {
	classes, _ := compileEdges(t)
	class := NewClass("Old")
	exit := Ref{"java/lang/System", "exit", "(I)V"}
	class.AddMethod(AccPublic|AccStatic, "main", "([Ljava/lang/String;)V", func(a *Assembler) {
		a.Jump(Jsr, "finally").Op(Iconst0).Member(Invokestatic, exit).Op(Return)
		for range 4500 {
			a.Op(Nop, Nop, Return)
		}
		a.Label("finally").Local(Astore, 1).Local(Ret, 1)
	})
	if err := class.Bracket(&class.Methods[0], testEnter, testExit); err != nil || !slices.Contains(opcodes(t, class, &class.Methods[0]), JsrW) {
		t.Fatalf("no jsr_w: %v", err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "Old.class"), class.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, testenv.Command(t, dir, testenv.NewestJDK(t).Java(), "-cp", dir+":"+classes, "Old"))
}

func TestBracketRefusesToOutgrowTheLimit(t *testing.T) {
	class := NewClass("Big")
	class.AddMethod(AccStatic, "big", "()V", func(a *Assembler) { a.Op(slices.Repeat([]Opcode{Nop}, maxCodeSize-5)...).Op(Return) })
	before := class.Methods[0].Attributes[0].Data
	err := class.Bracket(&class.Methods[0], testEnter, testExit)
	if err == nil || !strings.Contains(err.Error(), "limit") || !bytes.Equal(before, class.Methods[0].Attributes[0].Data) {
		t.Errorf("got %v, or a changed method", err)
	}
}

func TestCheckReplacesNamesEachChange(t *testing.T) {
	build := func(field, method string, access uint16) *Class {
		class := NewClass("a/Cart")
		class.AddField(AccPrivate, field, "[I")
		class.AddMethod(access, "total", "(Ljava/lang/String;)V", func(a *Assembler) { a.Op(Return) })
		class.AddMethod(AccPublic, method, "()V", func(a *Assembler) { a.Op(Return) })
		return class
	}
	old := build("items", "clear", AccPublic)
	if err := build("items", "clear", AccPublic).CheckReplaces(old); err != nil {
		t.Error(err)
	}
	const want = "it adds the field int[] cache; it removes the field int[] items; it adds the method void reset(); " +
		"it changes the modifiers of the method void total(java.lang.String); it removes the method void clear()"
	if err := build("cache", "reset", AccPrivate).CheckReplaces(old); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

// FuzzClass checks that whatever parses is written back the same, and stays well-formed when instrumented.
func FuzzClass(f *testing.F) {
	seed := NewClass("Seed")
	seed.Major = 52
	seed.AddMethod(0, "<init>", "(I)V", func(a *Assembler) {
		a.Op(Aload0).Member(Invokespecial, Ref{"java/lang/Object", "<init>", "()V"}).Op(Iload1).Jump(Ifeq, "end").Op(Return).Label("end").Op(Return)
		a.code.Attributes = Attributes{
			{a.pool.addUtf8("StackMapTable"), writeFrames([]frame{{bci: 9, locals: []slot{{itemObject, seed.This}}}})},
			{a.pool.addUtf8("LineNumberTable"), appendU16(nil, 1, 4, 7)},
		}
	})
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, b []byte) {
		class, err := Parse(b)
		if err != nil {
			return
		}
		if !bytes.Equal(class.Bytes(), b) {
			t.Fatal("written back differently")
		}
		wellFormed := class.CheckCode() == nil
		for i := range class.Methods {
			class.IsIntrinsic(&class.Methods[i])
			_ = class.Bracket(&class.Methods[i], testEnter, testExit)
		}
		changed, err := Parse(class.Bytes())
		if err == nil && wellFormed {
			err = errors.Join(changed.CheckCode(), changed.CheckReplaces(class))
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
