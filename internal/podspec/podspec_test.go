package podspec

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/seeded"
	"github.com/usc-scheduler/usc/internal/units"
)

func parse[T any](t rapid.TB, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAffinityKeepsThePodsOwnAndEveryNodeThatTheContextAllows(t *testing.T) {
	constraints := []string{
		"{key: a, operator: Equal, value: 1}", "{key: a, operator: NotIn, values: [2, x]}", "{key: b, operator: DoesNotExist}",
		"{key: b, operator: Gt, value: 1}", "{key: a, operator: Gt, value: -1}", "{key: b, operator: MatchRegex, value: '1|x'}",
	}
	const own = "{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
	specs := []string{"{}", own + "[{}]}}}}", own + "[{matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: In, values: [x]}]}]}}}}"}
	seeded.Check(t, func(t *rapid.T) {
		sc := &v1alpha1.SchedulingContext{}
		for _, text := range rapid.SliceOfN(rapid.SampledFrom(constraints), 0, 3).Draw(t, "constraints") {
			sc.Spec.Constraints = append(sc.Spec.Constraints, *parse[v1alpha1.Constraint](t, text))
		}
		resolved, err := resolve.Context(sc, nil, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		before := &corev1.Pod{Spec: *parse[corev1.PodSpec](t, rapid.SampledFrom(specs).Draw(t, "spec"))}
		after := before.DeepCopy()
		AffinityOf(resolved).AddTo(&after.Spec)
		twice := after.DeepCopy()
		if AffinityOf(resolved).AddTo(&twice.Spec); !cmp.Equal(after, twice) {
			t.Fatal("adding twice changed the pod again")
		}

		labels := rapid.MapOf(rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"1", "2", "x"})).Draw(t, "labels")
		matches := func(pod *corev1.Pod) bool {
			ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}})
			return ok
		}
		failed := resolved.Constraints.Required.FirstFailed(labels)
		if failed == nil && matches(after) != matches(before) || matches(after) && !matches(before) {
			t.Fatalf("the pod matched %t, and now %t", matches(before), matches(after))
		}
		if failed != nil {
			if _, native := failed.Native(); native && matches(after) {
				t.Fatalf("the affinity allows a node that fails %s", failed)
			}
		}
	})
}

func TestAffinityShowsTheUnitsThatTakePods(t *testing.T) {
	resolved := &resolve.Resolved{Units: &units.Table{Units: []units.Unit{
		{Location: v1alpha1.Location{Region: "west", Zone: "w1"}, Share: 1},
		{Location: v1alpha1.Location{Region: "east"}, Share: 1},
		{Location: v1alpha1.Location{Region: "drained"}},
	}}}
	got := AffinityOf(resolved)
	if diff := cmp.Diff(Affinity{{Key: corev1.LabelTopologyRegion, Operator: "In", Values: []string{"east", "west"}}}, got); diff != "" {
		t.Error(diff)
	}
	resolved.Units.Units[0].Share = 5
	if AffinityOf(resolved).Digest() != got.Digest() {
		t.Error("a new share outdated the affinity")
	}
	resolved.Units.Units[2].Share = 5
	if AffinityOf(resolved).Digest() == got.Digest() {
		t.Error("a unit that takes pods again didn't outdate the affinity")
	}
}

func TestGoRuntimeFollowsLimitsAndNeverOverridesTheUser(t *testing.T) {
	const limits = "resources: {limits: {cpu: 2500m, memory: 1G}}"
	for name, c := range map[string]struct{ spec, want string }{
		"limits":         {"{containers: [{" + limits + "}]}", "[{name: GOMAXPROCS, value: '3'}, {name: GOMEMLIMIT, value: '800000000'}]"},
		"only requests":  {"{containers: [{resources: {requests: {cpu: 100m, memory: 1G}}}]}", "null"},
		"the pod's":      {"{" + limits + ", containers: [{}]}", "[{name: GOMAXPROCS, value: '3'}]"},
		"set":            {"{containers: [{env: [{name: GOMAXPROCS}], " + limits + "}]}", "[{name: GOMAXPROCS}, {name: GOMEMLIMIT, value: '800000000'}]"},
		"perhaps set":    {"{containers: [{envFrom: [{configMapRef: {name: c}}], " + limits + "}]}", "null"},
		"another prefix": {"{containers: [{envFrom: [{prefix: APP_}], resources: {limits: {cpu: 100m}}}]}", "[{name: GOMAXPROCS, value: '1'}]"},
	} {
		spec := parse[corev1.PodSpec](t, c.spec)
		FitGoRuntime(spec, &v1alpha1.GoRuntime{MemoryLimitPercent: 80})
		if diff := cmp.Diff(*parse[[]corev1.EnvVar](t, c.want), spec.Containers[0].Env); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestBadTolerationNamesItsField(t *testing.T) {
	for text, want := range map[string]string{
		"{operator: Exists}":                                 "",
		"{key: a, value: b, effect: NoSchedule}":             "",
		"{key: a, effect: NoExecute, tolerationSeconds: 5}":  "",
		"{key: 'a b'}":                                       "t[0].key",
		"{key: a, operator: In}":                             "t[0].operator",
		"{value: b}":                                         "t[0].operator",
		"{key: a, value: 'b c'}":                             "t[0].value",
		"{key: a, effect: NoSchedule, tolerationSeconds: 5}": "t[0].tolerationSeconds",
	} {
		got := ""
		for _, err := range ValidateTolerations([]corev1.Toleration{*parse[corev1.Toleration](t, text)}, field.NewPath("t")) {
			got += err.Field
		}
		if got != want {
			t.Errorf("%s: got an error for %q, want %q", text, got, want)
		}
	}
}

func TestAProfilesTolerationReplacesTheAPIServersDefaultButNotThePodsOwn(t *testing.T) {
	lost := func(seconds string) string {
		return "{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: " + seconds + "}"
	}
	for _, c := range []struct{ has, profile, want string }{
		{lost("300"), lost("3600"), lost("3600")},
		{lost("300"), "{operator: Exists}", "{operator: Exists}"},
		{lost("300"), "{key: pool}", lost("300") + ", {key: pool}"},
		{lost("20"), lost("3600"), lost("20")},
	} {
		spec := parse[corev1.PodSpec](t, "tolerations: ["+c.has+"]")
		Tolerate(spec, *parse[[]corev1.Toleration](t, "["+c.profile+"]"))
		if diff := cmp.Diff(*parse[[]corev1.Toleration](t, "["+c.want+"]"), spec.Tolerations); diff != "" {
			t.Errorf("%s with the profile's %s: %s", c.has, c.profile, diff)
		}
	}
}
