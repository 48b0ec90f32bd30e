package dashboard

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/perf/benchfmt"

	"jitlens/analysis"
	"jitlens/internal/recordingtest"
	"jitlens/internal/runs"
)

func written(t *testing.T, write func(*Feed, io.Writer) error) []byte {
	t.Helper()
	var all []*runs.Run
	for _, samples := range []int{30, 10, 14} {
		b := recordingtest.New().Add(samples, "main", "a/App.main:3 @interpreter > a/Cart.total(ILjava/lang/String;)J:12").
			Add(5, "main", "a/App.main:3 @interpreter > a/Spec.adds up\n-2:7 @c1").Add(1, "main", "a/App.main:4 @interpreter")
		p, err := analysis.New(b.Recording, analysis.Options{})
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, &runs.Run{Profile: p, Ops: 1000})
	}
	feed, err := New(all, 2)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := write(feed, &out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestBenchfmt(t *testing.T) {
	text := written(t, (*Feed).WriteBenchfmt)
	var methods []string
	for r := benchfmt.NewReader(bytes.NewReader(text), "feed"); r.Scan(); {
		switch record := r.Result().(type) {
		case *benchfmt.SyntaxError:
			t.Error(record)
		case *benchfmt.Result:
			if string(record.Name.Base()) == "Method" {
				methods = append(methods, record.Name.String())
			}
		}
	}
	want := slices.Concat(slices.Repeat([]string{"Method/name=a.Cart.total(int,String)"}, 3), slices.Repeat([]string{`Method/name=a.Spec.adds_up\n_2()`}, 3))
	if diff := cmp.Diff(want, methods); diff != "" {
		t.Error(diff)
	}
	for _, line := range []string{"String) 1 30000 self-ns/op 30000 total-ns/op 256 code-B\n", "Tier/name=c1 1 25 share-%\n", "JIT/name=c2 1 1 compilations 256 code-B\n"} {
		if !strings.Contains(string(text), line) {
			t.Errorf("want %q in:\n%s", line, text)
		}
	}
}

func TestGitHub(t *testing.T) {
	type result struct {
		Name, Unit, Range, Extra string
		Value                    float64
	}
	var results []result
	if err := json.Unmarshal(written(t, (*Feed).WriteGitHub), &results); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(result{"a.Cart.total(int, String) self", "ns/op", "± 10000", "runs: 3, JVM: 25", 14000}, results[0]); diff != "" {
		t.Error(diff)
	}
	if i := slices.IndexFunc(results, func(r result) bool { return r.Unit == "" || r.Name == "Tier c2 share" }); i >= 0 {
		t.Errorf("%+v has no unit, or is not better when smaller", results[i])
	}
}

func TestBencher(t *testing.T) {
	var benchmarks map[string]map[string]map[string]float64
	if err := json.Unmarshal(written(t, (*Feed).WriteBencher), &benchmarks); err != nil {
		t.Fatal(err)
	}
	want := map[string]float64{"value": 14000, "lower_value": 10000, "upper_value": 30000}
	if diff := cmp.Diff(want, benchmarks["a.Cart.total(int, String)"]["self-ns-per-op"]); diff != "" {
		t.Error(diff)
	}
}
