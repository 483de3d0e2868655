package rollout

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/timer"
)

// begin refuses a release, lets it skip its steps, or starts it once nothing is in its way.
func (r *run) begin() {
	if r.Resolved == nil {
		r.say("NotResolved", "Waiting for SchedulingContext %q to exist and be resolved", r.Name)
		return
	}
	if reason, message := r.refusal(r.owner, &r.release.Spec.ReleasePlan); reason != "" {
		r.conclude(v1alpha1.PhaseRefused, reason, message)
		return
	}
	if reason, message := r.shortcut(); reason != "" {
		if pinning := r.stillPinning(r.owner.Name, &r.Waits); pinning != nil {
			r.say(reasonQueued, "Waiting for GrayRelease %q to leave the routes", pinning.Name)
		} else {
			r.conclude(v1alpha1.PhasePromoted, reason, message+", so the Deployment rolls it out without steps")
		}
		return
	}

	earlier := find(r.Releases, func(other *v1alpha1.GrayRelease) bool {
		return other.Name != r.release.Name && other.Status.Split != nil && other.Status.Split.Mode != v1alpha1.SplitWithdrawn
	})
	reason, message := r.obstacle()
	switch {
	case reason != "":
		r.say(reason, "%s", message)
	case r.routed().Status != metav1.ConditionTrue:
		r.say(reasonNotRouted, "Waiting for the context's routes: %s", r.routed().Message)
	case earlier != nil:
		r.say(reasonQueued, "Waiting for GrayRelease %q to finish", earlier.Name)
	default:
		r.Status.Step = max(1, r.Status.Step)
		r.ask(v1alpha1.Split{Mode: v1alpha1.SplitPinned})
		r.enter(v1alpha1.StagePinning)
		r.say("Pinning", "Pinning the routes to the stable pods")
	}
}

// stillPinning returns a release of a Deployment whose routes some proxy may have. They name the
// revisions that a rolling update would remove.
func (f *Facts) stillPinning(deployment string, waits *timer.Waits) *v1alpha1.GrayRelease {
	for _, release := range f.history(deployment) {
		if s := release.Status; s.Split != nil || (s.Serial > 0 && !waits.Over(s.Since.Time, f.Propagation)) {
			return release
		}
	}
	return nil
}

func (r *run) pin() {
	if r.promotionAsked() && !r.release.SideBySide() {
		r.Status.Split = nil // There are no pods to keep yet.
		r.enter(v1alpha1.StagePending)
		return
	}
	applied := r.applied()
	if applied != nil && r.reached(applied.Since.Add(r.Propagation)) {
		r.startStep(r.Status.Step)
	} else if applied == nil && countReady(r.pods) > 0 && countReady(r.others) == 0 {
		r.say("NoStablePods", "Waiting for a ready pod of another version, as only the candidate's can serve")
	}
}

func (r *run) conclude(phase v1alpha1.Phase, reason, message string) {
	r.Status.Phase = phase
	r.say(reason, "%s", message)
	r.finish()
}

// refusal says why a plan can't release d's template. For workloads side by side, d is nil.
func (f *Facts) refusal(d *appsv1.Deployment, plan *v1alpha1.ReleasePlan) (reason, message string) {
	var known []string
	for _, unit := range f.units() {
		known = append(known, unit.Name)
	}
	if err := UnknownUnit(plan, known, field.NewPath("spec")); err != nil {
		return "UnknownUnit", err.Error()
	}
	if d == nil {
		return "", ""
	}
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return reasonRecreate, RecreateMessage
	}
	if rule := f.Resolved.Constraints.Pod.FirstFailed(d.Spec.Template.Labels); rule != nil {
		return ReasonConstraintFailed, rule.Explain(d.Spec.Template.Labels)
	}
	return "", ""
}

// shortcut says why a Deployment's template needs no steps.
func (r *run) shortcut() (reason, message string) {
	if r.owner == nil {
		return "", ""
	}
	template := &r.owner.Spec.Template
	switch previous := r.lastPromoted(); {
	case r.release.Spec.Action == v1alpha1.ActionPromote:
		return reasonPromoted, "A person promoted this version"
	case skipsSteps(r.owner):
		return "StepsSkipped", fmt.Sprintf("The annotation %s names this version", v1alpha1.AnnotationSkipSteps)
	case previous != nil && SameVersion(template, templateOf(previous.Spec.Stable)):
		// What was undone gets no credit for having been live.
		if previous.Status.Reason != reasonUndone {
			return reasonUndone, fmt.Sprintf("This version was live until GrayRelease %q", previous.Name)
		}
	case slices.ContainsFunc(r.owned(r.owner), func(rs *appsv1.ReplicaSet) bool {
		return *rs.Spec.Replicas > 0 && sameTemplate(&rs.Spec.Template, template)
	}):
		return "AlreadyLive", "This version still has live pods"
	}
	return "", ""
}

// lastPromoted returns the release that made the Deployment's stable version live, or nil.
func (r *run) lastPromoted() *v1alpha1.GrayRelease {
	for _, earlier := range r.history(r.owner.Name) {
		if promoted(earlier) {
			if SameVersion(templateOf(&earlier.Spec.Candidate), templateOf(r.release.Spec.Stable)) {
				return earlier
			}
			break
		}
	}
	return nil
}

func promoted(release *v1alpha1.GrayRelease) bool {
	return release.Status.Phase == v1alpha1.PhasePromoted || release.Status.Stage == v1alpha1.StageHandingOver
}

// skipsSteps reports whether the annotation names a held Deployment's template. One that is left
// behind names the stable version too, and so covers no later change.
func skipsSteps(d *appsv1.Deployment) bool {
	h := holdOf(d)
	if h == nil {
		return false
	}
	name := d.Annotations[v1alpha1.AnnotationSkipSteps]
	return name != "" && isNamed(&d.Spec.Template, name) && !isNamed(&h.Stable, name)
}

func (r *run) promotionAsked() bool {
	return r.release.Spec.Action == v1alpha1.ActionPromote || skipsSteps(r.owner)
}
