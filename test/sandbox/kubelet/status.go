package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// state is a runtime's report on a pod. It stands for all of the pod's containers.
type state struct {
	ready    bool
	restarts int32
	// waiting is set while the containers don't run, and exitCode once they have ended for good.
	waiting   *corev1.ContainerStateWaiting
	exitCode  *int32
	recheckIn time.Duration
}

func crashLooping(restarts int32) state {
	return state{restarts: restarts, waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
}

func misconfigured(err error) state {
	return state{waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()}}
}

func (s state) phase(current corev1.PodPhase) corev1.PodPhase {
	switch {
	case s.exitCode != nil && *s.exitCode == 0:
		return corev1.PodSucceeded
	case s.exitCode != nil:
		return corev1.PodFailed
	case s.waiting != nil && s.restarts == 0:
		return current
	default:
		return corev1.PodRunning
	}
}

// withStatus returns the pod with the status that a kubelet would report. Given the same state again, it changes nothing.
func withStatus(pod *corev1.Pod, ip string, s state) *corev1.Pod {
	pod = pod.DeepCopy()
	status := &pod.Status
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	status.Phase = s.phase(status.Phase)
	status.PodIP, status.PodIPs = ip, []corev1.PodIP{{IP: ip}}

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, container := range pod.Spec.InitContainers {
		init := state{ready: true, exitCode: new(int32(0))}
		if podutil.IsRestartableInitContainer(&container) {
			init = state{ready: s.exitCode == nil, exitCode: s.exitCode}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, init.containerStatus(container, *status.StartTime))
	}
	for i, container := range pod.Spec.Containers {
		own := s
		if i > 0 {
			own.restarts = 0 // Or the pod's total would be a multiple.
		}
		status.ContainerStatuses = append(status.ContainerStatuses, own.containerStatus(container, *status.StartTime))
	}

	setCondition(status, corev1.PodScheduled, true)
	setCondition(status, corev1.PodInitialized, true)
	setCondition(status, corev1.ContainersReady, s.ready)
	setCondition(status, corev1.PodReady, s.ready && gatesOpen(pod))
	return pod
}

func (s state) containerStatus(container corev1.Container, started metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name: container.Name, Image: container.Image, Ready: s.ready, RestartCount: s.restarts,
		Started: new(s.exitCode == nil && s.waiting == nil),
	}
	switch {
	case s.exitCode != nil:
		status.State.Terminated = terminated(*s.exitCode, started)
	case s.waiting != nil:
		status.State.Waiting = s.waiting
	default:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: started}
	}
	if s.restarts > 0 {
		status.LastTerminationState.Terminated = terminated(1, started)
	}
	return status
}

func terminated(exitCode int32, at metav1.Time) *corev1.ContainerStateTerminated {
	reason := "Completed"
	if exitCode != 0 {
		reason = "Error"
	}
	return &corev1.ContainerStateTerminated{ExitCode: exitCode, Reason: reason, StartedAt: at, FinishedAt: at}
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	podutil.UpdatePodCondition(status, &condition)
}

func gatesOpen(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		_, condition := podutil.GetPodCondition(&pod.Status, gate.ConditionType)
		return condition == nil || condition.Status != corev1.ConditionTrue
	})
}
