package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

func (s *released) autoscale(minReplicas, maxReplicas int, resource, target string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: pay}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: pay}
  minReplicas: %d
  maxReplicas: %d
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
  metrics: [{type: Resource, resource: {name: %s, target: {type: AverageValue, averageValue: %s}}}]`, minReplicas, maxReplicas, resource, target))
}

func TestBothSidesFollowTheAutoscaler(t *testing.T) {
	s := startReleased(parallel(t), 2, oneApproval)
	name := s.ship("v2")
	s.waitParked(name, 1)
	s.waitPods("v2", 1)

	s.autoscale(2, 6, "cpu", "5m")
	s.waitPods("v1", 6)
	s.waitPods("v2", 3)
	s.waitShare(s.Connect("pay"), nil, 40, 60)

	s.autoscale(2, 6, "cpu", "10")
	s.waitPods("v1", 2)
	s.waitPods("v2", 1)
	s.approve(name, 1)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	s.finish()
}

// Each pod uses 64Mi of 80Mi, so the autoscaler wants 0.8 times all ready pods. With 2 candidate pods
// that settles at 8 or less. If the candidate followed, every round would add a fifth.
func TestCandidateDoesNotFeedAMemoryAutoscaler(t *testing.T) {
	s := startReleased(parallel(t), 4, oneApproval)
	s.autoscale(4, 20, "memory", "80Mi")
	name := s.ship("v2")
	s.waitParked(name, 1)
	s.Eventually("the autoscaler counts the candidate's pods", func() error { return harness.Equal(*s.deployment().Spec.Replicas > 4, true) })
	s.Consistently("neither side runs away", 10*time.Second, func() error {
		if replicas := *s.deployment().Spec.Replicas; replicas > 12 {
			return fmt.Errorf("the Deployment has %d replicas", replicas)
		}
		return harness.Equal(len(s.podsOf("v2")), 2)
	})
	s.approve(name, 1)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.finish()
}

func TestCandidateOnWeakerNodesGetsMorePods(t *testing.T) {
	s := startReleased(parallel(t), 4, "steps: [{weight: 25, approval: true}]")
	name := s.ship("v2", harness.PodAnnotation(v1alpha1.AnnotationScoreOverride, "50"))
	s.waitParked(name, 1)
	s.waitPods("v2", 2)
	s.waitShare(s.Connect("pay"), nil, 18, 32)
	s.finish()
}

func TestHeldDeploymentComesBackFromZeroAsItsStableVersion(t *testing.T) {
	for _, limit := range []int32{0, 10} {
		t.Run(strconv.Itoa(int(limit)), func(t *testing.T) {
			s := &released{Env: parallel(t)}
			s.Node("a")
			// The Deployment's newest ReplicaSet, which it would bring back by itself, is v2's.
			s.setContext("traffic: {}")
			s.deploy(2, func(d *appsv1.Deployment) { d.Spec.RevisionHistoryLimit = &limit })
			for _, version := range []string{"v2", "v1"} {
				s.SetTemplate("pay", harness.Version(version))
				s.WaitRolledOut("pay")
			}
			s.setContext("traffic: {}, release: {" + oneApproval + "}")
			name := s.ship("v3")
			s.waitReason(name, 1, "AwaitingApproval")

			s.Scale("pay", 0)
			s.waitStatus(name, "waits for replicas", func(status v1alpha1.GrayReleaseStatus) bool {
				return status.Stage == v1alpha1.StagePending && status.Reason == "ScaledToZero"
			})
			s.waitPods("v1", 0)
			s.Scale("pay", 2)
			s.waitPods("v1", 2)
			s.waitReason(name, 1, "AwaitingApproval")
			s.expect(len(s.podsOf("v2")) == 0, "v2 came back")
			s.approve(name, 1)
			s.waitDone(name, v1alpha1.PhasePromoted)
			s.waitPods("v3", 2)
		})
	}
}

func TestAnotherWorkloadBehindTheServiceKeepsItsTraffic(t *testing.T) {
	s := startReleased(parallel(t), 2, "steps: [{weight: 25, approval: true}]")
	s.Create(paySide("legacy", "v0"))
	s.waitAnswers("v0")
	name := s.ship("v2")
	s.waitParked(name, 1)
	s.waitAnswers("v0")
	s.approve(name, 1)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitAnswers("v0")
	s.finish()
}

func TestHalfARollingUpdateKeepsItsTrafficUntilPromotion(t *testing.T) {
	s := startReleased(parallel(t), 4, "steps: [{weight: 25, approval: true}]", rollsSlowly)
	// The hotfix's pods never count as available, so its rolling update stops after the first.
	deployment := s.deployment()
	s.Update(deployment, func() {
		deployment.Spec.MinReadySeconds = 500
		metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, v1alpha1.AnnotationSkipSteps, "v2")
		harness.Version("v2")(&deployment.Spec.Template)
	})
	s.waitAnswers("v2")

	name := s.started(func() {
		s.Update(deployment, func() {
			deployment.Spec.MinReadySeconds = 0
			harness.Version("v3")(&deployment.Spec.Template)
		})
	})
	s.waitParked(name, 1)
	s.waitAnswers("v1")
	s.waitAnswers("v2")
	tested := s.podsOf("v3")
	s.approve(name, 1)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v3")
	s.expectKept("v3", tested)
	s.finish()
}
