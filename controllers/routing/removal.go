package routing

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh/istio"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/status"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// remove takes USC off a Service without failing a call: the routes go plain, and the objects go
// once no proxy can still name a subset.
func (r *Reconciler) remove(ctx context.Context, sc *v1alpha1.SchedulingContext, state *istio.State) (ctrl.Result, error) {
	trace := tracing.OfGeneration(sc)
	next := plan.Build(plan.Facts{Hold: plan.NoSubsets, Delay: r.Delay}, state.Applied, r.Clock.Now())
	if changes := state.Removal(&next); !changes.Empty() {
		wait, err := r.write(ctx, changes, next.Urgent, trace)
		if err != nil {
			return r.writeFailed(ctx, sc, err)
		}
		return ctrl.Result{RequeueAfter: max(wait, time.Millisecond)}, nil
	}
	if len(next.Subsets) > 0 {
		removing := status.Unknown(v1alpha1.ConditionRouted, "Removing", fmt.Sprintf("The subsets of Service %s stay until every proxy has the plain route", state.Service))
		return ctrl.Result{RequeueAfter: next.RecheckIn}, r.reportOnly(ctx, sc, removing)
	}

	if delegator := state.Delegator(); delegator != "" {
		edit := fmt.Sprintf("VirtualService %s still delegates to %s-usc, which now sends everything to Service %s. Replace that `delegate` with a `route`", delegator, sc.Name, state.Service)
		if sc.Spec.Traffic != nil && sc.DeletionTimestamp == nil {
			return ctrl.Result{}, r.reportBlocked(ctx, sc, "StillDelegated", edit+", so that USC can move on to Service "+sc.ServiceName())
		}
		status.Record(r.Status.Events, sc, corev1.EventTypeWarning, "StillDelegated", edit+", then delete "+sc.Name+"-usc", trace)
	}
	if err := r.forget(ctx, sc); err != nil {
		return r.writeFailed(ctx, sc, err)
	}
	return ctrl.Result{}, nil
}

// forget leaves no trace of routing on a context.
func (r *Reconciler) forget(ctx context.Context, sc *v1alpha1.SchedulingContext) error {
	if err := r.editFinalizers(ctx, sc, controllerutil.RemoveFinalizer); err != nil || sc.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	return r.Status.Write(ctx, sc, status.Report{
		Remove: []string{v1alpha1.ConditionRouted},
		Fields: func(s *v1alpha1.SchedulingContextStatus) { s.Traffic = nil },
	})
}
