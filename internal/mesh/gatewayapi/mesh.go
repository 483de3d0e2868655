// Package gatewayapi writes a plan as an HTTPRoute or a GRPCRoute for each port of the Service, which
// is their parent, and finds the routes of others that are in their way.
package gatewayapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/mesh/standin"
	"github.com/usc-scheduler/usc/internal/plan"
)

// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=httproutes;grpcroutes,verbs=get;list;watch;create;update;delete

// Mesh is the provider GatewayAPI.
type Mesh struct{ Client client.Client }

// API implements mesh.Provider.
func (Mesh) API() string { return "HTTPRoute and GRPCRoute of " + gateway.GroupVersion.String() }

// Kinds implements mesh.Provider.
func (Mesh) Kinds() []client.Object {
	return []client.Object{&gateway.HTTPRoute{}, &gateway.GRPCRoute{}}
}

// Keys implements mesh.Provider.
func (m Mesh) Keys(object client.Object) []string { return m.Concerned(object).Keys() }

// Concerned implements mesh.Provider.
func (Mesh) Concerned(object client.Object) mesh.Concerned {
	return mesh.ConcernedBy(object, viewOf(object).services()...)
}

type state struct {
	client   client.Client
	owner    mesh.Owner
	written  mesh.Objects
	standIns *standin.Set
	service  mesh.Service
	// others are the routes of others that attach to the Service or send calls to it, oldest first.
	others []client.Object
}

// Read implements mesh.Provider.
func (m Mesh) Read(ctx context.Context, owner mesh.Owner) (mesh.State, error) {
	s := &state{client: m.Client, owner: owner, standIns: standin.New(owner, v1alpha1.ProviderGatewayAPI)}
	named, err := s.list(ctx, mesh.ContextKey(owner))
	for _, object := range named {
		if !owner.Owns(object) {
			s.written.NameTaken = mesh.NameTaken(object)
			continue
		}
		s.written.Routes = append(s.written.Routes, object)
		// For a moment after the port's protocol has changed, there is one of each kind.
		anchor := s.written.Anchor
		if object.GetName() == owner.Key("").Name && (anchor == nil || object.GetCreationTimestamp().After(anchor.GetCreationTimestamp().Time)) {
			s.written.Anchor = object
		}
	}
	if s.written.Anchor != nil { // Routes that are in force must go on following pods and rollbacks.
		s.written.NameTaken = nil
	}
	return s, errors.Join(err, s.standIns.Read(ctx, m.Client, &s.written))
}

func (s *state) list(ctx context.Context, key string) ([]client.Object, error) {
	var http gateway.HTTPRouteList
	var grpc gateway.GRPCRouteList
	by := client.MatchingFields{mesh.Index: key}
	if err := errors.Join(s.client.List(ctx, &http, by, client.UnsafeDisableDeepCopy), s.client.List(ctx, &grpc, by, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, fmt.Errorf("listing routes: %w", err)
	}
	var objects []client.Object
	for i := range http.Items {
		objects = append(objects, &http.Items[i])
	}
	for i := range grpc.Items {
		objects = append(objects, &grpc.Items[i])
	}
	return objects, nil
}

func (s *state) Written() *mesh.Objects { return &s.written }

func (s *state) serviceKey() client.ObjectKey {
	return client.ObjectKey{Namespace: s.owner.Namespace, Name: s.service.Name}
}

func (s *state) Survey(ctx context.Context, service mesh.Service) error {
	s.service = service
	others, err := s.list(ctx, s.serviceKey().String())
	s.others = mesh.OthersOldestFirst(s.owner, others)
	return err
}

func (s *state) Fits(next *plan.Plan) *plan.Limit {
	return fits(next, len(s.service.Ports.GRPC) == len(s.service.Ports.HTTP))
}

func (s *state) Declare(c *mesh.Changes, next *plan.Plan, w mesh.Waits) {
	s.standIns.Declare(c, s.service.Object, next, w.Now)
}

// Route writes a route for each port, as a backend has one port. The first port's is the anchor.
func (s *state) Route(c *mesh.Changes, next *plan.Plan, yield bool, _ mesh.Waits) {
	unwanted := slices.Clone(s.written.Routes)
	for i, port := range slices.Backward(s.service.Ports.HTTP) {
		suffix := ""
		if i > 0 {
			suffix = "-" + strconv.Itoa(int(port))
		}
		wanted := s.render(s.owner.Key(suffix), port, next.Routes, yield)
		if i == 0 {
			mesh.Remember(wanted, s.service.Name, next.Memory)
		}
		at := slices.IndexFunc(unwanted, func(current client.Object) bool { return mesh.Describe(current) == mesh.Describe(wanted) })
		if at < 0 {
			c.Routes, c.Urgent = append(c.Routes, wanted), c.Urgent || s.written.Anchor != nil
			continue
		}
		if differs(unwanted[at], wanted) {
			c.Routes = append(c.Routes, wanted)
			c.Urgent = c.Urgent || !equality.Semantic.DeepEqual(viewOf(unwanted[at]).parents, viewOf(wanted).parents)
		}
		unwanted = slices.Delete(unwanted, at, at+1)
	}
	c.Deletes = append(unwanted, c.Deletes...)
}

// render leaves a route that yields without a parent. It does nothing then, but keeps the plan's memory.
func (s *state) render(key client.ObjectKey, port int32, routes []plan.Route, yield bool) client.Object {
	r := renderer{service: s.service.Name, standIns: s.standIns, port: port}
	var common gateway.CommonRouteSpec
	if !yield {
		common.ParentRefs = []gateway.ParentReference{r.parent()}
		// Istio merges two routes only if both name the port, or neither does.
		if !s.service.Ports.Several() && slices.ContainsFunc(s.others, s.onEveryPort) {
			common.ParentRefs[0].Port = nil
		}
	}
	if slices.Contains(s.service.Ports.GRPC, port) {
		return &gateway.GRPCRoute{ObjectMeta: s.owner.Meta(key), Spec: gateway.GRPCRouteSpec{CommonRouteSpec: common, Rules: r.grpcRules(routes)}}
	}
	return &gateway.HTTPRoute{ObjectMeta: s.owner.Meta(key), Spec: gateway.HTTPRouteSpec{CommonRouteSpec: common, Rules: r.httpRules(routes)}}
}

// differs is mesh.Differs for two routes of one kind.
func differs(current, wanted client.Object) bool {
	if wanted, ok := wanted.(*gateway.GRPCRoute); ok {
		current := current.(*gateway.GRPCRoute)
		return mesh.Differs(&current.ObjectMeta, &wanted.ObjectMeta, equality.Semantic.DeepEqual(current.Spec, wanted.Spec))
	}
	have, want := current.(*gateway.HTTPRoute), wanted.(*gateway.HTTPRoute)
	return mesh.Differs(&have.ObjectMeta, &want.ObjectMeta, equality.Semantic.DeepEqual(have.Spec, want.Spec))
}

func (s *state) Remove(c *mesh.Changes, w mesh.Waits) { c.Retire(&s.written, w) }
