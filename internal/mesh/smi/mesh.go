// Package smi writes a plan's weights as a TrafficSplit.
package smi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/mesh/standin"
	"github.com/usc-scheduler/usc/internal/plan"
)

// +kubebuilder:rbac:groups=split.smi-spec.io,resources=trafficsplits,verbs=get;list;watch;create;update;delete

// Mesh is the provider SMI.
type Mesh struct{ Client client.Client }

// API implements mesh.Provider.
func (Mesh) API() string { return "TrafficSplit of " + GroupVersion.String() }

// Kinds implements mesh.Provider.
func (Mesh) Kinds() []client.Object { return []client.Object{&TrafficSplit{}} }

// Keys implements mesh.Provider.
func (m Mesh) Keys(object client.Object) []string { return m.Concerned(object).Keys() }

// Concerned implements mesh.Provider.
func (Mesh) Concerned(object client.Object) mesh.Concerned {
	return mesh.ConcernedBy(object, client.ObjectKey{Namespace: object.GetNamespace(), Name: object.(*TrafficSplit).Spec.Service})
}

type state struct {
	client   client.Client
	owner    mesh.Owner
	written  mesh.Objects
	split    *TrafficSplit
	standIns *standin.Set
	service  mesh.Service
	// other names someone else's split of the Service.
	other *mesh.Conflict
}

// Read implements mesh.Provider.
func (m Mesh) Read(ctx context.Context, owner mesh.Owner) (mesh.State, error) {
	s := &state{client: m.Client, owner: owner, standIns: standin.New(owner, v1alpha1.ProviderSMI)}
	err := mesh.ReadOwn(ctx, m.Client, owner, owner.Key(""), &s.split, &s.written)
	if s.split != nil {
		s.written.Anchor, s.written.Routes = s.split, []client.Object{s.split}
	}
	return s, errors.Join(err, s.standIns.Read(ctx, m.Client, &s.written))
}

func (s *state) Written() *mesh.Objects { return &s.written }

func (s *state) Survey(ctx context.Context, service mesh.Service) error {
	s.service = service
	var splits TrafficSplitList
	if err := s.client.List(ctx, &splits, client.MatchingFields{mesh.Index: s.owner.Namespace + "/" + service.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing TrafficSplits: %w", err)
	}
	var all []*TrafficSplit
	for i := range splits.Items {
		all = append(all, &splits.Items[i])
	}
	if others := mesh.OthersOldestFirst(s.owner, all); len(others) > 0 {
		s.other = &mesh.Conflict{Reason: "BypassedByTrafficSplit", Hold: plan.NothingNew,
			Message: fmt.Sprintf("%s splits Service %s too, and SMI doesn't say which of two wins. Delete it", mesh.Describe(others[0]), service.Name)}
	}
	if s.split == nil {
		s.written.NameTaken = cmp.Or(s.written.NameTaken, s.other)
	}
	return nil
}

// Rival finds none, as the meshes that follow the other APIs ignore SMI.
func (s *state) Rival() *mesh.Conflict { return nil }

func (s *state) Conflict(mesh.Needs, mesh.Waits) *mesh.Conflict {
	if s.split == nil {
		return &mesh.Conflict{Reason: "Propagating", Pending: true, Message: "The TrafficSplit's backends are on their way to the proxies"}
	}
	return s.other
}

// Fits refuses a plan that tells requests apart.
func Fits(next *plan.Plan) *plan.Limit {
	if len(next.Routes) > 1 {
		return &plan.Limit{Reason: "NotExpressible", Message: "it has only weights, and no keys, allow lists, mirrors or fences"}
	}
	return standin.Fits(next)
}

func (s *state) Fits(next *plan.Plan) *plan.Limit { return Fits(next) }

// Declare adds a stand-in for the whole Service, as a split may not name its own root.
func (s *state) Declare(c *mesh.Changes, next *plan.Plan, w mesh.Waits) {
	s.standIns.Declare(c, s.service.Object, next, w.Now, plan.Subset{Name: standin.Everybody})
}

func (s *state) Route(c *mesh.Changes, next *plan.Plan, _ bool, w mesh.Waits) {
	// That stand-in is as old as any subset, so only a plain plan has to wait for it.
	if s.split == nil && !next.Status.UsesSubsets && !w.Passed(s.standIns.Since(standin.Everybody, w.Now)) {
		return
	}
	wanted := &TrafficSplit{ObjectMeta: s.owner.Meta(s.owner.Key(""))}
	wanted.Spec.Service = s.service.Name
	destinations := next.Routes[0].Destinations
	if len(destinations) == 0 {
		destinations = []plan.Destination{{Subset: standin.Nobody, Weight: 100}}
	}
	for _, d := range destinations {
		wanted.Spec.Backends = append(wanted.Spec.Backends, Backend{Service: s.standIns.Name(cmp.Or(d.Subset, standin.Everybody)), Weight: float64(d.Weight)})
	}
	mesh.Remember(wanted, s.service.Name, next.Memory)
	if s.split == nil || mesh.Differs(&s.split.ObjectMeta, &wanted.ObjectMeta, reflect.DeepEqual(s.split.Spec, wanted.Spec)) {
		c.Routes = append(c.Routes, wanted)
	}
}

func (s *state) Remove(c *mesh.Changes, w mesh.Waits) { c.Retire(&s.written, w) }
