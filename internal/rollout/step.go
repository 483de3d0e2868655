package rollout

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// CurrentStep returns the step that a release with the given status is at.
func CurrentStep(plan *v1alpha1.ReleasePlan, status *v1alpha1.GrayReleaseStatus) v1alpha1.Step {
	return stepAt(plan, status.Step)
}

func stepAt(plan *v1alpha1.ReleasePlan, number int32) v1alpha1.Step {
	steps := Steps(plan)
	return steps[min(max(1, int(number)), len(steps))-1]
}

func (r *run) step() v1alpha1.Step { return CurrentStep(&r.release.Spec.ReleasePlan, &r.Status) }

func (r *run) stepCount() int32 { return int32(len(Steps(&r.release.Spec.ReleasePlan))) }

func (r *run) sayOfStep(reason, format string, args ...any) {
	r.say(reason, "Step %d of %d: %s", r.Status.Step, r.stepCount(), fmt.Sprintf(format, args...))
}

func (r *run) startStep(step int32) {
	r.Status.Step = step
	r.enter(v1alpha1.StageScaling)
	r.sayOfStep(reasonScaling, "sizing the candidate")
}

func (r *run) scale() {
	r.size()
	switch {
	case !r.allReady():
		r.sayNotReady()
	case r.step().Gate != nil:
		r.enter(v1alpha1.StageGating)
		r.sayOfStep("Gating", "starting the gate")
	default:
		r.open()
	}
}

func (r *run) gate() {
	r.size()
	if r.Gate.Verdict == v1alpha1.VerdictPass {
		r.open()
	} else if r.Gate.Reason != "" {
		r.sayOfStep(r.Gate.Reason, "%s", r.Gate.Message)
	}
}

func (r *run) askShare() {
	step := r.step()
	r.ask(v1alpha1.Split{Mode: v1alpha1.SplitOpen, Permille: permille(step.Weight), MirrorPermille: permille(step.Mirror), Units: step.Units})
}

// compare gives stable half the traffic, for the guard to tell a fault from a shared outage.
func (r *run) compare() {
	r.size()
	halved := *r.Status.Split
	halved.Permille = min(halved.Permille, whole/2)
	r.ask(halved)
	r.sayOfStep(r.Guard.Reason, "%s", r.Guard.Message)
}

func (r *run) open() {
	r.askShare()
	r.enter(v1alpha1.StageShifting)
	r.sayOfStep("Shifting", "moving %s to the candidate", describe(r.step()))
}

func (r *run) shift() {
	r.size()
	r.askShare() // A comparison may have halved it.
	if r.hasShare() {
		r.enter(v1alpha1.StageObserving)
		r.sayObserving()
	}
}

// hasShare reports whether the candidate has the step's traffic, or all of it that it is ever going
// to be sized for. If not, it says why.
func (r *run) hasShare() bool {
	applied := r.applied()
	switch {
	case applied == nil:
		return false
	case countReady(r.pods) > 0 && applied.Permille >= r.Status.Split.Permille:
		return true
	case !r.allReady():
		r.sayNotReady()
		return false
	case r.release.SideBySide():
	case r.canGrow():
		return false
	case applied.Permille > 0:
		return true
	}
	r.sayOfStep("ShortOfCapacity", "the candidate's pods can carry %s, not %s, in at least one unit", v1alpha1.FormatPermille(applied.Permille), v1alpha1.FormatPermille(r.Status.Split.Permille))
	return false
}

func (r *run) observe() {
	r.size()
	r.askShare()
	approved := r.release.Spec.ApprovedStep >= r.Status.Step
	switch {
	case r.release.Spec.Action == v1alpha1.ActionPause:
		r.sayPaused()
	case !r.reached(r.stepEnd()):
		r.sayObserving()
	case r.step().Approval && !approved:
		r.sayOfStep(reasonAwaitingApproval, "the candidate has %s; set spec.approvedStep to %d to go on", describe(r.step()), r.Status.Step)
	case !r.hasShare():
	case approved || r.Guard.Verdict == v1alpha1.VerdictPass:
		r.pass(approved)
	default:
		r.sayOfStep(string(v1alpha1.VerdictNotEnoughData), "%s", r.Guard.Message)
	}
}

func (r *run) stepEnd() time.Time {
	if duration := r.step().Duration; duration != nil {
		return r.Status.Since.Add(duration.Duration)
	}
	return r.Status.Since.Time
}

func (r *run) sayObserving() {
	text := describe(r.step())
	if duration := r.step().Duration; duration != nil {
		text += " for at least " + duration.Duration.String()
	}
	r.sayOfStep("Observing", "the candidate has %s", text)
}

func (r *run) pass(approved bool) {
	r.Status.Passed = append(r.Status.Passed, v1alpha1.PassedStep{Step: r.Status.Step, Time: metav1.NewTime(r.Now), Approved: approved, Evidence: r.Guard})
	if r.Status.Step < r.stepCount() {
		r.startStep(r.Status.Step + 1)
	} else {
		r.promote()
	}
}

// describe puts a step's traffic in words.
func describe(step v1alpha1.Step) string {
	text := v1alpha1.FormatPermille(permille(step.Weight)) + " of the traffic"
	if mirror := permille(step.Mirror); mirror > 0 {
		text += " and a copy of " + v1alpha1.FormatPermille(mirror) + " of the reads"
	}
	if len(step.Units) > 0 {
		text += " in " + strings.Join(step.Units, ", ")
	}
	return text
}
