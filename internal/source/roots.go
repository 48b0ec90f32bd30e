// Package source finds the source files that a recording names.
package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var buildFiles = []string{"pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", "build.sbt"}

// rootPatterns are where Maven, Gradle and sbt keep a module's sources.
var rootPatterns = []string{
	"src/*/java", "src/*/kotlin", "src/*/scala", "src/*/groovy", "src/*/webapp",
	"target/generated-sources/*", "target/generated-test-sources/*", "build/generated/sources/*/*/*",
}

// The search for modules gives up at these limits, so that it is quick in any folder.
const (
	maxDepth   = 6
	maxFolders = 5000
)

// Roots returns the folders that a path such as com/acme/Cart.java may be relative to: the source
// roots of every module of the Maven, Gradle or sbt build that dir lies in, those under dir first,
// and then dir/src and dir. They are relative if dir is.
func Roots(dir string) []string {
	roots := moduleRoots(dir)
	if top, ok := buildTop(dir); ok {
		for _, module := range modules(top) {
			roots = append(roots, moduleRoots(module)...)
		}
	}
	if src := filepath.Join(dir, "src"); isFolder(src) {
		roots = append(roots, src)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(roots, dir), func(root string) bool {
		absolute, _ := filepath.Abs(root)
		repeated := seen[absolute]
		seen[absolute] = true
		return repeated
	})
}

// Find returns the first of roots that holds file, which is a path as in a recording.
// A path that would leave its root is found nowhere.
func Find(roots []string, file string) (root string, ok bool) {
	if file = filepath.FromSlash(file); filepath.IsLocal(file) {
		for _, root := range roots {
			if info, err := os.Stat(filepath.Join(root, file)); err == nil && info.Mode().IsRegular() {
				return root, true
			}
		}
	}
	return "", false
}

// buildTop returns the outermost folder with a build file around dir, within its repository.
func buildTop(dir string) (top string, ok bool) {
	for range maxDepth {
		if slices.ContainsFunc(buildFiles, func(name string) bool { return exists(filepath.Join(dir, name)) }) {
			top, ok = dir, true
		}
		absolute, err := filepath.Abs(dir)
		if err != nil || filepath.Dir(absolute) == absolute || exists(filepath.Join(dir, ".git")) {
			break
		}
		dir = filepath.Join(dir, "..")
	}
	return top, ok
}

// modules returns the folders under top that have sources or build output. A Gradle module needs
// no build file of its own.
func modules(top string) []string {
	var found []string
	level, visited := []string{top}, 0
	for range maxDepth {
		var next []string
		for _, dir := range level {
			if visited++; visited > maxFolders {
				return found
			}
			entries, _ := os.ReadDir(dir)
			isModule := false
			for _, entry := range entries {
				switch name := entry.Name(); {
				case !entry.IsDir() || strings.HasPrefix(name, ".") || name == "node_modules":
				case name == "src" || name == "target" || name == "build":
					isModule = true
				default:
					next = append(next, filepath.Join(dir, name))
				}
			}
			if isModule {
				found = append(found, dir)
			}
		}
		level = next
	}
	return found
}

func moduleRoots(module string) []string {
	var roots []string
	for _, pattern := range rootPatterns {
		matches, _ := fs.Glob(os.DirFS(module), pattern)
		for _, match := range matches {
			roots = append(roots, filepath.Join(module, match))
		}
	}
	return roots
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
