package gatewayapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/mesh/standin"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/seeded"
	"github.com/usc-scheduler/usc/internal/units"
)

var (
	sources = []v1alpha1.Source{{Header: "a"}, {Header: "b"}, {Header: "c"}, {Cookie: "x"}, {Cookie: "y"}}
	forPay  = renderer{service: "pay", port: 80, standIns: standin.New(mesh.Owner{Namespace: "shop", Name: "pay"}, v1alpha1.ProviderGatewayAPI)}
	regexes = map[string]*regexp.Regexp{}
)

func found(pattern, text string) bool {
	if regexes[pattern] == nil {
		regexes[pattern] = regexp.MustCompile(pattern)
	}
	return regexes[pattern].MatchString(text)
}

type request struct {
	method  gateway.HTTPMethod
	values  map[v1alpha1.Source]string
	headers map[string]string
}

func drawRequest(t *rapid.T, values []string) request {
	r := request{rapid.SampledFrom([]gateway.HTTPMethod{"POST", "GET", "HEAD"}).Draw(t, "method"), map[v1alpha1.Source]string{}, map[string]string{}}
	var cookies []string
	for _, source := range rapid.Permutation(sources).Draw(t, "order") {
		if rapid.IntRange(0, 3).Draw(t, "present") == 3 {
			continue
		}
		if r.values[source] = rapid.SampledFrom(values).Draw(t, "value"); source.Header != "" {
			r.headers[source.Header] = r.values[source]
		} else {
			cookies = append(cookies, source.Cookie+"="+r.values[source])
			r.headers["cookie"] = strings.Join(cookies, "; ")
		}
	}
	return r
}

// planned returns what a plan's first matching route does with a request.
func (r request) planned(routes []plan.Route) string {
	meets := func(m plan.Match) bool {
		return (!m.Reads || r.method != "POST") && !slices.ContainsFunc(m.Conditions, func(c plan.Condition) bool {
			value, present := r.values[c.Source]
			return !present || !found("^(?:"+c.Pattern+")$", value)
		})
	}
	route := routes[slices.IndexFunc(routes, func(route plan.Route) bool { return route.Matches == nil || slices.ContainsFunc(route.Matches, meets) })]
	var outcome []string
	for _, d := range route.Destinations {
		name := "pay"
		if d.Subset != "" {
			name = forPay.standIns.Name(d.Subset)
		}
		outcome = append(outcome, fmt.Sprint(name, "=", d.Weight))
	}
	if outcome == nil {
		outcome = []string{forPay.standIns.Name(standin.Nobody) + "=100"}
	}
	if route.Mirror != nil {
		outcome = append(outcome, fmt.Sprint(forPay.standIns.Name(route.Mirror.Subset), "~", route.Mirror.Permille, "/1000"))
	}
	return strings.Join(outcome, " ")
}

// served is the API's precedence: a method, then the most headers, then the first rule. Its patterns may match any part of a value.
func (r request) served(t *rapid.T, rules []gateway.HTTPRouteRule) string {
	var winner gateway.HTTPRouteRule
	best := -1
	for _, rule := range rules {
		for _, m := range rule.Matches {
			meets, rank, named := m.Method == nil || *m.Method == r.method, len(m.Headers), map[gateway.HTTPHeaderName]bool{}
			for _, header := range m.Headers {
				value, present := r.headers[string(header.Name)]
				meets, named[header.Name] = meets && present && found(header.Value, value), true
			}
			if len(named) != len(m.Headers) {
				t.Fatalf("%+v names a header twice", m)
			}
			if m.Method != nil {
				rank += 100
			}
			if meets && rank > best {
				winner, best = rule, rank
			}
		}
	}
	var outcome []string
	for _, backend := range winner.BackendRefs {
		outcome = append(outcome, fmt.Sprint(backend.Name, "=", *backend.Weight))
	}
	for _, filter := range winner.Filters {
		if mirror := filter.RequestMirror; mirror != nil {
			outcome = append(outcome, fmt.Sprint(mirror.BackendRef.Name, "~", mirror.Fraction.Numerator, "/", *mirror.Fraction.Denominator))
		}
	}
	return strings.Join(outcome, " ")
}

// asHTTP restates a GRPCRoute's rules, whose precedence is the same without methods.
func asHTTP(rules []gateway.GRPCRouteRule) (restated []gateway.HTTPRouteRule) {
	for _, rule := range rules {
		same := gateway.HTTPRouteRule{Matches: make([]gateway.HTTPRouteMatch, max(1, len(rule.Matches)))}
		for i, m := range rule.Matches {
			for _, header := range m.Headers {
				same.Matches[i].Headers = append(same.Matches[i].Headers, gateway.HTTPHeaderMatch{Name: gateway.HTTPHeaderName(header.Name), Value: header.Value})
			}
		}
		for _, backend := range rule.BackendRefs {
			same.BackendRefs = append(same.BackendRefs, gateway.HTTPBackendRef{BackendRef: backend.BackendRef})
		}
		restated = append(restated, same)
	}
	return restated
}

func checkSameMeaning(t *rapid.T, routes []plan.Route, values []string) {
	http, grpc := forPay.httpRules(routes), asHTTP(forPay.grpcRules(routes))
	for range 60 {
		r := drawRequest(t, values)
		want := r.planned(routes)
		if got := r.served(t, http); got != want {
			t.Fatalf("the HTTPRoute sends %v to %s, not %s", r, got, want)
		}
		if got := r.served(t, grpc); r.method == "POST" && got != want {
			t.Fatalf("the GRPCRoute sends %v to %s, not %s", r, got, want)
		}
	}
}

func TestAnyOrderOfRoutesKeepsItsMeaning(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var routes []plan.Route
		for range rapid.IntRange(1, 6).Draw(t, "routes") {
			route := plan.Route{Destinations: []plan.Destination{{Subset: fmt.Sprint("usc-", rapid.IntRange(0, 4).Draw(t, "subset")), Weight: 100}}}
			for range rapid.IntRange(1, 2).Draw(t, "matches") {
				m := plan.Match{Reads: rapid.Bool().Draw(t, "reads")}
				for _, source := range rapid.Permutation(sources).Draw(t, "sources")[:rapid.IntRange(1, 3).Draw(t, "conditions")] {
					m.Conditions = append(m.Conditions, plan.Condition{Source: source, Pattern: rapid.SampledFrom([]string{"(?:1|2)", "1", "2", plan.AnyValue}).Draw(t, "pattern")})
				}
				route.Matches = append(route.Matches, m)
			}
			routes = append(routes, route)
		}
		checkSameMeaning(t, append(routes, plan.Route{Destinations: []plan.Destination{{Weight: 100}}}), []string{"1", "2", "12"})
	})
}

func tableOf(t rapid.TB, key v1alpha1.Source, count int, listed ...v1alpha1.Text) *units.Table {
	spec := v1alpha1.UnitMapSpec{Key: &v1alpha1.Key{Source: key}}
	for i := range count {
		name, buckets := fmt.Sprint("u", i), fmt.Sprintf("%02d-%02d", i*100/count, (i+1)*100/count-1)
		spec.Units = append(spec.Units, v1alpha1.Unit{Name: name, Location: v1alpha1.Location{Region: name}, Users: v1alpha1.Users{Buckets: []v1alpha1.Text{v1alpha1.Text(buckets)}}})
	}
	spec.Units[0].Keys = listed
	table, err := units.InForce(&v1alpha1.UnitMap{Spec: spec})
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestUnitsFencesAndReleasesKeepTheirMeaning(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		source := rapid.SampledFrom(sources)
		table := tableOf(t, source.Draw(t, "key"), rapid.IntRange(1, 3).Draw(t, "units"), "199", "qa")
		if rapid.Bool().Draw(t, "fenced") {
			table = plan.Fenced(table)
		}
		release := &v1alpha1.ReleasePlan{Key: &v1alpha1.Key{Source: source.Draw(t, "sticky")}, Steps: []v1alpha1.Step{{Mirror: rapid.SampledFrom([]v1alpha1.Percent{"10", ""}).Draw(t, "mirror")}}}
		for range rapid.IntRange(0, 2).Draw(t, "allow") {
			release.Allow = append(release.Allow, v1alpha1.Allow{Source: source.Draw(t, "allowed"), Values: []v1alpha1.Text{"qa", "4711"}})
		}
		checkSameMeaning(t, plan.Foresee(table, release, 1).Routes, []string{"qa", "199", "4711", "100", "299", "123400", "987600", "55555", "oops"})
	})
}

// docs/providers.md gives these figures.
func TestHowManyUnitsFit(t *testing.T) {
	allow := []v1alpha1.Allow{{Source: sources[1], Values: []v1alpha1.Text{"qa"}}}
	for _, test := range []struct {
		release *v1alpha1.ReleasePlan
		want    int
	}{{nil, 13}, {&v1alpha1.ReleasePlan{Allow: allow}, 6}, {&v1alpha1.ReleasePlan{Allow: allow, Steps: []v1alpha1.Step{{Mirror: "10"}}}, 3}} {
		most := 0
		for count := 1; count <= 16; count++ {
			if table := tableOf(t, sources[0], count); Fits(new(plan.Foresee(plan.Fenced(table), nil, 1))) == nil && Fits(new(plan.Foresee(table, test.release, 1))) == nil {
				most = count
			}
		}
		if most != test.want {
			t.Errorf("with %+v, %d units fit, not %d", test.release, most, test.want)
		}
	}
}
