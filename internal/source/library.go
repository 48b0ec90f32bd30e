package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrNotFound reports a file that no place in a [Library] holds.
var ErrNotFound = errors.New("source not found")

// Library reads source files from folders and archives. A nil Library has none.
// It is safe for concurrent use.
type Library struct {
	places []*place
	lock   sync.Mutex
	// searches remembers each outcome. A failed search is the dearest to repeat.
	searches map[string]func() (*File, error)
	// held is the memory that the files take.
	held atomic.Int64
}

// maxHeld is some ten times what the sources of a large page take.
const maxHeld = 256 << 20

// Open returns the library that looks in paths, and then in fallbacks, which need not exist.
// A path is a source file, a jar or zip of sources, or a folder: a source root, a build, or one
// that holds such archives.
func Open(paths, fallbacks []string) (*Library, error) {
	l := &Library{searches: map[string]func() (*File, error){}}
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
	l.lock.Lock()
	search := l.searches[name]
	if search == nil {
		search = sync.OnceValues(func() (*File, error) { return l.search(name) })
		l.searches[name] = search
	}
	l.lock.Unlock()
	return search()
}

func (l *Library) search(name string) (*File, error) {
	if l.held.Load() > maxHeld {
		return nil, fmt.Errorf("%s was not read: the sources so far are over the limit of %d MiB in all", name, maxHeld>>20)
	}
	notFound := ErrNotFound
	for _, p := range l.places {
		file, err := p.read(name)
		if err == nil {
			l.held.Add(file.size())
			return file, nil
		}
		if !errors.Is(err, ErrNotFound) {
			notFound = err
		}
	}
	return nil, notFound
}
