// Package release runs gray releases. It asks for routes through a GrayRelease's status, and never writes them.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/gate"
	"github.com/usc-scheduler/usc/internal/guard"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/status"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// +kubebuilder:rbac:groups=usc.io,resources=grayreleases,verbs=create;patch;delete
// +kubebuilder:rbac:groups=usc.io,resources=grayreleases/status,verbs=patch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=apps,resources=replicasets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list;watch

// retryAfterConflict is a safety net: the write that came between wakes the context by itself.
const retryAfterConflict = 250 * time.Millisecond

// Reconciler moves the releases of one context at a time.
type Reconciler struct {
	Client   client.Client
	Status   status.Writer
	Resolver *lookup.Resolver
	Guard    *guard.Guard
	Gates    *gate.Runner
	Delays   rollout.Delays
	// Notifies says that a Notifier runs.
	Notifies bool
}

// Reconcile takes a context's name. It also runs once the context is gone, to drain what that left.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	facts, err := r.facts(ctx, request.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}
	// One release's trouble must not delay another's rollback.
	var result outcome
	moving := slices.ContainsFunc(facts.Releases, func(release v1alpha1.GrayRelease) bool {
		return underWay(release) || release.Status.ObservedGeneration != release.Generation
	})
	for i := range facts.Releases {
		result.add(r.advance(ctx, facts, &facts.Releases[i]))
	}

	// Those moves may have changed the Deployment and its ReplicaSets.
	if moving {
		if facts, err = r.facts(ctx, request.NamespacedName); err != nil {
			return ctrl.Result{}, errors.Join(result.err, err)
		}
	}
	steering := rollout.Steer(facts)
	result.add(steering.Waits.Next, r.steer(ctx, facts, steering))
	result.add(facts.ArrivalWait(), r.report(ctx, facts, result.err))
	if result.err != nil {
		return ctrl.Result{}, result.err
	}
	return ctrl.Result{RequeueAfter: result.recheckIn}, nil
}

// outcome gathers the errors and the earliest wake-up of several moves.
type outcome struct {
	recheckIn time.Duration
	err       error
}

func (o *outcome) add(recheckIn time.Duration, err error) {
	if outdated(err) {
		recheckIn, err = retryAfterConflict, nil
	}
	if recheckIn > 0 {
		o.recheckIn = min(cmp.Or(o.recheckIn, recheckIn), recheckIn)
	}
	o.err = errors.Join(o.err, err)
}

// outdated reports whether a write failed only because it rested on an old read.
func outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

func (r *Reconciler) steer(ctx context.Context, facts *rollout.Facts, steering rollout.Steering) error {
	if err := r.write(ctx, steering.Writes...); err != nil {
		return err
	}
	for _, deployment := range steering.Abandoned {
		status.Record(r.Status.Events, deployment, corev1.EventTypeWarning, "LeftPaused", fmt.Sprintf(
			"SchedulingContext %q no longer releases this Deployment, whose template was never promoted. It stays paused until you change the template or run `kubectl rollout resume`",
			facts.Name), tracing.OfGeneration(deployment))
	}
	return nil
}

// write stops at the first write that fails, as later ones may depend on it.
func (r *Reconciler) write(ctx context.Context, writes ...rollout.Write) error {
	for _, write := range writes {
		var err error
		switch {
		case write.Old == nil:
			err = r.Client.Create(ctx, write.New)
		case write.New == nil:
			err = r.Client.Delete(ctx, write.Old, client.Preconditions{UID: new(write.Old.GetUID()), ResourceVersion: new(write.Old.GetResourceVersion())})
		default:
			err = r.Client.Patch(ctx, write.New, client.MergeFromWithOptions(write.Old, client.MergeFromWithOptimisticLock{}))
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", cmp.Or(write.Old, write.New).GetName(), err)
		}
	}
	return nil
}

// report takes the error of any write that holds the releases up.
func (r *Reconciler) report(ctx context.Context, facts *rollout.Facts, failure error) error {
	sc := facts.Context
	if sc == nil {
		return nil
	}
	var summary *v1alpha1.ReleaseSummary
	report := status.Report{Fields: func(s *v1alpha1.SchedulingContextStatus) {
		if s.Release = summary; facts.Arrived(s.Arriving) {
			s.Arriving = nil
		}
	}}
	if latest := facts.Latest(); latest != nil && (sc.Spec.Release != nil || latest.SideBySide()) {
		summary = &v1alpha1.ReleaseSummary{Name: latest.Name, Phase: latest.Status.Phase, Step: latest.Status.Step}
		report.Trace = rollout.Trace(latest)
	}
	if sc.Spec.Release == nil {
		if stranded, ok := rollout.LeftPaused(facts); ok {
			report.Conditions = []metav1.Condition{stranded}
			return r.Status.Write(ctx, sc, report)
		}
		if summary == nil && sc.Status.Release == nil && meta.FindStatusCondition(sc.Status.Conditions, v1alpha1.ConditionReleased) == nil {
			return nil
		}
		report.Remove = []string{v1alpha1.ConditionReleased}
		return r.Status.Write(ctx, sc, report)
	}

	condition := rollout.Released(facts)
	if failure != nil {
		condition = status.False(v1alpha1.ConditionReleased, "WriteFailed", failure.Error())
	}
	if condition.Status != metav1.ConditionTrue {
		condition.Message = report.Trace.Cite(condition.Message)
	}
	report.Conditions = []metav1.Condition{condition}
	return r.Status.Write(ctx, sc, report)
}
