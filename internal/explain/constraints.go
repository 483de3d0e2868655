package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Stated is a compiled constraint, and where it is written.
type Stated struct {
	*constraint.Rule
	// Source is the object, as KIND/NAME.
	Source string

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
	path := field.NewPath("spec", "constraints")
	set, _ := constraint.Compile(constraints, f.Aliases, path) // The Resolved condition reports a broken one.
	rules := slices.Concat(set.Required, set.Preferred, set.Pod)
	for i := range constraints {
		if at := slices.IndexFunc(rules, func(rule *constraint.Rule) bool { return rule.Field == path.Index(i).String() }); at >= 0 {
			place.Constraint, place.index = constraints[i], i
			all = append(all, Stated{Rule: rules[at], Source: kind + "/" + place.name, stated: place})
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
	constraints := f.Constraints()
	for _, failure := range placement.Failures {
		found := f.ofFailure(failure, placement.Pods+placement.Refused)
		// The status may be behind the spec.
		at := slices.IndexFunc(constraints, func(s Stated) bool {
			return s.Source == failure.Source && s.Field == failure.Field && s.String() == failure.Constraint
		})
		if kind, name, _ := strings.Cut(failure.Source, "/"); at >= 0 {
			found.Fixes = append(found.Fixes, f.waysOut(constraints[at], failure.Values, failure.Refused > 0)...)
		} else if kind == "SchedulingContext" {
			found.Fixes = append(found.Fixes, f.edit("Change "+failure.Field))
		} else {
			found.Fixes = append(found.Fixes, Fix{"Change " + failure.Field, Kubectl("", "edit", strings.ToLower(kind), name)})
		}
		findings = append(findings, found)
	}
	return findings
}

func (f Facts) ofFailure(failure v1alpha1.ConstraintFailure, total int32) Finding {
	found := Finding{
		Severity: Error, Layer: tracing.LayerPlacement,
		Summary:    fmt.Sprintf("%d of %d pods (%s) fail the constraint on %s", failure.Pods, total, percent(failure.Pods, total), failure.Key),
		Constraint: failure.Constraint, Source: failure.Source, Field: failure.Field, Pods: failure.Pods, Values: failure.Values,
	}
	switch message := f.condition(v1alpha1.ConditionConstraintsMet).Message; {
	case failure.Refused > 0:
		found.Reason, found.TraceID = "PodsRefused", citedTrace(message)
		found.Detail = fmt.Sprintf("Admission refuses to create %s, so the service lacks that capacity", Count(failure.Refused, "pod"))
	case failure.Unplaced > 0:
		found.Reason, found.TraceID = "Unschedulable", citedTrace(message)
		found.Detail = fmt.Sprintf("It leaves no node for %s", Count(failure.Unplaced, "pod"))
		if match := waitingPods.FindStringSubmatch(message); match != nil {
			found.Fixes = []Fix{f.explainPod(match[2])}
		}
	case failure.Scope == v1alpha1.ScopePod:
		found.Severity, found.Reason, found.Detail = Warning, "PodsMismatched", "They keep running, but a new revision with such a label is refused"
	default:
		found.Severity, found.Reason, found.Detail = Warning, "PodsMismatched", "They keep running, but no new pod goes to their nodes"
	}
	return found
}

func (f Facts) explainPod(name string) Fix {
	return f.fix("See which nodes each constraint leaves, and what to change", "usc", "explain", "pod/"+name)
}

// waysOut are to change the constraint, or what fails it.
func (f Facts) waysOut(s Stated, offending []v1alpha1.OffendingValue, refused bool) []Fix {
	var values []*string
	for _, o := range offending {
		if !s.MatchesValue(ptr.Deref(o.Value, ""), o.Value != nil) {
			values = append(values, o.Value)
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
	case refused && kind == "Deployment" && name == f.Context.DeploymentName() && f.Release != nil && !f.Release.SideBySide():
		return []Fix{f.undo()}
	// A workload that never had a pod has no version to go back to.
	case refused && rolls && slices.ContainsFunc(f.Context.Status.Placement.LiveRevisions, func(live v1alpha1.LiveRevision) bool { return live.Workload == workload }):
		return []Fix{
			f.fix("If the version is the mistake, go back to the one before", "rollout", "undo", target),
			f.fix("If only its label "+s.Key+" is wrong, correct that in the pod template", "edit", target),
		}
	}
	return []Fix{f.fix("To keep the constraint, give "+workload+" a "+s.Key+" that meets it", "edit", target)}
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
