package rollout

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/timer"
)

const (
	// refusalGrace outlasts one `helm upgrade`, which changes a Deployment before the context that allows it.
	refusalGrace = 5 * time.Second
	// reasonTimedOut is the only failure that `kubectl rollout status` knows.
	reasonTimedOut = "ProgressDeadlineExceeded"
	// maxReminders spreads them over half an hour, as each waits twice as long.
	maxReminders = 12

	stalled = appsv1.DeploymentConditionType(v1alpha1.ConditionStalled)
)

// failure is why a held template won't go live.
type failure struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Since and Reminders pace the writes that remind makes.
	Since     metav1.Time `json:"since,omitzero"`
	Reminders int         `json:"reminders,omitempty"`
}

func (h *hold) fail(why *failure, now time.Time) {
	h.Failure = why
	why.Since = metav1.NewTime(now)
}

// failureOf returns nil unless a release, which is nil if it was deleted, has failed for certain.
func failureOf(release *v1alpha1.GrayRelease, waits *timer.Waits) *failure {
	// A hand-over goes on although its release is being deleted.
	if release == nil || release.DeletionTimestamp != nil && release.Status.Stage != v1alpha1.StageHandingOver {
		return &failure{Reason: "ReleaseDeleted", Message: "The GrayRelease was deleted, so the Deployment stays on its stable version until its template changes"}
	}
	switch s := &release.Status; {
	case s.Phase == v1alpha1.PhaseRolledBack, s.Reason == reasonHandOverStalled, s.Phase == v1alpha1.PhaseRefused && waits.Over(s.Since.Time, refusalGrace):
		return &failure{Reason: s.Reason, Message: Trace(release).Cite(stateOf(release))}
	}
	return nil
}

// leftPaused is for a Deployment that the context no longer releases. It returns nil unless its template is stranded.
func (f *Facts) leftPaused(d *appsv1.Deployment, h *hold) *failure {
	if h == nil || h.Waived || d.DeletionTimestamp != nil || SameVersion(&d.Spec.Template, &h.Stable) {
		return nil
	}
	if release := f.release(h.releaseName(d)); release != nil && release.Status.Stage == v1alpha1.StageHandingOver {
		return nil
	}
	// The chart's status webhook knows USC's conditions by the word GrayRelease.
	return &failure{Reason: reasonLeftPaused, Message: fmt.Sprintf("No GrayRelease will take the template of Deployment %q live, as SchedulingContext %q "+
		"no longer releases it. It stays paused until you change the template or run `kubectl rollout resume`", d.Name, f.Name)}
}

// remind has the Deployment controller write the status again if its last write missed ShowFailure,
// whose webhook fails open. Nothing else may ever change that status.
func remind(d *appsv1.Deployment, h *hold, waits *timer.Waits) []Write {
	if !h.failed() || h.Failure.Reminders >= maxReminders || d.Status.ObservedGeneration < d.Generation ||
		slices.ContainsFunc(d.Status.Conditions, isStalled) || !waits.Over(h.Failure.Since.Time, time.Second<<max(0, h.Failure.Reminders)) {
		return nil
	}
	h.Failure.Reminders++
	return []Write{change(d, h.put)}
}

// failed may be asked of nil.
func (h *hold) failed() bool { return h != nil && h.Failure != nil && !h.Waived }

func isStalled(condition appsv1.DeploymentCondition) bool { return condition.Type == stalled }

// ShowFailure makes a status that the Deployment controller is writing say whether the held template
// has failed. As that same write acknowledges the generation, no reader sees an earlier template's failure.
func ShowFailure(d *appsv1.Deployment, now time.Time) {
	conditions := &d.Status.Conditions
	set := func(conditionType appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) {
		wanted := appsv1.DeploymentCondition{
			Type: conditionType, Status: status, Reason: reason, Message: message,
			LastUpdateTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
		}
		switch i := slices.IndexFunc(*conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == conditionType }); {
		case i < 0:
			*conditions = append(*conditions, wanted)
		case (*conditions)[i].Message != message:
			(*conditions)[i] = wanted
		}
	}
	if h := holdOf(d); h.failed() {
		set(stalled, corev1.ConditionTrue, h.Failure.Reason, h.Failure.Message)
		set(appsv1.DeploymentProgressing, corev1.ConditionFalse, reasonTimedOut, h.Failure.Message)
		return
	}
	*conditions = slices.DeleteFunc(*conditions, isStalled)
	// A paused Deployment would keep any timeout, also that of the rolling update which this release is to fix.
	if slices.ContainsFunc(*conditions, timedOut) {
		reason, message := "DeploymentResumed", "Deployment is resumed"
		if d.Spec.Paused {
			reason, message = "DeploymentPaused", "Deployment is paused"
		}
		set(appsv1.DeploymentProgressing, corev1.ConditionUnknown, reason, message)
	}
}

func timedOut(condition appsv1.DeploymentCondition) bool {
	return condition.Type == appsv1.DeploymentProgressing && condition.Reason == reasonTimedOut
}
