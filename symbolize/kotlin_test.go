package symbolize

import (
	"encoding/binary"
	"testing"

	"jitlens/capture"
	"jitlens/internal/classfile"
	"jitlens/recording"
)

func TestKotlinAfterAnAttach(t *testing.T) {
	const smap = "SMAP\nA.kt\nKotlin\n*S Kotlin\n*F\n+ 1 A.kt\nAKt\n*L\n1#1,9:1\n*E\n"
	pool := func(texts ...string) []byte {
		b := binary.BigEndian.AppendUint16(nil, uint16(len(texts)+1))
		for _, text := range texts {
			b = append(binary.BigEndian.AppendUint16(append(b, byte(classfile.TagUtf8)), uint16(len(text))), text...)
		}
		return b
	}
	for _, c := range []struct {
		name, file string
		attached   bool
		pool       []byte
		want       string
	}{
		{"annotated", "A.kt", true, pool("$i$f$map", smap), smap},
		{"an old compiler", "A.kt", true, pool("$i$f$map"), recording.SMAPWithheld},
		{"split over constants", "A.kt", true, pool(smap[:20], smap[20:]), recording.SMAPWithheld},
		{"no pool", "A.kt", true, nil, recording.SMAPWithheld},
		{"nothing inlined", "A.kt", true, pool("main"), ""},
		{"Java", "A.java", true, pool(smap), ""},
		{"from start-up", "A.kt", false, pool("$i$f$map"), ""},
	} {
		var code CodeMap
		code.Apply(&capture.Process{Attached: c.attached})
		class := &capture.Class{ID: 1, SourceFile: c.file, ConstantPool: c.pool}
		if code.Apply(class); class.SMAP != c.want {
			t.Errorf("%s: got %q", c.name, class.SMAP)
		}
	}
}
