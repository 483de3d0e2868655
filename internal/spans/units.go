package spans

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// UnitMap derives a drain, a failover or an edit, with its fence. Each service's route write comes from its context.
func (c *Change) UnitMap(old, unitMap *v1alpha1.UnitMap) {
	was := cmp.Or(old, &v1alpha1.UnitMap{})
	before, routing := cmp.Or(was.Status.Routing, &v1alpha1.UnitRouting{}), unitMap.Status.Routing
	ready := meta.FindStatusCondition(unitMap.Status.Conditions, v1alpha1.ConditionReady)
	if routing == nil || ready == nil {
		return
	}
	s := c.about(tracing.Parse(routing.Traceparent), "", "", "UnitMap/"+unitMap.Name)
	at := c.Now
	if c.Rebuilding {
		at = ready.LastTransitionTime.Time
	}
	isNew := routing.Traceparent != before.Traceparent
	if isNew {
		if routing.Fence != nil {
			at = routing.Fence.RaisedAt.Time
		}
		s.begin(nameMove(&was.Status, &unitMap.Status), at, attributes{"units": list(routing.Units, func(unit v1alpha1.RoutedUnit) string {
			return fmt.Sprintf("%s %d%% drained", unit.Name, unit.DrainPercent)
		})})
	}
	s.fence(before, routing)

	wasReady := cmp.Or(meta.FindStatusCondition(was.Status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
	if ready.Status == metav1.ConditionUnknown || !isNew && ready.Status == wasReady.Status && ready.Reason == wasReady.Reason {
		return
	}
	outcome := step{layer: tracing.LayerUnits, name: "take effect", start: at, end: at, attributes: attributes{"reason": ready.Reason}}
	if ready.Status == metav1.ConditionFalse {
		outcome.key, outcome.refusal = ready.Reason+number(unitMap.Generation), ready.Message
	} else if began, known := s.began(); known {
		outcome.start, outcome.measured = began, outcome.name
	}
	s.add(outcome)
}

// fence adds the wait until every service refuses the moving users' writes, and then the fence's duration.
func (s subject) fence(before, routing *v1alpha1.UnitRouting) {
	add := func(name string, fence *v1alpha1.Fence, during tracing.Stamp) {
		s.add(step{layer: tracing.LayerUnits, name: name, measured: name, key: instant(fence.RaisedAt.Time), start: during.Start, end: during.End, attributes: attributes{
			"buckets": strings.Join(fence.Buckets, ", "), "keys": number(int64(len(fence.Keys))),
		}})
	}
	if fence := routing.Fence; fence != nil && fence.WrittenAt != nil {
		add("raise fence", fence, tracing.Stamp{Start: fence.RaisedAt.Time, End: fence.WrittenAt.Time})
	}
	if fence := before.Fence; fence != nil && fence.WrittenAt != nil && routing.Fence == nil && before.Traceparent == routing.Traceparent {
		add("hold fence", fence, tracing.Stamp{Start: fence.WrittenAt.Time, End: s.Now})
	}
}

func nameMove(before, after *v1alpha1.UnitMapStatus) string {
	failedOver := func(status *v1alpha1.UnitMapStatus) int {
		return len(slices.DeleteFunc(slices.Clone(status.Health), func(unit v1alpha1.UnitHealth) bool { return !unit.FailedOver }))
	}
	drained := func(status *v1alpha1.UnitMapStatus) (sum int32) {
		for _, unit := range cmp.Or(status.Routing, &v1alpha1.UnitRouting{}).Units {
			sum += unit.DrainPercent
		}
		return sum
	}
	switch {
	case failedOver(after) > failedOver(before):
		return "fail over"
	case failedOver(after) < failedOver(before):
		return "fail back"
	case drained(after) > drained(before):
		return "drain"
	case drained(after) < drained(before):
		return "undrain"
	}
	return "assign units"
}
