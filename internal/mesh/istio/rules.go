package istio

import (
	"fmt"
	"slices"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"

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
	return policies{local: closest(s.context.Namespace), meshWide: closest(s.mesh.RootNamespace)}
}

func (p policies) needsOutsideRule() bool { return p.local != nil && restricted(p.local.Spec.ExportTo) }

func (s *State) ruleReach(rule *istio.DestinationRule) int {
	return s.reach(rule.Spec.Host, rule.Namespace)
}

func (s *State) exact(rule *istio.DestinationRule) bool { return s.ruleReach(rule) == len(s.host) }

// hidingRule finds a rule that would keep the subsets from some callers.
func (s *State) hidingRule() *Conflict {
	p := s.policies()
	for _, rule := range s.rules {
		if edit := s.editToUnhide(rule, p); edit != "" {
			return &Conflict{Reason: "HiddenByDestinationRule", Hold: plan.NoSubsets,
				Message: fmt.Sprintf("DestinationRule %s would hide USC's subsets of %s from some callers. %s", name(rule), s.host, edit)}
		}
	}
	return nil
}

func (s *State) editToUnhide(rule *istio.DestinationRule, p policies) string {
	exportTo := rule.Spec.ExportTo
	local, meshWide := rule.Namespace == s.context.Namespace, rule.Namespace == s.mesh.RootNamespace
	switch {
	case !local && !meshWide:
		if rule.Spec.WorkloadSelector == nil && restricted(exportTo) && !slices.Contains(exportTo, ".") && !slices.Contains(exportTo, rule.Namespace) {
			return "" // Not even its own namespace sees it.
		}
		if s.exact(rule) {
			return fmt.Sprintf("Move it to the namespace %s, or delete it", s.context.Namespace)
		}
		return fmt.Sprintf("Narrow its spec.host, or move it to the namespace %s", s.mesh.RootNamespace)
	case rule.Spec.WorkloadSelector != nil:
		return "Remove its spec.workloadSelector"
	case meshWide && restricted(exportTo):
		return "Remove its spec.exportTo"
	case !local || rule == p.local:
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
