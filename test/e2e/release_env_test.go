package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

const (
	// oneApproval parks a release at half of the traffic.
	oneApproval = "steps: [{weight: 50, approval: true}]"
	// lenientGuard passes a healthy candidate after some tens of calls.
	lenientGuard = "guard: {maxErrorRateIncrease: 15%, maxErrorRate: 25%, minRequests: 20}"
)

// released is the service pay, whose context releases its Deployment.
type released struct {
	*harness.Env
	run *load.Run
}

// startReleased deploys v1 under a context with the given fields of spec.release, and sends it calls.
func startReleased(e *harness.Env, replicas int32, release string, changes ...func(*appsv1.Deployment)) *released {
	e.T.Helper()
	e.Node("a")
	s := &released{Env: e}
	s.setContext("traffic: {}, release: {" + release + "}")
	s.deploy(replicas, changes...)
	s.run = e.Load("pay", load.Spec{Rate: 40})
	return s
}

// setContext returns once the controllers have seen the spec.
func (s *released) setContext(spec string) {
	s.T.Helper()
	s.Apply(releaseContext("pay", spec))
	s.Eventually("the context is observed", func() error {
		sc := &v1alpha1.SchedulingContext{}
		s.Get("pay", sc)
		return harness.Equal(sc.Status.ObservedGeneration, sc.Generation)
	})
}

func releaseContext(name, spec string) string {
	return fmt.Sprintf("apiVersion: usc.io/v1alpha1\nkind: SchedulingContext\nmetadata: {name: %s}\nspec: {%s}", name, spec)
}

func (s *released) deploy(replicas int32, changes ...func(*appsv1.Deployment)) {
	s.T.Helper()
	deployment := harness.Deployment("pay", replicas, harness.InContext("pay"))
	for _, change := range changes {
		change(deployment)
	}
	s.Create(harness.Service("pay"), deployment)
	s.WaitRolledOut("pay")
	s.waitCondition(v1alpha1.ConditionRouted, metav1.ConditionTrue, "")
}

func (s *released) deployment() *appsv1.Deployment {
	s.T.Helper()
	deployment := &appsv1.Deployment{}
	s.Get("pay", deployment)
	return deployment
}

// ship changes the template to a version, and returns the name of the release that this starts.
func (s *released) ship(version string, options ...harness.PodOption) string {
	s.T.Helper()
	return s.started(func() { s.SetTemplate("pay", append([]harness.PodOption{harness.Version(version)}, options...)...) })
}

// started returns the name of the release that act starts.
func (s *released) started(act func()) (name string) {
	s.T.Helper()
	before := s.releases()
	act()
	s.Eventually("a release starts", func() error {
		for _, name = range s.releases() {
			if !slices.Contains(before, name) {
				return nil
			}
		}
		return fmt.Errorf("there are only %v", before)
	})
	return name
}

func (s *released) releases() (names []string) {
	s.T.Helper()
	var list v1alpha1.GrayReleaseList
	s.Must(s.Client.List(s.T.Context(), &list, client.InNamespace(s.Namespace)))
	for _, release := range list.Items {
		names = append(names, release.Name)
	}
	return names
}

func (s *released) release(name string) *v1alpha1.GrayRelease {
	s.T.Helper()
	release := &v1alpha1.GrayRelease{}
	s.Get(name, release)
	return release
}

func (s *released) waitStatus(name, what string, holds func(v1alpha1.GrayReleaseStatus) bool) (release *v1alpha1.GrayRelease) {
	s.T.Helper()
	s.Eventually(name+" "+what, func() error {
		if release = s.release(name); !holds(release.Status) {
			return fmt.Errorf("it is %s in %s at step %d: %s: %s", release.Status.Phase, release.Status.Stage, release.Status.Step, release.Status.Reason, release.Status.Message)
		}
		return nil
	})
	return release
}

func (s *released) waitReason(name string, step int32, reason string) *v1alpha1.GrayRelease {
	s.T.Helper()
	return s.waitStatus(name, fmt.Sprintf("says %s at step %d", reason, step), func(status v1alpha1.GrayReleaseStatus) bool {
		return status.Step == step && status.Reason == reason
	})
}

// waitParked waits until a step awaits approval, and its candidate answers calls.
func (s *released) waitParked(name string, step int32) {
	s.T.Helper()
	s.waitAnswers(s.waitReason(name, step, "AwaitingApproval").Spec.Candidate.Version)
}

func (s *released) waitAnswers(version string) {
	s.T.Helper()
	s.Eventually(version+" answers", func() error { return harness.Equal(s.NextCalls(s.run, 10).ByVersion()[version] > 0, true) })
}

func (s *released) waitDone(name string, phase v1alpha1.Phase) *v1alpha1.GrayRelease {
	s.T.Helper()
	release := s.waitStatus(name, "is done", func(status v1alpha1.GrayReleaseStatus) bool { return status.Stage == v1alpha1.StageDone })
	s.expect(release.Status.Phase == phase, "%s ended as %s, not %s: %s", name, release.Status.Phase, phase, release.Status.Message)
	return release
}

// waitCondition waits for a condition of the context. An empty reason matches any.
func (s *released) waitCondition(conditionType string, status metav1.ConditionStatus, reason string) (condition *metav1.Condition) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%s is %s %s", conditionType, status, reason), func() error {
		sc := &v1alpha1.SchedulingContext{}
		s.Get("pay", sc)
		condition = meta.FindStatusCondition(sc.Status.Conditions, conditionType)
		if condition == nil || condition.Status != status || (reason != "" && condition.Reason != reason) {
			return fmt.Errorf("it is %+v", condition)
		}
		return nil
	})
	return condition
}

func (s *released) trySteer(name, spec string) error {
	release := &v1alpha1.GrayRelease{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}
	return s.Client.Patch(s.T.Context(), release, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
}

func (s *released) steer(name, spec string) {
	s.T.Helper()
	s.Must(s.trySteer(name, spec))
}

func (s *released) act(name string, action v1alpha1.Action) {
	s.T.Helper()
	s.steer(name, fmt.Sprintf(`{"action":%q}`, action))
}

func (s *released) approve(name string, step int32) {
	s.T.Helper()
	s.steer(name, fmt.Sprintf(`{"approvedStep":%d}`, step))
}

// podsOf names a version's pods that aren't being deleted.
func (s *released) podsOf(version string) (names []string) {
	s.T.Helper()
	for _, pod := range s.Pods("biz-version=" + version) {
		names = append(names, pod.Name)
	}
	return names
}

func (s *released) waitPods(version string, count int) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%s has %d pods, all ready", version, count), func() error {
		return harness.Equal([2]int{len(s.podsOf(version)), len(s.ReadyPods("biz-version=" + version))}, [2]int{count, count})
	})
}

func (s *released) expectKept(version string, pods []string) {
	s.T.Helper()
	now := s.podsOf(version)
	for _, pod := range pods {
		s.expect(slices.Contains(now, pod), "the tested pod %s is gone; %s has %v", pod, version, now)
	}
}

// expectOnly checks that one version answers all of the next calls.
func (s *released) expectOnly(version string) {
	s.T.Helper()
	s.Must(s.onlyAnswers(version))
}

func (s *released) onlyAnswers(version string) error {
	return harness.Equal(strings.Join(slices.Sorted(maps.Keys(s.NextCalls(s.run, 30).ByVersion())), " "), version)
}

// waitLive waits until the Deployment is at rest on a version.
func (s *released) waitLive(version string) {
	s.T.Helper()
	s.waitCondition(v1alpha1.ConditionReleased, metav1.ConditionTrue, "")
	s.WaitRolledOut("pay")
	deployment := s.deployment()
	s.expect(!deployment.Spec.Paused && !rollout.Held(deployment), "the Deployment is still held")
	s.waitPods(version, int(*deployment.Spec.Replicas))
	s.Eventually("only "+version+" answers", func() error { return s.onlyAnswers(version) })
}

func (s *released) expectHeld() {
	s.T.Helper()
	deployment := s.deployment()
	s.expect(deployment.Spec.Paused && rollout.Held(deployment), "the Deployment is not held")
}

func (s *released) expectRefused(err error, cause string) {
	s.T.Helper()
	s.expect(err != nil && strings.Contains(err.Error(), cause), "got %v, want a refusal with %q", err, cause)
}

func (s *released) expect(holds bool, format string, args ...any) {
	s.T.Helper()
	if !holds {
		s.T.Fatalf(format, args...)
	}
}

// finish checks that no call was lost.
func (s *released) finish() {
	s.T.Helper()
	s.NoneLost(s.run.Stop())
}
