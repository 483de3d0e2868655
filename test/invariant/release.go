package invariant

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// rounding is half of the least step in a weight.
const rounding = 0.0005

type release struct {
	*v1alpha1.GrayRelease
	// step is the largest share that its steps have allowed so far, and share the largest that any bucket gives it now.
	step, share float64
	// rolledBack is when that was stored, and closed when the routes had no call left for it after that.
	rolledBack, closed time.Time
	// fell is set once a rollback has lowered the share.
	fell bool
}

func (c *checker) applyRelease(object *v1alpha1.GrayRelease) {
	s, status := c.service(object.Spec.Context), &object.Status
	r := cmp.Or(s.releases[object.Spec.Candidate.Hash], &release{})
	s.releases[object.Spec.Candidate.Hash], r.GrayRelease = r, object

	switch status.Stage {
	case v1alpha1.StageShifting, v1alpha1.StageObserving:
		weight, _ := strconv.ParseFloat(string(object.Spec.Steps[status.Step-1].Weight), 64)
		r.step = max(r.step, weight/100)
	case v1alpha1.StageHandingOver:
		r.step = 1
	}
	aborted := object.Spec.Action == v1alpha1.ActionAbort && r.step < 1
	if ended := aborted || status.Phase == v1alpha1.PhaseRolledBack || status.Phase == v1alpha1.PhaseSuperseded; ended && r.rolledBack.IsZero() {
		r.rolledBack = c.now
	}

	c.checkReasons(object.Name, status.Conditions)
	trace := strings.Split(object.Annotations[v1alpha1.AnnotationTraceparent], "-")
	if released := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReleased); status.Phase != "" &&
		(released == nil || status.Reason == "" || len(trace) < 2 || !strings.Contains(released.Message, trace[1])) {
		c.violate(10, "release %s is %s without a reason and a trace-id", object.Name, status.Phase)
	}
}

// surveyRelease watches invariant 4.
func (c *checker) surveyRelease(s *service, r *release, lapse, breach noter) {
	revision := r.Spec.Candidate.Hash
	if r.Status.Phase == v1alpha1.PhasePromoted && r.rolledBack.IsZero() {
		return
	}
	t, most, tested := s.table(), s.table().pick(Caller{}).shareOf(revision, s), 0.0
	for i, crowd := range t.crowds {
		share := 0.0
		for route, part := range crowd {
			share += part * route.shareOf(revision, s)
		}
		most, tested = max(most, share), max(tested, t.pick(Caller{User: crowds[i][0].User, Tester: true}).shareOf(revision, s))
		if region := t.pick(crowds[i][0]).region(); share > 0 && r.step < 1 && share > s.carries(revision, region)+rounding {
			lapse(4, "candidate %s got more in %s than its ready pods carry", r.Name, region)
		}
	}
	if most > r.step+rounding {
		breach(4, "candidate %s got %.1f%%, above its step of %.1f%%", r.Name, 100*most, 100*r.step)
	}
	if !r.rolledBack.IsZero() {
		c.surveyRollback(r, most, tested > 0, lapse, breach)
	}
	r.share = most
}

// surveyRollback allows for one thing: a write that was under way when the rollback began.
func (c *checker) surveyRollback(r *release, share float64, allowed bool, lapse, breach noter) {
	if share > r.share+rounding && (r.fell || c.couldHaveActed(r.rolledBack)) {
		breach(4, "the share of %s rose after its rollback", r.Name)
	}
	r.fell = r.fell || share < r.share-rounding
	if share > 0 || allowed {
		r.closed = time.Time{}
		lapse(4, "candidate %s had calls after its rollback", r.Name)
	} else if r.closed.IsZero() {
		r.closed = c.now
	}
}

// carries returns a revision's ready capacity in a region as a part of the stable side's, or all if it has as many pods.
func (s *service) carries(revision, region string) float64 {
	var own, ownPods, stable, stablePods float64
	for _, p := range s.pods {
		score, _ := strconv.ParseFloat(p.Labels[v1alpha1.LabelCapacityScore], 64)
		switch {
		case region != "" && p.region != region:
		case p.revision() == revision && p.ready:
			own, ownPods = own+score, ownPods+1
		case s.stable(p) && s.serves(p):
			stable, stablePods = stable+score, stablePods+1
		}
	}
	if ownPods > 0 && ownPods >= stablePods {
		return 1
	}
	return own / max(1, stable)
}

// applyReplicaSet watches invariants 3 and 6.
func (c *checker) applyReplicaSet(rs *appsv1.ReplicaSet, deleted bool) {
	s, revision := c.service(rs.Spec.Template.Labels[v1alpha1.LabelContext]), rs.Spec.Template.Labels[revisionLabel]
	before := s.replicaSets[rs.Name]
	s.replicaSets[rs.Name], s.first = rs, cmp.Or(s.first, revision)
	if s.context == nil || s.context.Spec.Release == nil {
		return
	}
	emptied := deleted || *rs.Spec.Replicas == 0 && writtenByUSC(rs, `"f:replicas"`)
	if emptied && before != nil && *before.Spec.Replicas > 0 &&
		s.namedWithin(c.Drain, c.now, func(subset string) bool { return s.meanings[subset][revisionLabel] == revision }) {
		c.violate(3, "the pods of %s were removed before their traffic had left and drained", rs.Name)
	}
	if !live(rs) || live(before) || revision == s.first {
		return
	}
	if r := s.releases[revision]; r == nil || !r.earned() {
		c.violate(6, "%s went live without passing its steps", rs.Name)
	} else if rs.Spec.Template.Annotations[workload.ErrorRateAnnotation] != "" {
		c.violate(6, "%s went live although it fails calls", rs.Name)
	}
}

func live(rs *appsv1.ReplicaSet) bool {
	if rs == nil {
		return false
	}
	owner := metav1.GetControllerOf(rs)
	return owner != nil && owner.Kind == "Deployment" && *rs.Spec.Replicas > 0
}

func (r *release) earned() bool {
	for step := range r.Spec.Steps {
		if !slices.ContainsFunc(r.Status.Passed, func(passed v1alpha1.PassedStep) bool {
			return int(passed.Step) == step+1 && passed.Evidence.Verdict == v1alpha1.VerdictPass
		}) {
			return false
		}
	}
	return r.rolledBack.IsZero()
}
