// Package trim cuts the objects that the controller caches down to what it reads.
// A trimmed object may be patched, but an update would lose the rest.
package trim

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// AnnotationAmbient is set by Istio on the pods whose traffic passes through a ztunnel.
const AnnotationAmbient = "ambient.istio.io/redirection"

// Object is an informer's transform for every kind. Trimming twice changes nothing more.
func Object(object any) (any, error) { //nolint:forbidigo // client-go's signature
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	switch object := object.(type) {
	case *corev1.Pod:
		pod(object)
	case *corev1.Node:
		node(object)
	case *discoveryv1.EndpointSlice:
		endpointSlice(object)
	case *v1alpha1.GrayRelease:
		release(object)
	case *appsv1.Deployment, *appsv1.ReplicaSet, *corev1.Service, *autoscalingv2.HorizontalPodAutoscaler, *v1alpha1.SchedulingContext:
		blankLastApplied(object.(metav1.Object).GetAnnotations())
	}
	return object, nil
}

// blankLastApplied keeps the key, since a patch that removes the last annotation in sight removes them all.
func blankLastApplied(annotations map[string]string) {
	if annotations[corev1.LastAppliedConfigAnnotation] != "" {
		annotations[corev1.LastAppliedConfigAnnotation] = ""
	}
}

// ownAnnotations keeps those that USC reads.
func ownAnnotations(meta *metav1.ObjectMeta) {
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool {
		return !strings.HasPrefix(key, "usc.io/") && key != corev1.PodDeletionCost && key != AnnotationAmbient
	})
}

// pod leaves one container, which requests as much as the whole pod did.
func pod(pod *corev1.Pod) {
	ownAnnotations(&pod.ObjectMeta)
	whole, status := pod.Spec, pod.Status
	pod.Spec = corev1.PodSpec{
		NodeName: whole.NodeName, SchedulerName: whole.SchedulerName, HostNetwork: whole.HostNetwork,
		Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})}}},
	}
	if whole.NodeName == "" {
		pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.Tolerations, pod.Spec.SchedulingGates = whole.NodeSelector, whole.Affinity, whole.Tolerations, whole.SchedulingGates
	}
	pod.Status = corev1.PodStatus{
		Phase: status.Phase, PodIP: status.PodIP, StartTime: status.StartTime,
		Conditions:            only(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady || c.Type == corev1.PodScheduled }),
		InitContainerStatuses: only(status.InitContainerStatuses, troubled),
		ContainerStatuses:     only(status.ContainerStatuses, troubled),
	}
}

func troubled(container corev1.ContainerStatus) bool {
	return container.RestartCount > 0 || container.State.Waiting != nil
}

func node(node *corev1.Node) {
	ownAnnotations(&node.ObjectMeta)
	node.Spec = corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable}
	node.Status = corev1.NodeStatus{
		Allocatable: node.Status.Allocatable,
		Conditions:  only(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }),
	}
}

func endpointSlice(slice *discoveryv1.EndpointSlice) {
	for i, whole := range slice.Endpoints {
		slice.Endpoints[i] = discoveryv1.Endpoint{Addresses: whole.Addresses, Conditions: discoveryv1.EndpointConditions{Ready: whole.Conditions.Ready}, NodeName: whole.NodeName}
		if whole.TargetRef != nil {
			slice.Endpoints[i].TargetRef = &corev1.ObjectReference{Name: whole.TargetRef.Name}
		}
	}
}

// release drops the templates of a finished release, but for one that is being undone or has a refusal to explain.
// Only the first move of a later release reads them, and so reads past the cache.
func release(r *v1alpha1.GrayRelease) {
	if r.Status.Stage != v1alpha1.StageDone || r.Status.Phase == v1alpha1.PhaseRefused || r.Spec.Action == v1alpha1.ActionUndo {
		return
	}
	if r.Spec.Candidate.Template = nil; r.Spec.Stable != nil {
		r.Spec.Stable.Template = nil
	}
}

func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(items, func(item T) bool { return !keep(item) })
}
