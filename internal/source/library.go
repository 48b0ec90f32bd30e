package source

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is far above that of any source file, generated ones included.
const maxFileSize = 16 << 20

// ErrNotFound reports a file that no place in a [Library] holds.
var ErrNotFound = errors.New("source not found")

// File is the text of a source file.
type File struct {
	// Origin is its path, or that of an archive followed by ! and the entry's name.
	Origin string
	// Lines has no line ends. Line 1 is Lines[0].
	Lines []string
}

// Library reads source files from folders and archives. A nil Library has none.
type Library struct {
	places []*place
	files  map[string]lookUp
}

// lookUp is the outcome of a search. A failed one is the dearest to repeat.
type lookUp struct {
	file *File
	err  error
}

// place is a folder, an archive or a single source file.
type place struct {
	path    string
	kind    placeKind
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

// Open returns the library that looks in paths, and then in fallbacks, which need not exist.
// A path is a source file, a jar or zip of sources, or a folder: a source root, a build, or one
// that holds such archives.
func Open(paths, fallbacks []string) (*Library, error) {
	l := &Library{files: map[string]lookUp{}}
	for _, name := range paths {
		info, err := os.Stat(name)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("--source takes a folder, a source jar or a zip: %w", err), l.Close())
		}
		l.add(name, info)
		if last := l.places[len(l.places)-1]; !info.IsDir() && last.kind == archive {
			if err := last.open(); err != nil {
				return nil, errors.Join(err, l.Close())
			}
		}
	}
	for _, name := range fallbacks {
		if info, err := os.Stat(name); err == nil {
			l.add(name, info)
		}
	}
	return l, nil
}

func (l *Library) add(name string, info fs.FileInfo) {
	if !info.IsDir() {
		kind := single
		if extension := strings.ToLower(filepath.Ext(name)); extension == ".jar" || extension == ".zip" {
			kind = archive
		}
		l.places = append(l.places, &place{path: name, kind: kind})
		return
	}
	for _, root := range Roots(name) {
		l.places = append(l.places, &place{path: root})
	}
	// An unpacked src.zip has a folder for each module, and a JDK has the archive.
	for _, pattern := range []string{"*/module-info.java", "*-sources.jar", "src.zip", "lib/src.zip"} {
		matches, _ := fs.Glob(os.DirFS(name), pattern)
		for _, match := range matches {
			if module, ok := strings.CutSuffix(match, "/module-info.java"); ok {
				l.places = append(l.places, &place{path: filepath.Join(name, module)})
			} else {
				l.places = append(l.places, &place{path: filepath.Join(name, match), kind: archive})
			}
		}
	}
}

// Close releases the archives.
func (l *Library) Close() error {
	var err error
	for _, p := range l.places {
		if p.archive != nil {
			err = errors.Join(err, p.archive.Close())
		}
	}
	return err
}

// Read returns the file with a path as in a recording, such as com/acme/Cart.java.
func (l *Library) Read(name string) (*File, error) {
	if l == nil || !fs.ValidPath(name) {
		return nil, ErrNotFound
	}
	result, ok := l.files[name]
	if !ok {
		result.file, result.err = l.search(name)
		l.files[name] = result
	}
	return result.file, result.err
}

func (l *Library) search(name string) (*File, error) {
	notFound := ErrNotFound
	for _, p := range l.places {
		file, err := p.read(name)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, ErrNotFound) {
			notFound = err
		}
	}
	return nil, notFound
}

func (p *place) open() (err error) {
	if p.archive == nil {
		if p.archive, err = zip.OpenReader(p.path); err != nil {
			return fmt.Errorf("read sources from %s: %w", p.path, err)
		}
		p.entries = make(map[string][]*zip.File, len(p.archive.File))
		for _, entry := range p.archive.File {
			base := path.Base(entry.Name)
			p.entries[base] = append(p.entries[base], entry)
		}
	}
	return nil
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

func readFile(name string) (*File, error) {
	in, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return readText(name, in)
}

// lineEnds are those that Java counts.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(origin string, in io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", origin, err)
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB for a source file", origin, maxFileSize>>20)
	}
	return &File{origin, strings.Split(strings.TrimSuffix(lineEnds.Replace(string(text)), "\n"), "\n")}, nil
}
