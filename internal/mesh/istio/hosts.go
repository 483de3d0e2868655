package istio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// byHost finds VirtualServices and DestinationRules by what they concern.
	byHost = "host"
	// anyWildcard stands for all wildcard hosts in that index.
	anyWildcard = "*"
	// ofContext, then a context's NAMESPACE/NAME, stands for having or delegating to one of its objects' names.
	ofContext = "context:"
)

// Kinds returns the kinds that a Mesh reads.
func Kinds() []client.Object {
	return []client.Object{&istio.VirtualService{}, &istio.DestinationRule{}}
}

// AddIndex registers the index that Read needs for one of Kinds. It fails while Istio's CRDs are missing.
func (m *Mesh) AddIndex(ctx context.Context, indexer client.FieldIndexer, kind client.Object) error {
	return indexer.IndexField(ctx, kind, byHost, m.concerns)
}

// Concerned is whose routes an object can affect.
type Concerned struct {
	Contexts, Services []client.ObjectKey
	Everyone           bool
}

// Concerned returns whose routes one of Kinds can affect.
func (m *Mesh) Concerned(object client.Object) Concerned {
	var c Concerned
	addContext := func(key string) {
		if namespace, name, ok := strings.Cut(key, "/"); ok {
			c.Contexts = append(c.Contexts, client.ObjectKey{Namespace: namespace, Name: name})
		}
	}
	addContext(object.GetAnnotations()[annotationOwner])
	for _, host := range m.concerns(object) {
		if delegate, ok := strings.CutPrefix(host, ofContext); ok {
			addContext(delegate)
		} else if short, ok := strings.CutSuffix(host, ".svc."+m.Domain); ok {
			name, namespace, _ := strings.Cut(short, ".")
			c.Services = append(c.Services, client.ObjectKey{Namespace: namespace, Name: name})
		}
		c.Everyone = c.Everyone || host == anyWildcard
	}
	return c
}

// concerns returns the hosts that an object claims in the mesh or sends calls to, and its delegations.
func (m *Mesh) concerns(object client.Object) []string {
	var hosts []string
	add := func(host string) {
		if strings.HasPrefix(host, "*") {
			hosts = append(hosts, anyWildcard)
		} else {
			hosts = append(hosts, m.qualify(host, object.GetNamespace()))
		}
	}
	addNamed := func(namespace, name string) {
		if context, _, ok := parseName(name); ok {
			hosts = append(hosts, ofContext+namespace+"/"+context)
		}
	}
	addNamed(object.GetNamespace(), object.GetName())
	switch object := object.(type) {
	case *istio.DestinationRule:
		add(object.Spec.Host)
	case *istio.VirtualService:
		for _, host := range meshHosts(object) {
			add(host)
		}
		for _, route := range object.Spec.Http {
			for _, destination := range route.Route {
				add(destination.GetDestination().GetHost())
			}
			if route.Delegate != nil {
				addNamed(cmp.Or(route.Delegate.Namespace, object.Namespace), route.Delegate.Name)
			}
		}
	}
	return hosts
}

var ownName = regexp.MustCompile(`^(.+)-usc(?:-root|-([1-9][0-9]{0,4}))?$`)

// parseName returns the context that an object of this name belongs to, and its port if it is the delegate for one.
func parseName(name string) (context string, port int32, ok bool) {
	parts := ownName.FindStringSubmatch(name)
	if parts == nil {
		return "", 0, false
	}
	number, _ := strconv.ParseInt(parts[2], 10, 32)
	return parts[1], int32(number), true
}

// meshHosts returns the hosts whose HTTP calls a VirtualService routes for sidecars.
func meshHosts(vs *istio.VirtualService) []string {
	if len(vs.Spec.Http) == 0 || len(vs.Spec.Gateways) > 0 && !slices.Contains(vs.Spec.Gateways, meshGateway) {
		return nil
	}
	return vs.Spec.Hosts
}

// qualify expands a short name as Istio does: only if it has no dot.
func (m *Mesh) qualify(host, namespace string) string {
	if host == "*" || strings.Contains(host, ".") {
		return host
	}
	return host + "." + namespace + ".svc." + m.Domain
}

// reach returns how closely a host, as written in a namespace, fits the Service: 0 if not at all,
// and the length of the Service's host if exactly.
func (s *State) reach(host, namespace string) int {
	host = s.mesh.qualify(host, namespace)
	if suffix, wildcard := strings.CutPrefix(host, "*"); wildcard && strings.HasSuffix(s.host, suffix) {
		return min(len(host), len(s.host)-1)
	}
	if host == s.host {
		return len(host)
	}
	return 0
}

func (s *State) readOthers(ctx context.Context) error {
	for _, key := range []string{s.host, anyWildcard, ofContext + s.context.String()} {
		var services istio.VirtualServiceList
		var rules istio.DestinationRuleList
		by := client.MatchingFields{byHost: key}
		if err := errors.Join(s.mesh.Client.List(ctx, &services, by, client.UnsafeDisableDeepCopy), s.mesh.Client.List(ctx, &rules, by, client.UnsafeDisableDeepCopy)); err != nil {
			return fmt.Errorf("listing routing objects: %w", err)
		}
		s.services, s.rules = append(s.services, services.Items...), append(s.rules, rules.Items...)
	}
	s.byPort = map[int32]*istio.VirtualService{}
	for _, vs := range s.services {
		if context, port, _ := parseName(vs.Name); port == 0 || (client.ObjectKey{Namespace: vs.Namespace, Name: context}) != s.context {
			continue
		} else if s.owns(vs) {
			s.byPort[port] = vs
		} else {
			s.nameTaken("VirtualService", s.portKey(port))
		}
	}
	s.services = othersOldestFirst(s, s.services)
	s.rules = slices.DeleteFunc(othersOldestFirst(s, s.rules), func(rule *istio.DestinationRule) bool { return s.reach(rule.Spec.Host, rule.Namespace) == 0 })
	return nil
}

func othersOldestFirst[T client.Object](s *State, objects []T) []T {
	objects = slices.DeleteFunc(objects, func(object T) bool { return s.owns(object) })
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(name(a), name(b)))
	})
	return slices.CompactFunc(objects, func(a, b T) bool { return name(a) == name(b) })
}

func name(object client.Object) string { return client.ObjectKeyFromObject(object).String() }

// restricted reports whether an exportTo list leaves out any namespace.
func restricted(exportTo []string) bool { return len(exportTo) > 0 && !slices.Contains(exportTo, "*") }
