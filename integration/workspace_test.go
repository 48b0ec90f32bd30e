//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"jitlens/internal/testenv"
	"jitlens/recording"
)

// workspace is a folder, and a home, in which commands run.
type workspace struct {
	t   *testing.T
	dir string
}

func newWorkspace(t *testing.T) workspace {
	r := workspace{t, t.TempDir()}
	t.Cleanup(func() {
		dumps, _ := filepath.Glob(r.path(".debug/jit/*/jit-*.dump"))
		for _, dump := range dumps {
			_ = os.Remove("/tmp/perf-" + strings.TrimSuffix(strings.TrimPrefix(filepath.Base(dump), "jit-"), ".dump") + ".map")
		}
	})
	return r
}

func (r workspace) run(program string, args ...string) (stdout, stderr string) {
	r.t.Helper()
	return testenv.Run(r.t, testenv.Command(r.t, r.dir, program, args...))
}

func (r workspace) path(name string) string { return filepath.Join(r.dir, name) }

// probe returns the JVM option that loads the probe.
func (r workspace) probe() string {
	r.t.Helper()
	path, _ := r.run(testenv.Jitlens(r.t), "agent", "path")
	return "-agentpath:" + strings.TrimSpace(path)
}

// record runs perf record with flags over a command, and returns what the command printed.
func (r workspace) record(flags string, command ...string) string {
	r.t.Helper()
	// -N and -B keep perf from copying every library into its cache.
	args := slices.Concat(strings.Fields("record -q -N -B --no-bpf-event -e cpu-clock -F 3999 -o perf.data "+flags+" --"), command)
	stdout, stderr := r.run(testenv.Tool(r.t, "perf"), args...)
	return stdout + stderr
}

// perfCount returns perf's own count of the samples.
func (r workspace) perfCount() int64 {
	r.t.Helper()
	stats, _ := r.run("perf", "report", "--stats", "-i", "perf.data")
	match := regexp.MustCompile(`SAMPLE events: +(\d+)`).FindStringSubmatch(stats)
	if match == nil {
		r.t.Fatalf("perf report --stats printed\n%s", stats)
	}
	count, _ := strconv.ParseInt(match[1], 10, 64)
	return count
}

// profile runs jitlens import, and returns the pprof profile and the summary.
func (r workspace) profile(args ...string) (importProfile, string) {
	r.t.Helper()
	_, summary := r.run(testenv.Jitlens(r.t), append([]string{"import"}, args...)...)
	return r.readProfile(), summary
}

func (r workspace) readProfile() importProfile {
	r.t.Helper()
	data, err := os.ReadFile(r.path("jitlens.pb.gz"))
	if err != nil {
		r.t.Fatal(err)
	}
	p, err := profile.ParseData(data)
	if err != nil {
		r.t.Fatal(err)
	}
	return importProfile{p}
}

type importProfile struct{ *profile.Profile }

// An importTest picks samples.
type importTest func(*profile.Sample) bool

// count returns the number of samples that pass all the tests.
func (p importProfile) count(tests ...importTest) (n int64) {
	for _, sample := range p.Sample {
		if !slices.ContainsFunc(tests, func(test importTest) bool { return !test(sample) }) {
			n += sample.Value[0]
		}
	}
	return n
}

// wantShare checks that at least percent of the samples that pass among also pass test.
func (p importProfile) wantShare(t *testing.T, what string, percent float64, test importTest, among ...importTest) {
	t.Helper()
	part, whole := p.count(append(among, test)...), p.count(among...)
	t.Logf("%s: %d of %d samples", what, part, whole)
	if whole < 20 || 100*float64(part) < percent*float64(whole) {
		t.Errorf("%s: want at least %v%% of at least 20 samples", what, percent)
	}
}

func importLeaf(s *profile.Sample) profile.Line { return s.Location[0].Line[0] }

// importUnder picks the stacks with a function whose name holds text.
func importUnder(text string) importTest {
	return func(s *profile.Sample) bool {
		return slices.ContainsFunc(s.Location, func(l *profile.Location) bool {
			return slices.ContainsFunc(l.Line, func(line profile.Line) bool { return strings.Contains(line.Function.Name, text) })
		})
	}
}

func importIn(text string) importTest {
	return func(s *profile.Sample) bool { return strings.Contains(importLeaf(s).Function.Name, text) }
}

func importAt(file string, line int64) importTest {
	return func(s *profile.Sample) bool {
		return importLeaf(s).Function.Filename == file && importLeaf(s).Line == line
	}
}

func importLabel(key string, values ...string) importTest {
	return func(s *profile.Sample) bool {
		return len(s.Label[key]) == 1 && slices.Contains(values, s.Label[key][0])
	}
}

func importNot(test importTest) importTest {
	return func(s *profile.Sample) bool { return !test(s) }
}

// markedLine returns the number of the line that holds a marker.
func markedLine(t *testing.T, path, marker string) int64 {
	t.Helper()
	text, err := os.ReadFile(path)
	before, _, found := strings.Cut(string(text), marker)
	if !found {
		t.Fatalf("%s has no %q: %v", path, marker, err)
	}
	return int64(strings.Count(before, "\n") + 1)
}

// publishKernel returns the JVM arguments that run the publish kernel, and the test for its hot line.
func publishKernel(t *testing.T) (args []string, onHotLine importTest) {
	t.Helper()
	source := testenv.Shared(t, "workloads", "KnownAnswers.java")
	return []string{"-cp", testenv.Compile(t, source), "KnownAnswers", "publish", "1"},
		importAt("KnownAnswers.java", markedLine(t, source, "// HOT publish"))
}

func openRecording(t *testing.T, path string) *recording.Recording {
	t.Helper()
	rec, err := recording.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return rec
}

// importSharedCode counts the compilations of one class that overlap one of another class.
func importSharedCode(t *testing.T, path, class, other string) (shared int) {
	t.Helper()
	rec := openRecording(t, path)
	classOf := func(c recording.Code) string {
		if c.Method == recording.None {
			return ""
		}
		return rec.Classes[rec.Methods[c.Method].Class].Name
	}
	for _, a := range rec.Code {
		if classOf(a) == class && slices.ContainsFunc(rec.Code, func(b recording.Code) bool {
			return classOf(b) == other && a.Address < b.Address+uint64(b.Size) && b.Address < a.Address+uint64(a.Size)
		}) {
			shared++
		}
	}
	return shared
}
