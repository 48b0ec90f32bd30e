package analysis

import (
	"path"
	"strings"

	"jitlens/internal/classfile"
	"jitlens/recording"
)

// sourceMaps finds the file and line that a line of a class's line tables stands for.
type sourceMaps struct {
	rec     *recording.Recording
	classes []classSource
}

type classSource struct {
	read bool
	file string
	smap *classfile.SMAP
}

func newSourceMaps(rec *recording.Recording) *sourceMaps {
	return &sourceMaps{rec, make([]classSource, len(rec.Classes))}
}

func (s *sourceMaps) class(index int32) *classSource {
	source := &s.classes[index]
	if source.read {
		return source
	}
	source.read = true
	class := &s.rec.Classes[index]
	// Generated classes put such things as LambdaForm$MH or <generated> here.
	if strings.Contains(class.SourceFile, ".") {
		source.file = path.Join(path.Dir(stable(class.Name)), path.Base(class.SourceFile))
	}
	if class.SMAP != "" {
		source.smap, _ = classfile.ParseSMAP(class.SMAP) // The attribute may hold anything.
	}
	return source
}

func (s *sourceMaps) classFile(class int32) string { return s.class(class).file }

func (s *sourceMaps) locate(method *recording.Method, line int32) (string, int32) {
	if method.Class == recording.None {
		return method.File, line
	}
	class := s.class(method.Class)
	if origin, ok := class.smap.Source(line); ok {
		return origin.Path, origin.Line
	}
	return class.file, line
}
