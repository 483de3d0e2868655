package routing

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/status"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	reasonServiceNotFound = "ServiceNotFound"
	reasonWriteRefused    = "WriteRefused"
)

// report describes a plan that has been written.
func (r *Reconciler) report(ctx context.Context, sc *v1alpha1.SchedulingContext, seen *observation, written *plan.Plan, trace tracing.Parent) error {
	traffic := &v1alpha1.TrafficStatus{
		Traceparent: string(trace), UsesSubsets: written.Status.UsesSubsets, Units: written.Status.Units,
		UnitRevision: written.Memory.UnitRevision, ReleasedScores: written.Status.ReleasedScores, Shares: written.Status.Shares,
	}
	if traffic.LastDeparture.Time = seen.lastDeparture.Truncate(time.Microsecond); sc.Status.Traffic != nil && sc.Status.Traffic.LastDeparture.After(seen.lastDeparture) {
		traffic.LastDeparture = sc.Status.Traffic.LastDeparture
	}
	for _, split := range written.Memory.Splits {
		traffic.Splits = append(traffic.Splits, split.AppliedSplit)
	}
	return r.Status.Write(ctx, sc, status.Report{
		Conditions: []metav1.Condition{routed(sc, seen, written)},
		Fields:     func(s *v1alpha1.SchedulingContextStatus) { s.Traffic = withLastWrite(s.Traffic, *traffic, seen.wrote) },
		Trace:      trace,
	})
}

// worstConflict adds to what was observed what only the plan shows: a limit, or a change of provider.
func worstConflict(sides *sides, seen *observation, written *plan.Plan, step *step) *mesh.Conflict {
	if seen.conflict != nil && !seen.conflict.Pending {
		conflict := *seen.conflict
		if step.obstacle != nil {
			conflict.Message += fmt.Sprintf(". The provider stays %s, because %s", sides.serving[0].provider, step.obstacle.Message)
		}
		return &conflict
	}
	if exceeded := exceededLimit(written); exceeded != nil {
		return exceeded
	}
	if limit := seen.foreseenLimit(sides.serving[0].fits); limit != nil {
		return &mesh.Conflict{Reason: limit.Reason, Message: "The release waits, because " + limit.Message}
	}
	if sides.switching() {
		return sides.progress(step.obstacle)
	}
	return seen.conflict
}

// exceededLimit says what a plan had to give up, if that is more than its top-ups.
func exceededLimit(next *plan.Plan) *mesh.Conflict {
	effect, exceeded := map[plan.Concession]string{
		plan.Candidate:  "The candidate gets no calls",
		plan.NewUnits:   "Users stay where they were, and no candidate gets calls",
		plan.Revisions:  "Only the largest stable revision in each place gets calls",
		plan.Everything: "The routes stay as they are",
	}[next.Status.Without]
	if !exceeded {
		return nil
	}
	return &mesh.Conflict{Reason: next.Status.Limit.Reason, Message: effect + ", because " + next.Status.Limit.Message}
}

func routed(sc *v1alpha1.SchedulingContext, seen *observation, written *plan.Plan) metav1.Condition {
	const conditionType = v1alpha1.ConditionRouted
	emptyUnits := strings.Join(written.Status.EmptyUnits, ", ")
	unitsWait := seen.UnitMap != written.Memory.UnitMap
	switch {
	case seen.conflict != nil && !seen.conflict.Pending:
		return status.False(conditionType, seen.conflict.Reason, seen.conflict.Message)
	case unitsWait && seen.Units == nil:
		return status.False(conditionType, "UnitMapNotInForce", fmt.Sprintf("Calls ignore units until UnitMap %q exists and is in force", seen.UnitMap))
	case unitsWait && emptyUnits != "" && !seen.unlabelled:
		return status.False(conditionType, "UnitWithoutPods", "Calls ignore units until each has a ready pod, and there is none in "+emptyUnits+". Scale the workload up or restart it")
	case seen.conflict != nil:
		return status.Unknown(conditionType, seen.conflict.Reason, seen.conflict.Message)
	// Later waits hold back only a top-up or a release's start, and aren't worth unsettling Ready.
	case unitsWait || written.Status.Waiting && !meta.IsStatusConditionTrue(sc.Status.Conditions, conditionType):
		return status.Unknown(conditionType, "Propagating", "New subsets are on their way to the proxies")
	case emptyUnits != "":
		return status.True(conditionType, "UnitWithoutPods", "Callers get the plan, but the users of "+emptyUnits+" have no ready pod there. Scale the workload up, or drain the unit")
	case written.Status.Without == plan.TopUps:
		return status.True(conditionType, "CapacityIgnored", "Callers get the plan without top-ups, so pods that differ in score get equal shares, because "+written.Status.Limit.Message)
	case len(seen.ports.Other) > 0:
		return status.True(conditionType, "HTTPPortsOnly", fmt.Sprintf("Callers get the plan, except on the ports %v. They aren't HTTP, so their connections spread evenly over all ready pods, a candidate's too", seen.ports.Other))
	}
	return status.True(conditionType, "Routed", "Callers get the plan")
}

func (r *Reconciler) reportBlocked(ctx context.Context, sc *v1alpha1.SchedulingContext, reason, message string) error {
	return r.reportOnly(ctx, sc, status.False(v1alpha1.ConditionRouted, reason, message))
}

// reportOnly reports a condition, and acknowledges nothing more. Old routes may still be in force, so
// a UnitMap goes on waiting for them.
func (r *Reconciler) reportOnly(ctx context.Context, sc *v1alpha1.SchedulingContext, condition metav1.Condition) error {
	return r.Status.Write(ctx, sc, status.Report{
		Conditions: []metav1.Condition{condition},
		Fields: func(s *v1alpha1.SchedulingContextStatus) {
			if s.Traffic == nil || condition.Status != metav1.ConditionFalse || condition.Reason == reasonServiceNotFound {
				s.Traffic = nil
			} else {
				s.Traffic.Splits, s.Traffic.ReleasedScores, s.Traffic.Shares = nil, nil, nil
			}
		},
	})
}
