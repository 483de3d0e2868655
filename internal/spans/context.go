package spans

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// answers are the steps in which the layers take up a context's spec, by their condition.
var answers = map[string]step{
	v1alpha1.ConditionResolved:       {layer: tracing.LayerPlacement, name: "resolve"},
	v1alpha1.ConditionConstraintsMet: {layer: tracing.LayerPlacement, name: "check pods"},
	v1alpha1.ConditionRouted:         {layer: tracing.LayerTraffic, name: "check routes"},
	v1alpha1.ConditionReleased:       {layer: tracing.LayerRelease, name: "check release"},
}

// Context derives a change of the spec with each layer's answer, and the writes of the service's routes.
func (c *Change) Context(old, sc *v1alpha1.SchedulingContext) {
	was := cmp.Or(old, &v1alpha1.SchedulingContext{})
	s := c.about(tracing.OfGeneration(sc), sc.Namespace, sc.Name, "SchedulingContext/"+sc.Name)
	switch {
	case sc.Generation == was.Generation:
	case sc.Generation == 1:
		s.begin("create", c.when(sc.CreationTimestamp.Time), nil)
	case c.Rebuilding: // Nothing records when a spec changed.
	case sc.DeletionTimestamp != nil:
		s.begin("delete", c.Now, nil)
	default:
		s.begin("change spec", c.Now, attributes{"generation": number(sc.Generation), "changed": changedFields(&was.Spec, &sc.Spec)})
	}
	for _, condition := range sc.Status.Conditions {
		if answer, ok := answers[condition.Type]; ok && condition.ObservedGeneration == sc.Generation {
			s.answer(answer, meta.FindStatusCondition(was.Status.Conditions, condition.Type), condition)
		}
	}
	if traffic := sc.Status.Traffic; traffic != nil {
		c.route(sc, cmp.Or(was.Status.Traffic, &v1alpha1.TrafficStatus{}), traffic)
	}
}

func changedFields(old, spec *v1alpha1.SchedulingContextSpec) string {
	same := map[string]bool{
		"uscid": old.USCID == spec.USCID, "computeProfile": old.ComputeProfile == spec.ComputeProfile,
		"constraints": equality.Semantic.DeepEqual(old.Constraints, spec.Constraints),
		"traffic":     equality.Semantic.DeepEqual(old.Traffic, spec.Traffic),
		"release":     equality.Semantic.DeepEqual(old.Release, spec.Release),
	}
	maps.DeleteFunc(same, func(_ string, same bool) bool { return same })
	return strings.Join(slices.Sorted(maps.Keys(same)), ", ")
}

// answer adds a layer's first word on a spec, and its later refusals unless they have a trace of their own.
func (s subject) answer(answer step, old *metav1.Condition, condition metav1.Condition) {
	first := old == nil || old.ObservedGeneration != condition.ObservedGeneration
	refused := condition.Status == metav1.ConditionFalse
	switch {
	case first && !s.Rebuilding:
		answer.start, answer.end = s.Now, s.Now
		if began, known := s.began(); known {
			answer.start, answer.measured = began, answer.name
		}
	case !refused || !first && (old.Status == condition.Status && old.Reason == condition.Reason || cited.MatchString(condition.Message)):
		return
	case s.Rebuilding:
		answer.start = condition.LastTransitionTime.Time
	default:
		answer.start = s.Now
	}
	if refused {
		answer.refusal = condition.Message
	}
	answer.key, answer.attributes = condition.Reason+instant(condition.LastTransitionTime.Time), attributes{"reason": condition.Reason}
	s.add(answer)
}

// route adds a route write.
func (c *Change) route(sc *v1alpha1.SchedulingContext, was, traffic *v1alpha1.TrafficStatus) {
	write := traffic.LastWrite
	if write == nil || was.LastWrite != nil && was.LastWrite.Ended.Equal(&write.Ended) {
		return
	}
	s := c.about(tracing.Parse(traffic.Traceparent), sc.Namespace, sc.Name, "Service/"+cmp.Or(sc.ServiceName(), sc.Name))
	key, at := instant(write.Ended.Time), write.Ended.Time
	s.add(step{layer: tracing.LayerTraffic, name: "route", measured: "route", key: key, start: write.Began.Time, end: at, attributes: attributes{"weights": write.Weights}})
	s.under("route", key).shares(sc, key, at, list(traffic.Units, func(unit v1alpha1.UnitCapacity) string {
		return fmt.Sprintf("%s %d in %d pods", unit.Name, unit.Capacity, unit.ReadyPods)
	}))
}

// shares adds what a service's routes give to units and to releases.
func (s subject) shares(sc *v1alpha1.SchedulingContext, key string, at time.Time, capacity string) {
	traffic := sc.Status.Traffic
	if traffic.UnitRevision != 0 {
		s.add(step{layer: tracing.LayerUnits, name: "share units", key: key, start: at, attributes: attributes{
			"unit-map": sc.UnitMapName(), "revision": number(traffic.UnitRevision), "shares": unitShares(traffic), "capacity": capacity,
		}})
	}
	for _, split := range traffic.Splits {
		share := v1alpha1.FormatPermille(split.Permille)
		if split.Closed {
			share = "closed"
		}
		s.add(step{layer: tracing.LayerRelease, name: "split", key: key + split.Release, start: at, attributes: attributes{"release": split.Release, "candidate": share}})
	}
}

func unitShares(traffic *v1alpha1.TrafficStatus) string {
	byUnit := map[string]int32{}
	for _, share := range traffic.Shares {
		byUnit[share.Unit] += share.Permille
	}
	delete(byUnit, "")
	return list(slices.Sorted(maps.Keys(byUnit)), func(unit string) string { return unit + " " + v1alpha1.FormatPermille(byUnit[unit]) })
}
