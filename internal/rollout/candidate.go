package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podstate"
)

var (
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
	releaseKind    = v1alpha1.GroupVersion.WithKind("GrayRelease")
	contextKind    = v1alpha1.GroupVersion.WithKind("SchedulingContext")
)

// resize makes the candidate's ReplicaSet, or sets its size.
func (r *run) resize(replicas int32) {
	if r.candidate == nil {
		r.Writes = append(r.Writes, Write{New: r.newCandidate(replicas)})
	} else if *r.candidate.Spec.Replicas != replicas {
		r.Writes = append(r.Writes, change(r.candidate, func(rs *appsv1.ReplicaSet) { rs.Spec.Replicas = &replicas }))
	}
}

// newCandidate builds a ReplicaSet that outlasts any cascade from its GrayRelease. The garbage
// collector spares it for its second owner, and the Deployment can't adopt it as an orphan, because
// its own labels don't match the Deployment's selector. Its template is the Deployment's, never the
// release's copy, so the right to write GrayReleases is no right to run pods.
func (r *run) newCandidate(replicas int32) *appsv1.ReplicaSet {
	rs := newReplicaSet(r.owner, &r.owner.Spec.Template, r.release.Spec.Candidate.Hash, replicas)
	rs.Annotations = map[string]string{v1alpha1.AnnotationTraceparent: string(Trace(r.release))}
	rs.Labels = unselected(labels.Merge(rs.Labels, labels.Set{v1alpha1.LabelRelease: r.release.Name}), r.owner.Spec.Selector, r.release.Name)
	rs.OwnerReferences[0].Controller = nil
	rs.OwnerReferences = append(rs.OwnerReferences, controlledBy(r.release, releaseKind))
	return rs
}

// unselected returns a team's labels with the least change that a selector doesn't match: one of them
// gets the release's name for its value, so that a policy which requires the label is still met, or else goes.
func unselected(own labels.Set, by *metav1.LabelSelector, release string) labels.Set {
	selector, _ := metav1.LabelSelectorAsSelector(by) // The API server has validated it.
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(own)), func(key string) bool { return key == v1alpha1.LabelContext })
	for _, key := range keys {
		if changed := labels.Merge(own, labels.Set{key: release}); !selector.Matches(changed) {
			return changed
		}
	}
	for _, key := range keys {
		without := maps.Clone(own)
		if delete(without, key); !selector.Matches(without) {
			return without
		}
	}
	return labels.Merge(own, labels.Set{v1alpha1.LabelContext: ""}) // The cache needs that label to exist.
}

// newReplicaSet builds a ReplicaSet as a Deployment would.
func newReplicaSet(d *appsv1.Deployment, template *corev1.PodTemplateSpec, hash string, replicas int32) *appsv1.ReplicaSet {
	revision := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	template = template.DeepCopy()
	template.Labels = labels.Merge(template.Labels, revision)
	selector := d.Spec.Selector.DeepCopy()
	selector.MatchLabels = labels.Merge(selector.MatchLabels, revision)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Name: revisionName(d, hash), Namespace: d.Namespace, Labels: template.Labels,
			OwnerReferences: []metav1.OwnerReference{controlledBy(d, deploymentKind)},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, MinReadySeconds: d.Spec.MinReadySeconds, Selector: selector, Template: *template},
	}
}

// controlledBy doesn't block the owner's deletion, as that takes a right to its finalizers.
func controlledBy(owner metav1.Object, kind schema.GroupVersionKind) metav1.OwnerReference {
	reference := metav1.NewControllerRef(owner, kind)
	reference.BlockOwnerDeletion = nil
	return *reference
}

func (r *run) allReady() bool { return countReady(r.pods) >= max(1, r.Status.Replicas) }

// sayNotReady says what keeps the candidate's pods from being ready.
func (r *run) sayNotReady() {
	count := fmt.Sprintf("%d of %d candidate pods are ready", countReady(r.pods), max(1, r.Status.Replicas))
	for _, pod := range r.pods {
		if isUnschedulable(pod) {
			r.sayOfStep("Unschedulable", "%s, and one has no node: %s", count, podstate.Condition(pod, corev1.PodScheduled).Message)
			return
		}
	}
	if r.candidate != nil {
		for _, condition := range r.candidate.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue {
				r.sayOfStep("PodsRefused", "%s, and no more can be created: %s", count, condition.Message)
				return
			}
		}
	}
	r.sayOfStep(reasonScaling, "%s", count)
}

func (r *run) deadline() time.Duration {
	if deadline := r.release.Spec.ProgressDeadline; deadline != nil {
		return deadline.Duration
	}
	if r.owner != nil && r.owner.Spec.ProgressDeadlineSeconds != nil {
		return time.Duration(*r.owner.Spec.ProgressDeadlineSeconds) * time.Second
	}
	return defaultDeadline
}

// overdue returns a candidate pod that has been unready on its node for too long, or nil. A pod
// without a node says nothing about its version, so it has no deadline.
func (r *run) overdue() *corev1.Pod {
	for _, pod := range r.pods {
		if pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || podstate.Ready(pod) {
			continue
		}
		since := r.release.CreationTimestamp
		for _, later := range []metav1.Time{pod.CreationTimestamp, podstate.Condition(pod, corev1.PodScheduled).LastTransitionTime, podstate.Condition(pod, corev1.PodReady).LastTransitionTime} {
			if later.After(since.Time) {
				since = later
			}
		}
		if r.reached(since.Add(r.deadline())) {
			return pod
		}
	}
	return r.overdueFailure()
}

// overdueFailure is for a candidate whose pods fail outright, as when kubelets refuse them. Each is
// replaced at once, so none stays unready for long.
func (r *run) overdueFailure() *corev1.Pod {
	if r.Status.Stage != v1alpha1.StageScaling || r.allReady() || slices.ContainsFunc(r.pods, isUnschedulable) {
		return nil
	}
	for i := range r.Pods {
		pod := &r.Pods[i]
		if pod.Status.Phase == corev1.PodFailed && IsCandidate(r.release, pod) && !pod.CreationTimestamp.Time.Before(r.Status.Since.Truncate(time.Second)) &&
			r.reached(pod.CreationTimestamp.Add(r.deadline())) {
			return pod
		}
	}
	return nil
}

func isUnschedulable(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && podstate.Condition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse
}

func countReady(pods []*corev1.Pod) (count int32) {
	for _, pod := range pods {
		if podstate.Ready(pod) {
			count++
		}
	}
	return count
}
