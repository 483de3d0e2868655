package release

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/gate"
	"github.com/usc-scheduler/usc/internal/guard"
	"github.com/usc-scheduler/usc/internal/mesh/istio"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/status"
)

// advance makes one release's next move, and returns when to look again.
func (r *Reconciler) advance(ctx context.Context, facts *rollout.Facts, release *v1alpha1.GrayRelease) (time.Duration, error) {
	if changed, err := r.stamp(ctx, release, facts.Now); changed || err != nil {
		return 0, err
	}
	findings := r.watch(ctx, facts, release)
	result := outcome{recheckIn: sendingFor(release, facts.Now)}
	if release.Status.Stage == v1alpha1.StageGating && findings.Guard.Verdict != v1alpha1.VerdictFail && !release.Aborted() {
		var recheckIn time.Duration
		findings.Gate, recheckIn = r.runGate(ctx, release)
		result.add(recheckIn, nil)
	}

	move := rollout.Advance(facts, release, findings)
	if err := r.store(ctx, release, move.Status); err != nil {
		return 0, err
	}
	err := r.write(ctx, move.Writes...)
	if err != nil && !outdated(err) {
		status.Record(r.Status.Events, release, corev1.EventTypeWarning, "WriteFailed", err.Error(), rollout.Trace(release))
	}
	result.add(move.Waits.Next, err)
	return result.recheckIn, result.err
}

// stamp gives a team's release its trace, and keeps a finalizer on each release while it has something to clear up.
func (r *Reconciler) stamp(ctx context.Context, release *v1alpha1.GrayRelease, now time.Time) (changed bool, err error) {
	stamped := release.DeepCopy()
	metav1.SetMetaDataAnnotation(&stamped.ObjectMeta, v1alpha1.AnnotationTraceparent, string(rollout.Trace(release)))
	cleared := release.Status.Stage == v1alpha1.StageDone || (release.SideBySide() && release.Status.Split == nil)
	if cleared && sendingFor(release, now) == 0 {
		controllerutil.RemoveFinalizer(stamped, v1alpha1.FinalizerRelease)
	} else if release.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(stamped, v1alpha1.FinalizerRelease)
	}
	if equality.Semantic.DeepEqual(release.ObjectMeta, stamped.ObjectMeta) {
		return false, nil
	}
	return true, r.write(ctx, rollout.Write{Old: release, New: stamped})
}

// watch keeps a release under guard while it takes its steps, and returns the evidence.
func (r *Reconciler) watch(ctx context.Context, facts *rollout.Facts, release *v1alpha1.GrayRelease) rollout.Findings {
	step, guarded := rollout.GuardedStep(release)
	if !guarded || facts.Context == nil {
		r.Guard.Forget(client.ObjectKeyFromObject(release))
		return rollout.Findings{}
	}
	candidate, stable := facts.Sides(release)
	evidence, curve := r.Guard.Watch(guard.Target{
		Release: release, Step: step, Share: rollout.Share(release), UsualRetries: r.usualRetries(ctx, facts.Context),
		Service: facts.Context.ServiceName(), Candidate: candidate, Stable: stable,
	})
	return rollout.Findings{Guard: evidence, Curve: curve}
}

// usualRetries is false where that can't be told, which only makes the guard allow for more retries.
func (r *Reconciler) usualRetries(ctx context.Context, sc *v1alpha1.SchedulingContext) bool {
	if sc.Spec.Traffic == nil || cmp.Or(sc.Spec.Traffic.Provider, v1alpha1.ProviderIstio) != v1alpha1.ProviderIstio {
		return false
	}
	own, err := istio.HasOwnRetryOn(ctx, r.Client, client.ObjectKeyFromObject(sc))
	return err == nil && !own
}

var gateVerdicts = map[gate.State]v1alpha1.Verdict{
	gate.Pending: v1alpha1.VerdictNotEnoughData,
	gate.Passed:  v1alpha1.VerdictPass,
	gate.Failed:  v1alpha1.VerdictFail,
}

// runGate reports an error as a wait, so that the release says why it stands still.
func (r *Reconciler) runGate(ctx context.Context, release *v1alpha1.GrayRelease) (v1alpha1.Evidence, time.Duration) {
	result, err := r.Gates.Run(ctx, gate.Request{
		Release: release, Step: release.Status.Step, Gate: rollout.CurrentStep(&release.Spec.ReleasePlan, &release.Status).Gate,
		Version: release.Spec.Candidate.Version, TraceID: rollout.Trace(release).ID(),
	})
	if err != nil {
		result = gate.Result{State: gate.Pending, Reason: "GateError", Message: err.Error(), RecheckIn: 5 * time.Second}
	}
	return v1alpha1.Evidence{Verdict: gateVerdicts[result.State], Reason: result.Reason, Message: result.Message}, result.RecheckIn
}

// store writes a release's status, unless a person has changed the release since it was read.
func (r *Reconciler) store(ctx context.Context, release *v1alpha1.GrayRelease, next v1alpha1.GrayReleaseStatus) error {
	released := *meta.FindStatusCondition(next.Conditions, v1alpha1.ConditionReleased)
	next.ObservedGeneration = release.Generation
	status.SetReady(&next.Conditions, release.Generation, released, status.StalledBy(released))
	if equality.Semantic.DeepEqual(release.Status, next) {
		return nil
	}
	if r.Notifies {
		noteTurn(&release.Status, &next, time.Now())
	}
	stored := release.DeepCopy()
	stored.Status = next
	if err := r.Client.Status().Patch(ctx, stored, client.MergeFromWithOptions(release, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("writing the status of %s: %w", release.Name, err)
	}
	r.announce(ctx, &release.Status, stored)
	// The context's other releases must see this one's split.
	*release = *stored
	return nil
}

// announce logs and records each change of reason.
func (r *Reconciler) announce(ctx context.Context, before *v1alpha1.GrayReleaseStatus, release *v1alpha1.GrayRelease) {
	now, trace := &release.Status, rollout.Trace(release)
	if now.Reason == before.Reason && now.Phase == before.Phase && now.Step == before.Step {
		return
	}
	log.FromContext(ctx).Info(now.Message, "release", release.Name, "phase", now.Phase, "reason", now.Reason, "trace-id", trace.ID())
	eventType := corev1.EventTypeNormal
	if now.Phase == v1alpha1.PhaseRolledBack || now.Phase == v1alpha1.PhaseRefused {
		eventType = corev1.EventTypeWarning
	}
	status.Record(r.Status.Events, release, eventType, now.Reason, now.Message, trace)
}
