package rollout

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// The Deployment controller's annotations on its ReplicaSets.
const (
	annotationRevision = "deployment.kubernetes.io/revision"
	annotationDesired  = "deployment.kubernetes.io/desired-replicas"
	annotationMax      = "deployment.kubernetes.io/max-replicas"
)

func (r *run) promote() {
	r.enter(v1alpha1.StageHandingOver)
	if r.release.SideBySide() {
		// The old pods stay until the team removes them, so the split stays open to an abort.
		r.ask(v1alpha1.Split{Mode: v1alpha1.SplitOpen, Permille: whole})
		r.Status.Phase = v1alpha1.PhasePromoted
		r.say(reasonPromoted, "The candidate gets all the traffic that its pods can carry; scale it to full size, then remove the old pods")
		return
	}
	r.ask(v1alpha1.Split{Mode: v1alpha1.SplitHandingOver, Permille: r.Status.Split.Permille})
	r.say(reasonHandingOver, "Handing the candidate over to the Deployment")
}

// adopted reports whether the candidate belongs to the Deployment. From then on there is no rollback.
func (r *run) adopted() bool {
	return r.candidate != nil && r.candidate.Labels[v1alpha1.LabelRelease] == ""
}

// handOver gives the tested ReplicaSet to the paused Deployment, and only then resumes it.
func (r *run) handOver() {
	switch {
	case r.release.SideBySide():
		r.awaitTeam()
	case !r.adopted():
		r.offer()
	case r.current():
		// The Deployment controller caches Deployments and ReplicaSets apart. If it saw the resume
		// first it would make a ReplicaSet of its own, so wait until it has numbered this one.
		if r.candidate.Annotations[annotationRevision] != "" {
			r.Writes = append(r.Writes, change(r.owner, holdOf(r.owner).lift))
		}
	case r.owner == nil || r.replacedOldPods():
		r.complete()
	case sameTemplate(&r.owner.Spec.Template, &r.candidate.Spec.Template) && !Held(r.owner):
		// The Deployment is rolling.
	case Held(r.owner) && !r.reached(r.Status.Since.Add(r.deadline())):
		r.rollWhileHeld()
	default:
		r.complete()
	}
}

func (r *run) awaitTeam() {
	oldPodsLeft := slices.ContainsFunc(r.others, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	if !oldPodsLeft || len(r.pods) == 0 || r.release.DeletionTimestamp != nil || !r.hasTraffic() {
		r.conclude(v1alpha1.PhasePromoted, reasonPromoted, "The candidate is the stable version now")
	}
}

// offer changes the candidate's owner. A paused Deployment with several active ReplicaSets brings
// their sum to replicas + maxSurge at the cost of the largest, or empties the old ones at once if
// the new one is complete. So the candidate goes either smaller than an old one, or complete and
// with all of the traffic.
func (r *run) offer() {
	replicas, ready := *r.owner.Spec.Replicas, countReady(r.pods)
	if r.candidate == nil || (ready == 0 && replicas > 0) {
		r.resize(min(replicas, max(1, r.Status.Replicas)))
		return
	}
	if r.owner.Status.ObservedGeneration < r.owner.Generation || slices.ContainsFunc(r.old(), r.isTwin) {
		return
	}
	if largest := largestOf(r.old()); ready >= replicas || (largest != nil && ready > *largest.Spec.Replicas) {
		r.offerComplete()
		return
	}
	if r.Status.Split.Permille == whole {
		r.ask(v1alpha1.Split{Mode: v1alpha1.SplitHandingOver, Permille: whole * ready / replicas})
	}
	if r.applied() != nil || r.routed().Status == metav1.ConditionFalse {
		// With less than maxSurge, the Deployment would make up the rest with old pods.
		r.transfer(min(replicas, max(ready, maxSurge(r.owner))))
	}
}

func (r *run) offerComplete() {
	replicas := *r.owner.Spec.Replicas
	r.Status.Replicas = replicas
	if *r.candidate.Spec.Replicas != replicas || r.candidate.Status.AvailableReplicas != replicas {
		r.resize(replicas)
		return
	}
	r.ask(v1alpha1.Split{Mode: v1alpha1.SplitHandingOver, Permille: whole})
	applied := r.applied()
	if r.routed().Status == metav1.ConditionFalse || (applied != nil && r.reached(applied.Since.Add(r.Propagation+r.Drain))) {
		r.transfer(replicas)
	}
}

// transfer also sets the annotations without which the Deployment would see a scaling event.
func (r *run) transfer(replicas int32) {
	desired := *r.owner.Spec.Replicas
	r.Writes = append(r.Writes, change(r.candidate, func(rs *appsv1.ReplicaSet) {
		rs.OwnerReferences = []metav1.OwnerReference{controlledBy(r.owner, deploymentKind)}
		rs.Labels, rs.Spec.Replicas = rs.Spec.Template.Labels, &replicas
		metav1.SetMetaDataAnnotation(&rs.ObjectMeta, annotationDesired, strconv.Itoa(int(desired)))
		metav1.SetMetaDataAnnotation(&rs.ObjectMeta, annotationMax, strconv.Itoa(int(desired+maxSurge(r.owner))))
	}))
}

// isTwin finds a ReplicaSet that the Deployment would prefer to the candidate. Steer removes it.
func (r *run) isTwin(rs *appsv1.ReplicaSet) bool {
	return sameTemplate(&rs.Spec.Template, &r.candidate.Spec.Template)
}

// rollWhileHeld finishes the roll for a Deployment that a later template has paused again. Each
// move keeps the sum of replicas, so the Deployment has nothing to rebalance.
func (r *run) rollWhileHeld() {
	old, size := largestOf(r.old()), *r.candidate.Spec.Replicas
	if old == nil || r.candidate.Status.ObservedGeneration < r.candidate.Generation || r.candidate.Status.AvailableReplicas < size {
		return
	}
	moved := min(max(1, maxSurge(r.owner)), *old.Spec.Replicas, *r.owner.Spec.Replicas-size)
	if moved <= 0 {
		// The Deployment would refill any single one, so all go together.
		for _, rs := range r.old() {
			if *rs.Spec.Replicas > 0 {
				r.Writes = append(r.Writes, change(rs, func(rs *appsv1.ReplicaSet) { *rs.Spec.Replicas = 0 }))
			}
		}
		return
	}
	r.Writes = append(r.Writes, change(old, func(rs *appsv1.ReplicaSet) { *rs.Spec.Replicas -= moved }))
	r.resize(size + moved)
}

func (r *run) replacedOldPods() bool {
	return *r.candidate.Spec.Replicas == *r.owner.Spec.Replicas && r.candidate.Status.ObservedGeneration >= r.candidate.Generation &&
		!slices.ContainsFunc(r.old(), func(rs *appsv1.ReplicaSet) bool { return !isEmpty(rs) })
}

// complete first takes the release's trace off the ReplicaSet, so that later pods get their own.
func (r *run) complete() {
	if tracing.Of(r.candidate) == Trace(r.release) {
		r.Writes = append(r.Writes, change(r.candidate, func(rs *appsv1.ReplicaSet) {
			delete(rs.Annotations, v1alpha1.AnnotationTraceparent)
			delete(rs.Annotations, v1alpha1.AnnotationHold) // The Deployment controller copied it.
		}))
		return
	}
	r.conclude(v1alpha1.PhasePromoted, reasonPromoted, "The Deployment has taken the candidate over")
}

// old returns the Deployment's ReplicaSets other than the candidate.
func (r *run) old() []*appsv1.ReplicaSet {
	return slices.DeleteFunc(r.owned(r.owner), func(rs *appsv1.ReplicaSet) bool { return rs.Name == r.release.Name })
}

// largestOf returns nil if none is active.
func largestOf(sets []*appsv1.ReplicaSet) (largest *appsv1.ReplicaSet) {
	var size int32
	for _, rs := range sets {
		if *rs.Spec.Replicas > size {
			largest, size = rs, *rs.Spec.Replicas
		}
	}
	return largest
}

func isEmpty(rs *appsv1.ReplicaSet) bool { return *rs.Spec.Replicas == 0 && rs.Status.Replicas == 0 }

func maxSurge(d *appsv1.Deployment) int32 {
	if d.Spec.Strategy.RollingUpdate == nil {
		return 0
	}
	surge, _ := intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxSurge, int(*d.Spec.Replicas), true) // The API server has validated it.
	return int32(surge)
}
