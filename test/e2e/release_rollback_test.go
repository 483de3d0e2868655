package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

func (s *released) annotatePods(pods []string, key, value string) {
	s.T.Helper()
	for _, name := range pods {
		s.Annotate(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}, key, value)
	}
}

// waitLeft waits until a version's traffic has left, and returns a time from which it must get none.
func (s *released) waitLeft(version string) time.Time {
	s.T.Helper()
	s.Eventually(version+" gets no calls", func() error { return harness.Equal(s.NextCalls(s.run, 30).ByVersion()[version], 0) })
	return time.Now()
}

func (s *released) expectNoneSince(version string, since time.Time) {
	s.T.Helper()
	calls := s.run.Calls().Since(since).Where(func(call load.Call) bool { return call.Version == version })
	s.expect(len(calls) == 0, "%s got traffic: %v", version, calls)
}

func TestBadVersionIsRolledBackAndNeverShips(t *testing.T) {
	s := startReleased(parallel(t), 2, "steps: [{weight: 50, duration: 1h}]")
	failing := harness.PodAnnotation(workload.ErrorRateAnnotation, "0.3")
	name := s.ship("v2", failing)
	release := s.waitDone(name, v1alpha1.PhaseRolledBack)
	s.expect(release.Status.Evidence.Verdict == v1alpha1.VerdictFail, "the evidence is %+v", release.Status.Evidence)
	s.waitCondition(v1alpha1.ConditionReleased, metav1.ConditionFalse, release.Status.Reason)
	left := s.waitLeft("v2")

	manifest := filepath.Join(t.TempDir(), "pay.json")
	s.Must(os.WriteFile(manifest, []byte(payManifest("v2", 2, failing)), 0o600))
	for _, command := range [][]string{
		{"rollout", "resume", "deployment/pay"}, {"replace", "-f", manifest}, {"apply", "-f", manifest},
		{"apply", "--server-side", "--force-conflicts", "-f", manifest},
	} {
		s.Kubectl(command...)
		s.expectHeld()
	}
	s.expectOnly("v1")
	s.expectNoneSince("v2", left)
	s.expect(len(s.releases()) == 1 && len(s.podsOf("v2")) == 0, "v2 came back: %v %v", s.releases(), s.podsOf("v2"))

	s.expectRefused(s.trySteer(name, `{"action":"Promote"}`), "the release is RolledBack")
	s.waitDone(s.started(func() { s.act(name, v1alpha1.ActionRetry) }), v1alpha1.PhaseRolledBack)

	stable := s.podsOf("v1")
	s.SetTemplate("pay", harness.Version("v1"), func(template *corev1.PodTemplateSpec) { template.Annotations = nil })
	s.waitLive("v1")
	s.expectKept("v1", stable)
	s.expect(len(s.releases()) == 2, "reverting started a release: %v", s.releases())
	s.finish()
}

func TestAbortMovesTrafficWhileStablePodsFlap(t *testing.T) {
	s := startReleased(parallel(t), 4, oneApproval)
	name := s.ship("v2", harness.PodAnnotation(workload.LatencyAnnotation, "300ms"))
	s.waitParked(name, 1)
	flapping := s.podsOf("v1")[:3]
	s.annotatePods(flapping, workload.ReadyAnnotation, "false")

	s.act(name, v1alpha1.ActionAbort)
	left := s.waitLeft("v2")
	for i := range 4 {
		s.annotatePods(flapping, workload.ReadyAnnotation, strconv.FormatBool(i%2 == 0))
		s.NextCalls(s.run, 15)
	}
	s.waitDone(name, v1alpha1.PhaseRolledBack)
	s.waitPods("v2", 0)
	s.expectOnly("v1")
	s.expectNoneSince("v2", left)
	s.finish()
}

func TestNewerTemplateStartsOverAfterTheOldCandidateHasLeft(t *testing.T) {
	s := startReleased(parallel(t), 2, "steps: [{weight: 25, approval: true}, {weight: 50, approval: true}]")
	second := s.ship("v2")
	s.approve(second, 1)
	s.waitParked(second, 2)

	third := s.ship("v3")
	s.waitParked(third, 1)
	s.waitDone(second, v1alpha1.PhaseSuperseded)
	s.expectNoneSince("v2", s.run.Calls().Where(func(call load.Call) bool { return call.Version == "v3" })[0].Start)

	s.SetTemplate("pay", harness.Version("v1"))
	s.waitDone(third, v1alpha1.PhaseSuperseded)
	s.waitLive("v1")
	s.finish()
}

func TestVersionOutsideTheConstraintsIsRefusedAndTheOldOneStillHeals(t *testing.T) {
	s := startReleased(parallel(t), 2, oneApproval)
	allow := func(pattern string) {
		s.setContext("constraints: [{key: biz-version, operator: MatchRegex, value: '" + pattern + "'}], traffic: {}, release: {" + oneApproval + "}")
	}
	allow("v1")
	refused := s.waitDone(s.ship("v2"), v1alpha1.PhaseRefused)
	s.expect(refused.Status.Message == `biz-version is "v2", which fails biz-version MatchRegex v1`, "the reason is %q", refused.Status.Message)
	s.expect(len(s.podsOf("v2")) == 0, "a refused version has pods")

	name := s.started(func() { allow("v2") })
	s.waitParked(name, 1)
	s.act(name, v1alpha1.ActionAbort)
	s.waitDone(name, v1alpha1.PhaseRolledBack)
	s.Kubectl("delete", "pod", s.podsOf("v1")[0], "--wait=false")
	s.Scale("pay", 3)
	s.waitPods("v1", 3)
	s.finish()
}

func TestCandidateThatCannotServeGetsNoTraffic(t *testing.T) {
	s := startReleased(parallel(t), 2, "progressDeadline: 3s, steps: [{weight: 50, duration: 1s}]")
	unready := harness.PodAnnotation(workload.ReadyAnnotation, "false")
	release := s.waitDone(s.ship("v2", unready), v1alpha1.PhaseRolledBack)
	s.expect(release.Status.Reason == "ProgressDeadlineExceeded", "it ended for %s", release.Status.Reason)
	s.waitDone(s.ship("v3", harness.PodAnnotation(workload.RestartsAnnotation, "3")), v1alpha1.PhaseRolledBack)

	// Waiting for a node is no fault of the version, and the step's timer doesn't run meanwhile.
	s.setContext("traffic: {}, release: {steps: [{weight: 50, duration: 1s}]}")
	name := s.ship("v4", harness.Requests("nvidia.com/gpu", "1"), func(template *corev1.PodTemplateSpec) { template.Annotations = nil })
	waiting := s.waitReason(name, 1, "Unschedulable")
	s.expect(strings.Contains(waiting.Status.Message, "no node"), "it says %q", waiting.Status.Message)
	s.Consistently("the release waits", 2*time.Second, func() error { return harness.Equal(s.release(name).Status.Stage, v1alpha1.StageScaling) })
	s.expect(len(s.run.Calls().ByVersion()) == 1, "a candidate got calls: %v", s.run.Calls().ByVersion())
	s.Node("gpu", harness.Capacity("nvidia.com/gpu", "2"))
	s.waitAnswers("v4")
	s.finish()
}

func TestCandidateThatCannotBeCreatedSaysWhy(t *testing.T) {
	s := startReleased(parallel(t), 2, oneApproval)
	s.Kubectl("create", "quota", "one", "--hard=count/replicasets.apps=1")
	s.Kubectl("wait", "quota/one", "--for=jsonpath={.status.used}", "--timeout="+harness.Timeout.String())
	name := s.ship("v2")
	failed := s.waitCondition(v1alpha1.ConditionReleased, metav1.ConditionFalse, "WriteFailed")
	s.expect(strings.Contains(failed.Message, "exceeded quota"), "it says %q", failed.Message)
	s.Kubectl("delete", "quota", "one")
	s.waitParked(name, 1)
	s.finish()
}

func TestReleaseWaitsWithoutEvidenceAndCanFixABrokenStable(t *testing.T) {
	s := startReleased(parallel(t), 2, lenientGuard+", steps: [{weight: 50}]", func(d *appsv1.Deployment) {
		harness.PodAnnotation(workload.ErrorRateAnnotation, "0.6")(&d.Spec.Template)
	})
	s.run.Stop()

	// Without calls, and then in an outage that fails both versions alike, there is no verdict.
	name := s.ship("v2")
	s.waitReason(name, 1, "NotEnoughData")
	s.run = s.Load("pay", load.Spec{Rate: 40})
	s.NextCalls(s.run, 200)
	s.expect(s.release(name).Status.Reason == "NotEnoughData", "in a shared outage the release says %q", s.release(name).Status.Message)

	s.waitDone(s.ship("v3", harness.PodAnnotation(workload.ErrorRateAnnotation, "0")), v1alpha1.PhasePromoted)
	s.waitLive("v3")
	s.finish()
}

func TestStableVersionWithoutAReadyPodCanBeFixed(t *testing.T) {
	s := startReleased(parallel(t), 2, oneApproval)
	s.annotatePods(s.podsOf("v1"), workload.ReadyAnnotation, "false")
	name := s.ship("v2")
	s.waitParked(name, 1)
	s.approve(name, 1)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v2")
}

func TestDeletedReleaseDrainsWithAnyCascade(t *testing.T) {
	for _, deleted := range []struct{ kind, cascade string }{
		{"grayrelease", "foreground"}, {"grayrelease", "orphan"},
		{"schedulingcontext", "background"}, {"schedulingcontext", "foreground"}, {"schedulingcontext", "orphan"},
	} {
		t.Run(deleted.kind+"-"+deleted.cascade, func(t *testing.T) {
			s := startReleased(parallel(t), 2, oneApproval)
			stable := s.podsOf("v1")
			// A candidate pod that is deleted under traffic stops at once, and so loses its calls.
			name := s.ship("v2", harness.PodAnnotation(workload.LatencyAnnotation, "200ms"), func(template *corev1.PodTemplateSpec) {
				template.Spec.TerminationGracePeriodSeconds = new(int64(0))
			})
			s.waitParked(name, 1)
			s.Kubectl("delete", deleted.kind, "--all", "--cascade="+deleted.cascade)
			if deleted.kind == "schedulingcontext" && deleted.cascade == "orphan" {
				s.waitDone(name, v1alpha1.PhaseRolledBack)
			} else {
				s.Eventually("the release is gone", func() error { return harness.Equal(len(s.releases()), 0) })
			}
			s.waitPods("v2", 0)
			s.expectOnly("v1")
			s.expectKept("v1", stable)
			s.expectHeld()
			if deleted.kind == "grayrelease" {
				s.waitCondition(v1alpha1.ConditionReleased, metav1.ConditionFalse, "ReleaseDeleted")
			} else {
				s.Eventually("an Event says that the Deployment stays paused", func() error {
					return harness.Equal(strings.Contains(s.Kubectl("events", "--for", "deployment/pay"), "LeftPaused"), true)
				})
				s.SetTemplate("pay", harness.Version("v3"), leavesContext, func(template *corev1.PodTemplateSpec) { template.Spec.TerminationGracePeriodSeconds = nil })
				s.Eventually("a new template ships", func() error { return harness.Equal(len(s.podsOf("v3")), 2) })
			}
			s.finish()
		})
	}
}

func TestHiddenRoutesSuspendARelease(t *testing.T) {
	s := startReleased(parallel(t), 2, oneApproval)
	name := s.ship("v2")
	s.waitParked(name, 1)
	s.Apply(`
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: team}
spec:
  hosts: [pay]
  http: [{route: [{destination: {host: pay}}]}]`)
	waiting := s.waitStatus(name, "has taken its pods away", func(status v1alpha1.GrayReleaseStatus) bool { return status.Stage == v1alpha1.StagePending })
	s.expect(waiting.Status.Reason == "NotRouted" && strings.Contains(waiting.Status.Message, "team"), "it says %q", waiting.Status.Message)
	s.waitPods("v2", 0)
	s.expectOnly("v1")

	s.Kubectl("delete", "virtualservice", "team")
	s.waitParked(name, 1)
	s.finish()
}
