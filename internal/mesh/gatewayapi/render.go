package gatewayapi

import (
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/internal/mesh/standin"
	"github.com/usc-scheduler/usc/internal/plan"
)

// renderer renders rules for one port. It spells out every default, so that a stored route compares equal.
type renderer struct {
	service  string
	standIns *standin.Set
	port     int32
}

func (r renderer) parent() gateway.ParentReference {
	return gateway.ParentReference{Group: new(gateway.Group("")), Kind: new(gateway.Kind(kindService)), Name: gateway.ObjectName(r.service), Port: &r.port}
}

func (r renderer) reference(subset string) gateway.BackendObjectReference {
	reference := gateway.BackendObjectReference{Group: new(gateway.Group("")), Kind: new(gateway.Kind(kindService)), Name: gateway.ObjectName(r.service), Port: &r.port}
	if subset != "" {
		reference.Name = gateway.ObjectName(r.standIns.Name(subset))
	}
	return reference
}

// backends sends refused requests to a Service without pods, which gives 503 or UNAVAILABLE. A rule
// without backends would give 500, which no client retries.
func (r renderer) backends(destinations []plan.Destination) []gateway.BackendRef {
	if len(destinations) == 0 {
		destinations = []plan.Destination{{Subset: standin.Nobody, Weight: 100}}
	}
	var backends []gateway.BackendRef
	for _, d := range destinations {
		backends = append(backends, gateway.BackendRef{BackendObjectReference: r.reference(d.Subset), Weight: &d.Weight})
	}
	return backends
}

// whole anchors a pattern, as the API leaves it to each mesh whether a part of the value is enough.
func whole(pattern string) string { return "^(?:" + pattern + ")$" }

func (r renderer) httpRules(routes []plan.Route) []gateway.HTTPRouteRule {
	var rules []gateway.HTTPRouteRule
	for _, planned := range rulesOf(routes, false) {
		rule := gateway.HTTPRouteRule{Filters: r.httpFilters(planned)}
		for _, m := range planned.matches {
			rule.Matches = append(rule.Matches, httpMatch(m))
		}
		for _, backend := range r.backends(planned.destinations) {
			rule.BackendRefs = append(rule.BackendRefs, gateway.HTTPBackendRef{BackendRef: backend})
		}
		rules = append(rules, rule)
	}
	return rules
}

func httpMatch(m match) gateway.HTTPRouteMatch {
	rendered := gateway.HTTPRouteMatch{Path: &gateway.HTTPPathMatch{Type: new(gateway.PathMatchPathPrefix), Value: new("/")}}
	if m.method != "" {
		rendered.Method = &m.method
	}
	for _, name := range m.names() {
		rendered.Headers = append(rendered.Headers, gateway.HTTPHeaderMatch{
			Type: new(gateway.HeaderMatchRegularExpression), Name: gateway.HTTPHeaderName(name), Value: whole(m.headers[name]),
		})
	}
	return rendered
}

func (r renderer) httpFilters(planned rule) []gateway.HTTPRouteFilter {
	switch {
	case len(planned.destinations) == 0:
		return []gateway.HTTPRouteFilter{{
			Type:                   gateway.HTTPRouteFilterResponseHeaderModifier,
			ResponseHeaderModifier: &gateway.HTTPHeaderFilter{Set: []gateway.HTTPHeader{{Name: "retry-after", Value: "1"}}},
		}}
	case planned.mirror != nil:
		return []gateway.HTTPRouteFilter{{
			Type: gateway.HTTPRouteFilterRequestMirror,
			RequestMirror: &gateway.HTTPRequestMirrorFilter{
				BackendRef: r.reference(planned.mirror.Subset), Fraction: &gateway.Fraction{Numerator: planned.mirror.Permille, Denominator: new(int32(1000))},
			},
		}}
	}
	return nil
}

// grpcRules have no filters, as only reads are mirrored.
func (r renderer) grpcRules(routes []plan.Route) []gateway.GRPCRouteRule {
	var rules []gateway.GRPCRouteRule
	for _, planned := range rulesOf(routes, true) {
		var rule gateway.GRPCRouteRule
		for _, m := range planned.matches {
			if !m.takesAll() {
				rule.Matches = append(rule.Matches, grpcMatch(m))
			}
		}
		for _, backend := range r.backends(planned.destinations) {
			rule.BackendRefs = append(rule.BackendRefs, gateway.GRPCBackendRef{BackendRef: backend})
		}
		rules = append(rules, rule)
	}
	return rules
}

func grpcMatch(m match) (rendered gateway.GRPCRouteMatch) {
	for _, name := range m.names() {
		rendered.Headers = append(rendered.Headers, gateway.GRPCHeaderMatch{
			Type: new(gateway.GRPCHeaderMatchRegularExpression), Name: gateway.GRPCHeaderName(name), Value: whole(m.headers[name]),
		})
	}
	return rendered
}
