package istio

import (
	"fmt"
	"slices"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// A caller uses one DestinationRule for a host: the closest fit in its own namespace, else in the
// Service's, else in the root namespace. Rules merge only for the same host, namespace and exportTo.

// policies is the rules of others that USC's own must merge with, or repeat because they would hide them.
type policies struct {
	// local is the closest fit in the Service's namespace, and meshWide that in the root namespace.
	local, meshWide *istio.DestinationRule
}

func (s *State) policies() policies {
	closest := func(namespace string) (best *istio.DestinationRule) {
		for _, rule := range s.rules {
			if rule.Namespace == namespace && rule.Spec.WorkloadSelector == nil && (best == nil || s.ruleReach(rule) > s.ruleReach(best)) {
				best = rule
			}
		}
		return best
	}
	return policies{local: closest(s.owner.Namespace), meshWide: closest(s.mesh.RootNamespace)}
}

func (p policies) needsOutsideRule() bool { return p.local != nil && restricted(p.local.Spec.ExportTo) }

func (s *State) ruleReach(rule *istio.DestinationRule) int {
	return s.reach(rule.Spec.Host, rule.Namespace)
}

func (s *State) exact(rule *istio.DestinationRule) bool { return s.ruleReach(rule) == len(s.host) }

// hidingRule finds the rule that keeps the subsets from the most callers.
func (s *State) hidingRule() *mesh.Conflict {
	hidden := func(rule *istio.DestinationRule, hold plan.Hold, edit string) *mesh.Conflict {
		return &mesh.Conflict{Reason: "HiddenByDestinationRule", Hold: hold,
			Message: fmt.Sprintf("DestinationRule %s would hide USC's subsets of %s from some callers. %s", name(rule), s.host, edit)}
	}
	p := s.policies()
	for _, rule := range s.rules {
		if edit := s.editToMerge(rule, p); edit != "" {
			return hidden(rule, plan.NoSubsets, edit)
		}
	}
	for _, rule := range s.rules {
		if s.hidesFromItsNamespace(rule) && s.exact(rule) {
			return hidden(rule, plan.NothingNew, fmt.Sprintf("Move it to the namespace %s, or delete it", s.owner.Namespace))
		} else if s.hidesFromItsNamespace(rule) {
			return hidden(rule, plan.NothingNew, fmt.Sprintf("Narrow its spec.host, or move it to the namespace %s", s.mesh.RootNamespace))
		}
	}
	return nil
}

func (s *State) inCallersNamespace(rule *istio.DestinationRule) bool {
	return rule.Namespace != s.owner.Namespace && rule.Namespace != s.mesh.RootNamespace
}

func (s *State) hidesFromItsNamespace(rule *istio.DestinationRule) bool {
	exportTo := rule.Spec.ExportTo
	return s.inCallersNamespace(rule) &&
		(rule.Spec.WorkloadSelector != nil || !restricted(exportTo) || slices.Contains(exportTo, ".") || slices.Contains(exportTo, rule.Namespace))
}

// blindNamespaces returns the namespaces whose callers can't see the subsets. They get a plain route,
// so that one team's rule doesn't take units and releases from everybody's calls.
func (s *State) blindNamespaces() []string {
	var namespaces []string
	for _, rule := range s.rules {
		if s.hidesFromItsNamespace(rule) {
			namespaces = append(namespaces, rule.Namespace)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

// editToMerge is for the rules of the Service's namespace and the root namespace.
func (s *State) editToMerge(rule *istio.DestinationRule, p policies) string {
	exportTo := rule.Spec.ExportTo
	switch {
	case s.inCallersNamespace(rule):
		return ""
	case rule.Spec.WorkloadSelector != nil:
		return "Remove its spec.workloadSelector"
	case rule.Namespace == s.mesh.RootNamespace && restricted(exportTo):
		return "Remove its spec.exportTo"
	case rule.Namespace != s.owner.Namespace || rule == p.local:
		return ""
	case s.ruleReach(rule) == s.ruleReach(p.local):
		if slices.Equal(slices.Sorted(slices.Values(exportTo)), slices.Sorted(slices.Values(p.local.Spec.ExportTo))) {
			return ""
		}
		return fmt.Sprintf("Set its spec.exportTo to %q, as in %s", p.local.Spec.ExportTo, name(p.local))
	case p.needsOutsideRule():
		return fmt.Sprintf("Narrow its spec.host, or remove spec.exportTo from %s", name(p.local))
	}
	return ""
}
