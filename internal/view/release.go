package view

import (
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// ReleaseLine is a release's line in a list.
type ReleaseLine struct {
	Name string `json:"name"`
	// Candidate and Stable are biz-versions, or else template hashes.
	Candidate string         `json:"candidate"`
	Stable    string         `json:"stable,omitempty"`
	Phase     v1alpha1.Phase `json:"phase"`
	Stage     v1alpha1.Stage `json:"stage"`
	Reason    string         `json:"reason,omitempty"`
	Message   string         `json:"message,omitempty"`
	// Step is counted from 1, up to StepCount.
	Step      int32     `json:"step"`
	StepCount int       `json:"stepCount"`
	Weight    string    `json:"weight,omitempty"`
	Started   time.Time `json:"started"`
	// Since is when the stage began.
	Since   time.Time `json:"since,omitzero"`
	TraceID string    `json:"traceId,omitempty"`
}

// Release is a release with its steps and what the guard has seen.
type Release struct {
	ReleaseLine
	Steps    []Step                `json:"steps"`
	Evidence *v1alpha1.Evidence    `json:"evidence,omitempty"`
	Curve    []v1alpha1.CurvePoint `json:"curve,omitempty"`
}

// StepState is what became of a step.
type StepState string

// The states of a step. The release ended at a Stopped step, and without ever taking a Skipped one.
const (
	StepPassed   StepState = "Passed"
	StepCurrent  StepState = "Current"
	StepUpcoming StepState = "Upcoming"
	StepStopped  StepState = "Stopped"
	StepSkipped  StepState = "Skipped"
)

// Step is one step of a release.
type Step struct {
	State    StepState `json:"state"`
	Permille int32     `json:"permille"`
	// Seconds is the least time that it lasts.
	Seconds  float64  `json:"seconds,omitempty"`
	Approval bool     `json:"approval,omitempty"`
	Gate     bool     `json:"gate,omitempty"`
	Mirror   bool     `json:"mirror,omitempty"`
	Units    []string `json:"units,omitempty"`
	// Passed says when and why it ended.
	Passed *v1alpha1.PassedStep `json:"passed,omitempty"`
}

// OfRelease draws a release.
func OfRelease(release *v1alpha1.GrayRelease) Release {
	picture := Release{ReleaseLine: releaseLine(release), Evidence: release.Status.Evidence, Curve: release.Status.Curve}
	for i, step := range rollout.Steps(&release.Spec.ReleasePlan) {
		drawn := Step{Approval: step.Approval, Gate: step.Gate != nil, Mirror: step.Mirror != "", Units: step.Units}
		drawn.Permille, _ = step.Weight.Permille() // Admission has checked it.
		if step.Duration != nil {
			drawn.Seconds = step.Duration.Seconds()
		}
		drawn.State, drawn.Passed = stepState(&release.Status, int32(i+1))
		picture.Steps = append(picture.Steps, drawn)
	}
	return picture
}

func stepState(status *v1alpha1.GrayReleaseStatus, step int32) (StepState, *v1alpha1.PassedStep) {
	for i := range status.Passed {
		if status.Passed[i].Step == step {
			return StepPassed, &status.Passed[i]
		}
	}
	promoted := status.Phase == v1alpha1.PhasePromoted || status.Stage == v1alpha1.StageHandingOver
	switch {
	case promoted || step < status.Step:
		return StepSkipped, nil
	case running(status.Phase) && step == status.Step:
		return StepCurrent, nil
	case running(status.Phase):
		return StepUpcoming, nil
	case step == status.Step:
		return StepStopped, nil
	default:
		return StepSkipped, nil
	}
}

func running(phase v1alpha1.Phase) bool {
	return phase == v1alpha1.PhaseProgressing || phase == v1alpha1.PhasePaused
}

func releaseLine(release *v1alpha1.GrayRelease) ReleaseLine {
	status := &release.Status
	return ReleaseLine{
		Name: release.Name, Candidate: explain.Version(&release.Spec.Candidate), Stable: explain.Version(release.Spec.Stable),
		Phase: status.Phase, Stage: status.Stage, Reason: status.Reason, Message: status.Message,
		Step: status.Step, StepCount: len(rollout.Steps(&release.Spec.ReleasePlan)), Weight: status.Weight,
		Started: release.CreationTimestamp.Time, Since: status.Since.Time, TraceID: rollout.Trace(release).ID(),
	}
}
