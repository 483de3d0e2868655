package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/gate"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

func (s *released) waitSays(name, text string) *v1alpha1.GrayRelease {
	s.T.Helper()
	return s.waitStatus(name, "says "+text, func(status v1alpha1.GrayReleaseStatus) bool { return strings.Contains(status.Message, text) })
}

func (s *released) createCronJob(name, exitCode string) {
	s.T.Helper()
	template := harness.Template(name, harness.Version("test"), harness.PodAnnotation(workload.ExitCodeAnnotation, exitCode))
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.Create(&batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.CronJobSpec{
		Schedule: "@yearly", Suspend: new(true),
		JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: template, BackoffLimit: new(int32(0)), TTLSecondsAfterFinished: new(int32(0))}},
	}})
}

func TestJobGateHoldsBackAStepAndItsFailureRollsBack(t *testing.T) {
	s := startReleased(parallel(t), 2, "steps: [{weight: 50, approval: true, gate: {job: {cronJob: smoke}}}, {weight: 100, gate: {job: {cronJob: soak}}}]")
	s.createCronJob("soak", "1")
	name := s.ship("v2")
	s.waitSays(name, "CronJob smoke doesn't exist")
	s.expectOnly("v1")

	s.createCronJob("smoke", "0")
	s.waitParked(name, 1)
	s.approve(name, 1)
	release := s.waitDone(name, v1alpha1.PhaseRolledBack)
	s.expect(strings.Contains(release.Status.Message, "Job soak-"), "it ended with %q", release.Status.Message)

	var jobs batchv1.JobList
	s.Must(s.Client.List(t.Context(), &jobs, client.InNamespace(s.Namespace)))
	s.expect(len(jobs.Items) == 2, "two gates made %d Jobs", len(jobs.Items))
	for _, job := range jobs.Items {
		s.expect(metav1.IsControlledBy(&job, release), "Job %s would outlast its release", job.Name)
	}
	s.finish()
}

func TestHookIsAskedUntilItDecidesAndOnlyBehindASelector(t *testing.T) {
	s := startReleased(parallel(t), 2, "steps: [{weight: 50, approval: true, gate: &hook {http: {service: hook, port: 8080, path: /may}}}, {weight: 100, gate: *hook}]")
	var answer atomic.Int32
	var last atomic.Pointer[gate.Call]
	answer.Store(http.StatusAccepted)
	s.Network.HandleService(s.Namespace, "hook", harness.Port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := &gate.Call{}
		if json.NewDecoder(r.Body).Decode(call) != nil || r.URL.Path != "/may" || call.Step != 1 {
			http.Error(w, "a freeze is on", http.StatusForbidden)
			return
		}
		last.Store(call)
		w.WriteHeader(int(answer.Load()))
	}))
	hook := harness.Service("hook")
	hook.Spec.Selector = nil
	s.Create(hook)

	name := s.ship("v2")
	s.waitSays(name, "has no selector")
	s.expect(last.Load() == nil, "a Service without a selector was called")
	s.Update(hook, func() { hook.Spec.Selector = map[string]string{"app": "hook"} })
	release := s.waitSays(name, "202")
	want := gate.Call{Namespace: s.Namespace, Context: "pay", Release: name, Version: "v2", Step: 1, TraceID: rollout.Trace(release).ID()}
	s.Must(harness.Equal(*last.Load(), want))
	s.expectNoneSince("v2", time.Time{})

	answer.Store(http.StatusOK)
	s.waitParked(name, 1)
	s.approve(name, 1)
	release = s.waitDone(name, v1alpha1.PhaseRolledBack)
	s.expect(strings.Contains(release.Status.Message, "a freeze is on"), "it ended with %q", release.Status.Message)
	s.finish()
}
