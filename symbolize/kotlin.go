package symbolize

import (
	"strings"

	"jitlens/capture"
	"jitlens/internal/classfile"
	"jitlens/recording"
)

// RecoverSMAP mends a Kotlin class after an attach, when the JVM withholds its SMAP. Without one,
// the code of inline functions has line numbers past the end of the file.
//
// From 1.8 the Kotlin compiler repeats the SMAP in an annotation, whose text lies in the constant
// pool. Any other class that may hold inlined code gets recording.SMAPWithheld.
func (m *CodeMap) RecoverSMAP(class *capture.Class) {
	isKotlin := strings.HasSuffix(class.SourceFile, ".kt") || strings.HasSuffix(class.SourceFile, ".kts")
	if class.SMAP != "" || !isKotlin || m.process == nil || !m.process.Attached {
		return
	}
	pool, err := classfile.ParsePool(class.ConstantPool)
	if err != nil {
		class.SMAP = recording.SMAPWithheld
		return
	}
	for text := range pool.Texts() {
		if strings.HasPrefix(text, "SMAP\n") && strings.HasSuffix(text, "*E\n") {
			class.SMAP = text
			return
		}
		// These name the marker variables of inlined functions and of their lambda arguments.
		if strings.HasPrefix(text, "$i$f$") || strings.HasPrefix(text, "$i$a$") || strings.HasPrefix(text, "SMAP\n") {
			class.SMAP = recording.SMAPWithheld
		}
	}
}
