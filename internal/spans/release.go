package spans

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/tracing"
)

var (
	stageNames = map[v1alpha1.Stage]string{
		v1alpha1.StagePending: "queue", v1alpha1.StagePinning: "pin", v1alpha1.StageScaling: "scale", v1alpha1.StageGating: "gate",
		v1alpha1.StageShifting: "shift", v1alpha1.StageObserving: "observe", v1alpha1.StageSuspending: "suspend",
		v1alpha1.StageHandingOver: "hand over", v1alpha1.StageDraining: "drain candidate",
	}
	stepStages  = map[v1alpha1.Stage]bool{v1alpha1.StageScaling: true, v1alpha1.StageGating: true, v1alpha1.StageShifting: true, v1alpha1.StageObserving: true}
	endingNames = map[v1alpha1.Phase]string{
		v1alpha1.PhasePromoted: "promote", v1alpha1.PhaseRolledBack: "roll back", v1alpha1.PhaseRefused: "refuse", v1alpha1.PhaseSuperseded: "supersede",
	}
)

// Release derives a release's stages, waits, verdicts and end, and people's commands.
func (c *Change) Release(old, release *v1alpha1.GrayRelease) {
	was := cmp.Or(old, &v1alpha1.GrayRelease{})
	s := c.about(rollout.Trace(release), release.Namespace, release.Spec.Context, "GrayRelease/"+release.Name)
	before, status := &was.Status, &release.Status
	if old == nil {
		s.begin("release", c.when(release.CreationTimestamp.Time), attributes{
			"candidate": release.Spec.Candidate.Version, "stable": cmp.Or(release.Spec.Stable, &v1alpha1.Revision{}).Version,
		})
	} else if old.Generation != release.Generation {
		s.command(&old.Spec, release)
	}

	// What is decided in the move to a new stage has that stage's precise time.
	moved := before.Stage != "" && !before.Since.Equal(&status.Since)
	decidedAt := func(coarse time.Time) time.Time {
		if moved {
			return status.Since.Time
		}
		return c.when(coarse)
	}
	if moved {
		s.stage(before, status)
	}
	for _, passed := range status.Passed[min(len(before.Passed), len(status.Passed)):] {
		facts := evidence(&passed.Evidence)
		if passed.Approved {
			facts["approved"] = "true"
		}
		s.add(step{layer: tracing.LayerRelease, name: ofStep(passed.Step, "pass"), key: instant(passed.Time.Time), start: decidedAt(passed.Time.Time), attributes: facts})
	}

	switch name, ended := endingNames[status.Phase]; {
	case ended && status.Phase != before.Phase:
		ending := step{layer: tracing.LayerRelease, name: name, start: status.Since.Time, attributes: evidence(status.Evidence)}
		if released := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReleased); released != nil {
			ending.start = decidedAt(released.LastTransitionTime.Time)
		}
		if ending.attributes["reason"] = status.Reason; status.Phase != v1alpha1.PhasePromoted {
			ending.refusal = status.Message
		}
		s.add(ending)
	case !ended && !moved && before.Stage != "" && status.Reason != before.Reason:
		s.add(step{layer: tracing.LayerRelease, name: "wait", key: instant(status.Since.Time) + status.Reason, start: c.Now, attributes: attributes{"reason": status.Reason, "message": status.Message}})
	}
}

// stage adds the stage that a release has just left.
func (s subject) stage(before, status *v1alpha1.GrayReleaseStatus) {
	name, named := stageNames[before.Stage]
	if !named {
		return
	}
	stage := step{
		layer: tracing.LayerRelease, name: name, measured: name, key: instant(before.Since.Time), start: before.Since.Time, end: status.Since.Time,
		attributes: attributes{"message": before.Message, "weight": cmp.Or(status.Weight, before.Weight)},
	}
	if stepStages[before.Stage] {
		stage.name = ofStep(before.Step, name)
	}
	if status.Phase == v1alpha1.PhaseRolledBack && before.Phase != status.Phase {
		stage.refusal = status.Message
	}
	s.add(stage)
}

func (s subject) command(old *v1alpha1.GrayReleaseSpec, release *v1alpha1.GrayRelease) {
	command := step{layer: tracing.LayerCause, key: number(release.Generation), start: s.Now}
	if release.Spec.ApprovedStep > old.ApprovedStep {
		command.name = "approve"
		command.attributes = attributes{"step": number(release.Spec.ApprovedStep)}
		s.add(command)
	}
	if release.Spec.Action != old.Action {
		command.name, command.attributes = "ask to "+strings.ToLower(string(cmp.Or(release.Spec.Action, "resume"))), nil
		s.add(command)
	}
}

func ofStep(step int32, name string) string { return fmt.Sprintf("step %d: %s", step, name) }

func evidence(e *v1alpha1.Evidence) attributes {
	if e == nil {
		return attributes{}
	}
	calls := func(counts v1alpha1.CallCounts) string {
		if counts.Requests == 0 {
			return ""
		}
		return fmt.Sprintf("%d of %d calls failed", counts.Errors, counts.Requests)
	}
	return attributes{"verdict": string(e.Verdict), "evidence": e.Message, "candidate": calls(e.Candidate), "stable": calls(e.Stable)}
}
