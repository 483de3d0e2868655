package scrape

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func FuzzTotalsAreSaneAndAgreeWithAFullParser(f *testing.F) {
	f.Add("# TYPE calls counter\ncalls{code=\"200\"} 7\ncalls{code=\"503\",a=\"}\\n\"} 2 1700000000\ncalls_other 9\n")
	f.Add("  calls {code=\"200\"} 1e3\n")
	f.Add("took_bucket{le=\"0.1\"} 2\ntook_bucket{le=\"+Inf\"} 3\ntook_sum 0.5\n")
	f.Add("took_bucket{le=\"-Inf\"} 2\n")
	f.Add("took_bucket{le=\"1e300\"} 2\n")
	f.Add(strings.Repeat("calls{code=\"200\"} 9e15\n", 1025))
	source, err := NewSource(&v1alpha1.Counters{Path: "/", Metric: "calls", StatusLabel: "code", LatencyMetric: "took"})
	if err != nil {
		f.Fatal(err)
	}
	// The format that USC asks for has no names inside the braces.
	quotedName := regexp.MustCompile(`(?m)^\s*\{`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := source.parse(strings.NewReader(text), true)
		if err != nil {
			return
		}
		if all := got.Durations.Count + got.Durations.Sum + got.Durations.Middles + got.Durations.Squares; got.Errors < 0 || got.Errors > got.Calls || math.IsNaN(all) || math.IsInf(all, 0) {
			t.Fatalf("got %+v with %+v", got, got.Durations)
		}
		if quotedName.MatchString(text) {
			return
		}
		full := expfmt.NewTextParser(model.UTF8Validation)
		families, err := full.TextToMetricFamilies(strings.NewReader(text))
		if err != nil {
			return
		}
		var want int64
		for _, metric := range families["calls"].GetMetric() {
			if metric.Counter == nil && metric.Untyped == nil {
				return
			}
			want += int64(metric.GetCounter().GetValue() + metric.GetUntyped().GetValue())
		}
		if got.Calls != want {
			t.Fatalf("got %d calls, want %d", got.Calls, want)
		}
	})
}
