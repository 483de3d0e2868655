package rollout

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/serverless"
)

// Latest returns the newest release that has a status, or nil.
func (f *Facts) Latest() *v1alpha1.GrayRelease {
	for i := len(f.Releases) - 1; i >= 0; i-- {
		if f.Releases[i].Status.Phase != "" {
			return &f.Releases[i]
		}
	}
	return nil
}

// Released returns the Released condition of a context that has spec.release.
func Released(f *Facts) metav1.Condition {
	name := f.Context.DeploymentName()
	d := f.deployment(name)
	h := holdOf(d)
	switch {
	case d == nil:
		return released(metav1.ConditionFalse, "DeploymentNotFound",
			"There is no Deployment %q with the label %s: %s on its pod template", name, v1alpha1.LabelContext, f.Name)
	case serverless.Platform(d) != "":
		return released(metav1.ConditionFalse, "DeploymentManaged", "%s", serverless.Objection("Deployment", d, "spec.release"))
	case d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return released(metav1.ConditionFalse, reasonRecreate, "Deployment %q: %s", name, RecreateMessage)
	case h == nil:
		if r := find(f.Releases, func(r *v1alpha1.GrayRelease) bool {
			return r.Status.Stage == v1alpha1.StageHandingOver && !r.SideBySide()
		}); r != nil {
			return ofRelease(r)
		}
		return f.ofRollingUpdate(d)
	case h.needsNoRelease(d):
		return released(metav1.ConditionUnknown, "Resuming", "Deployment %q resumes once its last release has left the routes", name)
	case h.PausedByUser:
		return released(metav1.ConditionUnknown, "DeploymentPaused", "The release starts after `kubectl rollout resume deployment/%s`", name)
	}
	switch r := f.release(h.releaseName(d)); {
	case h.Failure != nil && h.Failure.Reason != reasonLeftPaused && !f.deservesRetry(d, r):
		return released(metav1.ConditionFalse, h.Failure.Reason, "%s", h.Failure.Message)
	case r == nil || r.Status.Phase == "" || r.Status.Phase == v1alpha1.PhasePromoted:
		return Starting(name)
	default:
		return ofRelease(r)
	}
}

// Starting returns the Released condition of a context whose Deployment is getting a new template.
func Starting(deployment string) metav1.Condition {
	return released(metav1.ConditionUnknown, "Starting", "Deployment %q has a new template", deployment)
}

// LeftPaused returns the Released condition of a context without spec.release, which it has only while a template is stranded.
func LeftPaused(f *Facts) (metav1.Condition, bool) {
	for i := range f.Deployments {
		if why := f.leftPaused(&f.Deployments[i], holdOf(&f.Deployments[i])); why != nil {
			return released(metav1.ConditionFalse, why.Reason, "%s", why.Message), true
		}
	}
	return metav1.Condition{}, false
}

// replacing reports whether a rolling update is under way. Its old pods may be gone before any new one is available.
func (f *Facts) replacing(d *appsv1.Deployment) bool {
	var hasOld bool
	var available int32
	for _, rs := range f.owned(d) {
		switch {
		case sameTemplate(&rs.Spec.Template, &d.Spec.Template):
			available += rs.Status.AvailableReplicas
		case !isEmpty(rs):
			return true
		default:
			hasOld = true
		}
	}
	// A Deployment keeps this reason through later scale-outs and losses of pods.
	return hasOld && available < *d.Spec.Replicas && !d.Spec.Paused && slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Reason != "NewReplicaSetAvailable"
	})
}

// ofRollingUpdate describes a Deployment that isn't held.
func (f *Facts) ofRollingUpdate(d *appsv1.Deployment) metav1.Condition {
	if !f.replacing(d) {
		return released(metav1.ConditionTrue, "UpToDate", "Deployment %q runs its current template", d.Name)
	}
	if d.Status.ObservedGeneration >= d.Generation && slices.ContainsFunc(d.Status.Conditions, timedOut) {
		return released(metav1.ConditionFalse, reasonTimedOut, "The rolling update of Deployment %q has exceeded its progress deadline", d.Name)
	}
	return released(metav1.ConditionUnknown, "RollingUpdate", "Deployment %q is replacing its pods, without steps", d.Name)
}

// ofRelease is for a release that hasn't failed for certain.
func ofRelease(r *v1alpha1.GrayRelease) metav1.Condition {
	return released(metav1.ConditionUnknown, r.Status.Reason, "%s", stateOf(r))
}

func stateOf(r *v1alpha1.GrayRelease) string {
	return fmt.Sprintf("GrayRelease %q is %s. %s", r.Name, r.Status.Phase, r.Status.Message)
}

func released(status metav1.ConditionStatus, reason, format string, args ...any) metav1.Condition {
	return metav1.Condition{Type: v1alpha1.ConditionReleased, Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}
