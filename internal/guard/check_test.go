package guard

import (
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func TestCheckFailsOnlyOnTwoBreachesWithNoGoodResultBetween(t *testing.T) {
	c := &check{Check: v1alpha1.Check{Min: "1", Max: "2"}, step: 1, askedAt: time.Now()}
	for i, result := range []struct {
		values []float64
		err    error
		want   string
	}{
		{[]float64{1, 2}, nil, ""},
		{nil, nil, ReasonCheckWaiting},
		{[]float64{1, math.NaN()}, nil, ReasonCheckWaiting},
		{[]float64{math.Inf(1)}, nil, ReasonCheckWaiting},
		{[]float64{3, 3}, nil, ReasonCheckWaiting},
		{[]float64{1.5}, nil, ""},
		{[]float64{3}, nil, ReasonCheckWaiting},
		{nil, errors.New("down"), ReasonCheckWaiting},
		{[]float64{math.NaN(), 0}, nil, ReasonCheckFailed},
	} {
		c.note(result.values, result.err)
		got := ""
		if finding := c.finding(1); finding != nil {
			got = finding.Reason
		}
		if got != result.want || c.finding(2) == nil {
			t.Fatalf("result %d: got %q, want %q; in the next step: %v", i, got, result.want, c.finding(2))
		}
	}
}

func TestPodPatternsMatchJustThosePods(t *testing.T) {
	target := Target{Release: &v1alpha1.GrayRelease{}, Candidate: []*corev1.Pod{readyPod("a.b", ""), readyPod("c", "")}}
	for query, matches := range map[string]map[string]bool{
		"^$candidate$": {"a.b": true, "c": true, "axb": false, "": false, "cc": false},
		"^$stable$":    {"": false, "a": false},
	} {
		for name, want := range matches {
			if pattern := expand(query, target); regexp.MustCompile(pattern).MatchString(name) != want {
				t.Errorf("whether %s matches %q should be %v", pattern, name, want)
			}
		}
	}
}

func TestEverySelectorIsConfinedToTheNamespace(t *testing.T) {
	for query, want := range map[string]string{
		`up`:                                `up{namespace="shop"}`,
		`up{namespace="bank"}`:              `up{namespace="bank",namespace="shop"}`,
		`{__name__=~".+"} # all`:            `{__name__=~".+",namespace="shop"}`,
		`rate(a[1m] offset 5m) or on () -b`: `rate(a{namespace="shop"}[1m] offset 5m) or on () -b{namespace="shop"}`,
		`topk(scalar(a), max_over_time((b)[5m:1m]))`: `topk(scalar(a{namespace="shop"}), max_over_time((b{namespace="shop"})[5m:1m]))`,
		`vector(1)`: `vector(1)`,
		`info(up)`:  "",
		`sum(rate(`: "",
	} {
		if got, err := confine(query, "namespace", "shop"); got != want || (err != nil) != (want == "") {
			t.Errorf("%s became %s, %v", query, got, err)
		}
	}
}

func TestQueryErrorsAreBoundedAndHideTheAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat(" ", maxResult+1))
	}))
	p, err := newPrometheus(server.URL+"/secret", "")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := p.query(t.Context(), "up"); err == nil || !strings.Contains(err.Error(), "longer than 1 MiB") {
		t.Errorf("a long result gave %v", err)
	}
	server.Close()
	if _, err := p.query(t.Context(), "up"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a Prometheus that is down gave %v", err)
	}
}

func TestValidateNamesTheField(t *testing.T) {
	type plan = v1alpha1.ReleasePlan
	guard := func(g v1alpha1.Guard) plan { return plan{Guard: &g} }
	check := func(c v1alpha1.Check) plan { return plan{Checks: []v1alpha1.Check{c}} }
	brief := &metav1.Duration{Duration: time.Millisecond}
	for _, c := range []struct {
		plan
		want string
	}{
		{guard(v1alpha1.Guard{MaxErrorRate: "5%", MaxLatencyRatio: "1.5"}), ""},
		{check(v1alpha1.Check{Min: "-1"}), ""},
		{guard(v1alpha1.Guard{MaxErrorRate: "0%"}), "r.guard.maxErrorRate"},
		{guard(v1alpha1.Guard{MaxLatencyRatio: "0.5"}), "r.guard.maxLatencyRatio"},
		{guard(v1alpha1.Guard{MaxLatencyRatio: "fast"}), "r.guard.maxLatencyRatio"},
		{guard(v1alpha1.Guard{MaxLatencyRatio: "2", Counters: &v1alpha1.Counters{}}), "r.guard.counters.latencyMetric"},
		{guard(v1alpha1.Guard{Counters: &v1alpha1.Counters{ErrorPattern: "("}}), "r.guard.counters.errorPattern"},
		{check(v1alpha1.Check{}), "r.checks[0].max"},
		{check(v1alpha1.Check{Max: "NaN"}), "r.checks[0].max"},
		{check(v1alpha1.Check{Min: "2", Max: "1"}), "r.checks[0].min"},
		{check(v1alpha1.Check{Max: "1", Interval: brief}), "r.checks[0].interval"},
		{plan{Steps: []v1alpha1.Step{{}, {Gate: &v1alpha1.Gate{Timeout: brief}}}}, "r.steps[1].gate.timeout"},
	} {
		got := ""
		for _, err := range Validate(&c.plan, field.NewPath("r")) {
			got += err.Field
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
