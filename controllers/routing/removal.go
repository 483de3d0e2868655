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
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/status"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// remove takes USC off a Service without failing a call: first the routes, and the subsets once no
// proxy can still name one.
func (r *Reconciler) remove(ctx context.Context, sc *v1alpha1.SchedulingContext, sides *sides, w mesh.Waits) (ctrl.Result, error) {
	trace, removal := tracing.OfGeneration(sc), &step{}
	for _, side := range sides.all {
		changes := &mesh.Changes{}
		side.Remove(changes, w)
		removal.changes = append(removal.changes, changes)
	}
	if !removal.empty() {
		wait, err := r.write(ctx, removal, false, trace)
		if err != nil {
			return r.writeFailed(ctx, sc, err)
		}
		return ctrl.Result{RequeueAfter: max(wait, time.Millisecond)}, nil
	}
	if w.Next > 0 {
		removing := status.Unknown(v1alpha1.ConditionRouted, "Removing", fmt.Sprintf("The subsets of Service %s stay until every proxy has the plain route", sides.service))
		return ctrl.Result{RequeueAfter: r.left(w)}, r.reportOnly(ctx, sc, removing)
	}

	if sides.istio != nil && sides.istio.Delegator() != "" {
		edit := fmt.Sprintf("VirtualService %s still delegates to %s-usc, which now sends everything to Service %s. Replace that `delegate` with a `route`", sides.istio.Delegator(), sc.Name, sides.service)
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
