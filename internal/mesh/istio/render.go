package istio

import (
	"regexp"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/usc-scheduler/usc/internal/plan"
)

const meshGateway = "mesh"

// renderRoutes renders a plan's routes. A destination without a port gets the listener's, which is
// right for a sidecar and wrong for a gateway. So with gatewayPort set, each has its own copy.
func renderRoutes(routes []plan.Route, host string, gatewayPort int32) []*networking.HTTPRoute {
	var forMesh, forAll []*networking.HTTPRoute
	for _, route := range routes {
		forAll = append(forAll, renderRoute(route, host, gatewayPort))
		if gatewayPort == 0 {
			continue
		}
		rendered := renderRoute(route, host, 0)
		if rendered.Match == nil {
			rendered.Match = []*networking.HTTPMatchRequest{{}}
		}
		for _, match := range rendered.Match {
			match.Gateways = []string{meshGateway}
		}
		forMesh = append(forMesh, rendered)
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

// renderMatch returns one match, or two for a pair of cookies, which can come in either order.
func renderMatch(match plan.Match) []*networking.HTTPMatchRequest {
	render := func(cookies string) *networking.HTTPMatchRequest {
		headers := map[string]*networking.StringMatch{}
		for _, condition := range match.Conditions {
			if condition.Header != "" {
				headers[condition.Header] = regex(condition.Pattern)
			}
		}
		if cookies != "" {
			headers["cookie"] = regex(`(?:.*;)? *` + cookies + ` *(?:;.*)?`)
		}
		rendered := &networking.HTTPMatchRequest{Headers: headers}
		if match.Reads {
			rendered.Method = regex("GET|HEAD")
		}
		return rendered
	}

	var cookies []string
	for _, condition := range match.Conditions {
		if condition.Cookie != "" {
			cookies = append(cookies, regexp.QuoteMeta(condition.Cookie)+`="?`+condition.Pattern+`"?`)
		}
	}
	if len(cookies) < 2 {
		return []*networking.HTTPMatchRequest{render(strings.Join(cookies, ""))}
	}
	const between = ` *;(?:.*;)? *`
	return []*networking.HTTPMatchRequest{render(cookies[0] + between + cookies[1]), render(cookies[1] + between + cookies[0])}
}

func regex(pattern string) *networking.StringMatch {
	return &networking.StringMatch{MatchType: &networking.StringMatch_Regex{Regex: pattern}}
}
