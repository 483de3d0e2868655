package rollout

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// end is why a release stops short of promotion.
type end struct {
	phase           v1alpha1.Phase
	reason, message string
}

// The first that applies is the one given. Later ones may rely on what earlier ones rule out.
var endings = []func(*run) *end{
	(*run).stoppedByPerson,
	(*run).lostItsContext,
	(*run).overtaken,
	(*run).failed,
}

func (r *run) ending() *end {
	if r.Status.Stage == v1alpha1.StageDraining || r.Status.Stage == v1alpha1.StageDone || r.adopted() {
		return nil
	}
	if r.Status.Phase == v1alpha1.PhasePromoted && !r.release.Aborted() {
		return nil
	}
	for _, check := range endings {
		if end := check(r); end != nil {
			return end
		}
	}
	return nil
}

func (r *run) stoppedByPerson() *end {
	switch {
	case r.release.Aborted():
		return &end{v1alpha1.PhaseRolledBack, "Aborted", fmt.Sprintf("A person stopped the release with the action %s", r.release.Spec.Action)}
	case r.release.DeletionTimestamp != nil:
		return &end{v1alpha1.PhaseRolledBack, "Deleted", "The GrayRelease was deleted"}
	}
	return nil
}

func (r *run) lostItsContext() *end {
	if r.release.SideBySide() {
		if r.Status.Stage != v1alpha1.StagePending && !r.hasTraffic() {
			return &end{v1alpha1.PhaseRolledBack, "ContextRemoved", "The context no longer routes the service"}
		}
		return nil
	}
	switch {
	case !Governs(r.Context, r.release.Spec.Deployment):
		return &end{v1alpha1.PhaseRolledBack, "ContextRemoved", "The context no longer releases the Deployment"}
	case r.owner == nil:
		return &end{v1alpha1.PhaseRolledBack, "DeploymentRemoved", "The Deployment was deleted, or has left the context"}
	}
	return nil
}

func (f *Facts) hasTraffic() bool {
	return f.Context != nil && f.Context.DeletionTimestamp == nil && f.Context.Spec.Traffic != nil
}

func (r *run) overtaken() *end {
	if !r.release.SideBySide() {
		if r.current() {
			return nil
		}
		return &end{v1alpha1.PhaseSuperseded, "TemplateChanged", "The Deployment's template changed again"}
	}
	if newest := r.history("")[0]; newest.Name != r.release.Name {
		return &end{v1alpha1.PhaseSuperseded, "NewerRelease", fmt.Sprintf("GrayRelease %q took its place", newest.Name)}
	}
	return nil
}

func (r *run) failed() *end {
	if !stepping(r.Status.Stage) && r.Status.Stage != v1alpha1.StageHandingOver {
		return nil
	}
	if r.Guard.Verdict == v1alpha1.VerdictFail {
		return &end{v1alpha1.PhaseRolledBack, r.Guard.Reason, r.Guard.Message}
	}
	if r.Gate.Verdict == v1alpha1.VerdictFail {
		return &end{v1alpha1.PhaseRolledBack, r.Gate.Reason, r.Gate.Message}
	}
	if pod := r.overdue(); pod != nil {
		return &end{v1alpha1.PhaseRolledBack, "ProgressDeadlineExceeded", fmt.Sprintf("Pod %s was not ready for %s%s", pod.Name, r.deadline(), waitingFor(pod))}
	}
	return nil
}

func waitingFor(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Sprintf(": container %s is in %s", container.Name, waiting.Reason)
		}
	}
	return ""
}

// withdraw ends a release and closes its routes in the same status write.
func (r *run) withdraw(end *end) {
	if r.Status.Split == nil {
		r.conclude(end.phase, end.reason, end.message)
		return
	}
	r.Status.Phase = end.phase
	r.say(end.reason, "%s", end.message)
	if r.release.SideBySide() {
		r.Status.Message += ". Its pods get no traffic, and the GrayRelease stays until you have removed them"
	}
	r.ask(v1alpha1.Split{Mode: v1alpha1.SplitWithdrawn})
	r.enter(v1alpha1.StageDraining)
}

func (r *run) drain() {
	if r.takeAway() || r.takenOver() {
		r.finish()
	}
}

// takenOver reports whether another release now answers for the same pods.
func (r *run) takenOver() bool {
	if !r.release.SideBySide() {
		return false
	}
	newest := r.history("")[0]
	return newest.Name != r.release.Name && newest.Status.Split != nil && newest.Status.Split.Version == r.release.Spec.Candidate.Version
}

func (r *run) suspend() {
	if r.takeAway() {
		r.Status.Split, r.Status.Replicas, r.Status.SizedFor = nil, 0, 0
		r.enter(v1alpha1.StagePending)
	}
}

// takeAway removes the candidate once it has drained, and reports whether it is gone.
func (r *run) takeAway() bool {
	if r.candidate != nil {
		if r.candidate.DeletionTimestamp == nil && r.drained() {
			r.Writes = append(r.Writes, Write{Old: r.candidate})
		}
		return false
	}
	for _, pod := range r.pods {
		// A pod on a lost node never goes, but it has long left the endpoints when its grace period is over.
		if pod.DeletionTimestamp == nil || !r.reached(pod.DeletionTimestamp.Time) {
			return false
		}
	}
	return true
}

func (r *run) drained() bool {
	applied, routed := r.applied(), r.routed().Status
	closed := applied != nil && applied.Closed
	if closed && routed != metav1.ConditionFalse {
		return r.reached(applied.Since.Add(r.Propagation + r.Drain))
	}
	// Callers may not be getting the routes, and then only removing the pods stops their traffic.
	return routed != metav1.ConditionTrue && (closed || r.reached(r.Status.Since.Add(r.Propagation)))
}
