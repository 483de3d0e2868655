package network

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	corelisters "k8s.io/client-go/listers/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// dialService does the work of cluster DNS and kube-proxy.
func (n *Network) dialService(ctx context.Context, host string, port int) (net.Conn, error) {
	n.mu.RLock()
	services, pods := n.services, n.pods
	n.mu.RUnlock()

	name := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(host, "."), ".cluster.local"), ".svc")
	service := findService(services, name)
	if service != nil {
		name = service.Name + "." + service.Namespace
	}
	n.mu.RLock()
	connect := n.named[namedPort{name, port}]
	n.mu.RUnlock()
	switch {
	case connect != nil:
		return connect(), nil
	case service == nil:
		return nil, ErrUnknownAddress
	default:
		return n.dialBackend(ctx, pods, service, port)
	}
}

// findService takes NAME.NAMESPACE or a cluster IP.
func findService(services corelisters.ServiceLister, host string) *corev1.Service {
	if services == nil {
		return nil
	}
	all, _ := services.List(labels.Everything()) // Listers don't fail.
	for _, service := range all {
		if host == service.Name+"."+service.Namespace || slices.Contains(service.Spec.ClusterIPs, host) {
			return service
		}
	}
	return nil
}

func (n *Network) dialBackend(ctx context.Context, pods corelisters.PodLister, service *corev1.Service, port int) (net.Conn, error) {
	index := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == port })
	if index < 0 {
		return nil, fmt.Errorf("the Service has no port %d", port)
	}
	if len(service.Spec.Selector) == 0 {
		return nil, errors.New("the Service selects no pods")
	}
	backends, _ := pods.Pods(service.Namespace).List(labels.SelectorFromSet(service.Spec.Selector))
	err := errors.New("the Service has no ready pod")
	for _, i := range rand.Perm(len(backends)) {
		pod := backends[i]
		if !service.Spec.PublishNotReadyAddresses && (!podutil.IsPodReady(pod) || pod.DeletionTimestamp != nil) {
			continue
		}
		var conn net.Conn
		if conn, err = n.dialPod(ctx, pod.Status.PodIP, TargetPort(pod, service.Spec.Ports[index].TargetPort)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// TargetPort resolves a port of a pod that is given by name or number. An unknown name gives 0.
func TargetPort(pod *corev1.Pod, port intstr.IntOrString) int {
	for _, container := range pod.Spec.Containers {
		for _, declared := range container.Ports {
			if port.Type == intstr.String && declared.Name == port.StrVal {
				return int(declared.ContainerPort)
			}
		}
	}
	return int(port.IntVal)
}
