package report

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"jitlens/internal/printable"
	"jitlens/internal/source"
)

// PprofCommand returns a shell command that opens profile, the report's pprof file. It lists the
// hottest method that has its source under one of roots, or else shows the top methods.
func (r *Report) PprofCommand(profile string, roots []string) string {
	var listed *Row
	var used []string
	searched := map[string]bool{}
	for i, row := range r.Rows {
		if searched[row.File] || len(searched)*len(roots) > maxLookUps {
			continue
		}
		searched[row.File] = true
		root, found := source.Find(roots, row.File)
		if found && !slices.Contains(used, root) {
			used = append(used, root)
		}
		if found && listed == nil {
			listed = &r.Rows[i]
		}
	}
	if listed == nil {
		return "go tool pprof -top " + printable.Path(profile)
	}
	words := []string{"go", "tool", "pprof", "-source_path=" + strings.Join(used, string(os.PathListSeparator))}
	// Without a trim path, pprof cuts com/acme/java/A.java down to A.java under src/main/java.
	if slices.ContainsFunc(used, func(root string) bool { return strings.Contains(listed.File, "/"+filepath.Base(root)+"/") }) {
		words = append(words, "-trim_path=.")
	}
	words = append(words, "-list", "^"+regexp.QuoteMeta(listed.Function)+"$")
	for i, word := range words {
		words[i] = printable.Word(word)
	}
	return strings.Join(words, " ") + " " + printable.Path(profile)
}

// maxLookUps keeps the search quick in a build of many modules.
const maxLookUps = 5000
