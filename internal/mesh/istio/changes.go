package istio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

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
	// routesStandAlone is true if the routes need nothing new of the rules. So a rule that is refused holds up no rollback.
	routesStandAlone bool
}

// Empty reports whether the plan is already written.
func (c *Changes) Empty() bool { return len(c.writes)+len(c.deletes) == 0 }

// Write makes the changes, and stamps what it writes with trace.
func (c *Changes) Write(ctx context.Context, trace tracing.Parent) error {
	var failed error
	for _, object := range c.writes {
		object.GetAnnotations()[v1alpha1.AnnotationTraceparent] = string(trace)
		var err error
		if object.GetResourceVersion() == "" {
			err = c.client.Create(ctx, object)
		} else {
			err = c.client.Update(ctx, object)
		}
		if err == nil {
			continue
		}
		failed = errors.Join(failed, fmt.Errorf("writing %s: %w", name(object), err))
		if _, isRule := object.(*istio.DestinationRule); !isRule || !c.routesStandAlone {
			return failed
		}
	}
	if failed != nil {
		return failed
	}
	for _, object := range c.deletes {
		if err := c.client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", name(object), err)
		}
	}
	return nil
}

// Changes returns what it takes to write a plan.
func (s *State) Changes(next *plan.Plan) *Changes {
	c := &Changes{client: s.mesh.Client, routesStandAlone: !next.Status.NamesNewSubsets}
	p := s.policies()
	if len(next.Subsets) > 0 && p.needsOutsideRule() {
		c.putRule(s.outside, s.renderRule(s.outsideKey(), next.Subsets, p.meshWide))
	} else if s.outside != nil {
		c.deletes = append(c.deletes, s.outside)
	}
	if len(next.Subsets) > 0 {
		c.putRule(s.rule, s.renderRule(s.delegateKey(), next.Subsets, cmp.Or(p.local, p.meshWide)))
	} else if s.rule != nil {
		c.deletes = append(c.deletes, s.rule)
	}

	ports := s.portsInDemand()
	for _, port := range ports {
		c.putService(s.byPort[port], s.renderDelegate(s.portKey(port), next, port))
	}
	for port, vs := range s.byPort {
		if !slices.Contains(ports, port) {
			c.deletes = append(c.deletes, vs)
		}
	}
	// The main delegate comes last, as its memory says that the routes are written.
	delegate := s.renderDelegate(s.delegateKey(), next, 0)
	delegate.Annotations[annotationService], delegate.Annotations[annotationMemory] = s.Service, asJSON(next.Memory)
	c.putService(s.delegate, delegate)

	if s.needsRoot() {
		root := &istio.VirtualService{ObjectMeta: s.meta(s.rootKey())}
		root.Spec.Hosts = []string{s.host}
		root.Spec.Http = []*networking.HTTPRoute{{Delegate: &networking.Delegate{Name: delegate.Name, Namespace: delegate.Namespace}}}
		c.putService(s.root, root)
	} else if s.root != nil {
		c.deletes = append(c.deletes, s.root)
	}
	// The root and the plain route come and go with a team's own objects.
	c.Urgent = c.Urgent || s.delegate != nil && s.needsRoot() != (s.root != nil) || len(s.blindNamespaces()) > 0
	return c
}

// Removal returns the changes towards a plan that takes USC out of the way. It creates nothing, as
// the namespace may be going too. Once the plan has no subsets it deletes all that nobody delegates to.
func (s *State) Removal(next *plan.Plan) *Changes {
	c := s.Changes(next)
	c.writes = slices.DeleteFunc(c.writes, func(object client.Object) bool { return object.GetResourceVersion() == "" })
	if len(next.Subsets) > 0 {
		return c
	}
	if s.root != nil && s.needsRoot() {
		c.deletes = append(c.deletes, s.root)
	}
	if s.delegate != nil && s.Delegator() == "" {
		for _, port := range s.portsInDemand() {
			if s.byPort[port] != nil {
				c.deletes = append(c.deletes, s.byPort[port])
			}
		}
		c.writes, c.deletes = nil, append(c.deletes, s.delegate)
	}
	return c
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
