package main

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func init() { placementParts["admission"] = benchPlacementAdmission }

// benchPlacementAdmission times whole dry-run creates of a ReplicaSet's pod.
func benchPlacementAdmission(b *B) []Figure {
	const creates = 2000
	s := b.Sandbox(sandbox.Options{Bare: true})
	defer s.Close()
	e := &harness.Env{Sandbox: s, T: b, Namespace: metav1.NamespaceDefault}
	e.Apply(`
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: pay}
spec:
  computeProfile: gpu-inference
  constraints:
    - {key: region, operator: In, values: [east, west]}
    - {key: biz-version, operator: MatchRegex, value: 'v\d+'}`)
	deployment := harness.Deployment("pay", creates, harness.InContext("pay"))
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "pay", Labels: deployment.Spec.Template.Labels},
		Spec:       appsv1.ReplicaSetSpec{Replicas: deployment.Spec.Replicas, Selector: deployment.Spec.Selector, Template: deployment.Spec.Template},
	}
	e.Create(set)
	e.Kubectl("wait", "--for=create", "computeprofile/gpu-inference")

	pod := harness.Pod("pay", harness.InContext("pay"))
	pod.Namespace, pod.OwnerReferences = e.Namespace, []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	return timeAdmission(e, creates, func(int) *corev1.Pod { return pod })
}

// timeAdmission times whole dry-run creates of each pod, without and with its context, in turn.
func timeAdmission(e *harness.Env, creates int, pod func(int) *corev1.Pod) []Figure {
	const warmUp = 100
	create := func(pod *corev1.Pod) time.Duration {
		began := time.Now()
		_, err := e.Clientset.CoreV1().Pods(pod.Namespace).Create(e.T.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		e.Must(err)
		return time.Since(began)
	}
	var plain, admitted []time.Duration
	for i := range warmUp + creates {
		outside := pod(i).DeepCopy()
		delete(outside.Labels, v1alpha1.LabelContext)
		plain, admitted = append(plain, create(outside)), append(admitted, create(pod(i)))
	}
	return []Figure{
		{Key: "admission_p50_ms", Value: Milliseconds(Percentile(admitted[warmUp:], 50))},
		{Key: "admission_p99_ms", Value: Milliseconds(Percentile(admitted[warmUp:], 99)), Target: AtMost(10)},
		{Key: "plain_create_p50_ms", Value: Milliseconds(Percentile(plain[warmUp:], 50))},
		{Key: "plain_create_p99_ms", Value: Milliseconds(Percentile(plain[warmUp:], 99))},
	}
}
