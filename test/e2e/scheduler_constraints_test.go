package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/test/harness"
)

func TestPodThatBypassedAdmissionObeysConstraints(t *testing.T) {
	e := parallel(t)
	e.Node("a", harness.NodeLabel("env", "test"))
	e.Apply(`
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: pay}
spec: {constraints: [{key: env, operator: MatchRegex, value: 'pro.'}]}`)
	pod := harness.Pod("p")
	pod.Spec.SchedulerName = "usc-scheduler"
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test"}}
	e.Create(pod)
	e.Update(pod, func() { pod.Labels["usc.io/context"], pod.Spec.SchedulingGates = "pay", nil })
	e.Eventually("says why", func() error {
		e.Get("p", pod)
		if s := fmt.Sprint(pod.Status.Conditions); !strings.Contains(s, "constraint") {
			return fmt.Errorf("%s", s)
		}
		return nil
	})
	t.Log(pod.Status.Conditions)
	b := e.Node("b", harness.NodeLabel("env", "prod"))
	e.Eventually("bound", func() error {
		p := &corev1.Pod{}
		e.Get("p", p)
		return harness.Equal(p.Spec.NodeName, b.Name)
	})
}
