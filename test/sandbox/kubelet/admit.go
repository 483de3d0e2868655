package kubelet

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Refusal is a node's final no. The pod fails with this reason and message.
type Refusal struct{ Reason, Message string }

// Admitter decides whether a node takes a pod that was bound to it, beside the admitted pods that it still runs.
// It returns nil to agree. Calls never overlap.
type Admitter func(node *corev1.Node, pod *corev1.Pod, running []*corev1.Pod) *Refusal

// admit is the one place where a node takes or refuses a pod. It needs k.mu.
func (k *Kubelet) admit(node *corev1.Node, pod *corev1.Pod) *Refusal {
	running := slices.DeleteFunc(k.podsOn(node.Name), func(other *corev1.Pod) bool {
		run := k.runs[cache.MetaObjectToName(other)]
		return run == nil || run.uid != other.UID || podutil.IsPodTerminal(other)
	})
	for _, admitter := range append([]Admitter{FitsResources}, k.Admitters...) {
		if refusal := admitter(node, pod, running); refusal != nil {
			return refusal
		}
	}
	return nil
}

// FitsResources is the check of a node's totals.
func FitsResources(node *corev1.Node, pod *corev1.Pod, running []*corev1.Pod) *Refusal {
	free := registered(node).Status.Allocatable
	for _, other := range running {
		for name, quantity := range requests(other) {
			left := free[name]
			left.Sub(quantity)
			free[name] = left
		}
	}
	wanted := requests(pod)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if quantity, left := wanted[name], free[name]; !quantity.IsZero() && quantity.Cmp(left) > 0 {
			return &Refusal{
				Reason:  "OutOf" + string(name),
				Message: fmt.Sprintf("Node didn't have enough resource: %s, requested: %s, free: %s", name, &quantity, &left),
			}
		}
	}
	return nil
}

func requests(pod *corev1.Pod) corev1.ResourceList {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	list[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return list
}
