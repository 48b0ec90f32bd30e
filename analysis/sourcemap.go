package analysis

import (
	"path"
	"strings"

	"jitlens/internal/classfile"
	"jitlens/recording"
)

// ClassSource finds the file and line that a line of one class's line tables stands for.
type ClassSource struct {
	file string
	smap *classfile.SMAP
	// withheld is set when the lines need an SMAP that is missing.
	withheld bool
}

// NewClassSource takes a class's internal name, and its SourceFile and SourceDebugExtension attributes.
func NewClassSource(name, sourceFile, smap string) *ClassSource {
	source := &ClassSource{withheld: smap == recording.SMAPWithheld}
	// Generated classes put such things as LambdaForm$MH or <generated> here.
	if strings.Contains(sourceFile, ".") {
		source.file = path.Join(path.Dir(stable(name)), path.Base(sourceFile))
	}
	if smap != "" {
		source.smap, _ = classfile.ParseSMAP(smap) // The attribute may hold anything.
	}
	return source
}

// Locate returns a file, relative to a source root or empty, and the line in it or 0.
func (s *ClassSource) Locate(line int32) (string, int32) {
	if s.withheld {
		return s.file, 0
	}
	if origin, ok := s.smap.Source(line); ok {
		return origin.Path, origin.Line
	}
	return s.file, line
}

// sourceMaps reads the source of each of a recording's classes once.
type sourceMaps struct {
	rec     *recording.Recording
	classes []*ClassSource
}

func newSourceMaps(rec *recording.Recording) *sourceMaps {
	return &sourceMaps{rec, make([]*ClassSource, len(rec.Classes))}
}

func (s *sourceMaps) class(index int32) *ClassSource {
	if s.classes[index] == nil {
		class := &s.rec.Classes[index]
		s.classes[index] = NewClassSource(class.Name, class.SourceFile, class.SMAP)
	}
	return s.classes[index]
}

func (s *sourceMaps) withholds(method int32) bool {
	return method != recording.None && s.rec.Methods[method].Class != recording.None && s.class(s.rec.Methods[method].Class).withheld
}

func (s *sourceMaps) classFile(class int32) string { return s.class(class).file }

func (s *sourceMaps) locate(method *recording.Method, line int32) (string, int32) {
	if method.Class == recording.None {
		return method.File, line
	}
	return s.class(method.Class).Locate(line)
}
