package gate

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func jobRequest() Request {
	return Request{
		Release: &v1alpha1.GrayRelease{ObjectMeta: metav1.ObjectMeta{Name: "pay-1", UID: "1"}},
		Step:    1, Gate: &v1alpha1.Gate{Job: &v1alpha1.JobGate{CronJob: "smoke"}}, Version: "v2",
	}
}

func expect(t *testing.T, r *Runner, request Request, state State, text string) {
	t.Helper()
	if result, err := r.Run(t.Context(), request); err != nil || result.State != state || !strings.Contains(result.Message, text) {
		t.Fatalf("got %+v, %v; want %s: %s", result, err, state, text)
	}
}

func TestJobRunsOnceAcrossRestarts(t *testing.T) {
	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "smoke"}}
	cronJob.Spec.JobTemplate.Spec.Template.Spec.Containers = []corev1.Container{{}}
	c := fake.NewClientBuilder().WithObjects(cronJob).Build()
	for range 2 {
		expect(t, NewRunner(c, c), jobRequest(), Pending, "has not finished")
	}
	var jobs batchv1.JobList
	if err := c.List(t.Context(), &jobs); err != nil || len(jobs.Items) != 1 {
		t.Fatalf("there are %d Jobs: %v", len(jobs.Items), err)
	}
	job := &jobs.Items[0]
	if version := job.Spec.Template.Spec.Containers[0].Env[2]; version.Value != "v2" || *job.Spec.ActiveDeadlineSeconds != 600 {
		t.Errorf("the Job has %v and a deadline of %d s", version, *job.Spec.ActiveDeadlineSeconds)
	}
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	if err := c.Status().Update(t.Context(), job); err != nil {
		t.Fatal(err)
	}
	expect(t, NewRunner(c, c), jobRequest(), Passed, "completed")
}

func TestAnotherJobOfThatNameIsNoPass(t *testing.T) {
	c := fake.NewClientBuilder().WithObjects(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: jobName(jobRequest())}}).Build()
	expect(t, NewRunner(c, c), jobRequest(), Failed, "not this release's")
}

func TestGateFailsAtItsTimeoutWithWhatItWaitedFor(t *testing.T) {
	c := fake.NewClientBuilder().Build()
	r, request := NewRunner(c, c), jobRequest()
	expect(t, r, request, Pending, "doesn't exist")
	r.runOf(request).began = time.Now().Add(-defaultTimeout - time.Second)
	expect(t, r, request, Failed, "within 10m0s: CronJob smoke doesn't exist")
}

func TestHookAnswers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.WriteHeader(code)
	}))
	defer server.Close()
	for code, want := range map[int]State{200: Passed, 204: Passed, 202: Pending, 307: Pending, 408: Pending, 429: Pending, 503: Pending, 403: Failed, 409: Failed} {
		call, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/"+strconv.Itoa(code), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := NewRunner(nil, nil).send(call, "hook"); got.State != want {
			t.Errorf("%d: got %+v, want %s", code, got, want)
		}
	}
}

func TestOnlyServicesOfTheNamespacesPodsAreCalled(t *testing.T) {
	for want, change := range map[string]func(*corev1.ServiceSpec){
		"":                   func(*corev1.ServiceSpec) {},
		"is an ExternalName": func(s *corev1.ServiceSpec) { s.Type = corev1.ServiceTypeExternalName },
		"has no selector":    func(s *corev1.ServiceSpec) { s.Selector = nil },
		"has no cluster IP":  func(s *corev1.ServiceSpec) { s.ClusterIP = corev1.ClusterIPNone },
		"has no port 80":     func(s *corev1.ServiceSpec) { s.Ports[0].Port = 81 },
	} {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "hook"}, ClusterIP: "127.0.0.1", Ports: []corev1.ServicePort{{Port: 80}}}}
		if change(&service.Spec); unfit(service, 80) != want {
			t.Errorf("got %q, want %q", unfit(service, 80), want)
		}
	}
}
