package native

import (
	"bytes"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

// Mapping says that a file, from Offset on, lies at the addresses from Start up to End.
type Mapping struct {
	Start, End, Offset uint64
	// Path is as the kernel gives it. A mapping of no file, such as //anon, only hides older ones.
	Path string
	// BuildID, in hexadecimal, identifies the file. Without it the file must have Inode and must not
	// have been modified after the wall-clock time MappedBy. Each is optional.
	BuildID  string
	Inode    uint64
	MappedBy time.Time
}

func (m Mapping) hasFile() bool {
	anonymous := func(prefix string) bool { return strings.HasPrefix(m.Path, prefix) }
	return m.Path == vdsoPath ||
		strings.HasPrefix(m.Path, "/") && !slices.ContainsFunc([]string{"//anon", "/anon_hugepage", "/dev/zero", "/SYSV"}, anonymous)
}

// ParseMaps returns the mappings of files, and the vdso, in the text of /proc/PID/maps.
// It keeps those that are not executable, as which an emulator maps its guest's code.
func ParseMaps(text []byte) []Mapping {
	var mappings []Mapping
	for line := range bytes.Lines(text) {
		// start-end perms offset device inode path
		fields := strings.SplitN(strings.TrimSuffix(string(line), "\n"), " ", 6)
		if len(fields) < 6 {
			continue
		}
		m := Mapping{Path: strings.TrimLeft(fields[5], " ")}
		start, end, _ := strings.Cut(fields[0], "-")
		m.Start, _ = strconv.ParseUint(start, 16, 64)
		m.End, _ = strconv.ParseUint(end, 16, 64)
		m.Offset, _ = strconv.ParseUint(fields[2], 16, 64)
		m.Inode, _ = strconv.ParseUint(fields[4], 10, 64)
		if m.hasFile() {
			mappings = append(mappings, m)
		}
	}
	return mappings
}

// Space is the address space of one process, over time. Tell it of changes in time order, on any
// one clock; it answers for earlier times too.
type Space struct {
	files *Files
	// current is sorted and disjoint. past holds what was replaced, oldest first.
	current, past []region
}

type region struct {
	start, end, offset uint64
	module             *Module
	from, until        uint64
}

// NewSpace returns an empty address space.
func (f *Files) NewSpace() *Space { return &Space{files: f} }

// Map adds a mapping, which replaces whatever it overlaps.
func (s *Space) Map(at uint64, m Mapping) {
	if m.End <= m.Start {
		return
	}
	added := region{start: m.Start, end: m.End, offset: m.Offset, from: at}
	if m.hasFile() {
		added.module = s.files.module(m)
	}
	first := s.firstAfter(m.Start)
	last := first
	var pieces []region
	for ; last < len(s.current) && s.current[last].start < m.End; last++ {
		old := s.current[last]
		if old.start == m.Start && old.end == m.End && old.offset == m.Offset && old.module == added.module {
			return
		}
		if old.start < m.Start {
			pieces = append(pieces, old.clip(old.start, m.Start))
		}
		if old.end > m.End {
			pieces = append(pieces, old.clip(m.End, old.end))
		}
		s.retire(old.clip(max(old.start, m.Start), min(old.end, m.End)), at)
	}
	if added.module != nil {
		pieces = append(pieces, added)
	}
	sort.Slice(pieces, func(i, j int) bool { return pieces[i].start < pieces[j].start })
	s.current = slices.Replace(s.current, first, last, pieces...)
}

func (r region) clip(start, end uint64) region {
	r.offset += start - r.start
	r.start, r.end = start, end
	return r
}

func (s *Space) retire(r region, at uint64) {
	r.until = at
	s.past = append(s.past, r)
}

// Fork returns the address space of a new child process.
func (s *Space) Fork() *Space { return &Space{files: s.files, current: slices.Clone(s.current)} }

// Forget frees the mappings that were replaced before a time.
func (s *Space) Forget(before uint64) {
	s.past = slices.DeleteFunc(s.past, func(r region) bool { return r.until < before })
}

func (s *Space) firstAfter(address uint64) int {
	return sort.Search(len(s.current), func(i int) bool { return s.current[i].end > address })
}

// Locate returns the module that held pc at a time, and pc's offset in its file, or nil.
// A mapping also answers for the time before it, if nothing else lay there.
func (s *Space) Locate(pc uint64, at uint64) (*Module, uint64) {
	var found *region
	if i := s.firstAfter(pc); i < len(s.current) && s.current[i].start <= pc {
		found = &s.current[i]
	}
	if found == nil || at < found.from {
		for i := len(s.past) - 1; i >= 0 && at < s.past[i].until; i-- {
			if r := &s.past[i]; r.start <= pc && pc < r.end {
				found = r
			}
		}
	}
	if found == nil {
		return nil, 0
	}
	return found.module, pc - found.start + found.offset
}

// Lookup returns the function that held pc at a time, or its module's nameless symbol, or nil if
// no file was mapped there. For a return address, pass the address before it.
func (s *Space) Lookup(pc uint64, at uint64) *Symbol {
	module, offset := s.Locate(pc, at)
	if module == nil {
		return nil
	}
	return module.Symbol(offset)
}
