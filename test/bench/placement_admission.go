package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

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

// timeAdmission times whole dry-run creates of each pod, without and with its context, and the webhook's call alone, in turn.
func timeAdmission(e *harness.Env, creates int, pod func(int) *corev1.Pod) []Figure {
	const warmUp = 100
	create := func(pod *corev1.Pod) (*corev1.Pod, time.Duration) {
		began := time.Now()
		created, err := e.Clientset.CoreV1().Pods(pod.Namespace).Create(e.T.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		e.Must(err)
		return created, time.Since(began)
	}
	call := podWebhook(e)
	times := map[string][]time.Duration{}
	for i := range warmUp + creates {
		outside := pod(i).DeepCopy()
		delete(outside.Labels, v1alpha1.LabelContext)
		defaulted, plain := create(outside)
		defaulted.Labels = pod(i).Labels
		_, admitted := create(pod(i))
		for key, took := range map[string]time.Duration{"plain_create": plain, "admission": admitted, "webhook": call(defaulted)} {
			times[key] = append(times[key], took)
		}
	}
	figure := func(key string, percent float64, target *Target) Figure {
		return Figure{Key: fmt.Sprintf("%s_p%g_ms", key, percent), Value: Milliseconds(Percentile(times[key][warmUp:], percent)), Target: target}
	}
	return []Figure{
		figure("admission", 50, nil), figure("admission", 99, AtMost(10)),
		figure("plain_create", 50, nil), figure("plain_create", 99, nil),
		figure("webhook", 50, nil), figure("webhook", 99, nil),
	}
}

// podWebhook returns a function that times one call to the pod webhook, made as the API server makes it.
func podWebhook(e *harness.Env) func(*corev1.Pod) time.Duration {
	path := e.Kubectl("get", "mutatingwebhookconfiguration/usc", `-o=jsonpath={.webhooks[?(@.name=="admit.pods.usc.io")].clientConfig.service.path}`)
	url := "https://" + e.Component(sandbox.Controller).Addrs("webhook")[0] + path
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}} // It is on loopback.
	e.T.Cleanup(caller.CloseIdleConnections)
	return func(pod *corev1.Pod) time.Duration {
		review := admissionv1.AdmissionReview{
			TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
			Request:  &admissionv1.AdmissionRequest{Operation: admissionv1.Create, Namespace: pod.Namespace, DryRun: new(true), Object: runtime.RawExtension{Object: pod}},
		}
		body, err := json.Marshal(review)
		e.Must(err)
		began := time.Now()
		response, err := caller.Post(url, "application/json", bytes.NewReader(body))
		e.Must(err)
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		took := time.Since(began)
		if e.Must(errors.Join(err, json.Unmarshal(body, &review))); review.Response == nil || len(review.Response.Patch) == 0 {
			e.T.Fatalf("the webhook answered %s", body)
		}
		return took
	}
}
