package monitor

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
)

// cluster is a cache that holds the same pods and releases for every context.
type cluster struct {
	contexts []v1alpha1.SchedulingContext
	pods     []corev1.Pod
	releases []v1alpha1.GrayRelease
	err      error
}

func (c *cluster) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *v1alpha1.SchedulingContextList:
		list.Items = c.contexts
	case *corev1.PodList:
		list.Items = c.pods
	case *v1alpha1.GrayReleaseList:
		list.Items = c.releases
	}
	return c.err
}

func (c *cluster) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return c.err
}

func leading(c *cluster) *State {
	elected := make(chan struct{})
	close(elected)
	return &State{Cache: c, Resolver: lookup.NewResolver(c, nil), Outcomes: NewOutcomes(nil, c), Elected: elected}
}

func scrape(state *State) (string, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(state)
	families, err := registry.Gather()
	var text strings.Builder
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToOpenMetrics(&text, family) // A Builder doesn't fail.
	}
	return strings.ReplaceAll(text.String(), `namespace="shop",`, ""), err
}

func expect(t *testing.T, state *State, counts map[string]int) {
	t.Helper()
	text, err := scrape(state)
	if err != nil {
		t.Fatal(err)
	}
	for part, want := range counts {
		if got := strings.Count(text, part); got != want {
			t.Errorf("%s is there %d times, want %d, in\n%s", part, got, want, text)
		}
	}
}

// pay has that many constraints, of which 3 of 25 pods fail the first few.
func pay(constraints, failed int) *cluster {
	sc := v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay"}}
	sc.Status.Placement = &v1alpha1.PlacementStatus{Pods: 22, Refused: 3, Failing: 3}
	for i := range constraints {
		key := fmt.Sprint("k", i)
		sc.Spec.Constraints = append(sc.Spec.Constraints, v1alpha1.Constraint{Key: key, Operator: v1alpha1.OperatorMatchRegex, Value: new(v1alpha1.Text(strings.Repeat("é", 500)))})
		if i < failed {
			sc.Status.Placement.Failures = append(sc.Status.Placement.Failures, v1alpha1.ConstraintFailure{
				Key: key, Source: "SchedulingContext/pay", Field: fmt.Sprintf("spec.constraints[%d]", i), Pods: 3, Values: []v1alpha1.OffendingValue{{Pods: 3}},
			})
		}
	}
	return &cluster{contexts: []v1alpha1.SchedulingContext{sc}}
}

func TestMatchRatesCountRefusedPodsAndAreBounded(t *testing.T) {
	expect(t, leading(pay(3, 1)), map[string]int{"usc_constraint_match_ratio{": 3, "} 0.88\n": 2, `value="(not set)"`: 1})
	expect(t, leading(pay(64, 1)), map[string]int{"usc_constraint_match_ratio{": maxConstraints, "} 0.88\n": 2, strings.Repeat("é", maxText/2): 0})
	// A full list may have left failures out, so no other constraint is said to be met.
	expect(t, leading(pay(64, 8)), map[string]int{"usc_constraint_match_ratio{": 8})
}

func TestFollowerCollectsNothingAndABrokenCacheIsReported(t *testing.T) {
	c := pay(1, 1)
	follower := leading(c)
	follower.Elected = make(chan struct{})
	expect(t, follower, map[string]int{"usc_": 0})
	c.err = context.DeadlineExceeded
	if _, err := scrape(leading(c)); err == nil {
		t.Error("there was no error")
	}
}

func TestReleaseIsCountedOnceWithItsTraceUntilItsContextGoes(t *testing.T) {
	c := pay(0, 0)
	c.contexts[0].Spec.Traffic = &v1alpha1.Traffic{}
	state := leading(c)
	expect(t, state, map[string]int{"usc_release_outcomes_total{": 4, "trace_id": 0})

	in := func(phase v1alpha1.Phase) *v1alpha1.GrayRelease {
		return &v1alpha1.GrayRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Spec: v1alpha1.GrayReleaseSpec{Context: "pay"}, Status: v1alpha1.GrayReleaseStatus{Phase: phase}}
	}
	state.Outcomes.releaseChanged(in(v1alpha1.PhaseProgressing), in(v1alpha1.PhasePaused))
	state.Outcomes.releaseChanged(in(v1alpha1.PhasePaused), in(v1alpha1.PhaseRolledBack))
	state.Outcomes.releaseChanged(in(v1alpha1.PhaseRolledBack), in(v1alpha1.PhaseRolledBack))
	expect(t, state, map[string]int{`outcome="RolledBack"} 1.0 # {trace_id="`: 1, "trace_id": 1})

	state.Outcomes.contextDeleted(&c.contexts[0])
	expect(t, state, map[string]int{`outcome="RolledBack"} 0.0`: 1})
	c.contexts = nil
	expect(t, state, map[string]int{"usc_": 0})
}
