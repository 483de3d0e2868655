// Package status finishes a SchedulingContext's status in one place, and records Events.
package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// +kubebuilder:rbac:groups=usc.io,resources=schedulingcontexts,verbs=get;list;watch
// +kubebuilder:rbac:groups=usc.io,resources=schedulingcontexts/status,verbs=patch

// Report is one controller's part of a context's status.
type Report struct {
	// Conditions are set, stamped with the generation that the controller read.
	Conditions []metav1.Condition
	// Remove lists the condition types that no longer apply.
	Remove []string
	// Fields sets the controller's own section. It may run more than once, and may be nil.
	Fields func(*v1alpha1.SchedulingContextStatus)
	// Trace is cited in Events. The default is the trace of the context's latest change.
	Trace tracing.Parent
}

// Writer writes the status that several controllers share.
type Writer struct {
	Client client.Client
	// Live reads past the cache, after another controller's write came in between.
	Live   client.Reader
	Events events.EventRecorder
	// Hurried gives up after a conflict that took long, and returns it. On a slow API server the
	// retries would else hold up the context's next rollback for many round trips.
	Hurried bool
}

const hurry = 250 * time.Millisecond

// Write merges report into sc's status and sums up Ready. It writes nothing if nothing changes, and
// records an Event for each condition whose status or reason does.
func (w Writer) Write(ctx context.Context, sc *v1alpha1.SchedulingContext, report Report) error {
	before, stale, began := sc, false, time.Now()
	again := func(err error) bool { return apierrors.IsConflict(err) && (!w.Hurried || time.Since(began) < hurry) }
	err := retry.OnError(retry.DefaultRetry, again, func() error {
		if stale {
			before = &v1alpha1.SchedulingContext{}
			if err := w.Live.Get(ctx, client.ObjectKeyFromObject(sc), before); err != nil || before.UID != sc.UID {
				return err
			}
		}
		stale = true
		after := merged(before, report, sc.Generation)
		if equality.Semantic.DeepEqual(before.Status, after.Status) {
			return nil
		}
		if err := w.Client.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		if report.Trace == "" {
			report.Trace = tracing.OfGeneration(sc)
		}
		for _, condition := range report.Conditions {
			RecordChange(w.Events, sc, before.Status.Conditions, *meta.FindStatusCondition(after.Status.Conditions, condition.Type), report.Trace)
		}
		return nil
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing status: %w", err)
	}
	return nil
}

func merged(sc *v1alpha1.SchedulingContext, report Report, generation int64) *v1alpha1.SchedulingContext {
	sc = sc.DeepCopy()
	if report.Fields != nil {
		report.Fields(&sc.Status)
	}
	for _, condition := range report.Conditions {
		if condition.Type == v1alpha1.ConditionReleased && sc.Status.Arriving != nil {
			condition = rollout.Starting(sc.DeploymentName())
		}
		condition.ObservedGeneration = generation
		meta.SetStatusCondition(&sc.Status.Conditions, condition)
	}
	for _, conditionType := range report.Remove {
		meta.RemoveStatusCondition(&sc.Status.Conditions, conditionType)
	}
	ready, observed := summary(sc)
	var stalledBy *metav1.Condition
	if observed {
		sc.Status.ObservedGeneration = sc.Generation
		stalledBy = StalledBy(slices.DeleteFunc(slices.Clone(sc.Status.Conditions), func(c metav1.Condition) bool {
			return c.Type == v1alpha1.ConditionReady || c.ObservedGeneration != sc.Generation
		})...)
	}
	SetReady(&sc.Status.Conditions, sc.Generation, ready, stalledBy)
	return sc
}

// summary returns Ready, which repeats the first condition that isn't true, and whether every layer
// has seen this generation.
func summary(sc *v1alpha1.SchedulingContext) (ready metav1.Condition, observed bool) {
	needed := []string{v1alpha1.ConditionResolved, v1alpha1.ConditionConstraintsMet}
	if sc.Spec.Traffic != nil {
		needed = append(needed, v1alpha1.ConditionRouted)
	}
	// Once spec.release is removed, the release controller must still say whether that strands a template.
	if sc.Spec.Release != nil || meta.FindStatusCondition(sc.Status.Conditions, v1alpha1.ConditionReleased) != nil {
		needed = append(needed, v1alpha1.ConditionReleased)
	}
	ready = True(v1alpha1.ConditionReady, "Ready", "Every layer follows the spec")
	for _, conditionType := range needed {
		condition := meta.FindStatusCondition(sc.Status.Conditions, conditionType)
		if condition == nil || condition.ObservedGeneration != sc.Generation {
			return Unknown(v1alpha1.ConditionReady, "Reconciling", "Waiting for the condition "+conditionType), false
		}
		if condition.Status != metav1.ConditionTrue && ready.Status == metav1.ConditionTrue {
			ready.Status, ready.Reason, ready.Message = condition.Status, condition.Reason, condition.Message
		}
	}
	return ready, true
}
