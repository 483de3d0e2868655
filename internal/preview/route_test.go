package preview

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/seeded"
	"github.com/usc-scheduler/usc/internal/units"
)

func TestMovesNameExactlyTheUsersWhoseRouteChanges(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		split := rapid.IntRange(1, 99).Draw(t, "split")
		m := &v1alpha1.UnitMap{Spec: v1alpha1.UnitMapSpec{Key: &v1alpha1.Key{Source: v1alpha1.Source{Cookie: "user"}}}}
		service := Service{Context: &v1alpha1.SchedulingContext{
			Spec:   v1alpha1.SchedulingContextSpec{Traffic: &v1alpha1.Traffic{UnitMap: "m"}},
			Status: v1alpha1.SchedulingContextStatus{Traffic: &v1alpha1.TrafficStatus{UnitRevision: 1}},
		}}
		for i, buckets := range []string{fmt.Sprint("0-", split-1), fmt.Sprint(split, "-99")} {
			name := fmt.Sprint("u", i)
			place := v1alpha1.Location{Region: name}
			m.Spec.Units = append(m.Spec.Units, v1alpha1.Unit{Name: name, Location: place, FailoverTo: fmt.Sprint("u", 1-i), Users: v1alpha1.Users{Buckets: []v1alpha1.Text{v1alpha1.Text(buckets)}}})
			service.Context.Status.Traffic.Units = append(service.Context.Status.Traffic.Units, v1alpha1.UnitCapacity{Name: name, Location: place})
			service.Pods = append(service.Pods, corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelUnit: name}},
				Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
			})
		}
		bucket := rapid.IntRange(0, 99).Draw(t, "bucket")
		unit := func() string {
			service.Units, _ = units.Wanted(m)
			return service.Route(fmt.Sprint(4200+bucket), nil).Unit
		}
		m.Status = units.Advance(m, units.Facts{}, time.Time{}).Status
		before := unit()
		m.Spec.Units[rapid.IntRange(0, 1).Draw(t, "unit")].DrainPercent = rapid.Int32Range(1, 100).Draw(t, "percent")
		after := unit()

		move := MovesOf(m, nil, time.Time{}).Moves[0]
		if named := slices.Contains(move.buckets, bucket); before == "" || named != (before != after) || named && (move.From != before || move.To != after) {
			t.Fatalf("bucket %d goes from %q to %q, and the move is %+v", bucket, before, after, move)
		}
	})
}
