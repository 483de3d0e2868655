package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// sidecarDrain is Istio's default terminationDrainDuration.
const sidecarDrain = 5 * time.Second

// simulated is the runtime of pods on users' nodes.
type simulated struct{ *workload.Workload }

func newSimulated(pod *corev1.Pod) simulated { return simulated{workload.New(pod)} }

func (s simulated) sync(_ context.Context, pod *corev1.Pod, _ string) state {
	behavior, err := workload.ParseBehavior(pod.Annotations)
	s.Run(behavior)
	switch {
	case err != nil:
		return misconfigured(err)
	case behavior.CrashLooping():
		return crashLooping(behavior.Restarts)
	case behavior.Ready && finishes(pod):
		return state{restarts: behavior.Restarts, exitCode: &behavior.ExitCode}
	default:
		return state{restarts: behavior.Restarts, ready: behavior.Ready}
	}
}

func finishes(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return pod.Spec.RestartPolicy != corev1.RestartPolicyAlways &&
		(owner != nil && owner.Kind == "Job" || metav1.HasAnnotation(pod.ObjectMeta, workload.ExitCodeAnnotation))
}

func (simulated) drain(pod *corev1.Pod) time.Duration { return max(sidecarDrain, preStopSleep(pod)) }

func (s simulated) stop(grace time.Duration) { s.Stop(grace) }

func preStopSleep(pod *corev1.Pod) time.Duration {
	var seconds int64
	for _, container := range pod.Spec.Containers {
		if hooks := container.Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Sleep != nil {
			seconds = max(seconds, hooks.PreStop.Sleep.Seconds)
		}
	}
	return time.Duration(seconds) * time.Second
}
