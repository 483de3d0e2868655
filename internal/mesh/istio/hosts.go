package istio

import (
	"cmp"
	"slices"
	"strings"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/mesh"
)

const (
	// anyWildcard stands for all wildcard hosts in mesh.Index.
	anyWildcard = "*"
	// ofContext, then a context's NAMESPACE/NAME, stands for having or delegating to one of its objects' names.
	ofContext = "context:"
)

// Concerned implements mesh.Provider.
func (m *Mesh) Concerned(object client.Object) mesh.Concerned {
	var c mesh.Concerned
	if owner, owned := mesh.Owning(object); owned {
		c.Contexts = append(c.Contexts, client.ObjectKey(owner))
	}
	for _, host := range m.Keys(object) {
		if delegate, ok := strings.CutPrefix(host, ofContext); ok {
			namespace, name, _ := strings.Cut(delegate, "/")
			c.Contexts = append(c.Contexts, client.ObjectKey{Namespace: namespace, Name: name})
		} else if short, ok := strings.CutSuffix(host, ".svc."+m.Domain); ok {
			name, namespace, _ := strings.Cut(short, ".")
			c.Services = append(c.Services, client.ObjectKey{Namespace: namespace, Name: name})
		}
		c.Everyone = c.Everyone || host == anyWildcard
	}
	return c
}

// Keys returns the hosts that an object claims in the mesh or sends calls to, and its delegations.
func (m *Mesh) Keys(object client.Object) []string {
	// A copy of a policy has a wildcard host, but concerns only its own context.
	if owner, owned := mesh.Owning(object); owned && isCopy(object) {
		return []string{ofContext + owner.String()}
	}
	var hosts []string
	add := func(host string) {
		if strings.HasPrefix(host, "*") {
			hosts = append(hosts, anyWildcard)
		} else {
			hosts = append(hosts, m.qualify(host, object.GetNamespace()))
		}
	}
	addNamed := func(namespace, name string) {
		if context, _, ok := mesh.ParseName(name); ok {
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

func name(object client.Object) string { return client.ObjectKeyFromObject(object).String() }

// restricted reports whether an exportTo list leaves out any namespace.
func restricted(exportTo []string) bool { return len(exportTo) > 0 && !slices.Contains(exportTo, "*") }
