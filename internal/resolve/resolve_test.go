package resolve

import (
	"errors"
	"slices"
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func equal(key string, value v1alpha1.Text) []v1alpha1.Constraint {
	return []v1alpha1.Constraint{{Key: key, Operator: v1alpha1.OperatorEqual, Value: &value}}
}

func TestAProfileAddsConstraintsAndScores(t *testing.T) {
	sc := &v1alpha1.SchedulingContext{Spec: v1alpha1.SchedulingContextSpec{Constraints: equal("env", "prod"), ComputeProfile: "p"}}
	profile := &v1alpha1.ComputeProfile{Spec: v1alpha1.ComputeProfileSpec{
		Constraints: equal("pool", "a"),
		Capacity:    []v1alpha1.CapacityRule{{Constraints: equal("size", "xl"), Score: 400}, {Constraints: equal("pool", "a"), Score: 150}},
	}}
	resolved, err := Context(sc, profile, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	if failed := resolved.Constraints.Required.FirstFailed(map[string]string{"env": "prod"}); failed == nil || failed.String() != "pool Equal a" {
		t.Errorf("want the profile's constraint to fail, got %v", failed)
	}

	large := map[string]string{"size": "xl", "pool": "a"}
	got := []int32{
		resolved.Capacity.Score(nil, large),
		resolved.Capacity.Score(nil, map[string]string{"pool": "a"}),
		resolved.Capacity.Score(nil, nil),
		resolved.Capacity.Score(map[string]string{v1alpha1.AnnotationScoreOverride: "70"}, large),
		resolved.Capacity.Score(map[string]string{v1alpha1.AnnotationScoreOverride: "0"}, large),
	}
	if want := []int32{400, 150, 100, 70, 400}; !slices.Equal(got, want) {
		t.Errorf("first match, second match, default, override, bad override: got %v, want %v", got, want)
	}
}

func TestWhatCannotBeResolvedHasAReason(t *testing.T) {
	podScored := &v1alpha1.ComputeProfile{Spec: v1alpha1.ComputeProfileSpec{Capacity: []v1alpha1.CapacityRule{{Constraints: equal("biz-version", "v1"), Score: 1}}}}
	for reason, test := range map[string]struct {
		spec    v1alpha1.SchedulingContextSpec
		profile *v1alpha1.ComputeProfile
	}{
		"ProfileNotFound":   {spec: v1alpha1.SchedulingContextSpec{ComputeProfile: "p"}},
		"InvalidProfile":    {spec: v1alpha1.SchedulingContextSpec{ComputeProfile: "p"}, profile: podScored},
		"InvalidConstraint": {spec: v1alpha1.SchedulingContextSpec{Constraints: equal("a b", "c")}},
		"UnitMapNotFound":   {spec: v1alpha1.SchedulingContextSpec{Traffic: &v1alpha1.Traffic{UnitMap: "m"}}},
	} {
		_, err := Context(&v1alpha1.SchedulingContext{Spec: test.spec}, test.profile, nil, nil)
		if unresolved, ok := errors.AsType[*Error](err); !ok || unresolved.Reason != reason {
			t.Errorf("want %s, got %#v", reason, err)
		}
	}
}
