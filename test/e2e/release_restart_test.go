package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// killController crashes every replica. It frees their lease, to spare the test its expiry.
func (s *released) killController() {
	s.T.Helper()
	s.Component(sandbox.Controller).Kill()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "usc-system", Name: "usc-controller"}}
	s.Must(client.IgnoreNotFound(s.Client.Delete(s.T.Context(), lease)))
}

// killAtEveryStage kills the controller as soon as a release is seen in a new stage, until it is in the last one given.
func (s *released) killAtEveryStage(name string, last v1alpha1.Stage) (killedAt []string) {
	s.T.Helper()
	for {
		var state string
		release := s.waitStatus(name, fmt.Sprintf("moves on from %v", killedAt), func(status v1alpha1.GrayReleaseStatus) bool {
			state = string(status.Stage)
			if status.Stage == v1alpha1.StageHandingOver && s.adopted(name) {
				state = fmt.Sprint("Rolling to ", status.Split.Permille)
			}
			return state != "" && !slices.Contains(killedAt, state)
		})
		if release.Status.Stage == last {
			return killedAt
		}
		s.killController()
		killedAt = append(killedAt, state)
	}
}

func TestReleaseResumesWhereverTheControllerIsKilled(t *testing.T) {
	s := startReleased(serial(t), 3, lenientGuard+", steps: [{weight: 50, duration: 1s, gate: {job: {cronJob: smoke}}}]", rollsSlowly)
	s.Kubectl("create", "cronjob", "smoke", "--image=example.com/smoke", "--schedule=@yearly")
	refuseNotificationsOf(s.Namespace)
	name := s.ship("v2")
	killedAt := s.killAtEveryStage(name, v1alpha1.StageDone)
	t.Logf("killed at %v", killedAt)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.killController()
	refuseNotificationsOf("")
	s.waitNotified(name, "Progressing 1, Progressing 1, Promoted 1")
	s.waitLive("v2")
	for pod := range s.run.Calls().ByPod() {
		s.expect(slices.Contains(s.podsOf("v2"), pod) || !strings.HasPrefix(pod, name), "the tested pod %s is gone", pod)
	}

	// The abort is stored while nothing runs, and the controller goes again once the route is written.
	s.Must(s.WaitForUSC(t.Context()))
	s.setContext("traffic: {}, release: {" + oneApproval + "}")
	name = s.ship("v3")
	s.waitParked(name, 1)

	// A team's route that bypasses the plan takes the release through Suspending to Pending.
	s.Apply("{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, metadata: {name: team}, spec: {hosts: [pay], http: [{route: [{destination: {host: pay}}]}]}}")
	s.waitStatus(name, "is suspended", func(status v1alpha1.GrayReleaseStatus) bool { return status.Stage != v1alpha1.StageObserving })
	s.killController()
	s.waitStatus(name, "is pending", func(status v1alpha1.GrayReleaseStatus) bool { return status.Stage == v1alpha1.StagePending })
	s.killController()
	s.waitPods("v3", 0)
	s.Kubectl("delete", "virtualservice", "team")
	s.waitParked(name, 1)
	s.Must(s.WaitForUSC(t.Context()))

	parked := s.release(name).Status
	s.killController()
	s.act(name, v1alpha1.ActionAbort)
	s.Eventually("the routes are closed", func() error {
		sc := &v1alpha1.SchedulingContext{}
		s.Get("pay", sc)
		return harness.Equal(len(sc.Status.Traffic.Splits) == 0 || sc.Status.Traffic.Splits[0].Closed, true)
	})
	// Putting the old status back leaves what a death between the two writes would.
	s.Component(sandbox.Controller).Stop()
	rewound := s.release(name)
	rewound.Status = parked
	s.Must(s.Client.Status().Update(t.Context(), rewound))
	left := s.waitLeft("v3")
	s.Must(s.Component(sandbox.Controller).Start())
	s.waitDone(name, v1alpha1.PhaseRolledBack)
	s.Consistently("the rollback stands", time.Second, func() error { return s.onlyAnswers("v2") })
	s.expectNoneSince("v3", left)
	s.expectHeld()
	s.finish()
}
