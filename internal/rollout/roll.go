package rollout

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// roll replaces the old pods while the Deployment stays paused. Left to itself, the Deployment would
// remove the last of them while routes still name their subset, and calls would fail.
//
// A paused Deployment keeps the sum of its ReplicaSets at replicas + maxSurge by resizing the largest.
// So each move changes only the smaller side, and the Deployment makes the other half of it.
func (r *run) roll() {
	replicas, size := *r.owner.Spec.Replicas, *r.candidate.Spec.Replicas
	old, oldSize := largestOf(r.old()), sizeOf(r.old())
	if size+oldSize != replicas+maxSurge(r.owner) || r.candidate.Status.ObservedGeneration < r.candidate.Generation {
		return
	}
	available, homeless := r.candidate.Status.AvailableReplicas, r.countUnschedulable()
	left := min(*old.Spec.Replicas-r.tail(), replicas-(size-homeless))
	moved := min(left, available+oldSize-(replicas-maxUnavailable(r.owner)))
	// Pods that wait for room can't start before the last old ones have gone.
	stuck := available+homeless >= size && !slices.ContainsFunc(r.others, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	switch {
	case moved > 0 && size+moved <= *old.Spec.Replicas:
		r.resize(size + moved)
	case moved > 0:
		r.Writes = append(r.Writes, change(old, func(rs *appsv1.ReplicaSet) { *rs.Spec.Replicas -= moved }))
	case left > 0 || available < min(size, replicas) && !stuck:
		r.restartDrain()
	case r.hasAllTraffic():
		for _, rs := range r.old() {
			if *rs.Spec.Replicas > 0 {
				r.Writes = append(r.Writes, change(rs, func(rs *appsv1.ReplicaSet) { *rs.Spec.Replicas = 0 }))
			}
		}
	}
}

// tail is how many pods an old ReplicaSet keeps until its traffic has left: one for each unit, as
// far as the Deployment's own limits leave the candidate enough to serve everyone.
func (r *run) tail() int32 {
	return max(1, min(int32(len(r.units())), maxSurge(r.owner)+maxUnavailable(r.owner)))
}

func (r *run) countUnschedulable() (count int32) {
	for _, pod := range r.pods {
		if isUnschedulable(pod) {
			count++
		}
	}
	return count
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

func sizeOf(sets []*appsv1.ReplicaSet) (size int32) {
	for _, rs := range sets {
		size += *rs.Spec.Replicas
	}
	return size
}

func isEmpty(rs *appsv1.ReplicaSet) bool { return *rs.Spec.Replicas == 0 && rs.Status.Replicas == 0 }

// maxSurge and maxUnavailable read values that the API server has validated, as the Deployment controller does.
func maxSurge(d *appsv1.Deployment) int32 {
	if d.Spec.Strategy.RollingUpdate == nil {
		return 0
	}
	surge, _ := intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxSurge, int(*d.Spec.Replicas), true)
	return int32(surge)
}

func maxUnavailable(d *appsv1.Deployment) int32 {
	var unavailable int
	if d.Spec.Strategy.RollingUpdate != nil {
		unavailable, _ = intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxUnavailable, int(*d.Spec.Replicas), false)
	}
	if unavailable == 0 && maxSurge(d) == 0 {
		return 1
	}
	return min(int32(unavailable), *d.Spec.Replicas)
}
