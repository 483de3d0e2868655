package rollout

import (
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

	stalled = appsv1.DeploymentConditionType(v1alpha1.ConditionStalled)
)

// failure is why a held template won't go live.
type failure struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// failureOf returns nil unless a release, which is nil if it was deleted, has failed for certain.
func failureOf(release *v1alpha1.GrayRelease, waits *timer.Waits) *failure {
	if release == nil || release.DeletionTimestamp != nil {
		return &failure{"ReleaseDeleted", "The GrayRelease was deleted, so the Deployment stays on its stable version until its template changes"}
	}
	switch s := &release.Status; {
	case s.Phase == v1alpha1.PhaseRolledBack, s.Phase == v1alpha1.PhaseRefused && waits.Over(s.Since.Time, refusalGrace):
		return &failure{s.Reason, Trace(release).Cite(stateOf(release))}
	}
	return nil
}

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
	if h := holdOf(d); h != nil && h.Failure != nil {
		set(stalled, corev1.ConditionTrue, h.Failure.Reason, h.Failure.Message)
		set(appsv1.DeploymentProgressing, corev1.ConditionFalse, reasonTimedOut, h.Failure.Message)
		return
	}
	*conditions = slices.DeleteFunc(*conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == stalled })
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
