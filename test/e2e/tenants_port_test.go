package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// secretPaths returns the paths that the controller has filled in, by their webhook.
func secretPaths(e *harness.Env) map[string]string {
	paths := map[string]string{}
	for _, path := range strings.Fields(e.Kubectl("get", "mutatingwebhookconfiguration/usc", "validatingwebhookconfiguration/usc", "-o=jsonpath={..service.path}")) {
		if name, _, secret := strings.Cut(path[1:], "/"); secret {
			paths[name] = path
		}
	}
	e.Must(harness.Equal(len(paths), 5))
	return paths
}

// postReview calls a replica's admission port as a pod could, and returns the answer with its patch decoded.
func postReview(e *harness.Env, path string, request admissionv1.AdmissionRequest) string {
	request.Namespace, request.DryRun, request.UserInfo = e.Namespace, new(false), authenticationv1.UserInfo{Username: "admin", Groups: []string{"system:masters"}}
	review := admissionv1.AdmissionReview{TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"}, Request: &request}
	body, err := json.Marshal(review)
	e.Must(err)
	post, err := http.NewRequestWithContext(e.T.Context(), http.MethodPost, "https://"+e.Component(sandbox.Controller).Addrs("webhook")[0]+path, bytes.NewReader(body))
	e.Must(err)
	post.Header.Set("Content-Type", "application/json")
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(post)
	e.Must(err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	e.Must(err)
	if json.Unmarshal(body, &review) == nil && review.Response != nil {
		body = append(body, review.Response.Patch...)
	}
	return string(body)
}

// markedPod claims that it has been admitted.
func markedPod(context string) *corev1.Pod {
	pod := harness.Pod("marked", harness.InContext(context))
	pod.Status.Reason = "AdmittedByUSC"
	return pod
}

func TestTenantsGainNothingByCallingTheAdmissionPort(t *testing.T) {
	e := parallel(t)
	unequalPods(e)
	waitNodeShare(e, e.Connect("pay"), "large", 0.6)
	e.Apply(releaseContext("ledger", "constraints: [{key: rack, operator: Equal, value: vault}, {key: biz-version, operator: NotEqual, value: withdrawn}], traffic: {}, release: {}"))
	pod, paths := e.Pods("workload=large")[0], secretPaths(e)
	creating := func(object runtime.Object) admissionv1.AdmissionRequest {
		return admissionv1.AdmissionRequest{Operation: admissionv1.Create, Name: pod.Name, Object: runtime.RawExtension{Object: object}}
	}
	stored, held := harness.Deployment("ledger", 0, harness.InContext("ledger")), &appsv1.Deployment{}
	e.Create(stored)
	stored.DeepCopyInto(held)
	metav1.SetMetaDataAnnotation(&held.ObjectMeta, v1alpha1.AnnotationHold, `{"generation":2,"stable":{"metadata":{"labels":{"usc.io/context":"ledger"}}}}`)
	held.Spec.Template.Spec.Containers[0].Image += "-next"

	for _, c := range []struct {
		webhook, knownPath string
		request            admissionv1.AdmissionRequest
		// The gain is text in the answer, or else in what kubectl gets.
		gain, get string
	}{
		{"hold.evictions.usc.io", "/hold-departure", creating(&policyv1.Eviction{}), v1alpha1.AnnotationDeparting, "pod/" + pod.Name},
		{"admit.pods.usc.io", "/mutate--v1-pod", creating(harness.Pod("fit", harness.InContext("ledger"))), "vault", ""},
		{"admit.pods.usc.io", "/mutate--v1-pod", creating(harness.Pod("unfit", harness.InContext("ledger"), harness.Version("withdrawn"))), "NotEqual", ""},
		{"admit.pods.usc.io", "/mutate--v1-pod", creating(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "made-up", Labels: map[string]string{v1alpha1.LabelContext: "none"}}}), "made-up", "events"},
		{"sign.dashboardtickets.usc.io", "/sign-ticket", creating(&v1alpha1.DashboardTicket{}), `"ticket":"ey`, ""},
		{"announce.deployments.usc.io", "/mutate-apps-v1-deployment", admissionv1.AdmissionRequest{
			Operation: admissionv1.Update, OldObject: runtime.RawExtension{Object: stored}, Object: runtime.RawExtension{Object: held},
		}, "arriving:", "usc/ledger"},
	} {
		gains := func(path string) bool {
			answer := postReview(e, path, c.request)
			if c.get != "" {
				answer = e.Kubectl("get", c.get, "-o=yaml")
			}
			return strings.Contains(answer, c.gain)
		}
		_, othersSecret, _ := strings.Cut(paths["hold.deletions.usc.io"][1:], "/")
		for _, path := range []string{c.knownPath, "/" + c.webhook + "/", "/" + c.webhook + "/" + othersSecret} {
			if gains(path) {
				t.Errorf("a call to %s gains %q", path, c.gain)
			}
		}
		e.Eventually("the same call works at the secret path of "+c.webhook, func() error { return harness.Equal(gains(paths[c.webhook]), true) })
	}

	metrics, err := harness.Fetch(t.Context(), "http://"+e.Component(sandbox.Controller).Addrs("metrics")[0]+"/metrics", "")
	e.Must(err)
	for _, path := range paths {
		if strings.Contains(metrics, path) || strings.Contains(e.Component(sandbox.Controller).Log(), path) {
			t.Errorf("the metrics or the log show %s", path)
		}
	}
	wantRefusal(t, e.TryCreate(markedPod("pay")), "only USC may set")
	if pod.Status.Reason != "" {
		t.Errorf("a pod is stored with admission's mark %q", pod.Status.Reason)
	}
}

func TestSecretPathsOutlastAnApplyAndAreRenewedAfterAReplace(t *testing.T) {
	e := serial(t)
	e.Apply(releaseContext("pay", ""))
	const hook = "admit.pods.usc.io"
	before, manifest := secretPaths(e)[hook], filepath.Join(t.TempDir(), "webhooks.json")
	var rendered registrationv1.MutatingWebhookConfiguration
	e.Must(json.Unmarshal([]byte(e.Kubectl("get", "mutatingwebhookconfiguration/usc", "-o=json")), &rendered))
	rendered.ResourceVersion = ""
	for _, webhook := range rendered.Webhooks {
		if service := webhook.ClientConfig.Service; strings.HasPrefix(*service.Path, "/"+webhook.Name+"/") {
			service.Path = nil
		}
	}
	text, err := json.Marshal(rendered)
	e.Must(errors.Join(err, os.WriteFile(manifest, text, 0o600)))

	for _, how := range []string{"--server-side=false", "--server-side"} {
		if !strings.Contains(e.Kubectl("apply", "-f", manifest, how, "--dry-run=server", "-o=json"), before) {
			t.Errorf("apply %s drops a path", how)
		}
	}
	pod := harness.Pod("joining", harness.InContext("pay"))
	pod.Namespace = e.Namespace
	e.Kubectl("replace", "-f", manifest)
	e.Eventually("there is a new path, at which pods are admitted", func() error {
		path := e.Kubectl("get", "mutatingwebhookconfiguration/usc", "-o=jsonpath={.webhooks[1].clientConfig.service.path}")
		return errors.Join(harness.Equal(strings.HasPrefix(path, "/"+hook+"/") && path != before, true),
			e.Client.Create(t.Context(), pod, client.DryRunAll))
	})
}
