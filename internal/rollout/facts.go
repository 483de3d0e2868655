// Package rollout decides the course of gray releases: when a Deployment is held, what each release
// asks of the routes, and how its candidate is sized, promoted or taken away.
package rollout

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/resolve"
)

// Delays are the waits for safety.
type Delays struct {
	// Propagation is the longest that a route may take to reach every proxy.
	Propagation time.Duration
	// Drain is how long calls in flight get to finish.
	Drain time.Duration
}

// Facts is all that is known about one context. Nothing in this package changes the objects in it.
type Facts struct {
	Now time.Time
	Delays
	// Name is the context's name. Context is nil if there is none, and Resolved if it can't be resolved.
	Name     string
	Context  *v1alpha1.SchedulingContext
	Resolved *resolve.Resolved
	// Deployments are those that have joined the context or are held for it.
	Deployments []appsv1.Deployment
	ReplicaSets []appsv1.ReplicaSet
	Pods        []corev1.Pod
	// Releases are in the order of OldestFirst.
	Releases []v1alpha1.GrayRelease
	// ScalesOnMemory is true if an autoscaler sizes the released Deployment by its pods' memory.
	ScalesOnMemory bool
}

// Object is any object of the Kubernetes API.
type Object interface {
	metav1.Object
	runtime.Object
}

// Write creates New if Old is nil, deletes Old if New is nil, and else changes one into the other.
// It must fail if Old is out of date.
type Write struct {
	Old, New Object
}

// OldestFirst orders releases.
func OldestFirst(a, b v1alpha1.GrayRelease) int {
	return cmp.Or(
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Spec.DeploymentGeneration, b.Spec.DeploymentGeneration),
		cmp.Compare(a.Name, b.Name),
	)
}

// Sides splits the context's pods that haven't finished into a release's candidate and the stable
// side. Another release's candidate is on neither.
func (f *Facts) Sides(r *v1alpha1.GrayRelease) (candidate, stable []*corev1.Pod) {
	rivals := filter(f.Releases, func(other *v1alpha1.GrayRelease) bool {
		return other.Status.Stage != v1alpha1.StageDone && !promoted(other)
	})
	for i := range f.Pods {
		pod := &f.Pods[i]
		switch {
		case podstate.Finished(pod):
		case IsCandidate(r, pod):
			candidate = append(candidate, pod)
		case !slices.ContainsFunc(rivals, func(rival *v1alpha1.GrayRelease) bool { return IsCandidate(rival, pod) }):
			stable = append(stable, pod)
		}
	}
	return candidate, stable
}

// IsCandidate reports whether a pod is of a release's candidate.
func IsCandidate(r *v1alpha1.GrayRelease, pod *corev1.Pod) bool {
	if r.SideBySide() {
		version, _ := constraint.BizVersion(pod.Labels)
		return version == r.Spec.Candidate.Version
	}
	return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == r.Spec.Candidate.Hash
}

// Governs reports whether a context, which may be nil, releases the named Deployment.
func Governs(sc *v1alpha1.SchedulingContext, deployment string) bool {
	return sc != nil && sc.DeletionTimestamp == nil && sc.Spec.Release != nil && sc.DeploymentName() == deployment
}

func (f *Facts) deployment(name string) *appsv1.Deployment {
	return find(f.Deployments, func(d *appsv1.Deployment) bool { return d.Name == name && d.DeletionTimestamp == nil })
}

func (f *Facts) release(name string) *v1alpha1.GrayRelease {
	return find(f.Releases, func(r *v1alpha1.GrayRelease) bool { return r.Name == name })
}

func (f *Facts) replicaSet(name string) *appsv1.ReplicaSet {
	return find(f.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.Name == name })
}

// owned returns the ReplicaSets that a Deployment controls.
func (f *Facts) owned(d *appsv1.Deployment) []*appsv1.ReplicaSet {
	return filter(f.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return metav1.IsControlledBy(rs, d) && rs.DeletionTimestamp == nil })
}

// history returns a Deployment's releases, the newest first.
func (f *Facts) history(deployment string) []*v1alpha1.GrayRelease {
	releases := filter(f.Releases, func(r *v1alpha1.GrayRelease) bool { return r.Spec.Deployment == deployment })
	slices.Reverse(releases)
	return releases
}

// routed returns the context's Routed condition.
func (f *Facts) routed() metav1.Condition {
	if f.Context != nil {
		if condition := meta.FindStatusCondition(f.Context.Status.Conditions, v1alpha1.ConditionRouted); condition != nil {
			return *condition
		}
	}
	return metav1.Condition{Status: metav1.ConditionUnknown, Message: "no routes are written yet"}
}

func find[T any](items []T, match func(*T) bool) *T {
	for i := range items {
		if match(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

func filter[T any](items []T, match func(*T) bool) []*T {
	var kept []*T
	for i := range items {
		if match(&items[i]) {
			kept = append(kept, &items[i])
		}
	}
	return kept
}
