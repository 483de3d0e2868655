package istio

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

const reasonBypassed = "BypassedByVirtualService"

// Conflict implements mesh.State.
func (s *State) Conflict(needs mesh.Needs, _ mesh.Waits) *mesh.Conflict {
	if conflict := s.hidingRule(); conflict != nil {
		return conflict
	}
	for _, vs := range s.services {
		if edit := s.editToDelegate(vs, needs); edit != "" {
			return &mesh.Conflict{Reason: reasonBypassed, Hold: plan.NothingNew, Message: "VirtualService " + name(vs) + " " + edit}
		}
	}
	return nil
}

// Rival implements mesh.State.
func (s *State) Rival() *mesh.Conflict {
	for _, vs := range s.services {
		direct := slices.ContainsFunc(vs.Spec.Http, func(route *networking.HTTPRoute) bool { return s.direct(vs, route) != nil })
		if direct || s.claim(vs) > 0 || s.delegatesAnywhere(vs) {
			return &mesh.Conflict{Reason: reasonBypassed, Hold: plan.NothingNew, Supplants: !s.needsRoot(), Message: fmt.Sprintf(
				"VirtualService %s routes calls to %s, and Istio doesn't combine that with another API's routes. Remove its routes to that host, or use the provider Istio", name(vs), s.host)}
		}
	}
	return nil
}

// delegation spells out a route's `delegate` for calls to a port of the Service, or to whichever was dialled.
func (s *State) delegation(port int32) string {
	key := s.delegateKey()
	if s.Ports.Several() && slices.Contains(s.Ports.HTTP, port) {
		key = s.portKey(port)
	}
	return fmt.Sprintf("`delegate: {name: %s, namespace: %s}`", key.Name, key.Namespace)
}

// direct returns a route's first destination in the Service, or nil.
func (s *State) direct(vs *istio.VirtualService, route *networking.HTTPRoute) *networking.Destination {
	for _, d := range route.Route {
		if s.mesh.qualify(d.GetDestination().GetHost(), vs.Namespace) == s.host {
			return d.Destination
		}
	}
	return nil
}

func (s *State) editToReplace(vs *istio.VirtualService, i int, destination *networking.Destination) string {
	route, delegate := vs.Spec.Http[i], s.delegation(int32(destination.GetPort().GetNumber()))
	switch {
	case len(vs.Spec.Hosts) == 0:
		return fmt.Sprintf("is a delegate that sends calls straight to %s, and delegates go one level deep. Move its spec.http[%d] to its root, with %s in place of `route`", s.host, i, delegate)
	case len(route.Route) > 1 || destination.Subset != "":
		return fmt.Sprintf("picks among the pods of %s, or between it and others, itself. A delegate takes all of a route's calls, so first give any other host in spec.http[%d] a route and match of its own, then replace `route` with %s", s.host, i, delegate)
	}
	return fmt.Sprintf("sends calls straight to %s. Replace spec.http[%d].route with %s; the route's matches, timeouts, retries and rewrites still apply", s.host, i, delegate)
}

func (s *State) editToDelegate(vs *istio.VirtualService, needs mesh.Needs) string {
	delegate := s.delegation(0)
	for i, route := range vs.Spec.Http {
		if destination := s.direct(vs, route); destination != nil {
			return s.editToReplace(vs, i, destination)
		}
		for j, match := range route.Match {
			if field := clash(match, needs); field != "" && s.delegatedPort(vs, route) >= 0 {
				return fmt.Sprintf("has a match that Istio can't combine with USC's. Remove spec.http[%d].match[%d].%s", i, j, field)
			}
		}
	}

	switch claim := s.claim(vs); {
	case claim == len(s.host) && !s.delegatesAnywhere(vs):
		return fmt.Sprintf("routes %s without USC. Add a last route to its spec.http with %s", s.host, delegate)
	case claim > 0 && claim < len(s.host) && !slices.ContainsFunc(s.services, s.routesEveryCaller):
		return fmt.Sprintf("routes %s by a wildcard, which a route of USC's would hide. Add a VirtualService for that host, with a route that has %s", s.host, delegate)
	}
	return ""
}

// clash returns the field of a delegating route's match for which istiod would drop the delegate's routes.
func clash(match *networking.HTTPMatchRequest, needs mesh.Needs) string {
	switch {
	case !needs.Matches:
		return ""
	case match.SourceNamespace != "":
		return "sourceNamespace"
	case match.IgnoreUriCase:
		return "ignoreUriCase"
	case match.Method != nil && needs.Methods:
		return "method"
	}
	for _, header := range needs.Headers {
		for written := range match.Headers {
			if strings.EqualFold(written, header) {
				return "headers." + written
			}
		}
	}
	return ""
}

// claim returns how closely a VirtualService's hosts fit the Service for sidecars, as reach does.
func (s *State) claim(vs *istio.VirtualService) (closest int) {
	for _, host := range meshHosts(vs) {
		closest = max(closest, s.reach(host, vs.Namespace))
	}
	return closest
}

func (s *State) routesEveryCaller(vs *istio.VirtualService) bool {
	return s.claim(vs) == len(s.host) && !restricted(vs.Spec.ExportTo)
}

// needsRoot reports whether some sidecars have no VirtualService for the host. One with an exportTo
// outranks USC's root wherever it is visible, so the root doesn't hide it.
func (s *State) needsRoot() bool {
	return !slices.ContainsFunc(s.services, func(vs *istio.VirtualService) bool {
		return s.routesEveryCaller(vs) || s.claim(vs) > 0 && s.claim(vs) < len(s.host)
	})
}

// delegatedPort returns the port of USC's delegate that a route names: 0 for the main one, and -1 for none.
func (s *State) delegatedPort(vs *istio.VirtualService, route *networking.HTTPRoute) int32 {
	context, port, _ := mesh.ParseName(route.Delegate.GetName())
	if context != s.owner.Name || cmp.Or(route.Delegate.GetNamespace(), vs.Namespace) != s.owner.Namespace {
		return -1
	}
	return port
}

func (s *State) delegatesAnywhere(vs *istio.VirtualService) bool {
	return slices.ContainsFunc(vs.Spec.Http, func(route *networking.HTTPRoute) bool { return s.delegatedPort(vs, route) >= 0 })
}

// portsInDemand returns the ports that need a delegate of their own: those that a team's route
// delegates to, and, so that it is there before the edit, those that one still sends calls straight to.
func (s *State) portsInDemand() []int32 {
	var ports []int32
	for _, vs := range s.services {
		for _, route := range vs.Spec.Http {
			port := s.delegatedPort(vs, route)
			if destination := s.direct(vs, route); destination != nil && s.Ports.Several() {
				port = int32(destination.GetPort().GetNumber())
			}
			if slices.Contains(s.Ports.HTTP, port) || s.byPort[port] != nil {
				ports = append(ports, port)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ports)))
}

// Delegator returns the NAMESPACE/NAME of a team's VirtualService that needs USC's delegates, or "".
func (s *State) Delegator() string {
	if i := slices.IndexFunc(s.services, s.delegatesAnywhere); i >= 0 && s.delegate != nil {
		return name(s.services[i])
	}
	return ""
}
