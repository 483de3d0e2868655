// Package routing is the one writer of a service's routes.
package routing

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/pacer"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/status"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// finalizer keeps a context until its routes have been taken away in order.
const finalizer = "usc.io/routes"

const retryAfterConflict = 10 * time.Millisecond

// Reconciler keeps each context's routes equal to its plan.
type Reconciler struct {
	Client client.Client
	// Live reads past the cache, which holds only the pods that opted in.
	Live      client.Reader
	Resolver  *lookup.Resolver
	Providers map[v1alpha1.Provider]mesh.Provider
	Status    status.Writer
	Clock     clock.PassiveClock
	// Delay is the longest that a route may take to reach every proxy.
	Delay time.Duration

	pacer pacer.Pacer
	// putOff holds, by UID, since when the pacer has kept a context waiting.
	putOff sync.Map
	// unreported holds, by UID, a write that the status doesn't tell of yet.
	unreported sync.Map
	watch      *providerWatch
}

// Reconcile moves a context's routes one safe step.
func (r *Reconciler) Reconcile(ctx context.Context, sc *v1alpha1.SchedulingContext) (ctrl.Result, error) {
	wanted := sc.Spec.Traffic != nil && sc.DeletionTimestamp == nil
	if !wanted && !controllerutil.ContainsFinalizer(sc, finalizer) {
		return ctrl.Result{}, r.forget(ctx, sc)
	}
	installed, err := r.watch.installed(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	sides, err := r.readSides(ctx, sc, installed)
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("reading routes: %w", err)
	}
	w := mesh.At(r.Clock.Now(), r.Delay)
	seen, err := r.observe(ctx, sc, sides, w)
	switch {
	case err != nil:
		return ctrl.Result{}, fmt.Errorf("reading facts: %w", err)
	case wanted && sides.service == sc.ServiceName():
		return r.route(ctx, sc, sides, seen, w)
	case len(seen.Splits) == 0 || len(sides.serving) == 0 || len(sides.serving[0].Routes) == 0:
		return r.remove(ctx, sc, sides, mesh.At(w.Now, r.Delay))
	}
	// A release drains first. No event tells of the old Service's endpoints any more.
	_, err = r.route(ctx, sc, sides, seen, w)
	return ctrl.Result{RequeueAfter: time.Second}, err
}

func (r *Reconciler) route(ctx context.Context, sc *v1alpha1.SchedulingContext, sides *sides, seen *observation, w mesh.Waits) (ctrl.Result, error) {
	if seen.blocked != nil {
		return ctrl.Result{}, r.reportBlocked(ctx, sc, seen.blocked.Reason, seen.blocked.Message)
	}
	if sc.DeletionTimestamp == nil {
		if err := r.editFinalizers(ctx, sc, controllerutil.AddFinalizer); err != nil {
			return r.writeFailed(ctx, sc, err)
		}
	}

	next := sides.build(seen.Facts, w)
	if exceeded := exceededLimit(&next); next.Status.Without == plan.Everything {
		return ctrl.Result{}, r.reportBlocked(ctx, sc, exceeded.Reason, exceeded.Message)
	}
	w.Over(w.Now, next.RecheckIn)
	trace, step := sides.trace(), sides.advance(&next, seen, w)
	if !step.empty() {
		trace = seen.cause(sc, sides.memory, next.Memory)
		switch wait, err := r.write(ctx, step, next.Urgent, trace); {
		case apierrors.IsForbidden(err) && step.routed():
			// As by a quota on stand-ins. The routes are in force all the same, and a drain waits to hear so.
			seen.conflict = &mesh.Conflict{Reason: reasonWriteRefused, Message: err.Error()}
			w.Over(w.Now, meshPoll)
		case err != nil:
			return r.writeFailed(ctx, sc, err)
		case wait > 0:
			r.putOff.Store(sc.UID, seen.began)
			return ctrl.Result{RequeueAfter: wait}, nil
		}
		seen.wrote = describeWrite(&next, seen.began, r.Clock.Now())
	}
	seen.conflict = worstConflict(sides, seen, &next, step)
	if earlier, kept := r.unreported.LoadAndDelete(sc.UID); kept && seen.wrote == nil {
		seen.wrote = earlier.(*v1alpha1.RouteWrite)
	}
	err := r.report(ctx, sc, seen, &next, trace)
	if apierrors.IsConflict(err) {
		r.unreported.Store(sc.UID, seen.wrote)
		return ctrl.Result{RequeueAfter: retryAfterConflict}, nil
	}
	return ctrl.Result{RequeueAfter: r.left(w)}, err
}

// left returns how soon the first wait ends, or 0 if none is running.
func (r *Reconciler) left(w mesh.Waits) time.Duration {
	if w.Next == 0 {
		return 0
	}
	return max(time.Millisecond, w.Next-r.Clock.Since(w.Now))
}

// write makes a step, or returns how long to wait. Nothing is kept meanwhile, as a rollback may outdate it.
func (r *Reconciler) write(ctx context.Context, step *step, urgent bool, trace tracing.Parent) (time.Duration, error) {
	urgent = urgent || step.urgent()
	if wait := r.pacer.Admit(urgent, r.Clock.Now()); wait > 0 {
		return wait, nil
	}
	var err error
	for _, changes := range step.changes {
		err = errors.Join(err, changes.Write(ctx, r.Client, trace))
	}
	if err == nil {
		err = step.retirements.Write(ctx, r.Client, trace)
	}
	r.pacer.Done(r.Clock.Now())
	if err == nil {
		ctrl.LoggerFrom(ctx).Info("Wrote routes", "urgent", urgent, "trace-id", trace.ID())
	}
	return 0, err
}

// writeFailed reports a refusal. Other failures pass, and a retry is enough.
func (r *Reconciler) writeFailed(ctx context.Context, sc *v1alpha1.SchedulingContext, err error) (ctrl.Result, error) {
	taken, _ := errors.AsType[*mesh.Conflict](err)
	switch refusal, _ := errors.AsType[*apierrors.StatusError](err); {
	case taken != nil:
		return ctrl.Result{RequeueAfter: meshPoll}, r.reportBlocked(ctx, sc, taken.Reason, taken.Message)
	case apierrors.IsNotFound(err) && (apierrors.IsUnexpectedServerError(err) || refusal.ErrStatus.Details == nil || refusal.ErrStatus.Details.Name == ""):
		missing := r.notInstalled(sc) // Its CRDs have been deleted.
		return ctrl.Result{RequeueAfter: meshPoll}, r.reportBlocked(ctx, sc, missing.Reason, missing.Message)
	case apierrors.IsNotFound(err) && refusal.ErrStatus.Details.Kind == "namespaces":
		return ctrl.Result{}, errors.Join(err, r.reportBlocked(ctx, sc, reasonWriteRefused, err.Error()+". Check the chart's mesh.rootNamespace"))
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		return ctrl.Result{RequeueAfter: retryAfterConflict}, nil
	case apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err):
		return ctrl.Result{}, errors.Join(err, r.reportBlocked(ctx, sc, reasonWriteRefused, err.Error()))
	}
	return ctrl.Result{}, err
}

func (r *Reconciler) editFinalizers(ctx context.Context, sc *v1alpha1.SchedulingContext, edit func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(sc.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !edit(sc, finalizer) {
		return nil
	}
	return r.Client.Patch(ctx, sc, patch)
}
