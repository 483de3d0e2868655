package istio

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Changes is the writes that turn a State into a plan, in a safe order.
type Changes struct {
	// Urgent is true if a team's policy is hidden, or callers are without routes, until they are made.
	Urgent bool

	client          client.Client
	writes, deletes []client.Object
}

// Empty reports whether the plan is already written.
func (c *Changes) Empty() bool { return len(c.writes)+len(c.deletes) == 0 }

// Write makes the changes, and stamps what it writes with trace.
func (c *Changes) Write(ctx context.Context, trace tracing.Parent) error {
	for _, object := range c.writes {
		object.GetAnnotations()[v1alpha1.AnnotationTraceparent] = string(trace)
		var err error
		if object.GetResourceVersion() == "" {
			err = c.client.Create(ctx, object)
		} else {
			err = c.client.Update(ctx, object)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", name(object), err)
		}
	}
	for _, object := range c.deletes {
		if err := c.client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", name(object), err)
		}
	}
	return nil
}

// Changes returns what it takes to write a plan. gatewayPort is 0 if the Service has a single port.
func (s *State) Changes(next *plan.Plan, gatewayPort int32) *Changes {
	c := &Changes{client: s.mesh.Client}
	p := s.policies()
	if len(next.Subsets) > 0 && p.needsOutsideRule() {
		c.putRule(s.outside, s.renderRule(s.outsideKey(), next.Subsets, p.meshWide))
	} else if s.outside != nil {
		c.deletes = append(c.deletes, s.outside)
	}
	if len(next.Subsets) > 0 {
		inherited := p.local
		if inherited == nil {
			inherited = p.meshWide
		}
		c.putRule(s.rule, s.renderRule(s.delegateKey(), next.Subsets, inherited))
	} else if s.rule != nil {
		c.deletes = append(c.deletes, s.rule)
	}

	delegate := &istio.VirtualService{ObjectMeta: s.meta(s.delegateKey())}
	delegate.Annotations[annotationService], delegate.Annotations[annotationMemory] = s.Service, asJSON(next.Memory)
	delegate.Spec.ExportTo, delegate.Spec.Http = []string{"*"}, renderRoutes(next.Routes, s.host, gatewayPort)
	c.putService(s.delegate, delegate)

	if s.needsRoot() {
		root := &istio.VirtualService{ObjectMeta: s.meta(s.rootKey())}
		root.Spec.Hosts = []string{s.host}
		root.Spec.Http = []*networking.HTTPRoute{{Delegate: &networking.Delegate{Name: delegate.Name, Namespace: delegate.Namespace}}}
		c.putService(s.root, root)
	} else if s.root != nil {
		c.deletes = append(c.deletes, s.root)
	}
	// The root comes and goes with a team's own VirtualService.
	c.Urgent = c.Urgent || s.delegate != nil && s.needsRoot() != (s.root != nil)
	return c
}

// Removal returns the changes towards a plan that takes USC out of the way. It creates nothing, as
// the namespace may be going too. Once the plan has no subsets it deletes all that nobody delegates to.
func (s *State) Removal(next *plan.Plan, gatewayPort int32) *Changes {
	c := s.Changes(next, gatewayPort)
	c.writes = slices.DeleteFunc(c.writes, func(object client.Object) bool { return object.GetResourceVersion() == "" })
	if len(next.Subsets) > 0 {
		return c
	}
	if s.root != nil && s.needsRoot() {
		c.deletes = append(c.deletes, s.root)
	}
	if s.delegate != nil && s.Delegator() == "" {
		c.writes, c.deletes = nil, append(c.deletes, s.delegate)
	}
	return c
}

// renderRule renders the subsets as a rule that merges with other, or else repeats what it would hide of it.
func (s *State) renderRule(key client.ObjectKey, subsets []plan.Subset, other *istio.DestinationRule) *istio.DestinationRule {
	rule := &istio.DestinationRule{ObjectMeta: s.meta(key)}
	rule.Spec.Host = s.host
	declared := map[string]time.Time{}
	for _, subset := range subsets {
		rule.Spec.Subsets = append(rule.Spec.Subsets, &networking.Subset{Name: subset.Name, Labels: subset.Labels})
		declared[subset.Name] = subset.Since
	}
	rule.Annotations[annotationDeclared] = asJSON(declared)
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

func (s *State) meta(key client.ObjectKey) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name,
		Labels:      map[string]string{labelManagedBy: managedByUSC},
		Annotations: map[string]string{annotationOwner: s.context.String()},
	}
}

func (c *Changes) putRule(current, wanted *istio.DestinationRule) {
	if current == nil {
		c.writes = append(c.writes, wanted)
		return
	}
	c.Urgent = c.Urgent || !slices.Equal(current.Spec.ExportTo, wanted.Spec.ExportTo) || !proto.Equal(current.Spec.TrafficPolicy, wanted.Spec.TrafficPolicy)
	c.update(&current.ObjectMeta, &wanted.ObjectMeta, wanted, proto.Equal(&current.Spec, &wanted.Spec))
}

func (c *Changes) putService(current, wanted *istio.VirtualService) {
	if current == nil {
		c.writes = append(c.writes, wanted)
		return
	}
	c.update(&current.ObjectMeta, &wanted.ObjectMeta, wanted, proto.Equal(&current.Spec, &wanted.Spec))
}

// update writes object if it differs, keeping the metadata that others have added.
func (c *Changes) update(current, wanted *metav1.ObjectMeta, object client.Object, sameSpec bool) {
	merged := current.DeepCopy()
	maps.Copy(merged.Annotations, wanted.Annotations)
	if !sameSpec || !maps.Equal(merged.Annotations, current.Annotations) {
		*wanted = *merged
		c.writes = append(c.writes, object)
	}
}

func asJSON[T plan.Memory | map[string]time.Time](value T) string {
	encoded, _ := json.Marshal(value) // Neither type has a value that JSON can't hold.
	return string(encoded)
}
