// Package podstate reads a pod's state.
package podstate

import corev1 "k8s.io/api/core/v1"

// Finished reports whether a pod's containers have ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Active reports whether a pod runs or waits to, and isn't being deleted.
func Active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !Finished(pod) }

// Ready reports whether a pod is active and passes its readiness probes.
func Ready(pod *corev1.Pod) bool {
	return Active(pod) && Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Condition returns one of a pod's conditions, or the zero value.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}
