package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Stated is a compiled constraint, and where it is written.
type Stated struct {
	*constraint.Rule
	// Source is the object, as KIND/NAME, and Field the place in it.
	Source, Field string

	stated stated
}

type stated struct {
	v1alpha1.Constraint
	index      int
	generation int64
	// resource, namespace and name address the object in kubectl.
	resource, namespace, name string
}

// Constraints returns those of the context that compile, and then its profile's.
func (f Facts) Constraints() []Stated {
	sc := f.Context
	all := f.compile("SchedulingContext", stated{generation: sc.Generation, resource: "usc", namespace: sc.Namespace, name: sc.Name}, sc.Spec.Constraints)
	if p := f.Profile; p != nil {
		all = append(all, f.compile("ComputeProfile", stated{generation: p.Generation, resource: "computeprofile", name: p.Name}, p.Spec.Constraints)...)
	}
	return all
}

func (f Facts) compile(kind string, place stated, constraints []v1alpha1.Constraint) (all []Stated) {
	for i := range constraints {
		place.Constraint, place.index = constraints[i], i
		set, _ := constraint.Compile(constraints[i:i+1], f.Aliases, nil) // The Resolved condition reports a broken one.
		for _, rule := range slices.Concat(set.Required, set.Preferred, set.Pod) {
			all = append(all, Stated{Rule: rule, Source: kind + "/" + place.name, Field: fmt.Sprintf("spec.constraints[%d]", i), stated: place})
		}
	}
	return all
}

// Allow returns the fix that changes the constraint so that the values pass. A nil value is a missing label.
func (s Stated) Allow(values ...*string) Fix {
	wanted := admitting(s.stated.Constraint, values)
	text := "If the constraint is no longer wanted, remove it"
	if wanted != nil {
		words := make([]string, len(values))
		for i, value := range values {
			words[i] = strconv.Quote(*value)
		}
		text = "If " + strings.Join(words, " and ") + " should be allowed, change the constraint"
	}
	if s.stated.namespace == "" {
		text += ", for every context with this profile"
	}
	return Fix{Text: text, Command: Kubectl(s.stated.namespace, "patch", s.stated.resource, s.stated.name, "--type=json", "-p", s.stated.patch(wanted))}
}

func (f Facts) failedConstraints() (findings []Finding) {
	placement := f.Context.Status.Placement
	if placement == nil || len(placement.Failures) == 0 {
		return nil
	}
	constraints, total := f.Constraints(), placement.Pods+placement.Refused
	for _, failure := range placement.Failures {
		found := Finding{
			Severity: Warning, Layer: tracing.LayerPlacement, Reason: "PodsMismatched",
			Summary:    fmt.Sprintf("%d of %d pods (%s) fail the constraint on %s", failure.Pods, total, percent(failure.Pods, total), failure.Key),
			Detail:     "They keep running. No new pod goes to such a node, and no new revision with such a label is admitted",
			Constraint: failure.Constraint, Source: failure.Source, Field: failure.Field, Pods: failure.Pods, Values: failure.Values,
		}
		// The status may be behind the spec.
		at := slices.IndexFunc(constraints, func(s Stated) bool {
			return s.Source == failure.Source && s.Field == failure.Field && s.String() == failure.Constraint
		})
		if placement.Refused > 0 && (at < 0 || constraints[at].OnPod) {
			found.Severity, found.Reason = Error, "PodsRefused"
			found.Detail = fmt.Sprintf("Admission refuses %s that workloads want, so the service is short of capacity", Count(placement.Refused, "pod"))
			found.TraceID = citedTrace(f.condition(v1alpha1.ConditionConstraintsMet).Message)
		}
		if at >= 0 {
			found.Fixes = f.waysOut(constraints[at], failure.Values, found.Severity == Error)
		} else if kind, name, _ := strings.Cut(failure.Source, "/"); kind == "SchedulingContext" {
			found.Fixes = []Fix{f.edit("Change " + failure.Field)}
		} else {
			found.Fixes = []Fix{{Text: "Change " + failure.Field, Command: Kubectl("", "edit", strings.ToLower(kind), name)}}
		}
		findings = append(findings, found)
	}
	return findings
}

// waysOut are to change the constraint, or what fails it.
func (f Facts) waysOut(s Stated, offending []v1alpha1.OffendingValue, refused bool) []Fix {
	var values []*string
	for _, o := range offending {
		if value := o.Value; !s.MatchesValue(*orEmpty(value), value != nil) && !slices.ContainsFunc(values, func(v *string) bool { return (v == nil) == (value == nil) && *orEmpty(v) == *orEmpty(value) }) {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return nil
	}
	allow, other := s.Allow(values...), f.changeWorkload(s, offending[0].Workload, refused)
	// Dropping a constraint is the last resort.
	if admitting(s.stated.Constraint, values) == nil {
		return append(other, allow)
	}
	return append([]Fix{allow}, other...)
}

func (f Facts) changeWorkload(s Stated, workload string, refused bool) []Fix {
	kind, name, _ := strings.Cut(workload, "/")
	target, rolls := strings.ToLower(kind)+"/"+name, kind == "Deployment" || kind == "StatefulSet" || kind == "DaemonSet"
	switch {
	case !s.OnPod:
		fixes := []Fix{{Text: "If the nodes are labelled wrongly, find them and set " + s.Label, Command: Kubectl("", "get", "nodes", "-L", s.Label)}}
		if rolls {
			fixes = append(fixes, f.fix("To move the pods to nodes that match, replace them", "rollout", "restart", target))
		}
		return fixes
	case refused && kind == "Deployment" && name == f.Context.DeploymentName() && f.Release != nil:
		return []Fix{f.verb("If the version is the mistake, go back to the one before", "undo")}
	case refused && rolls:
		return []Fix{
			f.fix("If the version is the mistake, go back to the one before", "rollout", "undo", target),
			f.fix("If only its label "+s.Key+" is wrong, correct that in the pod template", "edit", target),
		}
	}
	return []Fix{f.fix("To keep the constraint, give "+workload+" a "+s.Key+" that meets it", "edit", target)}
}

func orEmpty(value *string) *string {
	if value == nil {
		return new("")
	}
	return value
}

func percent(part, whole int32) string {
	if share := float64(part) * 100 / float64(max(whole, part, 1)); share >= 1 {
		return strconv.FormatFloat(share, 'f', 0, 64) + "%"
	}
	return "under 1%"
}

// Count puts a number before a noun, as in "1 pod" and "2 pods".
func Count[N int | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
