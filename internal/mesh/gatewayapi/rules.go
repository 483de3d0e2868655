package gatewayapi

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/mesh/standin"
	"github.com/usc-scheduler/usc/internal/plan"
)

// The limits of an HTTPRoute and of a GRPCRoute.
const (
	maxRules, maxBackends     = 16, 16
	maxMatches, maxAllMatches = 64, 128
)

// anyValue asks only that a header be there.
const anyValue = ".*"

// rule is a rule of either kind of route.
type rule struct {
	matches      []match
	destinations []plan.Destination
	mirror       *plan.Mirror
}

// match has a pattern for each header, and a method unless any will do. The zero match takes every request.
type match struct {
	method  gateway.HTTPMethod
	headers map[string]string
}

func (m match) takesAll() bool { return m.method == "" && len(m.headers) == 0 }

func (m match) names() []string { return slices.Sorted(maps.Keys(m.headers)) }

// rulesOf returns rules that mean under Gateway API's precedence what routes mean in their order.
func rulesOf(routes []plan.Route, grpc bool) []rule {
	var rules []rule
	for _, route := range routes {
		matches, last := matchesOf(route, grpc), len(rules)-1
		switch {
		case len(matches) == 0:
		case last >= 0 && slices.Equal(rules[last].destinations, route.Destinations) && reflect.DeepEqual(rules[last].mirror, route.Mirror):
			rules[last].matches = append(rules[last].matches, matches...)
		default:
			rules = append(rules, rule{matches, route.Destinations, route.Mirror})
		}
	}

	var later []match
	for i := len(rules) - 1; i >= 0; i-- {
		if slices.ContainsFunc(rules[i].matches, match.takesAll) {
			rules[i].matches = []match{{}}
		}
		rules[i].matches = outrank(rules[i].matches, later)
		for _, m := range rules[i].matches {
			later = addOnce(later, m.shape())
		}
	}
	return rules
}

func matchesOf(route plan.Route, grpc bool) []match {
	if route.Matches == nil {
		return []match{{}}
	}
	var matches []match
	for _, planned := range route.Matches {
		methods := []gateway.HTTPMethod{""}
		if planned.Reads && grpc {
			continue // Every gRPC call is a POST.
		} else if planned.Reads {
			methods = []gateway.HTTPMethod{gateway.HTTPMethodGet, gateway.HTTPMethodHead}
		}
		for _, headers := range mesh.HeaderPatterns(planned) {
			for _, method := range methods {
				matches = append(matches, match{method, headers})
			}
		}
	}
	return matches
}

// outrank keeps later rules from taking a rule's requests.
//
// The API prefers a match with a method, then one with more headers, and only then the earlier rule.
// So for each later match that would win, this adds a copy of the rule's own that is as specific: it
// also asks for that method, and for those headers to be there. A request that meets both matches
// meets the copy, and the copy takes no request that its original wouldn't.
func outrank(matches, later []match) []match {
	all := slices.Clone(matches)
	for _, m := range matches {
		for _, rival := range later {
			if m.method != "" && m.method != rival.method {
				continue
			}
			raised := match{rival.method, maps.Collect(maps.All(m.headers))}
			for _, name := range rival.names() {
				if len(raised.headers) < len(rival.headers) {
					raised.headers[name] = cmp.Or(raised.headers[name], anyValue)
				}
			}
			all = addOnce(all, raised)
		}
	}
	return all
}

// shape returns what precedence sees of a match.
func (m match) shape() match {
	shape := match{m.method, map[string]string{}}
	for name := range m.headers {
		shape.headers[name] = anyValue
	}
	return shape
}

func addOnce(matches []match, m match) []match {
	if slices.ContainsFunc(matches, func(other match) bool { return other.method == m.method && maps.Equal(other.headers, m.headers) }) {
		return matches
	}
	return append(matches, m)
}

// Fits says what of a plan is too much for an HTTPRoute, which takes more rules and matches than a GRPCRoute.
func Fits(next *plan.Plan) *plan.Limit { return fits(next, false) }

func fits(next *plan.Plan, grpc bool) *plan.Limit {
	rules := rulesOf(next.Routes, grpc)
	var backends, matches, allMatches int
	for _, r := range rules {
		backends, matches, allMatches = max(backends, len(r.destinations)), max(matches, len(r.matches)), allMatches+len(r.matches)
	}
	return cmp.Or(
		plan.AtMost(maxRules, len(rules), "rules in a route"), plan.AtMost(maxAllMatches, allMatches, "matches in a route"),
		plan.AtMost(maxMatches, matches, "matches in a rule"), plan.AtMost(maxBackends, backends, "backends in a rule"), standin.Fits(next),
	)
}
