package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// payManifest is the Deployment as a GitOps tool would apply it.
func payManifest(version string, replicas int32, options ...harness.PodOption) string {
	deployment := harness.Deployment("pay", replicas, append([]harness.PodOption{harness.InContext("pay"), harness.Version(version)}, options...)...)
	deployment.APIVersion, deployment.Kind = "apps/v1", "Deployment"
	text, _ := json.Marshal(deployment)
	return strings.Replace(string(text), `"replicas":`, `"paused":false,"replicas":`, 1)
}

// paySide is another Deployment behind the Service pay.
func paySide(name, version string) *appsv1.Deployment {
	deployment := harness.Deployment(name, 2, harness.InContext("pay"), harness.Version(version), harness.PodLabel("app", "pay"), harness.PodLabel("side", name))
	deployment.Spec.Selector.MatchLabels = map[string]string{"side": name}
	return deployment
}

func (s *released) adopted(name string) bool {
	candidate := &appsv1.ReplicaSet{}
	return s.TryGet(name, candidate) == nil && metav1.IsControlledBy(candidate, s.deployment())
}

func leavesContext(template *corev1.PodTemplateSpec) { delete(template.Labels, v1alpha1.LabelContext) }

// rollsSlowly makes a hand-over last long enough to act in.
func rollsSlowly(deployment *appsv1.Deployment) {
	deployment.Spec.MinReadySeconds = 2
	deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt(1)), MaxUnavailable: new(intstr.FromInt(0))}
}

// versionsOfUsers makes two calls for each user, and returns the one version that answered both.
func (s *released) versionsOfUsers(client *load.Client, users int) []string {
	s.T.Helper()
	calls := client.Send(s.T.Context(), 2*users, load.Spec{Rate: 200, Headers: func(i int) map[string]string {
		return map[string]string{"x-user-id": fmt.Sprint(1_000_000 + i%users*7919)}
	}})
	s.NoneLost(calls)
	versions := make([]string, users)
	for _, call := range calls {
		user := call.Index % users
		s.expect(versions[user] == "" || versions[user] == call.Version, "user %d got both versions", user)
		versions[user] = call.Version
	}
	return versions
}

// waitShare waits until about the given percentage of a client's calls go to v2.
func (s *released) waitShare(client *load.Client, headers map[string]string, low, high int) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("v2 gets %d%% to %d%% of the calls with %v", low, high, headers), func() error {
		calls := client.Send(s.T.Context(), 200, load.Spec{Rate: 400, Headers: func(int) map[string]string { return headers }})
		s.NoneLost(calls)
		got := calls.ByVersion()["v2"] / 2
		return harness.Equal(got, min(max(got, low), high))
	})
}

func TestGoodVersionTakesItsStepsAndKeepsItsPods(t *testing.T) {
	s := startReleased(parallel(t), 4, `key: {header: x-user-id}, allow: [{header: x-tester, values: [qa]}, {cookie: beta, values: ["1"]}], `+lenientGuard+`,
  steps: [{weight: 0, approval: true}, {weight: 25, approval: true}, {weight: 50, duration: 1s}]`)
	client, slow := s.Connect("pay"), harness.PodAnnotation(workload.LatencyAnnotation, "100ms")
	gitOps := func() { s.Apply(payManifest("v2", 4, slow)) }
	name := s.started(gitOps)

	s.waitReason(name, 1, "AwaitingApproval")
	s.waitShare(client, map[string]string{"x-tester": "qa"}, 100, 100)
	s.waitShare(client, map[string]string{"cookie": "a=b; beta=1"}, 100, 100)
	s.expect(s.run.Calls().ByVersion()["v2"] == 0, "the dark launch reached everyone: %v", s.run.Calls())
	gitOps()

	s.approve(name, 1)
	s.waitParked(name, 2)
	s.waitShare(client, nil, 18, 32)
	early := s.versionsOfUsers(client, 80)
	gitOps()

	s.steer(name, `{"approvedStep":2,"action":"Pause"}`)
	s.waitReason(name, 2, "Paused")
	s.steer(name, `{"action":null}`)
	s.waitStatus(name, "has moved to step 3", func(status v1alpha1.GrayReleaseStatus) bool { return status.Weight == "50%" || len(status.Passed) == 3 })
	tested := s.podsOf("v2")
	s.Kubectl("rollout", "status", "deployment/pay", "--timeout="+harness.Timeout.String())
	s.expect(len(s.podsOf("v1")) == 0, "`rollout status` returned before the old pods had gone")
	release := s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	s.expectKept("v2", tested)
	gitOps()

	s.expect(strings.Contains(strings.Join(early, " "), "v1") && strings.Contains(strings.Join(early, " "), "v2"), "users were not split: %v", early)
	s.expect(len(s.releases()) == 1, "applying the same manifest started releases: %v", s.releases())
	last := release.Status.Passed[2]
	s.expect(!last.Approved && last.Evidence.Verdict == v1alpha1.VerdictPass, "the last step ended with %+v", last)
	trace, pod := tracing.Of(release), &corev1.Pod{}
	s.Get(tested[0], pod)
	s.expect(trace != "" && tracing.Of(pod).ID() == trace.ID(), "the release has the trace %q, and its pod %q", trace, tracing.Of(pod))
	s.Eventually("an Event cites the trace, and the allow list has left the routes", func() error {
		events := s.Kubectl("events", "--for", "grayrelease/"+name)
		routes := ofRoutes(s.Env, ".spec")
		return harness.Equal(strings.Contains(events, trace.ID()) && !strings.Contains(routes, "x-tester") && !strings.Contains(routes, "beta"), true)
	})
	s.finish()
}

func TestUsersStayOnTheCandidateAsItsWeightGrows(t *testing.T) {
	s := startReleased(parallel(t), 2, "key: {header: x-user-id}, steps: [{weight: 20, approval: true}, {weight: 60, approval: true}, {weight: 100, approval: true}]")
	client := s.Connect("pay")
	name := s.ship("v2")
	s.waitParked(name, 1)
	s.waitShare(client, nil, 12, 28)
	before := s.versionsOfUsers(client, 80)

	s.approve(name, 1)
	s.waitShare(client, nil, 50, 70)
	for user, version := range s.versionsOfUsers(client, 80) {
		s.expect(before[user] == "v1" || version == "v2", "user %d went back to v1", user)
	}

	// At 100 the release is blue-green: the stable side stands by at full size.
	s.approve(name, 2)
	s.waitShare(client, nil, 100, 100)
	s.waitPods("v1", 2)
	tested := s.podsOf("v2")
	s.approve(name, 3)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	s.expectKept("v2", tested)
	s.finish()
}

func TestRestartUndoAndHotfixTakeNoSteps(t *testing.T) {
	s := startReleased(parallel(t), 2, "historyLimit: 2, "+oneApproval)
	s.Kubectl("rollout", "restart", "deployment/pay")
	s.waitLive("v1")
	s.expect(len(s.releases()) == 0, "a restart started %v", s.releases())

	second := s.ship("v2")
	s.waitParked(second, 1)
	s.act(second, v1alpha1.ActionPromote)
	s.waitDone(second, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	// With nothing running, an abort changes nothing.
	pods := s.podsOf("v2")
	s.act(second, v1alpha1.ActionAbort)
	s.expectOnly("v2")
	s.expectKept("v2", pods)

	s.waitDone(s.started(func() { s.act(second, v1alpha1.ActionUndo) }), v1alpha1.PhasePromoted)
	s.waitLive("v1")

	// What was undone takes its steps again, and its old, empty ReplicaSet doesn't displace the tested one.
	again := s.ship("v2")
	s.waitParked(again, 1)
	tested := s.podsOf("v2")
	s.approve(again, 1)
	s.waitDone(again, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	s.expectKept("v2", tested)

	s.waitDone(s.started(func() { s.Kubectl("rollout", "undo", "deployment/pay") }), v1alpha1.PhasePromoted)
	s.waitLive("v1")

	s.Annotate(s.deployment(), v1alpha1.AnnotationSkipSteps, "v3")
	s.waitDone(s.ship("v3"), v1alpha1.PhasePromoted)
	s.waitLive("v3")
	s.Eventually("the history is bounded", func() error { return harness.Equal(len(s.releases()), 2) })
	s.waitReason(s.ship("v3", harness.PodAnnotation("changed", "yes")), 1, "AwaitingApproval")
	s.finish()
}

func TestHandOverSurvivesScalingAndAThirdTemplate(t *testing.T) {
	s := startReleased(parallel(t), 4, "steps: [{weight: 25, approval: true}]", rollsSlowly)
	second := s.ship("v2")
	s.waitParked(second, 1)
	tested := s.podsOf("v2")
	s.approve(second, 1)
	s.Eventually("the Deployment has taken the candidate", func() error { return harness.Equal(s.adopted(second), true) })
	s.expectRefused(s.trySteer(second, `{"action":"Abort"}`), "use Undo")

	s.Scale("pay", 5)
	third := s.ship("v3")
	s.expect(s.release(second).Status.Stage == v1alpha1.StageHandingOver, "the hand-over ended too soon to be tested")
	s.waitDone(second, v1alpha1.PhasePromoted)
	s.waitParked(third, 1)
	s.waitPods("v1", 0)
	s.waitPods("v2", 5)
	s.expectKept("v2", tested)
	s.expect(s.release(third).Spec.Stable.Version == "v2", "the third release takes %s for stable", s.release(third).Spec.Stable.Version)
	s.finish()
}

func TestPromotionNeedsNoRoomBeyondMaxSurge(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a", harness.Capacity("nvidia.com/gpu", "5"))
	s.setContext("traffic: {}, release: {steps: [{weight: 10, approval: true}]}")
	s.deploy(4, rollsSlowly, func(d *appsv1.Deployment) {
		d.Spec.MinReadySeconds = 0
		harness.Requests("nvidia.com/gpu", "1")(&d.Spec.Template)
		d.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(2))
	})
	s.run = s.Load("pay", load.Spec{Rate: 40})
	name := s.ship("v2")
	s.waitParked(name, 1)
	tested := s.podsOf("v2")
	s.approve(name, 1)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	s.expectKept("v2", tested)
	s.finish()
}

func TestJoiningAndLeavingAreOrdinaryRollouts(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a")
	s.Deploy("pay", 2)
	s.run = s.Load("pay", load.Spec{Rate: 40})
	s.setContext("traffic: {}, release: {" + oneApproval + "}")
	s.SetTemplate("pay", harness.InContext("pay"), harness.Version("v2"))
	s.waitLive("v2")
	s.expect(len(s.releases()) == 0, "joining started %v", s.releases())

	// A Deployment that its team paused gathers changes until it is resumed.
	s.Kubectl("rollout", "pause", "deployment/pay")
	s.SetTemplate("pay", harness.Version("v3"))
	s.waitCondition(v1alpha1.ConditionReleased, metav1.ConditionUnknown, "DeploymentPaused")
	name := s.started(func() { s.Kubectl("rollout", "resume", "deployment/pay") })
	s.waitParked(name, 1)
	s.act(name, v1alpha1.ActionUndo)
	s.waitDone(name, v1alpha1.PhaseRolledBack)
	s.waitLive("v2")

	// Leaving in the middle of a release waits until the routes no longer name the stable pods.
	s.waitParked(s.ship("v3"), 1)
	s.SetTemplate("pay", harness.Version("v4"), leavesContext)
	s.WaitRolledOut("pay")
	s.Eventually("only v4 answers", func() error { return s.onlyAnswers("v4") })
	s.finish()
}

func (s *released) twoUnits() {
	s.T.Helper()
	s.Node("east", harness.Region(s.Name("east")))
	s.Node("north", harness.Region(s.Name("north")))
	s.Apply(`
apiVersion: usc.io/v1alpha1
kind: UnitMap
metadata: {name: $NS}
spec:
  key: {header: x-user-id}
  units:
    - {name: east, region: $NS-east, buckets: ["00-49"]}
    - {name: north, region: $NS-north, buckets: ["50-99"]}`)
}

// With a surge of one pod and two units, one unit loses its last old pod while it still has a share.
func TestHandOverWithLessSurgeThanUnitsLosesNoCall(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.twoUnits()
	s.setContext("traffic: {unitMap: $NS}, release: {steps: [{weight: 10, approval: true}]}")
	s.deploy(4, rollsSlowly)
	s.run = s.Load("pay", load.Spec{Rate: 100, Headers: func(i int) map[string]string {
		return map[string]string{"x-user-id": fmt.Sprint(1_000_000 + i*7919)}
	}})
	name := s.ship("v2")
	s.waitParked(name, 1)
	s.approve(name, 1)
	s.waitPods("v1", 1)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	s.finish()
}

func TestStepCanBeLimitedToAUnit(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.twoUnits()
	s.setContext(`traffic: {unitMap: $NS}, release: {steps: [
  {weight: 0, mirror: 50, approval: true}, {weight: 100, units: [north], approval: true}]}`)
	s.deploy(4)
	s.run = s.Load("pay", load.Spec{Rate: 40})
	client := s.Connect("pay")
	name := s.ship("v2")

	// gRPC has no reads to copy, so the mirror can be seen only in the routes.
	s.waitReason(name, 1, "AwaitingApproval")
	s.expect(strings.Contains(strings.ToLower(ofRoutes(s.Env, ".spec")), "mirror"), "no route mirrors")
	s.expectOnly("v1")

	s.approve(name, 1)
	s.waitParked(name, 2)
	s.waitShare(client, map[string]string{"x-user-id": "1075"}, 100, 100)
	s.waitShare(client, map[string]string{"x-user-id": "1025"}, 0, 0)
	s.approve(name, 2)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	s.finish()
}

func TestSideBySideWorkloadsOnlyHaveTheirTrafficMoved(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a")
	s.setContext("traffic: {}")
	blue := paySide("blue", "v1")
	s.Create(harness.Service("pay"), blue)
	s.WaitRolledOut("blue")
	s.run = s.Load("pay", load.Spec{Rate: 40})
	client := s.Connect("pay")

	s.Apply(sideBySideRelease("first", "candidate: {version: v2}, steps: [{weight: 10, approval: true}]"))
	s.waitReason("first", 1, "Scaling")
	green := paySide("green", "v2")
	s.Create(&appsv1.StatefulSet{ObjectMeta: green.ObjectMeta, Spec: appsv1.StatefulSetSpec{Replicas: green.Spec.Replicas, Selector: green.Spec.Selector, Template: green.Spec.Template}})
	s.waitPods("v2", 2)
	s.waitReason("first", 1, "AwaitingApproval")
	s.waitShare(client, nil, 4, 16)
	pods := s.podsOf("v2")
	s.act("first", v1alpha1.ActionAbort)
	s.waitShare(client, nil, 0, 0)
	s.Consistently("v2 gets nothing", 3*time.Second, func() error { return s.onlyAnswers("v1") })

	s.Apply(sideBySideRelease("second", "candidate: {version: v2}, steps: [{weight: 50, approval: true}]"))
	s.waitParked("second", 1)
	s.waitDone("first", v1alpha1.PhaseRolledBack)
	s.approve("second", 1)
	s.waitShare(client, nil, 100, 100)
	s.waitPods("v1", 2)
	s.Eventually("only v2 answers", func() error { return s.onlyAnswers("v2") })
	s.Delete(blue)
	s.waitDone("second", v1alpha1.PhasePromoted)
	s.expectKept("v2", pods)
	s.expectOnly("v2")
	s.finish()
}
