// Package trim cuts the objects that the controller caches down to what it reads, and lets them share
// what they have in common. A trimmed object may be patched, but an update would lose the rest.
package trim

import (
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
	case *appsv1.ReplicaSet:
		workload(&object.ObjectMeta, &object.Spec.Template)
	case *appsv1.Deployment:
		workload(&object.ObjectMeta, &object.Spec.Template)
	case *v1alpha1.GrayRelease:
		release(object)
	case *corev1.Service, *autoscalingv2.HorizontalPodAutoscaler, *v1alpha1.SchedulingContext:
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

func workload(meta *metav1.ObjectMeta, pods *corev1.PodTemplateSpec) {
	blankLastApplied(meta.Annotations)
	metadata(meta, nil)
	template(pods)
}

func readByUSC(key string) bool {
	return strings.HasPrefix(key, "usc.io/") || key == corev1.PodDeletionCost || key == AnnotationAmbient
}

func metadata(meta *metav1.ObjectMeta, keepAnnotation func(key string) bool) {
	meta.Namespace, meta.GenerateName = word(meta.Namespace), ""
	meta.Labels, meta.Annotations = words(meta.Labels, nil), words(meta.Annotations, keepAnnotation)
	for i := range meta.OwnerReferences {
		owner := &meta.OwnerReferences[i]
		owner.APIVersion, owner.Kind, owner.Name, owner.UID = word(owner.APIVersion), word(owner.Kind), word(owner.Name), word(owner.UID)
	}
}

// pod leaves one container, which requests as much as the whole pod did.
func pod(pod *corev1.Pod) {
	metadata(&pod.ObjectMeta, readByUSC)
	whole, status := pod.Spec, pod.Status
	pod.Spec = corev1.PodSpec{
		NodeName: word(whole.NodeName), SchedulerName: word(whole.SchedulerName), HostNetwork: whole.HostNetwork,
		Containers: requesting(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})),
	}
	if whole.NodeName == "" {
		pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.Tolerations, pod.Spec.SchedulingGates = whole.NodeSelector, whole.Affinity, whole.Tolerations, whole.SchedulingGates
	}
	pod.Status = corev1.PodStatus{
		Phase: word(status.Phase), PodIP: status.PodIP, StartTime: status.StartTime,
		Conditions:            only(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady || c.Type == corev1.PodScheduled }),
		InitContainerStatuses: only(status.InitContainerStatuses, troubled),
		ContainerStatuses:     only(status.ContainerStatuses, troubled),
	}
}

func troubled(container corev1.ContainerStatus) bool {
	return container.RestartCount > 0 || container.State.Waiting != nil
}

func node(node *corev1.Node) {
	metadata(&node.ObjectMeta, readByUSC)
	node.Spec = corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable}
	node.Status = corev1.NodeStatus{
		Allocatable: requesting(node.Status.Allocatable)[0].Resources.Requests,
		Conditions:  only(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }),
	}
}

func endpointSlice(slice *discoveryv1.EndpointSlice) {
	metadata(&slice.ObjectMeta, readByUSC)
	slice.Endpoints = slices.Clone(slice.Endpoints) // Decoding leaves up to twice the room.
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
	metadata(&r.ObjectMeta, nil)
	if r.Status.Stage != v1alpha1.StageDone || r.Status.Phase == v1alpha1.PhaseRefused || r.Spec.Action == v1alpha1.ActionUndo {
		return
	}
	if r.Spec.Candidate.Template = nil; r.Spec.Stable != nil {
		r.Spec.Stable.Template = nil
	}
}

// only returns a slice that holds on to no more than the items kept.
func only[T any](items []T, keep func(T) bool) []T {
	return append([]T(nil), slices.DeleteFunc(items, func(item T) bool { return !keep(item) })...)
}
