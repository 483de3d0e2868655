// Package podspec says what a resolved context adds to a pod's spec.
package podspec

import (
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/units"
)

// Affinity is what native node affinity can say of a context, so that cluster autoscalers see it.
// Every node that the context allows meets all of its requirements.
type Affinity []corev1.NodeSelectorRequirement

// AffinityOf returns the affinity of a context.
func AffinityOf(resolved *resolve.Resolved) Affinity {
	var affinity Affinity
	for _, rule := range resolved.Constraints.Required {
		requirement, expressible := rule.Native()
		if !expressible {
			// A pattern or a negative bound at least needs the label.
			requirement = corev1.NodeSelectorRequirement{Key: rule.Label, Operator: corev1.NodeSelectorOpExists}
		}
		affinity = append(affinity, requirement)
	}
	if resolved.Units == nil {
		return affinity
	}
	return slices.Concat(affinity,
		openUnits(resolved.Units, corev1.LabelTopologyRegion, func(unit units.Unit) string { return unit.Region }),
		openUnits(resolved.Units, corev1.LabelTopologyZone, func(unit units.Unit) string { return unit.Zone }),
	)
}

// openUnits limits one label to the units that take new pods, if all of them name it.
func openUnits(table *units.Table, label string, valueOf func(units.Unit) string) Affinity {
	var values []string
	for _, unit := range table.Units {
		if unit.Share > 0 {
			values = append(values, valueOf(unit))
		}
	}
	if len(values) == 0 || slices.Contains(values, "") {
		return nil
	}
	slices.Sort(values)
	return Affinity{{Key: label, Operator: corev1.NodeSelectorOpIn, Values: slices.Compact(values)}}
}

// Digest identifies the affinity, whatever its order. It is empty for an empty one.
func (a Affinity) Digest() string {
	if len(a) == 0 {
		return ""
	}
	lines := make([]string, len(a))
	for i, requirement := range a {
		lines[i] = fmt.Sprintf("%s %s %q", requirement.Key, requirement.Operator, requirement.Values)
	}
	slices.Sort(lines)
	sum := sha256.Sum256(fmt.Append(nil, slices.Compact(lines)))
	return fmt.Sprintf("%x", sum[:8])
}

// AddTo narrows a pod's own required node affinity by a.
func (a Affinity) AddTo(spec *corev1.PodSpec) {
	if len(a) == 0 {
		return
	}
	selector := orNew(&orNew(&orNew(&spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	own := len(selector.NodeSelectorTerms) > 0
	if !own {
		selector.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range selector.NodeSelectorTerms {
		term := &selector.NodeSelectorTerms[i]
		if own && len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			continue // An empty term matches no node, and must go on doing so.
		}
		for _, wanted := range a {
			if !slices.ContainsFunc(term.MatchExpressions, func(has corev1.NodeSelectorRequirement) bool {
				return has.Key == wanted.Key && has.Operator == wanted.Operator && slices.Equal(has.Values, wanted.Values)
			}) {
				term.MatchExpressions = append(term.MatchExpressions, wanted)
			}
		}
	}
}

func orNew[T any](pointer **T) *T {
	if *pointer == nil {
		*pointer = new(T)
	}
	return *pointer
}
