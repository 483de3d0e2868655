// Package explain says what is wrong with a context, and how to put it right. The dashboard and
// kubectl usc both show its findings.
package explain

import (
	"cmp"
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Severity says how soon a person should look.
type Severity string

// The severities.
const (
	// Error means that pods, calls or a version are being refused.
	Error Severity = "error"
	// Warning means that the service works, and something waits for a person.
	Warning Severity = "warning"
	// Info is a change under way, or a state that somebody chose.
	Info Severity = "info"
)

// Rank orders severities, with 0 for the worst.
func (s Severity) Rank() int { return slices.Index([]Severity{Error, Warning, Info}, s) }

// Finding is one thing that a person should know about a context.
type Finding struct {
	Severity Severity      `json:"severity"`
	Layer    tracing.Layer `json:"layer"`
	// Namespace and Context are empty for a finding about a UnitMap alone.
	Namespace string `json:"namespace,omitempty"`
	Context   string `json:"context,omitempty"`
	// Reason is one CamelCase word, for programs.
	Reason string `json:"reason"`
	// Summary is one line, and Detail the cause in the words of whoever found it.
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`

	// Constraint is the one that fails. Source states it, as KIND/NAME, at Field.
	Constraint string `json:"constraint,omitempty"`
	Source     string `json:"source,omitempty"`
	Field      string `json:"field,omitempty"`
	// Pods counts the pods that are affected, where that is known.
	Pods int32 `json:"pods,omitempty"`
	// Values are the label values that fail the constraint.
	Values []v1alpha1.OffendingValue `json:"values,omitempty"`

	// Fixes are alternatives, with the likeliest first.
	Fixes   []Fix  `json:"fixes,omitempty"`
	TraceID string `json:"traceId,omitempty"`
}

// Fix is one way out.
type Fix struct {
	Text string `json:"text"`
	// Command is one kubectl command, quoted for a POSIX shell. It is empty where only a person can write it.
	Command string `json:"command,omitempty"`
}

// Facts is what findings are made from. Only Context is required.
type Facts struct {
	Context *v1alpha1.SchedulingContext
	// Release is the one that the context's status.release names.
	Release *v1alpha1.GrayRelease
	UnitMap *v1alpha1.UnitMap
	// Profile is needed only to offer a patch for one of its own constraints.
	Profile *v1alpha1.ComputeProfile
	Aliases constraint.Aliases
}

// Context returns the findings about a context, worst first.
func Context(f Facts) []Finding {
	failed, release := f.failedConstraints(), f.release()
	unplaced := f.unplaced(failed)
	// The status counts a refused release's pods too, which cost no capacity.
	for _, refusal := range release {
		failed = slices.DeleteFunc(failed, func(found Finding) bool {
			return found.Source == refusal.Source && found.Field == refusal.Field && len(found.Values) == 1 && found.Values[0].Workload == refusal.Values[0].Workload
		})
	}
	findings := slices.Concat(f.unresolved(), failed, unplaced, f.traffic(), f.units(), release, f.unobserved())
	for i := range findings {
		found := &findings[i]
		found.Namespace, found.Context = f.Context.Namespace, f.Context.Name
		found.TraceID = cmp.Or(found.TraceID, tracing.OfGeneration(f.Context).ID())
	}
	Sort(findings)
	return findings
}

// Sort puts the worst findings first, and among those the ones that affect the most pods.
func Sort(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity.Rank(), b.Severity.Rank()), cmp.Compare(b.Pods, a.Pods))
	})
}

// NeedsAttention reports whether a finding asks something of a person.
func (f Finding) NeedsAttention() bool { return f.Severity != Info }

// All returns what needs attention in many contexts, worst first. What holds for a whole UnitMap is said once.
func All(contexts []Facts) (findings []Finding) {
	named := map[string]bool{}
	for _, f := range contexts {
		findings = append(findings, slices.DeleteFunc(Context(f), func(found Finding) bool {
			return found.Layer == tracing.LayerUnits && found.Source == "UnitMap/"+f.Context.UnitMapName()
		})...)
		if f.UnitMap != nil && !named[f.UnitMap.Name] {
			named[f.UnitMap.Name] = true
			findings = append(findings, UnitMap(f.UnitMap)...)
		}
	}
	findings = slices.DeleteFunc(findings, func(found Finding) bool { return !found.NeedsAttention() })
	Sort(findings)
	return findings
}
