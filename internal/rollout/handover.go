package rollout

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// The Deployment controller's annotations on its ReplicaSets.
const (
	annotationRevision = "deployment.kubernetes.io/revision"
	annotationDesired  = "deployment.kubernetes.io/desired-replicas"
	annotationMax      = "deployment.kubernetes.io/max-replicas"
)

// disguise is an annotation on the candidate's template that keeps the Deployment from recognising
// it. Once its own revision is complete, even a paused Deployment removes all old pods at once.
const disguise = "usc.io/handing-over"

// nearlyWhole is the split of a hand-over whose drain has to start again.
const nearlyWhole = whole - 1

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

// handOver gives the tested ReplicaSet to the paused Deployment, replaces the old pods, and only
// then resumes the Deployment.
func (r *run) handOver() {
	switch {
	case r.release.SideBySide():
		r.awaitTeam()
	case !r.adopted():
		r.offer()
	case !Held(r.owner) || r.overruled():
		r.complete()
	case largestOf(r.old()) != nil:
		r.roll()
		r.sayRolling()
		if pod := r.overdue(); pod != nil { // A paused Deployment never times out by itself.
			r.say(reasonHandOverStalled, "The hand-over can't end, as pod %s was not ready for %s%s", pod.Name, r.deadline(), waitingFor(pod))
		}
	case *r.candidate.Spec.Replicas != *r.owner.Spec.Replicas || slices.ContainsFunc(r.old(), r.hasEndpoints):
		// The last old pods are going.
	case !r.current():
		r.complete()
	case disguised(r.candidate):
		r.Writes = append(r.Writes, change(r.candidate, unmask))
	case r.candidate.Annotations[annotationRevision] != "":
		// The Deployment controller caches Deployments and ReplicaSets apart. If it saw the resume
		// first it would make a ReplicaSet of its own, so this waits until it has numbered the candidate.
		r.Writes = append(r.Writes, change(r.owner, holdOf(r.owner).lift))
	}
}

// overruled reports whether a later template shouldn't wait for the hand-over to end.
func (r *run) overruled() bool {
	if r.current() || r.handedOver(r.owner, holdOf(r.owner)) != nil {
		return false
	}
	// A revert makes the Deployment empty the candidate, even if another template follows it at once.
	emptied := *r.candidate.Spec.Replicas == 0 && largestOf(r.old()) != nil
	return emptied || skipsSteps(r.owner) || SameVersion(&r.owner.Spec.Template, templateOf(r.release.Spec.Stable)) || r.reached(r.Status.Since.Add(r.deadline()))
}

func (r *run) sayRolling() {
	r.say(reasonHandingOver, "Replacing the old pods: %d of %d new ones are ready, and %d wait for a node",
		countReady(r.pods), *r.owner.Spec.Replicas, r.countUnschedulable())
}

func (r *run) awaitTeam() {
	if !slices.ContainsFunc(r.others, r.mayBeEndpoint) || len(r.pods) == 0 || r.release.DeletionTimestamp != nil || !r.hasTraffic() {
		r.conclude(v1alpha1.PhasePromoted, reasonPromoted, "The candidate is the stable version now")
	}
}

func (r *run) hasEndpoints(rs *appsv1.ReplicaSet) bool {
	return !isEmpty(rs) || slices.ContainsFunc(r.others, func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, rs) && r.mayBeEndpoint(pod) })
}

// mayBeEndpoint reports whether some proxy could still send calls to a pod, were the split dropped.
func (r *run) mayBeEndpoint(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp == nil {
		return true
	}
	grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
	return !r.reached(pod.DeletionTimestamp.Add(r.Propagation - grace))
}

// offer changes the candidate's owner. The Deployment then cuts its largest ReplicaSet until their
// sum is replicas + maxSurge. If that would hit the candidate, or leave too few old pods, the
// candidate first grows to full size and takes all of the traffic.
func (r *run) offer() {
	replicas, ready := *r.owner.Spec.Replicas, countReady(r.pods)
	if r.candidate == nil || (ready == 0 && replicas > 0) {
		r.resize(min(replicas, max(1, r.Status.Replicas)))
		return
	}
	if r.owner.Status.ObservedGeneration < r.owner.Generation || slices.ContainsFunc(r.old(), r.isTwin) {
		return
	}
	// With less than maxSurge, the Deployment would make up the rest with old pods.
	size, largest := max(ready, maxSurge(r.owner)), largestOf(r.old())
	cut := sizeOf(r.old()) + size - replicas - maxSurge(r.owner)
	if size >= replicas || largest == nil || *largest.Spec.Replicas < max(size, cut+r.tail()) {
		r.offerComplete()
		return
	}
	if r.Status.Split.Permille >= nearlyWhole {
		r.ask(v1alpha1.Split{Mode: v1alpha1.SplitHandingOver, Permille: whole * ready / replicas})
	}
	if r.routedFor(r.Propagation) {
		r.transfer(size)
	}
}

func (r *run) offerComplete() {
	replicas := *r.owner.Spec.Replicas
	r.Status.Replicas = replicas
	if *r.candidate.Spec.Replicas != replicas || r.candidate.Status.AvailableReplicas != replicas {
		r.resize(replicas)
		r.restartDrain()
		r.sayRolling()
	} else if r.hasAllTraffic() {
		r.transfer(replicas)
	}
}

// hasAllTraffic asks for all of the traffic, and reports whether the old pods have drained.
func (r *run) hasAllTraffic() bool {
	r.ask(v1alpha1.Split{Mode: v1alpha1.SplitHandingOver, Permille: whole})
	return r.routedFor(r.Propagation + r.Drain)
}

// restartDrain is for a candidate that has lost pods, so that the old ones may be getting calls again.
// When it asks for everything anew, only the routes' answer to that starts their drain.
func (r *run) restartDrain() {
	if r.Status.Split.Permille == whole {
		r.ask(v1alpha1.Split{Mode: v1alpha1.SplitHandingOver, Permille: nearlyWhole})
	}
}

// routedFor reports whether the routes have followed the split for a span, or aren't in force anyway.
func (r *run) routedFor(span time.Duration) bool {
	applied := r.applied()
	return r.Context == nil || r.routed().Status == metav1.ConditionFalse || (applied != nil && r.reached(applied.Since.Add(span)))
}

// transfer also sets the annotations without which the Deployment would rescale the candidate.
func (r *run) transfer(size int32) {
	replicas := *r.owner.Spec.Replicas
	r.Writes = append(r.Writes, change(r.candidate, func(rs *appsv1.ReplicaSet) {
		rs.OwnerReferences = []metav1.OwnerReference{controlledBy(r.owner, deploymentKind)}
		rs.Labels, rs.Spec.Replicas = rs.Spec.Template.Labels, &size
		metav1.SetMetaDataAnnotation(&rs.ObjectMeta, annotationDesired, strconv.Itoa(int(replicas)))
		metav1.SetMetaDataAnnotation(&rs.ObjectMeta, annotationMax, strconv.Itoa(int(replicas+maxSurge(r.owner))))
		if size < replicas {
			metav1.SetMetaDataAnnotation(&rs.Spec.Template.ObjectMeta, disguise, r.release.Name)
		}
	}))
}

// isTwin finds a ReplicaSet that the Deployment would prefer to the candidate. Steer removes it.
func (r *run) isTwin(rs *appsv1.ReplicaSet) bool {
	return sameTemplate(&rs.Spec.Template, &r.candidate.Spec.Template)
}

func disguised(rs *appsv1.ReplicaSet) bool { return rs.Spec.Template.Annotations[disguise] != "" }

func unmask(rs *appsv1.ReplicaSet) { delete(rs.Spec.Template.Annotations, disguise) }

// complete first takes the release's trace off the ReplicaSet, so that later pods get their own.
func (r *run) complete() {
	if tracing.Of(r.candidate) != Trace(r.release) {
		r.conclude(v1alpha1.PhasePromoted, reasonPromoted, "The Deployment has taken the candidate over")
		return
	}
	r.Writes = append(r.Writes, change(r.candidate, func(rs *appsv1.ReplicaSet) {
		unmask(rs)
		delete(rs.Annotations, v1alpha1.AnnotationTraceparent)
		delete(rs.Annotations, v1alpha1.AnnotationHold) // The Deployment controller copied it.
	}))
}
