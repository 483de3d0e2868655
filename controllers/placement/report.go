package placement

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mismatch"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/internal/status"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/units"
)

const (
	// patience is how long a pod may wait for the scheduler's first word before that is worth reporting.
	patience = 10 * time.Second
	// maxCause keeps a message within what a condition holds.
	maxCause = 2048
)

// finding is one way in which a context's pods fall short.
type finding struct {
	reason, message string
	trace           tracing.Parent
}

// report returns the context's status, and when it will change by the passing of time alone.
func (f *facts) report(now time.Time) (status.Report, time.Duration) {
	counts := &v1alpha1.PlacementStatus{Pods: f.total(), Unplaced: int32(len(f.waiting)), LiveRevisions: f.live}
	report := status.Report{Fields: func(s *v1alpha1.SchedulingContextStatus) { s.Placement = counts }}
	if f.gap != nil {
		report.Conditions = []metav1.Condition{
			status.False(v1alpha1.ConditionResolved, f.gap.Reason, f.gap.Message),
			status.Unknown(v1alpha1.ConditionConstraintsMet, "NotResolved", "New pods wait until the context is resolved"),
		}
		return report, 0
	}

	f.countFailures(counts)
	var mismatched []finding
	mismatched, counts.Mismatched = f.mismatched()
	unanswered, recheckIn := f.unanswered(now)
	met := status.True(v1alpha1.ConditionConstraintsMet, "PodsMatch", "Every placed pod matches the constraints")
	if findings := slices.Concat(f.refused(), f.unschedulable(), f.strayDaemons(), unanswered, mismatched); len(findings) > 0 {
		messages := make([]string, len(findings))
		for i, found := range findings {
			messages[i] = strings.TrimSuffix(found.message, ".")
		}
		met = status.False(v1alpha1.ConditionConstraintsMet, findings[0].reason, strings.Join(messages, ". "))
		report.Trace = findings[0].trace
	}
	report.Conditions = []metav1.Condition{status.True(v1alpha1.ConditionResolved, "Resolved", "Everything that the context names exists and compiles"), met}
	return report, recheckIn
}

func (f *facts) total() int32 { return int32(len(f.placed) + len(f.waiting)) }

// countFailures says which constraints the pods fail, be they running, waiting or refused.
func (f *facts) countFailures(counts *v1alpha1.PlacementStatus) {
	refusals := f.refusals
	if f.heldBack != nil {
		refusals = append(slices.Clip(refusals), *f.heldBack)
	}
	tally := mismatch.NewTally(f.sc.Name, f.resolved.Constraints, f.namer)
	for _, pod := range f.placed {
		tally.Placed(pod, f.nodeLabels)
	}
	for _, pod := range f.waiting {
		var nodes []corev1.Node
		if schedulerVerdict(pod) != nil {
			nodes = f.nodes
		}
		tally.Waiting(pod, nodes)
	}
	for _, refused := range refusals {
		tally.Refused(refused)
		counts.Refused += refused.Pods
	}
	counts.Failing, counts.Failures = tally.Result()
}

func (f *facts) refused() []finding {
	if len(f.refusals) == 0 {
		return nil
	}
	first := f.refusals[0]
	return []finding{{
		reason:  "PodsRefused",
		message: fmt.Sprintf("The pods of %s are refused: %s", strings.Replace(first.Controller, "/", " ", 1), cut(first.Cause)),
		trace:   first.Trace,
	}}
}

// stuck returns the pods that the scheduler has failed to place.
func (f *facts) stuck() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(f.waiting), func(pod *corev1.Pod) bool { return schedulerVerdict(pod) == nil })
}

func (f *facts) unschedulable() []finding {
	pods := f.stuck()
	if len(pods) == 0 {
		return nil
	}
	first := pods[0]
	findings := []finding{{
		reason:  "Unschedulable",
		message: fmt.Sprintf("%d of %d pods can't be placed, such as %s: %s", len(pods), f.total(), first.Name, cut(schedulerVerdict(first).Message)),
		trace:   tracing.Of(first),
	}}
	digest := podspec.AffinityOf(f.resolved).Digest()
	for _, pod := range pods {
		if copied := pod.Annotations[v1alpha1.AnnotationAffinity]; copied != "" && copied != digest && !replaceable(pod) {
			return append(findings, finding{message: fmt.Sprintf("Pod %s has the node affinity of older constraints; create it again to drop that", pod.Name)})
		}
	}
	return findings
}

// unanswered finds the pods that no scheduler has looked at.
func (f *facts) unanswered(now time.Time) (findings []finding, recheckIn time.Duration) {
	var overdue []*corev1.Pod
	for _, pod := range f.waiting {
		switch {
		case schedulerVerdict(pod) != nil || len(pod.Spec.SchedulingGates) > 0:
		case now.Sub(pod.CreationTimestamp.Time) < patience:
			recheckIn = patience
		default:
			overdue = append(overdue, pod)
		}
	}
	if len(overdue) == 0 {
		return nil, recheckIn
	}
	first := overdue[0]
	return []finding{{
		reason:  "WaitingForScheduler",
		message: fmt.Sprintf("%d of %d pods have had no answer from the scheduler %s, such as %s", len(overdue), f.total(), first.Spec.SchedulerName, first.Name),
		trace:   tracing.Of(first),
	}}, recheckIn
}

func (f *facts) mismatched() (findings []finding, count int32) {
	var example string
	for _, pod := range f.placed {
		if cause := f.mismatch(pod); cause != "" {
			if count++; count == 1 {
				example = pod.Name + cause
			}
		}
	}
	if count == 0 {
		return nil, 0
	}
	return []finding{{reason: "PodsMismatched", message: fmt.Sprintf("%d of %d pods keep running but no longer match, such as %s", count, f.total(), cut(example))}}, count
}

func (f *facts) mismatch(pod *corev1.Pod) string {
	if failed := f.resolved.Constraints.Pod.FirstFailed(pod.Labels); failed != nil {
		return ": " + failed.Explain(pod.Labels)
	}
	node, exists := f.nodeLabels[pod.Spec.NodeName]
	if !exists {
		return ""
	}
	if failed := f.resolved.Constraints.Required.FirstFailed(node); failed != nil {
		return fmt.Sprintf(" on node %s: %s", pod.Spec.NodeName, failed.Explain(node))
	}
	if table := f.resolved.Units; table != nil && table.OfNode(node) == units.None {
		return fmt.Sprintf(" on node %s, which is in no unit of UnitMap %q", pod.Spec.NodeName, f.sc.UnitMapName())
	}
	return ""
}

// schedulerVerdict returns the condition in which the scheduler says why it didn't place a pod, or nil.
func schedulerVerdict(pod *corev1.Pod) *corev1.PodCondition {
	for i, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse && condition.Reason != corev1.PodReasonSchedulingGated {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

func cut(text string) string {
	if len(text) > maxCause {
		return strings.ToValidUTF8(text[:maxCause], "") + "…"
	}
	return text
}
