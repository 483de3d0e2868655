package istio

import (
	"fmt"
	"slices"
	"strings"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// Istio picks a DestinationRule by the backend's host, so a Service that stands in for a subset would
// lose the team's TLS and pool settings. The stand-ins' names share a suffix, and so one copy of each
// rule, with a wildcard host, covers them all.

func isCopy(object client.Object) bool {
	rule, ok := object.(*istio.DestinationRule)
	return ok && strings.HasPrefix(rule.Spec.Host, "*")
}

func (s *State) standInHost(suffix string) string {
	return "*" + suffix + "." + s.owner.Namespace + ".svc." + s.mesh.Domain
}

// Copies returns the copies for the Services whose names end in suffix.
func (s *State) Copies(suffix string) (copies []client.Object) {
	for _, rule := range s.copies {
		if rule.Spec.Host == s.standInHost(suffix) {
			copies = append(copies, rule)
		}
	}
	return copies
}

// missing returns the rules that apply to the Service, but not to its stand-ins.
func (s *State) missing(suffix string) []*istio.DestinationRule {
	return slices.DeleteFunc(slices.Clone(s.rules), func(rule *istio.DestinationRule) bool {
		tail, wildcard := strings.CutPrefix(rule.Spec.Host, "*")
		return wildcard && strings.HasSuffix(s.standInHost(suffix), tail)
	})
}

// Repeat adds the writes that keep the copies current. Istio merges rules in the order of their age
// and then their names, so the copies are numbered.
func (s *State) Repeat(c *mesh.Changes, suffix string) {
	unwanted := s.Copies(suffix)
	for i, rule := range slices.DeleteFunc(s.missing(suffix), s.inCallersNamespace) {
		key := client.ObjectKey{Namespace: rule.Namespace, Name: fmt.Sprintf("%s.usc-policy%s-%02d", s.owner.Namespace, suffix, i)}
		wanted, rule := &istio.DestinationRule{ObjectMeta: s.owner.Meta(key)}, rule.DeepCopy()
		wanted.Spec.Host, wanted.Spec.TrafficPolicy = s.standInHost(suffix), rule.Spec.TrafficPolicy
		wanted.Spec.ExportTo, wanted.Spec.WorkloadSelector = rule.Spec.ExportTo, rule.Spec.WorkloadSelector

		var current *istio.DestinationRule
		if at := slices.IndexFunc(unwanted, func(object client.Object) bool { return client.ObjectKeyFromObject(object) == key }); at >= 0 {
			current = unwanted[at].(*istio.DestinationRule)
			unwanted = slices.Delete(unwanted, at, at+1)
		}
		putRule(c, current, wanted)
		c.Urgent = c.Urgent || current == nil
	}
	c.Deletes = append(c.Deletes, unwanted...)
}

// Unrepeated finds a rule in a caller's namespace, where USC doesn't write, that has no twin for the stand-ins.
func (s *State) Unrepeated(suffix string) *mesh.Conflict {
	host := s.standInHost(suffix)
	for _, rule := range s.missing(suffix) {
		twin := func(other *istio.DestinationRule) bool {
			return other.Namespace == rule.Namespace && other.Spec.Host == host
		}
		if s.hidesFromItsNamespace(rule) && !slices.ContainsFunc(s.otherHosts, twin) {
			return &mesh.Conflict{Reason: "PolicyNotRepeated", Hold: plan.NothingNew, Message: fmt.Sprintf(
				"DestinationRule %s wouldn't apply to the Services that stand in for subsets of %s. Add a copy beside it with `host: %q`, or move it to the namespace %s",
				name(rule), s.host, host, s.owner.Namespace)}
		}
	}
	return nil
}
