package explain_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
)

// stored returns a context as the API server holds it, and as a client reads it.
func stored(t *testing.T, constraints string) ([]byte, *v1alpha1.SchedulingContext) {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte("{metadata: {name: pay, namespace: shop, generation: 3}, status: {observedGeneration: 3}, spec: {constraints: [" + constraints + "]}}"))
	if err != nil {
		t.Fatal(err)
	}
	return text, decode(t, text)
}

func decode(t *testing.T, text []byte) *v1alpha1.SchedulingContext {
	t.Helper()
	sc := &v1alpha1.SchedulingContext{}
	if err := json.Unmarshal(text, sc); err != nil {
		t.Fatal(err)
	}
	return sc
}

// paste has a real shell read a command, and applies the patch that kubectl would get.
func paste(t *testing.T, command string, object []byte) ([]byte, error) {
	t.Helper()
	word, err := exec.Command("sh", "-c", `kubectl() { printf %s "$6"; }; `+command).Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	patch, err := jsonpatch.DecodePatch(word)
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return patch.Apply(object)
}

func TestAPastedFixAdmitsTheValueAndNoMoreThanNeeded(t *testing.T) {
	for _, c := range []struct {
		constraint string
		value      *string
		// kept passes before and after, and out fails before and after. Without out, the constraint goes.
		kept, out string
	}{
		{`operator: In, values: [a, b]`, new("c"), "a", "d"},
		{`operator: In, values: [1, "2"]`, new("3"), "1", "4"},
		{`operator: In, values: [a, b, c, d, e, f, g, h, i]`, new("j"), "a", "k"},
		{`operator: Equal, value: a`, new("b"), "a", "c"},
		{`operator: Equal, values: [a]`, new("b"), "a", "c"},
		{`operator: MatchRegex, value: 'v2\.4\.\d+'`, new("v2.5.0"), "v2.4.9", "v2x5x0"},
		{`operator: MatchRegex, values: ["it's $(x) <\"&", a+]`, new("b"), "aa", "c"},
		{`operator: NotIn, values: [a, b]`, new("a"), "c", "b"},
		{`operator: NotEqual, value: a`, new("a"), "", ""},
		{`operator: Gt, value: 8`, new("4"), "9", "3"},
		{`operator: Lt, value: "8"`, new("12"), "7", "13"},
		{`operator: Gt, value: 8`, new("many"), "", ""},
		{`operator: Exists`, nil, "", ""},
		{`operator: DoesNotExist`, new("a"), "", ""},
		{`operator: In, values: [a]`, nil, "", ""},
	} {
		t.Run(c.constraint, func(t *testing.T) {
			object, sc := stored(t, "{key: env, operator: Exists}, {key: k, scope: Pod, "+c.constraint+"}")
			command := explain.Facts{Context: sc}.Constraints()[1].Allow(c.value).Command
			patched, err := paste(t, command, object)
			if err != nil {
				t.Fatalf("%s: %v", command, err)
			}
			after := decode(t, patched)
			rules := explain.Facts{Context: after}.Constraints()
			switch {
			case len(rules) != len(after.Spec.Constraints) || rules[0].Key != "env":
				t.Errorf("%s left %s", command, patched)
			case c.out == "" && len(rules) != 1:
				t.Errorf("%s kept the constraint", command)
			case c.out != "" && (!rules[1].OnPod || !rules[1].MatchesValue(*c.value, true) || !rules[1].MatchesValue(c.kept, true) || rules[1].MatchesValue(c.out, true)):
				t.Errorf("%s gave %s", command, rules[1])
			}

			moved, _ := stored(t, "{key: env, operator: Exists}, {key: other, operator: In, values: [a]}, {key: k, scope: Pod, "+c.constraint+"}")
			if _, err := paste(t, command, []byte(strings.Replace(string(moved), `"generation":3`, `"generation":4`, 1))); err == nil {
				t.Errorf("%s changed another constraint that had taken its place", command)
			}
		})
	}
}

func TestTheIncidentGivesTheConstraintTheValueAndTheFixFirst(t *testing.T) {
	_, sc := stored(t, `{key: env, operator: Equal, value: prod}, {key: biz-version, operator: In, values: [v1, v2]}`)
	sc.Status.Conditions = []metav1.Condition{{Type: "ConstraintsMet", Status: "False", Reason: "PodsRefused", Message: "refused (trace-id " + strings.Repeat("a", 32) + ")"}}
	sc.Status.Placement = &v1alpha1.PlacementStatus{Pods: 22, Refused: 3, Mismatched: 5, Failures: []v1alpha1.ConstraintFailure{
		{Key: "env", Constraint: "env Equal prod", Source: "SchedulingContext/pay", Field: "spec.constraints[0]", Pods: 5, Values: []v1alpha1.OffendingValue{{Pods: 5, Workload: "Deployment/pay"}}},
		{Key: "biz-version", Constraint: "biz-version In [v1, v2]", Source: "SchedulingContext/pay", Field: "spec.constraints[1]", Pods: 3, Refused: 3, Values: []v1alpha1.OffendingValue{{Value: new("v3"), Pods: 3, Workload: "Deployment/sale"}}},
	}}
	findings := explain.Context(explain.Facts{Context: sc})
	if len(findings) != 2 || findings[1].Severity != explain.Warning {
		t.Fatalf("got %+v", findings)
	}
	first := findings[0]
	if first.Severity != explain.Error || !strings.Contains(first.Summary, "3 of 25 pods (12%)") || *first.Values[0].Value != "v3" || first.TraceID != strings.Repeat("a", 32) ||
		!strings.Contains(first.Fixes[0].Command, `"/spec/constraints/1/values/-","value":"v3"`) || first.Fixes[1].Command != "kubectl edit deployment/sale -n shop" {
		t.Errorf("got %+v", first)
	}

	sc.Status.Placement.LiveRevisions = []v1alpha1.LiveRevision{{Workload: "Deployment/sale", ID: "earlier"}}
	if command := explain.Context(explain.Facts{Context: sc})[0].Fixes[1].Command; command != "kubectl rollout undo deployment/sale -n shop" {
		t.Errorf("a workload with an earlier version got %s", command)
	}

	sc.Spec.Constraints = sc.Spec.Constraints[1:]
	if command := explain.Context(explain.Facts{Context: sc})[0].Fixes[0].Command; command != "kubectl edit usc pay -n shop" {
		t.Errorf("a status that is behind the spec gave %s", command)
	}
}

func TestEachStateHasItsSeverityAndNextStep(t *testing.T) {
	for _, c := range []struct {
		condition, message string
		phase              v1alpha1.Phase
		severity           explain.Severity
		command            string
	}{
		{"Resolved False ProfileNotFound", "", "", explain.Error, "kubectl get computeprofiles"},
		{"ConstraintsMet False Unschedulable", "1 of 2 pods can't be placed, such as pay-1: no room", "", explain.Error, "kubectl usc explain pod/pay-1 -n shop"},
		{"ConstraintsMet False WaitingForScheduler", "1 of 2 pods have had no answer from the scheduler usc, such as pay-1", "", explain.Error, "kubectl usc doctor"},
		{"Routed False ServiceNotFound", "", "", explain.Error, "kubectl get services -n shop"},
		{"Routed True UnitWithoutPods", "", "", explain.Error, "kubectl usc status pay -n shop"},
		{"Released Unknown AwaitingApproval", "", v1alpha1.PhasePaused, explain.Warning, "kubectl usc approve grayrelease/pay-1 --step=2 -n shop"},
		{"Released False ErrorRate", "", v1alpha1.PhaseRolledBack, explain.Error, "kubectl usc undo grayrelease/pay-1 -n shop"},
		{"Released False ConstraintFailed", "", v1alpha1.PhaseRefused, explain.Error, `"value":"v3"`},
		{"Released True UpToDate", "", v1alpha1.PhaseRolledBack, "", ""},
		{"Routed True Routed", "", "", "", ""},
	} {
		t.Run(c.condition, func(t *testing.T) {
			_, sc := stored(t, `{key: biz-version, operator: In, values: [v1]}`)
			words := strings.Fields(c.condition)
			sc.Status.Conditions = []metav1.Condition{{Type: words[0], Status: metav1.ConditionStatus(words[1]), Reason: words[2], Message: c.message}}
			sc.Status.Placement, sc.Status.Traffic = &v1alpha1.PlacementStatus{}, &v1alpha1.TrafficStatus{}
			findings := explain.Context(explain.Facts{Context: sc, Release: &v1alpha1.GrayRelease{
				ObjectMeta: metav1.ObjectMeta{Name: "pay-1"},
				Spec:       v1alpha1.GrayReleaseSpec{Deployment: "pay", Candidate: v1alpha1.Revision{Template: &runtime.RawExtension{Raw: []byte(`{"metadata":{"labels":{"version":"v3"}}}`)}}},
				Status:     v1alpha1.GrayReleaseStatus{Phase: c.phase, Reason: words[2], Step: 2},
			}})
			if c.severity == "" && len(findings) == 0 {
				return
			}
			if len(findings) != 1 || findings[0].Severity != c.severity || !strings.Contains(findings[0].Fixes[0].Command, c.command) {
				t.Errorf("got %+v", findings)
			}
		})
	}
}

func TestADrainIsOfferedOnlyTowardsAUnitThatServes(t *testing.T) {
	for readyInNorth, want := range map[int32]int{0: 1, 1: 2} {
		_, sc := stored(t, "")
		sc.Spec.Traffic, sc.Status.Conditions = &v1alpha1.Traffic{UnitMap: "china"}, []metav1.Condition{{Type: "Routed", Status: "True", Reason: "UnitWithoutPods"}}
		sc.Status.Traffic = &v1alpha1.TrafficStatus{Units: []v1alpha1.UnitCapacity{{Name: "east"}, {Name: "north", ReadyPods: readyInNorth}}}
		unitMap := &v1alpha1.UnitMap{Spec: v1alpha1.UnitMapSpec{Units: []v1alpha1.Unit{{Name: "east", FailoverTo: "north"}, {Name: "north", FailoverTo: "east"}}}}
		if fixes := explain.Context(explain.Facts{Context: sc, UnitMap: unitMap})[0].Fixes; len(fixes) != want {
			t.Errorf("with %d ready pods in north: %+v", readyInNorth, fixes)
		}
	}
}
