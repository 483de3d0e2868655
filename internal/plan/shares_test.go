package plan

import (
	"slices"
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func TestSharesFollowKeysCapacityAndTheStep(t *testing.T) {
	fleet := func() *service { return newService(pods(2, "east", "v1", 100), pods(2, "north", "v1", 300)) }
	releasing := func(s *service) *service {
		s.settle().Splits = []Split{split("v2", v1alpha1.SplitOpen, 100)}
		s.settle().Pods = slices.Concat(s.Pods, pods(1, "east", "v2", 100), pods(1, "north", "v2", 300))
		return s
	}
	for name, c := range map[string]struct {
		service *service
		want    []v1alpha1.Share
	}{
		"no units":        {fleet(), []v1alpha1.Share{{Permille: 1000}}},
		"by capacity":     {fleet().withUnits(t, twoUnits(false)), []v1alpha1.Share{{Unit: "east", Permille: 250}, {Unit: "north", Permille: 750}}},
		"by key":          {fleet().withUnits(t, twoUnits(true)), []v1alpha1.Share{{Unit: "east", Permille: 600}, {Unit: "north", Permille: 400}}},
		"a plain release": {releasing(fleet()), []v1alpha1.Share{{Permille: 900}, {Release: "v2", Permille: 100}}},
		"a release by key": {releasing(fleet().withUnits(t, twoUnits(true))), []v1alpha1.Share{
			{Unit: "east", Permille: 540}, {Unit: "east", Release: "v2", Permille: 60}, {Unit: "north", Permille: 360}, {Unit: "north", Release: "v2", Permille: 40},
		}},
	} {
		if got := c.service.settle().Status.Shares; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
