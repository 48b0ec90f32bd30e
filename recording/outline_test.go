package recording

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func chainOf(r *Recording, frame Frame) (chain []Scope) {
	code := &r.Code[frame.Ref]
	for i := code.ScopeAt(frame.Offset, frame.Return); i != None; i = code.Scopes[i].Caller {
		chain = append(chain, Scope{Method: code.Scopes[i].Method, BCI: code.Scopes[i].BCI})
	}
	return chain
}

func openOutline(t *testing.T, r *Recording, build string) *Recording {
	t.Helper()
	path := filepath.Join(t.TempDir(), "r.jlr")
	if err := os.WriteFile(path, encode(t, r), 0o600); err != nil {
		t.Fatal(err)
	}
	outline, err := OpenOutline(path, build)
	if err != nil {
		t.Fatal(err)
	}
	return outline
}

func TestOutlineGivesEachFrameItsChain(t *testing.T) {
	random, whole := rand.New(rand.NewPCG(5, 6)), everything(1)
	for range 200 {
		code := Code{Forward: random.IntN(2) == 0, Bytes: []byte{0x90}}
		var offset int32
		for i := range random.Int32N(30) {
			offset += random.Int32N(4)
			code.Scopes = append(code.Scopes, Scope{Method: random.Int32N(2), BCI: BCI(i), Caller: random.Int32N(i+1) - 1})
			code.PCs = append(code.PCs, PCRecord{offset, random.Int32N(i+2) - 1})
		}
		for range random.IntN(5) {
			whole.Frames = append(whole.Frames, Frame{FrameCode, random.IntN(2) == 0, int32(len(whole.Code)), random.Int32N(offset + 3)})
		}
		whole.Code = append(whole.Code, code)
	}
	outline := openOutline(t, whole, whole.Inferences.By)
	for _, frame := range whole.Frames {
		if frame.Kind != FrameCode {
			continue
		}
		if got, want := chainOf(outline, frame), chainOf(whole, frame); !slices.Equal(got, want) || outline.Code[frame.Ref].Bytes != nil {
			t.Fatalf("%+v has the chain %v and the bytes %v, want %v and none", frame, got, outline.Code[frame.Ref].Bytes, want)
		}
	}
	if ordinary, generated := outline.Classes[0], outline.Classes[1]; ordinary.ConstantPool != nil || generated.ConstantPool == nil {
		t.Errorf("got %v, want only the generated class's pool", outline.Classes)
	}
}

func TestOutlineOfAnotherBuildIsWhole(t *testing.T) {
	if r := openOutline(t, everything(1), "another build"); r.Code[0].Bytes == nil || r.Classes[0].ConstantPool == nil {
		t.Error("the bulk is missing")
	}
}
