package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/tracing"
)

func (f Facts) release() []Finding {
	released, r := f.condition(v1alpha1.ConditionReleased), f.Release
	switch {
	case r == nil || r.Status.Phase == "":
	// A release that ended badly is history once the Deployment has moved on.
	case r.SideBySide() && (r.Status.Stage != v1alpha1.StageDone || r.Status.Phase == v1alpha1.PhaseRefused),
		!r.SideBySide() && released.Status != metav1.ConditionTrue && released.Reason == r.Status.Reason:
		return []Finding{f.ofRelease(r)}
	}
	if released.Status == "" || released.Status == metav1.ConditionTrue {
		return nil
	}
	deployment := "deployment/" + f.Context.DeploymentName()
	found := of(released, Error, tracing.LayerRelease, "The Deployment's template can't be released")
	switch released.Reason {
	case "DeploymentNotFound":
		found.Severity, found.Summary = Warning, "There is no Deployment to release"
		found.Fixes = []Fix{f.fix("If it exists, see the edits that it needs", "usc", "init", deployment), f.edit("Name another in spec.release.deployment")}
	case "RecreateStrategy":
		found.Fixes = []Fix{f.fix("Use rolling updates", "patch", deployment, "--type=merge", "-p", `{"spec":{"strategy":{"type":"RollingUpdate"}}}`)}
	case "DeploymentPaused":
		found.Severity, found.Summary = Warning, "A new template waits, as a person has paused the Deployment"
		found.Fixes = []Fix{f.fix("Start the release", "rollout", "resume", deployment)}
	case "LeftPaused":
		found.Fixes = []Fix{{Text: "Resume the Deployment, to roll the template out without steps"}, f.edit("Put spec.release back")}
	case "ReleaseDeleted":
		found.Fixes = []Fix{f.fix("Give the Deployment its stable template again, or a new one", "edit", deployment)}
	default:
		if released.Status == metav1.ConditionUnknown {
			found.Severity, found.Summary = Info, "A release is under way"
		}
	}
	return []Finding{found}
}

// Version names a revision for people.
func Version(revision *v1alpha1.Revision) string {
	if revision == nil {
		return ""
	}
	return cmp.Or(revision.Version, revision.Hash)
}

func (f Facts) ofRelease(r *v1alpha1.GrayRelease) Finding {
	subject, s := "The release of "+Version(&r.Spec.Candidate), r.Status
	found := Finding{Severity: Warning, Layer: tracing.LayerRelease, Reason: s.Reason, Detail: s.Message, Source: "GrayRelease/" + r.Name, TraceID: rollout.Trace(r).ID()}
	abort := f.steer("To give the version up, roll it back", "abort")
	switch {
	case s.Phase == v1alpha1.PhaseRefused:
		found.Severity, found.Summary = Error, subject+" is refused"
		f.addRefusal(&found, r)
	case s.Phase == v1alpha1.PhaseRolledBack:
		if found.Summary = subject + " was rolled back"; s.Reason != "Aborted" {
			found.Severity = Error
		}
		found.Fixes = []Fix{{Text: "Remove the candidate's pods"}}
		if !r.SideBySide() {
			found.Fixes = []Fix{f.undo(), f.steer("If the cause lay elsewhere, release it again", "retry")}
		}
	case s.Reason == "HandOverStalled":
		found.Severity, found.Summary = Error, subject+" can't replace the last old pods"
		found.Fixes = []Fix{{Text: "Mend or delete the pod that the message names"}, f.undo()}
	case s.Reason == "AwaitingApproval":
		found.Summary = fmt.Sprintf("%s waits for approval of step %d", subject, s.Step)
		found.Fixes = []Fix{f.approve("Let it go on"), abort}
	case s.Reason == "Paused":
		found.Summary, found.Fixes = subject+" is paused", []Fix{f.steer("Let it go on", "resume"), abort}
	case s.Reason == string(v1alpha1.VerdictNotEnoughData):
		found.Summary, found.Fixes = subject+" waits for evidence", []Fix{f.approve("Send it calls, or go on without the guard's verdict"), abort}
	case s.Reason == v1alpha1.ReasonComparing:
		found.Summary, found.Fixes = subject+" has errors, which may be its own or a shared outage", []Fix{abort}
	case s.Reason == "ShortOfCapacity" || s.Reason == "NotRouted" || s.Reason == "NotResolved" || s.Reason == "ScaledToZero" || s.Reason == "NoStablePods":
		found.Summary, found.Fixes = subject+" can't go on", []Fix{abort}
	default:
		found.Severity, found.Summary = Info, fmt.Sprintf("%s is %s", subject, s.Phase)
	}
	return found
}

// steer names the release, so that a command that is pasted late touches no newer one.
func (f Facts) steer(text, verb string, flags ...string) Fix {
	return f.fix(text, append([]string{"usc", verb, "grayrelease/" + f.Release.Name}, flags...)...)
}

func (f Facts) approve(text string) Fix {
	return f.steer(text, "approve", fmt.Sprintf("--step=%d", f.Release.Status.Step))
}

func (f Facts) undo() Fix {
	return f.steer("Apply a corrected template, or put the stable one back (under GitOps, revert the commit)", "undo")
}

func (f Facts) addRefusal(found *Finding, r *v1alpha1.GrayRelease) {
	found.Fixes = []Fix{f.edit("Correct spec.release")}
	if r.SideBySide() || r.Spec.Candidate.Template == nil {
		found.Fixes = []Fix{{Text: "Create a corrected GrayRelease"}}
		if r.SideBySide() {
			found.Fixes = append(found.Fixes, f.fix("To give the version up, delete this one", "delete", "grayrelease", r.Name))
		}
		return
	}
	if r.Status.Reason != rollout.ReasonConstraintFailed {
		return
	}
	found.Fixes = []Fix{f.undo()}
	var template metav1.PartialObjectMetadata
	if json.Unmarshal(r.Spec.Candidate.Template.Raw, &template) != nil {
		return
	}
	for _, s := range f.Constraints() {
		if !s.OnPod || s.Matches(template.Labels) {
			continue
		}
		offending := v1alpha1.OffendingValue{Workload: "Deployment/" + r.Spec.Deployment}
		if value, present := s.Value(template.Labels); present {
			offending.Value = &value
		}
		found.Constraint, found.Source, found.Field, found.Values = s.String(), s.Source, s.Field, []v1alpha1.OffendingValue{offending}
		found.Detail += ". The stable version keeps serving, and the release starts by itself once the context allows it"
		found.Fixes = []Fix{s.Allow(offending.Value), f.undo()}
		return
	}
}

// Step puts a step in words, as in "25% in east for 5m0s until approved".
func Step(step v1alpha1.Step) string {
	text := strings.TrimSuffix(string(step.Weight), "%") + "%"
	if step.Mirror != "" {
		text += " with a mirror"
	}
	if len(step.Units) > 0 {
		text += " in " + strings.Join(step.Units, ", ")
	}
	if step.Gate != nil {
		text += " after a gate"
	}
	if step.Duration != nil {
		text += " for " + step.Duration.Duration.String()
	}
	if step.Approval {
		text += " until approved"
	}
	return text
}
