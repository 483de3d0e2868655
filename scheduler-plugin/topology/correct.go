package topology

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// correctPods rewrites the zones of pods that the kubelet may have put elsewhere than predicted, until ctx ends.
func (n *nodes) correctPods(ctx context.Context, client corev1client.PodsGetter) {
	context.AfterFunc(ctx, n.outdated.ShutDown)
	for {
		name, stopped := n.outdated.Get()
		if stopped {
			return
		}
		if err := n.correctPodsOn(ctx, client, name); err != nil {
			klog.FromContext(ctx).Error(err, "Will try again to correct the NUMA zones of pods", "node", name)
			n.outdated.AddRateLimited(name)
		} else {
			n.outdated.Forget(name)
		}
		n.outdated.Done(name)
	}
}

func (n *nodes) correctPodsOn(ctx context.Context, client corev1client.PodsGetter, name string) (errs error) {
	due := n.corrections(name)
	for _, pod := range n.podsOn(name) {
		zones, outdated := due[pod.UID]
		if !outdated || zones == pod.Annotations[v1alpha1.AnnotationNUMAZones] {
			continue
		}
		// A write to the status can change annotations, and needs no right to change a pod's spec.
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%q}}}`, pod.UID, v1alpha1.AnnotationNUMAZones, zones)
		if _, err := client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); !apierrors.IsNotFound(err) {
			errs = errors.Join(errs, err)
		}
	}
	return errs
}

func (n *nodes) corrections(name string) map[types.UID]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if known := n.byName[name]; known.usable() {
		return known.Corrections()
	}
	return nil
}

func (n *nodes) podsOn(name string) (pods []*corev1.Pod) {
	items, _ := n.pods.ByIndex(podsByNode, name) // The index exists.
	for _, item := range items {
		pods = append(pods, item.(*corev1.Pod))
	}
	return pods
}
