package source

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/klauspost/compress/zip"
)

// place is a folder, an archive or a single source file.
type place struct {
	path string
	kind placeKind

	opening sync.Once
	failure error
	archive *zip.ReadCloser
	// entries holds the archive's files by base name.
	entries map[string][]*zip.File
}

type placeKind uint8

const (
	folder placeKind = iota
	archive
	single
)

func (p *place) open() error {
	p.opening.Do(func() {
		var err error
		if p.archive, err = zip.OpenReader(p.path); err != nil {
			p.failure = fmt.Errorf("read sources from %s: %w", p.path, err)
			return
		}
		p.entries = make(map[string][]*zip.File, len(p.archive.File))
		for _, entry := range p.archive.File {
			base := path.Base(entry.Name)
			p.entries[base] = append(p.entries[base], entry)
		}
	})
	return p.failure
}

func (p *place) read(name string) (*File, error) {
	switch p.kind {
	case archive:
		return p.readEntry(name)
	case single:
		return readLoose(filepath.Dir(p.path), filepath.Base(p.path), name)
	}
	if _, ok := Find([]string{p.path}, name); ok {
		return readFile(filepath.Join(p.path, name))
	}
	return readLoose(p.path, path.Base(name), name)
}

var packageClause = regexp.MustCompile(`^\s*package\s+([\pL\pN_$.]+)`)

// readLoose reads a file that does not lie in its package's folder, as scripts and Kotlin files
// need not. Its package clause tells it from a namesake.
func readLoose(dir, base, name string) (*File, error) {
	if _, ok := Find([]string{dir}, base); !ok || base != path.Base(name) {
		return nil, ErrNotFound
	}
	file, err := readFile(filepath.Join(dir, base))
	if err != nil {
		return nil, err
	}
	declared := "."
	for _, line := range file.Lines {
		if clause := packageClause.FindStringSubmatch(line); clause != nil {
			declared = strings.ReplaceAll(clause[1], ".", "/")
			break
		}
	}
	if declared != path.Dir(name) {
		return nil, ErrNotFound
	}
	return file, nil
}

// readEntry also finds a file under a leading folder, such as a module's in src.zip.
func (p *place) readEntry(name string) (*File, error) {
	if err := p.open(); err != nil {
		return nil, err
	}
	var found *zip.File
	for _, entry := range p.entries[path.Base(name)] {
		prefix, ok := strings.CutSuffix(entry.Name, name)
		if ok && (prefix == "" || strings.HasSuffix(prefix, "/") && strings.Contains(name, "/")) &&
			(found == nil || len(entry.Name) < len(found.Name)) {
			found = entry
		}
	}
	if found == nil {
		return nil, ErrNotFound
	}
	origin := p.path + "!" + found.Name
	in, err := found.Open()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", origin, err)
	}
	defer in.Close()
	return readText(origin, in)
}
