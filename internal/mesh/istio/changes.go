package istio

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// Declare implements mesh.State.
func (s *State) Declare(c *mesh.Changes, next *plan.Plan, _ mesh.Waits) {
	p := s.policies()
	if len(next.Subsets) > 0 && p.needsOutsideRule() {
		putRule(c, s.outside, s.renderRule(s.outsideKey(), next.Subsets, p.meshWide))
	} else if s.outside != nil {
		c.Deletes = append(c.Deletes, s.outside)
	}
	if len(next.Subsets) > 0 {
		putRule(c, s.rule, s.renderRule(s.delegateKey(), next.Subsets, cmp.Or(p.local, p.meshWide)))
	} else if s.rule != nil {
		c.Deletes = append(c.Deletes, s.rule)
	}
}

// Route implements mesh.State.
func (s *State) Route(c *mesh.Changes, next *plan.Plan, yield bool, _ mesh.Waits) {
	ports := s.portsInDemand()
	for _, port := range ports {
		putService(c, s.byPort[port], s.renderDelegate(s.portKey(port), next, port))
	}
	for port, vs := range s.byPort {
		if !slices.Contains(ports, port) {
			c.Deletes = append(c.Deletes, vs)
		}
	}
	delegate := s.renderDelegate(s.delegateKey(), next, 0)
	mesh.Remember(delegate, s.service, next.Memory)
	putService(c, s.delegate, delegate)

	rooted := s.needsRoot() && !yield
	if rooted {
		root := &istio.VirtualService{ObjectMeta: s.owner.Meta(s.rootKey())}
		root.Spec.Hosts = []string{s.host}
		root.Spec.Http = []*networking.HTTPRoute{{Delegate: &networking.Delegate{Name: delegate.Name, Namespace: delegate.Namespace}}}
		putService(c, s.root, root)
	} else if s.root != nil {
		c.Deletes = append(c.Deletes, s.root)
	}
	// The root and the plain route come and go with a team's own objects.
	c.Urgent = c.Urgent || s.delegate != nil && rooted != (s.root != nil) || len(s.blindNamespaces()) > 0
}

// Remove makes the routes plain, as a team's may delegate to them. Once no proxy can still name a
// subset, it deletes all that nobody delegates to.
func (s *State) Remove(c *mesh.Changes, w mesh.Waits) {
	if s.delegate == nil {
		c.Retire(&s.written, w)
		return
	}
	_, memory := s.written.Recall()
	next := plan.Build(plan.Facts{Hold: plan.NoSubsets, Delay: w.Delay}, plan.Applied{Subsets: s.written.Declared, Memory: memory}, w.Now)
	w.Over(w.Now, next.RecheckIn)
	s.Declare(c, &next, w)
	s.Route(c, &next, len(next.Subsets) == 0, w)
	c.CreateNothing()
	c.Urgent = c.Urgent || next.Urgent
	if len(next.Subsets) == 0 && s.Delegator() == "" {
		c.Subsets, c.Routes, c.Deletes = nil, nil, slices.Concat(s.written.Subsets, s.written.Routes)
	}
}

func putRule(c *mesh.Changes, current, wanted *istio.DestinationRule) {
	if current == nil || mesh.Differs(&current.ObjectMeta, &wanted.ObjectMeta, proto.Equal(&current.Spec, &wanted.Spec)) {
		c.Subsets = append(c.Subsets, wanted)
	}
	c.Urgent = c.Urgent || current != nil && (!slices.Equal(current.Spec.ExportTo, wanted.Spec.ExportTo) || !proto.Equal(current.Spec.TrafficPolicy, wanted.Spec.TrafficPolicy))
}

func putService(c *mesh.Changes, current, wanted *istio.VirtualService) {
	if current == nil || mesh.Differs(&current.ObjectMeta, &wanted.ObjectMeta, proto.Equal(&current.Spec, &wanted.Spec)) {
		c.Routes = append(c.Routes, wanted)
	}
}
