package istio

import (
	"time"

	networking "istio.io/api/networking/v1alpha3"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// renderDelegate renders a plan's routes to one port, or with 0 to any.
func (s *State) renderDelegate(key client.ObjectKey, next *plan.Plan, port int32) *istio.VirtualService {
	var plainFor []string
	if next.Status.UsesSubsets {
		plainFor = s.blindNamespaces()
	}
	delegate := &istio.VirtualService{ObjectMeta: s.owner.Meta(key)}
	delegate.Spec.ExportTo, delegate.Spec.Http = []string{"*"}, renderRoutes(next.Routes, plainFor, s.host, s.Ports, port)
	return delegate
}

// renderRule renders the subsets as a rule that merges with other, or else repeats what it would hide of it.
func (s *State) renderRule(key client.ObjectKey, subsets []plan.Subset, other *istio.DestinationRule) *istio.DestinationRule {
	rule := &istio.DestinationRule{ObjectMeta: s.owner.Meta(key)}
	rule.Spec.Host = s.host
	declared := map[string]time.Time{}
	for _, subset := range subsets {
		rule.Spec.Subsets = append(rule.Spec.Subsets, &networking.Subset{Name: subset.Name, Labels: subset.Labels})
		declared[subset.Name] = subset.Since
	}
	rule.Annotations[mesh.AnnotationDeclared] = mesh.JSON(declared)
	if other == nil {
		return rule
	}

	other = other.DeepCopy()
	if other.Namespace == key.Namespace {
		rule.Spec.ExportTo = other.Spec.ExportTo
	}
	if other.Namespace != key.Namespace || !s.exact(other) {
		rule.Spec.TrafficPolicy = other.Spec.TrafficPolicy
		rule.Spec.Subsets = append(rule.Spec.Subsets, other.Spec.Subsets...)
	}
	return rule
}
