package sandbox

import (
	"context"
	"fmt"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/usc-scheduler/usc/test/sandbox/kubelet"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// Chart is the chart's path from the checkout's root.
const Chart = "charts/usc"

func (s *Sandbox) installChart(ctx context.Context) error {
	args := []string{"install", Release, Chart, "--namespace", Namespace, "--create-namespace"}
	for _, value := range s.options.Set {
		args = append(args, "--set", value)
	}
	if _, err := s.Helm(ctx, args...); err != nil {
		return err
	}
	return s.WaitForUSC(ctx)
}

// WaitForUSC waits until every replica of the chart's Deployments is current, running and ready.
// A replica that is ready may not yet be the leader.
func (s *Sandbox) WaitForUSC(ctx context.Context) error {
	return s.waitFor(ctx, func(ctx context.Context) error {
		deployments, err := s.Clientset.AppsV1().Deployments(Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, deployment := range deployments.Items {
			if err := RolledOut(&deployment); err != nil {
				return err
			}
		}
		pods, err := s.Clientset.CoreV1().Pods(Namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + kubelet.HostNode})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp == nil && !s.readyNow(&pod) {
				return fmt.Errorf("pod %s is not ready: %v", pod.Name, pod.Status.ContainerStatuses)
			}
		}
		return nil
	}, Controller, Scheduler)
}

// readyNow isn't fooled by a status from before the process was killed.
func (s *Sandbox) readyNow(pod *corev1.Pod) bool {
	replicas := s.Component(path.Base(pod.Spec.Containers[0].Command[0])).Replicas()
	return podutil.IsPodReady(pod) && slices.ContainsFunc(replicas, func(p *process.Process) bool {
		return p.Instance == pod.Name && p.PID() != 0 && p.Restarts() == int(pod.Status.ContainerStatuses[0].RestartCount)
	})
}

// RolledOut returns nil if all of a Deployment's pods are current and ready, and else says what is missing.
func RolledOut(deployment *appsv1.Deployment) error {
	want, status := *deployment.Spec.Replicas, deployment.Status
	if status.ObservedGeneration < deployment.Generation ||
		status.Replicas != want || status.UpdatedReplicas != want || status.ReadyReplicas != want {
		return fmt.Errorf("deployment %s wants %d pods and has %d: %d current, %d ready",
			deployment.Name, want, status.Replicas, status.UpdatedReplicas, status.ReadyReplicas)
	}
	return nil
}
