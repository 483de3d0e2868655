package preview

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// atRest is a released Deployment that runs v1, under a context whose status never changes.
func atRest() *Snapshot {
	s := &Snapshot{Now: time.Unix(1000, 0), Deployments: make([]appsv1.Deployment, 1)}
	s.Context = &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Name: "pay"}, Spec: v1alpha1.SchedulingContextSpec{Traffic: &v1alpha1.Traffic{}, Release: &v1alpha1.Release{}}}
	d := &s.Deployments[0]
	d.Name, d.Spec.Replicas, d.Spec.Template.Labels = "pay", new(int32(1)), map[string]string{v1alpha1.LabelContext: "pay", "version": "v1"}
	d.Status = appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}
	return s
}

// apply changes the template through admission.
func (s *Snapshot) apply(version string) {
	d := s.Deployments[0].DeepCopy()
	d.Spec.Template.Labels["version"] = version
	rollout.Admit(&s.Deployments[0], d, true)
	d.Generation++
	s.Deployments[0] = *d
}

// control lets the controller act.
func (s *Snapshot) control() {
	s.Now = s.Now.Add(time.Second)
	f, _ := rollout.Foresee(rollout.Facts{Now: s.Now, Name: "pay", Context: s.Context, Deployments: s.Deployments, Releases: s.Releases})
	s.Deployments, s.Releases = f.Deployments, f.Releases
}

func rolledBack() *Snapshot {
	s := atRest()
	s.apply("v2")
	s.control()
	s.Releases[0].Status = v1alpha1.GrayReleaseStatus{Phase: v1alpha1.PhaseRolledBack, Stage: v1alpha1.StageDone, Reason: "ErrorRate"}
	s.control()
	s.stall(v1alpha1.ConditionReleased, "ErrorRate")
	return s
}

func (s *Snapshot) stall(conditionType, reason string) {
	s.Context.Status.Conditions = []metav1.Condition{
		{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason}, {Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: reason},
	}
}

func arriving(s *Snapshot) { s.Context.Status.Arriving = &v1alpha1.ArrivingTemplate{} }

func TestAWaitFailsOnAStallThatLasts(t *testing.T) {
	s, waiter := atRest(), &Waiter{}
	s.stall(v1alpha1.ConditionRouted, "ServiceNotRoutable")
	for _, want := range []bool{false, true} {
		if got := waiter.Look(*s); got.Done || got.Failed != want {
			t.Errorf("got %+v, want Failed to be %v", got, want)
		}
		s.Now = s.Now.Add(stallPatience)
	}
}

func TestAWaitForADeploymentIsNotOneForTheReleaseBesideIt(t *testing.T) {
	s := atRest()
	s.Context.Spec.Release = nil
	s.Releases = []v1alpha1.GrayRelease{{ObjectMeta: metav1.ObjectMeta{Name: "green"}, Status: v1alpha1.GrayReleaseStatus{Phase: v1alpha1.PhasePaused}}}
	for _, one := range []bool{false, true} {
		if got := (&Waiter{OneDeployment: one}).Look(*s); got.Done != one || got.Failed {
			t.Errorf("with OneDeployment %v: got %+v", one, got)
		}
	}
}

func TestAWaitNeverTakesAnEarlierOutcomeForItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		from         func() *Snapshot
		act          func(*Snapshot)
		done, failed bool
	}{
		"nothing changed":           {atRest, func(*Snapshot) {}, true, false},
		"a new template":            {atRest, func(s *Snapshot) { s.apply("v2") }, false, false},
		"a new context":             {atRest, func(s *Snapshot) { s.Context.Generation++ }, false, false},
		"the failed template again": {rolledBack, func(s *Snapshot) { s.apply("v2") }, false, true},
		"a template on its way":     {atRest, arriving, false, false},
		"a fix on its way":          {rolledBack, arriving, false, false},
		"a fix":                     {rolledBack, func(s *Snapshot) { s.apply("v3") }, false, false},
		"a revert":                  {rolledBack, func(s *Snapshot) { s.apply("v1") }, false, false},
		"a retry":                   {rolledBack, func(s *Snapshot) { s.Releases[0].Spec.Action = v1alpha1.ActionRetry }, false, false},
		"an undo":                   {rolledBack, func(s *Snapshot) { s.Releases[0].Spec.Action = v1alpha1.ActionUndo }, false, false},
	} {
		s := c.from()
		c.act(s)
		if got := new(Waiter).Look(*s); got.Done != c.done || got.Failed != c.failed {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAWaitFailsIfSomebodyReplacesItsTemplate(t *testing.T) {
	for _, version := range []string{"v1", "v3"} {
		s, waiter := atRest(), &Waiter{}
		s.apply("v2")
		waiter.Look(*s)
		s.apply(version)
		s.control()
		if got := waiter.Look(*s); !got.Failed {
			t.Errorf("replaced by %s: got %+v", version, got)
		}
	}
}
