// Package istio writes a plan as Istio objects, and finds the objects of others that are in its way.
// It writes networking.istio.io/v1beta1, with only the fields that Istio 1.21 has.
package istio

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// +kubebuilder:rbac:groups=networking.istio.io,resources=virtualservices;destinationrules,verbs=get;list;watch;create;update;delete

const (
	labelManagedBy = "app.kubernetes.io/managed-by"
	managedByUSC   = "usc"

	// annotationOwner holds the context's NAMESPACE/NAME. It isn't an owner reference, as a foreground
	// deletion would then remove subsets and routes in any order.
	annotationOwner   = "usc.io/owner"
	annotationService = "usc.io/service"
	// annotationMemory on the delegate holds plan.Memory as JSON.
	annotationMemory = "usc.io/memory"
	// annotationDeclared on the DestinationRule holds when each of the plan's subsets was declared, as JSON.
	annotationDeclared = "usc.io/declared"
)

// Mesh reads and writes Istio's objects.
type Mesh struct {
	Client client.Client
	// RootNamespace is Istio's root namespace, and Domain the cluster's DNS domain.
	RootNamespace, Domain string
}

// State is a context's routing objects, and what surrounds them.
type State struct {
	// Service is the one that the objects route: the written one, or else the one in the spec.
	Service string
	// Applied is the written plan, and Trace its trace.
	Applied plan.Applied
	Trace   tracing.Parent
	// Ports are the Service's. The caller sets them once it has read it.
	Ports Ports
	// NameTaken is set if USC can't write at all.
	NameTaken *Conflict

	mesh    *Mesh
	context client.ObjectKey
	host    string
	// The context's own objects; nil where they don't exist. outside gives the subsets to callers
	// that a team's exportTo hides rule from.
	delegate, root *istio.VirtualService
	// byPort holds the delegates for single ports.
	byPort        map[int32]*istio.VirtualService
	rule, outside *istio.DestinationRule
	// Others' objects that concern the host, oldest first.
	services []*istio.VirtualService
	rules    []*istio.DestinationRule
}

// Conflict is something that keeps callers from getting the plan.
type Conflict struct {
	Reason, Message string
	Hold            plan.Hold
}

func (s *State) delegateKey() client.ObjectKey {
	return client.ObjectKey{Namespace: s.context.Namespace, Name: s.context.Name + "-usc"}
}

func (s *State) portKey(port int32) client.ObjectKey {
	return client.ObjectKey{Namespace: s.context.Namespace, Name: s.delegateKey().Name + "-" + strconv.Itoa(int(port))}
}

func (s *State) rootKey() client.ObjectKey {
	return client.ObjectKey{Namespace: s.context.Namespace, Name: s.context.Name + "-usc-root"}
}

func (s *State) outsideKey() client.ObjectKey {
	return client.ObjectKey{Namespace: s.mesh.RootNamespace, Name: s.context.Namespace + "." + s.context.Name + "-usc-outside"}
}

// Read reads a context's state from the cache.
func (m *Mesh) Read(ctx context.Context, sc *v1alpha1.SchedulingContext) (*State, error) {
	s := &State{mesh: m, context: client.ObjectKeyFromObject(sc), Service: sc.ServiceName()}
	if err := errors.Join(
		readOwn(ctx, s, "VirtualService", s.delegateKey(), &s.delegate), readOwn(ctx, s, "VirtualService", s.rootKey(), &s.root),
		readOwn(ctx, s, "DestinationRule", s.delegateKey(), &s.rule), readOwn(ctx, s, "DestinationRule", s.outsideKey(), &s.outside),
	); err != nil {
		return nil, err
	}

	// An annotation that someone has broken reads as empty, which starts every wait afresh.
	if s.delegate != nil {
		s.Service, s.Trace = s.delegate.Annotations[annotationService], tracing.Of(s.delegate)
		_ = json.Unmarshal([]byte(s.delegate.Annotations[annotationMemory]), &s.Applied.Memory)
	}
	if s.rule != nil {
		var declared map[string]time.Time
		_ = json.Unmarshal([]byte(s.rule.Annotations[annotationDeclared]), &declared)
		for _, subset := range s.rule.Spec.Subsets {
			if since, ok := declared[subset.Name]; ok {
				s.Applied.Subsets = append(s.Applied.Subsets, plan.Subset{Name: subset.Name, Labels: subset.Labels, Since: since})
			}
		}
	}
	if s.Service == "" {
		s.Service = sc.ServiceName()
	}
	s.host = m.qualify(s.Service, sc.Namespace)
	return s, s.readOthers(ctx)
}

func readOwn[T any, P interface {
	*T
	client.Object
}](ctx context.Context, s *State, kind string, key client.ObjectKey, into *P) error {
	object, err := lookup.Optional[T, P](ctx, s.mesh.Client, key)
	if object == nil || s.owns(object) {
		*into = object
		return err
	}
	s.nameTaken(kind, key)
	return nil
}

func (s *State) nameTaken(kind string, key client.ObjectKey) {
	s.NameTaken = &Conflict{Reason: "NameTaken", Message: kind + " " + key.String() + " has a name that USC needs, and USC didn't create it. Rename it"}
}

func (s *State) owns(object client.Object) bool {
	return object.GetLabels()[labelManagedBy] == managedByUSC && object.GetAnnotations()[annotationOwner] == s.context.String()
}
