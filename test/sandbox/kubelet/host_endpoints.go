package kubelet

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryv1ac "k8s.io/client-go/applyconfigurations/discovery/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/usc-scheduler/usc/test/sandbox/network"
)

const endpointsManager = "sandbox.usc.io"

// HostEndpoints registers with a factory of one namespace, and returns a function that keeps
// EndpointSlices of its pods on HostNode until ctx ends. The API server's service proxy needs them,
// and Kubernetes' own controller skips pods that have no Node.
func (k *Kubelet) HostEndpoints(factory informers.SharedInformerFactory) (run func(context.Context), err error) {
	pods, services, queue := factory.Core().V1().Pods(), factory.Core().V1().Services(), newQueue()
	publish := func(ctx context.Context, _ cache.ObjectName) (err error) {
		all, _ := services.Lister().List(labels.Everything()) // Listers don't fail.
		for _, service := range all {
			if len(service.Spec.Selector) > 0 {
				selected, _ := pods.Lister().List(labels.SelectorFromSet(service.Spec.Selector))
				_, failed := k.Client.DiscoveryV1().EndpointSlices(service.Namespace).Apply(ctx, hostSlice(service, selected), metav1.ApplyOptions{FieldManager: endpointsManager})
				err = errors.Join(err, failed)
			}
		}
		return err
	}
	return func(ctx context.Context) {
		context.AfterFunc(ctx, queue.ShutDown)
		k.work(ctx, queue, publish)
	}, errors.Join(enqueueChanges(pods.Informer(), queue), enqueueChanges(services.Informer(), queue))
}

func hostSlice(service *corev1.Service, pods []*corev1.Pod) *discoveryv1ac.EndpointSliceApplyConfiguration {
	slice := discoveryv1ac.EndpointSlice(service.Name+"-host", service.Namespace).WithAddressType(discoveryv1.AddressTypeIPv4).
		WithLabels(map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: endpointsManager}).
		WithOwnerReferences(metav1ac.OwnerReference().WithAPIVersion("v1").WithKind("Service").WithName(service.Name).WithUID(service.UID))
	for _, pod := range pods {
		if pod.Spec.NodeName != HostNode || !podutil.IsPodReady(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		if len(slice.Endpoints) == 0 {
			for _, port := range service.Spec.Ports {
				slice.WithPorts(discoveryv1ac.EndpointPort().WithName(port.Name).WithPort(int32(network.TargetPort(pod, port.TargetPort))))
			}
		}
		slice.WithEndpoints(discoveryv1ac.Endpoint().WithAddresses(pod.Status.PodIP).WithConditions(discoveryv1ac.EndpointConditions().WithReady(true)).
			WithTargetRef(corev1ac.ObjectReference().WithKind("Pod").WithNamespace(pod.Namespace).WithName(pod.Name)))
	}
	return slice
}
