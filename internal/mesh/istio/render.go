package istio

import (
	networking "istio.io/api/networking/v1alpha3"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

const meshGateway = "mesh"

// renderRoutes renders routes to one port. With port 0 a destination gets the listener's, which is right
// for a sidecar. A gateway's listener has another, so among several it gets its own copy, to the first.
func renderRoutes(routes []plan.Route, plainFor []string, host string, ports mesh.Ports, port int32) []*networking.HTTPRoute {
	both := port == 0 && ports.Several() && len(ports.HTTP) > 0
	var forMesh, forAll []*networking.HTTPRoute
	if len(plainFor) > 0 {
		// Istio ignores a source beside `gateways`, so this route has one copy.
		plain := renderRoute(plan.Route{Name: "(no subsets)", Destinations: []plan.Destination{{Weight: 100}}}, host, port)
		for _, namespace := range plainFor {
			plain.Match = append(plain.Match, &networking.HTTPMatchRequest{SourceNamespace: namespace})
		}
		forMesh = append(forMesh, plain)
	}
	for _, route := range routes {
		if !both {
			forAll = append(forAll, renderRoute(route, host, port))
			continue
		}
		rendered := renderRoute(route, host, 0)
		if rendered.Match == nil {
			rendered.Match = []*networking.HTTPMatchRequest{{}}
		}
		for _, match := range rendered.Match {
			match.Gateways = []string{meshGateway}
		}
		forMesh, forAll = append(forMesh, rendered), append(forAll, renderRoute(route, host, ports.HTTP[0]))
	}
	return append(forMesh, forAll...)
}

func renderRoute(route plan.Route, host string, port int32) *networking.HTTPRoute {
	destination := func(subset string) *networking.Destination {
		d := &networking.Destination{Host: host, Subset: subset}
		if port != 0 {
			d.Port = &networking.PortSelector{Number: uint32(port)}
		}
		return d
	}
	rendered := &networking.HTTPRoute{Name: route.Name}
	for _, match := range route.Matches {
		rendered.Match = append(rendered.Match, renderMatch(match)...)
	}
	for _, d := range route.Destinations {
		rendered.Route = append(rendered.Route, &networking.HTTPRouteDestination{Destination: destination(d.Subset), Weight: d.Weight})
	}
	if route.Mirror != nil {
		rendered.Mirror = destination(route.Mirror.Subset)
		rendered.MirrorPercentage = &networking.Percent{Value: float64(route.Mirror.Permille) / 10}
	}
	if len(route.Destinations) == 0 {
		// gRPC clients see a 503 as UNAVAILABLE.
		rendered.DirectResponse = &networking.HTTPDirectResponse{Status: 503}
		rendered.Headers = &networking.Headers{Response: &networking.Headers_HeaderOperations{Set: map[string]string{"retry-after": "1"}}}
	}
	return rendered
}

func renderMatch(match plan.Match) []*networking.HTTPMatchRequest {
	var matches []*networking.HTTPMatchRequest
	for _, patterns := range mesh.HeaderPatterns(match) {
		rendered := &networking.HTTPMatchRequest{Headers: map[string]*networking.StringMatch{}}
		for header, pattern := range patterns {
			rendered.Headers[header] = regex(pattern)
		}
		if match.Reads {
			rendered.Method = regex("GET|HEAD")
		}
		matches = append(matches, rendered)
	}
	return matches
}

func regex(pattern string) *networking.StringMatch {
	return &networking.StringMatch{MatchType: &networking.StringMatch_Regex{Regex: pattern}}
}
