//go:build linux

package integration

import (
	"regexp"
	"testing"

	"golang.org/x/sys/unix"

	"jitlens/internal/testenv"
)

func TestDoctor(t *testing.T) {
	doctor := func(java string) *recordRun { return recordPrepare(t, testenv.Jitlens(t), "doctor", "--java", java) }
	want := func(out string, patterns ...string) {
		t.Helper()
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)^" + pattern).MatchString(out) {
				t.Errorf("no line matches %q:\n%s", pattern, out)
			}
		}
	}
	java := testenv.NewestJDK(t).Java()
	want(doctor(java).start().wait(0), `ok +java +OpenJDK`, `ok +perf engine +took`, `ok +timer engine +took`, `\w+ +events +cpu, page-faults`)
	want(doctor(java).startWithout(unix.SYS_PERF_EVENT_OPEN).wait(0), `limited +perf engine +a sandbox forbids`, `ok +timer engine`)
	want(doctor("/no/such/java").start().wait(2), `FAILED +java`, ` +Fix: install a JDK`)
	want(doctor("false").start().wait(2), `FAILED +java`, `limited +timer engine +no samples; java ended with status 1`)
}
