// Package istio writes a plan as Istio objects, and finds the objects of others that are in its way.
// It writes networking.istio.io/v1beta1, with only the fields that Istio 1.21 has.
package istio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// +kubebuilder:rbac:groups=networking.istio.io,resources=virtualservices;destinationrules,verbs=get;list;watch;create;update;delete

// Mesh is the provider Istio.
type Mesh struct {
	Client client.Client
	// RootNamespace is Istio's root namespace, and Domain the cluster's DNS domain.
	RootNamespace, Domain string
}

// API implements mesh.Provider.
func (m *Mesh) API() string { return istio.SchemeGroupVersion.String() }

// Kinds implements mesh.Provider.
func (m *Mesh) Kinds() []client.Object {
	return []client.Object{&istio.VirtualService{}, &istio.DestinationRule{}}
}

// State is a context's Istio objects, and what surrounds them.
type State struct {
	Ports mesh.Ports

	mesh          *Mesh
	owner         mesh.Owner
	written       mesh.Objects
	service, host string
	// The context's own objects; nil where they don't exist. outside gives the subsets to callers
	// that a team's exportTo hides rule from.
	delegate, root *istio.VirtualService
	// byPort holds the delegates for single ports.
	byPort        map[int32]*istio.VirtualService
	rule, outside *istio.DestinationRule
	// copies repeat others' rules for another provider's Services.
	copies []*istio.DestinationRule
	// Others' objects that concern the host, oldest first, and their rules for other hosts.
	services          []*istio.VirtualService
	rules, otherHosts []*istio.DestinationRule
}

func (s *State) delegateKey() client.ObjectKey { return s.owner.Key("") }

func (s *State) portKey(port int32) client.ObjectKey {
	return s.owner.Key("-" + strconv.Itoa(int(port)))
}

func (s *State) rootKey() client.ObjectKey { return s.owner.Key("-root") }

func (s *State) outsideKey() client.ObjectKey {
	return client.ObjectKey{Namespace: s.mesh.RootNamespace, Name: s.owner.Namespace + "." + s.owner.Name + "-usc-outside"}
}

// Read implements mesh.Provider.
func (m *Mesh) Read(ctx context.Context, owner mesh.Owner) (mesh.State, error) {
	s := &State{mesh: m, owner: owner, byPort: map[int32]*istio.VirtualService{}}
	w := &s.written
	if err := errors.Join(
		mesh.ReadOwn(ctx, m.Client, owner, s.delegateKey(), &s.delegate, w), mesh.ReadOwn(ctx, m.Client, owner, s.rootKey(), &s.root, w),
		mesh.ReadOwn(ctx, m.Client, owner, s.delegateKey(), &s.rule, w), mesh.ReadOwn(ctx, m.Client, owner, s.outsideKey(), &s.outside, w),
		s.list(ctx, ofContext+owner.String()),
	); err != nil {
		return nil, err
	}

	// The root comes first, as it must be the first to go.
	if s.root != nil {
		w.Routes = append(w.Routes, s.root)
	}
	s.readByPort()
	if s.delegate != nil {
		w.Anchor, w.Routes = s.delegate, append(w.Routes, s.delegate)
	}
	if s.outside != nil {
		w.Subsets = append(w.Subsets, s.outside)
	}
	if s.rule != nil {
		w.Subsets, w.Declared = append(w.Subsets, s.rule), declaredBy(s.rule)
	}
	s.copies = slices.DeleteFunc(slices.Clone(s.rules), func(rule *istio.DestinationRule) bool { return !owner.Owns(rule) || !isCopy(rule) })
	return s, nil
}

func (s *State) readByPort() {
	for _, vs := range s.services {
		if context, port, _ := mesh.ParseName(vs.Name); port == 0 || (mesh.Owner{Namespace: vs.Namespace, Name: context}) != s.owner {
			continue
		} else if s.owner.Owns(vs) {
			s.byPort[port], s.written.Routes = vs, append(s.written.Routes, vs)
		} else {
			s.written.NameTaken = mesh.NameTaken(vs)
		}
	}
}

// declaredBy reads an annotation that someone has broken as empty, which starts every wait afresh.
func declaredBy(rule *istio.DestinationRule) (subsets []plan.Subset) {
	var declared map[string]*time.Time
	if json.Unmarshal([]byte(rule.Annotations[mesh.AnnotationDeclared]), &declared) != nil {
		return nil
	}
	for _, subset := range rule.Spec.Subsets {
		if since := declared[subset.Name]; since != nil {
			subsets = append(subsets, plan.Subset{Name: subset.Name, Labels: subset.Labels, Since: *since})
		}
	}
	return subsets
}

// list doesn't wait for writes, which would be those of every context. What it finds of a context's own holds no
// memory, and an outdated version of that is refused when it is written.
func (s *State) list(ctx context.Context, key string) error {
	var services istio.VirtualServiceList
	var rules istio.DestinationRuleList
	by := []client.ListOption{client.MatchingFields{mesh.Index: key}, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency}
	if err := errors.Join(s.mesh.Client.List(ctx, &services, by...), s.mesh.Client.List(ctx, &rules, by...)); err != nil {
		return fmt.Errorf("listing routing objects: %w", err)
	}
	s.services, s.rules = append(s.services, services.Items...), append(s.rules, rules.Items...)
	return nil
}

// Written implements mesh.State.
func (s *State) Written() *mesh.Objects { return &s.written }

// Survey implements mesh.State.
func (s *State) Survey(ctx context.Context, service mesh.Service) error {
	s.service, s.host, s.Ports = service.Name, s.mesh.qualify(service.Name, s.owner.Namespace), service.Ports
	err := errors.Join(s.list(ctx, s.host), s.list(ctx, anyWildcard))
	s.services = mesh.OthersOldestFirst(s.owner, s.services)
	rules := mesh.OthersOldestFirst(s.owner, s.rules)
	s.rules = nil
	for _, rule := range rules {
		if s.ruleReach(rule) > 0 {
			s.rules = append(s.rules, rule)
		} else {
			s.otherHosts = append(s.otherHosts, rule)
		}
	}
	return err
}

// Fits implements mesh.State. Istio can express every plan.
func (s *State) Fits(*plan.Plan) *plan.Limit { return nil }
