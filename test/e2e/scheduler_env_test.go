package e2e

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/test/harness"
)

// scheduling tests a context named app.
type scheduling struct{ *harness.Env }

func (s scheduling) context(spec string) {
	s.T.Helper()
	s.Apply("{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: app}, spec: " + spec + "}")
}

// clusterObject applies a ComputeProfile or a UnitMap that is named after the namespace.
func (s scheduling) clusterObject(kind, spec string) {
	s.T.Helper()
	s.Apply("{apiVersion: usc.io/v1alpha1, kind: " + kind + ", metadata: {name: $NS}, spec: " + spec + "}")
}

func (s scheduling) pod(name string, options ...harness.PodOption) *corev1.Pod {
	s.T.Helper()
	pod := harness.Pod(name, append(options, harness.InContext("app"))...)
	s.Create(pod)
	return pod
}

// unadmittedPod joins the context only after its creation, so admission adds nothing to it.
func (s scheduling) unadmittedPod(name string) {
	s.T.Helper()
	pod := harness.Pod(name)
	pod.Spec.SchedulerName, pod.Spec.SchedulingGates = "usc-scheduler", []corev1.PodSchedulingGate{{Name: "test"}}
	s.Create(pod)
	s.Update(pod, func() { pod.Labels["usc.io/context"], pod.Spec.SchedulingGates = "app", nil })
}

// waitRefused returns the message of a pod's condition once it has all the parts.
func (s scheduling) waitRefused(name string, parts ...string) (message string) {
	s.T.Helper()
	s.Eventually(name+" says why it waits", func() error {
		pod := &corev1.Pod{}
		s.Get(name, pod)
		message = ""
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
				message = c.Message
			}
		}
		if err := lacksAny(message, parts...); err != nil {
			return fmt.Errorf("%w; its node is %q", err, pod.Spec.NodeName)
		}
		return nil
	})
	return message
}

func (s scheduling) waitBound(name string, node *corev1.Node) {
	s.T.Helper()
	s.Eventually(name+" is bound", func() error {
		pod := &corev1.Pod{}
		s.Get(name, pod)
		return harness.Equal(pod.Spec.NodeName, node.Name)
	})
}

// waitReadyOn waits for an app's ready pods to be on nodes as in "a:2 b:1".
func (s scheduling) waitReadyOn(app, want string) {
	s.T.Helper()
	s.Eventually(app+" runs on "+want, func() error {
		counts := map[string]int{}
		for _, pod := range s.ReadyPods("app=" + app) {
			counts[strings.TrimPrefix(pod.Spec.NodeName, s.Name(""))]++
		}
		return harness.Equal(fmt.Sprint(counts), "map["+want+"]")
	})
}
