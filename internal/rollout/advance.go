package rollout

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/timer"
)

// Findings are what the guard and the gate say about a release.
type Findings struct {
	// Guard is the evidence for GuardedStep.
	Guard v1alpha1.Evidence
	Curve []v1alpha1.CurvePoint
	// Gate is needed in StageGating. Its verdict is NotEnoughData while the gate runs.
	Gate v1alpha1.Evidence
}

// Move is a release's next move. Its status must be stored before its writes are made.
type Move struct {
	Status v1alpha1.GrayReleaseStatus
	Writes []Write
	Waits  timer.Waits
}

// run works out one move of one release.
type run struct {
	*Facts
	Move
	Findings
	release *v1alpha1.GrayRelease
	// owner is the released Deployment, and candidate the release's ReplicaSet. Either can be nil.
	owner     *appsv1.Deployment
	candidate *appsv1.ReplicaSet
	// pods are the candidate's, and others the stable side's.
	pods, others []*corev1.Pod
}

var stages = map[v1alpha1.Stage]func(*run){
	v1alpha1.StagePending:     (*run).begin,
	v1alpha1.StagePinning:     (*run).pin,
	v1alpha1.StageScaling:     (*run).scale,
	v1alpha1.StageGating:      (*run).gate,
	v1alpha1.StageShifting:    (*run).shift,
	v1alpha1.StageObserving:   (*run).observe,
	v1alpha1.StageSuspending:  (*run).suspend,
	v1alpha1.StageHandingOver: (*run).handOver,
	v1alpha1.StageDraining:    (*run).drain,
	v1alpha1.StageDone:        func(*run) {},
}

// Advance moves a release by at most one stage, so that every stage is stored before it is acted on.
func Advance(f *Facts, release *v1alpha1.GrayRelease, findings Findings) Move {
	r := &run{Facts: f, Move: Move{Status: *release.Status.DeepCopy(), Waits: timer.At(f.Now)}, Findings: findings, release: release}
	r.pods, r.others = f.Sides(release)
	if !release.SideBySide() {
		r.owner, r.candidate = f.deployment(release.Spec.Deployment), f.replicaSet(release.Name)
	}
	if r.Status.Stage == "" {
		r.enter(v1alpha1.StagePending)
	}
	if _, guarded := GuardedStep(release); guarded && findings.Guard.Verdict != "" {
		r.Status.Evidence, r.Status.Curve = &findings.Guard, findings.Curve
	}

	if end := r.ending(); end != nil {
		r.withdraw(end)
	} else if !r.interrupted() {
		stages[r.Status.Stage](r)
	}
	r.summarize()
	return r.Move
}

// GuardedStep returns the step whose traffic a release's candidate has, and whether it is under guard.
func GuardedStep(release *v1alpha1.GrayRelease) (step int32, guarded bool) {
	if release.Status.Stage == v1alpha1.StageObserving {
		return release.Status.Step, true
	}
	return release.Status.Step - 1, stepping(release.Status.Stage)
}

// Share returns the part of the traffic, from 0 to 1, that a guarded release has or is moving to.
func Share(release *v1alpha1.GrayRelease) float64 {
	step, _ := GuardedStep(release)
	if release.Status.Stage == v1alpha1.StageShifting {
		step++
	}
	if step < 1 {
		return 0
	}
	return float64(permille(stepAt(&release.Spec.ReleasePlan, step).Weight)) / whole
}

func stepping(stage v1alpha1.Stage) bool {
	return stage == v1alpha1.StageScaling || stage == v1alpha1.StageGating || stage == v1alpha1.StageShifting || stage == v1alpha1.StageObserving
}

// interrupted handles what cuts into any part of a step.
func (r *run) interrupted() bool {
	if !stepping(r.Status.Stage) && r.Status.Stage != v1alpha1.StagePinning {
		return false
	}
	reason, message := r.obstacle()
	if reason != "" && !r.release.SideBySide() {
		r.ask(v1alpha1.Split{Mode: v1alpha1.SplitPinned})
		r.enter(v1alpha1.StageSuspending)
	}
	switch {
	case reason != "":
		r.say(reason, "%s", message)
	case !stepping(r.Status.Stage):
		return false
	case r.promotionAsked() && countReady(r.pods) > 0:
		r.promote()
	case r.Guard.Reason == v1alpha1.ReasonComparing:
		r.compare()
	case r.release.Spec.Action == v1alpha1.ActionPause && r.Status.Stage != v1alpha1.StageObserving:
		r.size()
		r.sayPaused()
	default:
		return false
	}
	return true
}

// obstacle says why the candidate can't run for now.
func (r *run) obstacle() (reason, message string) {
	if routed := r.routed(); routed.Status == metav1.ConditionFalse {
		return reasonNotRouted, "Waiting for the context's routes: " + routed.Message
	}
	if r.owner != nil && *r.owner.Spec.Replicas == 0 {
		return "ScaledToZero", "Waiting for the Deployment to have replicas"
	}
	return "", ""
}

func (r *run) enter(stage v1alpha1.Stage) {
	r.Status.Stage, r.Status.Since = stage, metav1.NewMicroTime(r.Now)
}

func (r *run) say(reason, format string, args ...any) {
	r.Status.Reason, r.Status.Message = reason, fmt.Sprintf(format, args...)
}

func (r *run) sayPaused() {
	r.say(reasonPaused, "Paused by a person; remove spec.action to go on")
}

func (r *run) reached(when time.Time) bool { return r.Waits.Over(when, 0) }

// ask sets the split, with a new serial if it differs from the last.
func (r *run) ask(split v1alpha1.Split) {
	split.Serial, split.Revision = r.Status.Serial, r.release.Spec.Candidate.Hash
	if r.release.SideBySide() {
		split.Version = r.release.Spec.Candidate.Version
	}
	if !equality.Semantic.DeepEqual(r.Status.Split, &split) {
		split.Serial++
		r.Status.Split, r.Status.Serial = &split, split.Serial
	}
}

// answer returns what the routes last said about this release, or nil.
func (r *run) answer() *v1alpha1.AppliedSplit {
	if r.Context == nil || r.Context.Status.Traffic == nil || r.Status.Split == nil {
		return nil
	}
	return find(r.Context.Status.Traffic.Splits, func(s *v1alpha1.AppliedSplit) bool { return s.Release == r.release.Name })
}

// applied is answer, if the routes follow the latest split.
func (r *run) applied() *v1alpha1.AppliedSplit {
	if answer := r.answer(); answer != nil && answer.Serial == r.Status.Split.Serial {
		return answer
	}
	return nil
}

// current reports whether the Deployment is held for this very release.
func (r *run) current() bool {
	h := holdOf(r.owner)
	return h != nil && h.releaseName(r.owner) == r.release.Name
}

func (r *run) finish() {
	r.Status.Split, r.Status.Replicas = nil, 0
	r.enter(v1alpha1.StageDone)
}

// summarize derives the fields that only repeat others.
func (r *run) summarize() {
	s := &r.Status
	released := metav1.Condition{
		Type: v1alpha1.ConditionReleased, Status: metav1.ConditionFalse, Reason: s.Reason, Message: Trace(r.release).Cite(s.Message),
		ObservedGeneration: r.release.Generation, LastTransitionTime: metav1.NewTime(r.Now),
	}
	switch {
	case s.Phase == v1alpha1.PhasePromoted:
		released.Status = metav1.ConditionTrue
	case ended(s.Phase):
	case s.Reason == reasonPaused || s.Reason == reasonAwaitingApproval:
		s.Phase, released.Status = v1alpha1.PhasePaused, metav1.ConditionUnknown
	default:
		s.Phase, released.Status = v1alpha1.PhaseProgressing, metav1.ConditionUnknown
	}
	meta.SetStatusCondition(&s.Conditions, released)

	s.Weight = ""
	if answer := r.answer(); answer != nil && s.Split.Mode != v1alpha1.SplitWithdrawn {
		s.Weight = v1alpha1.FormatPermille(answer.Permille)
	}
}

func ended(phase v1alpha1.Phase) bool {
	return phase != "" && phase != v1alpha1.PhaseProgressing && phase != v1alpha1.PhasePaused
}
