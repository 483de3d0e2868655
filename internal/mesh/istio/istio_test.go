package istio

import (
	"regexp"
	"strings"
	"testing"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// beside returns the state of the context shop/pay among others' objects, each written as "KIND NAMESPACE SPEC".
func beside(t *testing.T, objects ...string) *State {
	t.Helper()
	s := &State{mesh: &Mesh{RootNamespace: "istio-system", Domain: "cluster.local"}, owner: mesh.Owner{Namespace: "shop", Name: "pay"}, service: "pay", Ports: mesh.Ports{HTTP: []int32{80, 90}}}
	s.host = s.mesh.qualify("pay", "shop")
	for i, text := range objects {
		parts := strings.SplitN(strings.ReplaceAll(text, "HOST", s.host), " ", 3)
		var object client.Object = &istio.VirtualService{}
		if parts[0] == "rule" {
			object = &istio.DestinationRule{}
		}
		if err := yaml.Unmarshal([]byte("spec: "+parts[2]), object); err != nil {
			t.Fatal(err)
		}
		object.SetNamespace(parts[1])
		object.SetName(string(rune('a' + i)))
		switch object := object.(type) {
		case *istio.VirtualService:
			s.services = append(s.services, object)
		case *istio.DestinationRule:
			if s.ruleReach(object) > 0 {
				s.rules = append(s.rules, object)
			}
		}
	}
	return s
}

const (
	delegating = `http: [{delegate: {name: pay-usc, namespace: shop}}]`
	direct     = `http: [{route: [{destination: {host: HOST}}]}]`
)

func TestWhatIsInTheWayIsNamedWithItsEdit(t *testing.T) {
	for _, test := range []struct {
		objects []string
		want    string
		root    bool
	}{
		{nil, "", true},
		{[]string{`service shop {hosts: [pay], ` + delegating + `}`}, "", false},
		{[]string{`service web {hosts: [HOST], exportTo: ["."], ` + delegating + `}`}, "", true},
		{[]string{`service edge {hosts: ["*"], gateways: [public], ` + delegating + `}`}, "", true},
		{[]string{`service web {hosts: [pay], http: [{route: [{destination: {host: pay}}]}]}`}, "", true},
		{[]string{`service shop {hosts: [pay], tcp: [{route: [{destination: {host: pay}}]}]}`}, "", true},
		{[]string{`service shop {hosts: [pay], ` + direct + `}`}, "shop/a sends calls straight to pay.shop.svc.cluster.local. Replace spec.http[0].route with `delegate: {name: pay-usc, namespace: shop}`", false},
		{[]string{`service edge {hosts: ["*"], gateways: [public], ` + direct + `}`}, "edge/a sends calls straight", true},
		{[]string{`service edge {hosts: ["*"], gateways: [public], http: [{route: [{destination: {host: HOST, port: {number: 90}}}]}]}`}, "with `delegate: {name: pay-usc-90, namespace: shop}`", true},
		{[]string{`service shop {hosts: [pay], http: [{route: [{destination: {host: pay}}, {destination: {host: legacy}}]}]}`}, "first give any other host in spec.http[0] a route", false},
		{[]string{`service shop {` + direct + `}`}, "delegates go one level deep", true},
		{[]string{`service shop {hosts: [pay], http: [{route: [{destination: {host: other}}]}]}`}, "Add a last route", false},
		{[]string{`service shop {hosts: ["*.shop.svc.cluster.local"], http: [{route: [{destination: {host: other}}]}]}`}, "by a wildcard", false},
		{[]string{`service shop {hosts: [pay], http: [{match: [{uri: {prefix: /}}, {headers: {x-user-id: {exact: "1"}}}], delegate: {name: pay-usc}}]}`}, "Remove spec.http[0].match[1].headers.x-user-id", false},
		{[]string{`service shop {hosts: [pay], http: [{match: [{sourceNamespace: web}], delegate: {name: pay-usc}}]}`}, "match[0].sourceNamespace", false},
		{[]string{`rule shop {host: pay, exportTo: ["."]}`, `rule istio-system {host: "*.local"}`, `rule web {host: pay}`}, "", true},
		{[]string{`rule web {host: HOST}`}, "web/a would hide USC's subsets of pay.shop.svc.cluster.local from some callers. Move it to the namespace shop", true},
		{[]string{`rule web {host: "*.local"}`}, "Narrow its spec.host", true},
		{[]string{`rule shop {host: pay, workloadSelector: {matchLabels: {a: b}}}`}, "Remove its spec.workloadSelector", true},
		{[]string{`rule istio-system {host: "*.local", exportTo: ["."]}`}, "Remove its spec.exportTo", true},
		{[]string{`rule shop {host: pay, exportTo: ["."]}`, `rule shop {host: pay}`}, `shop/b would hide USC's subsets of pay.shop.svc.cluster.local from some callers. Set its spec.exportTo to ["."]`, true},
	} {
		s, got := beside(t, test.objects...), ""
		if conflict := s.Conflict(mesh.Needs{Matches: true, Headers: []string{"X-User-ID"}}, mesh.Waits{}); conflict != nil {
			got = conflict.Message
		}
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) || s.needsRoot() != test.root {
			t.Errorf("%v: got %q, root %t; want %q, root %t", test.objects, got, s.needsRoot(), test.want, test.root)
		}
	}
}

func TestSubsetsAreWrittenFirstAndNoPolicyIsHidden(t *testing.T) {
	const meshWide = `rule istio-system {host: "*.local", trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}}`
	next := &plan.Plan{Subsets: []plan.Subset{{Name: "s"}}, Routes: []plan.Route{{Destinations: []plan.Destination{{Subset: "s", Weight: 100}}}}}
	for want, objects := range map[string][]string{
		"shop/pay-usc[] shop/pay-usc shop/pay-usc-root":                                                  {meshWide, `rule shop {host: pay}`},
		"shop/pay-usc[]ISTIO_MUTUAL shop/pay-usc shop/pay-usc-root":                                      {meshWide},
		"shop/pay-usc[]SIMPLE shop/pay-usc shop/pay-usc-root":                                            {meshWide, `rule shop {host: "*.cluster.local", trafficPolicy: {tls: {mode: SIMPLE}}}`},
		"istio-system/shop.pay-usc-outside[]ISTIO_MUTUAL shop/pay-usc[.] shop/pay-usc shop/pay-usc-root": {meshWide, `rule shop {host: pay, exportTo: ["."]}`},
	} {
		var got []string
		s, c := beside(t, objects...), &mesh.Changes{}
		s.Declare(c, next, mesh.Waits{})
		s.Route(c, next, false, mesh.Waits{})
		for _, object := range append(c.Subsets, c.Routes...) {
			text := name(object)
			if rule, ok := object.(*istio.DestinationRule); ok {
				if text += "[" + strings.Join(rule.Spec.ExportTo, ",") + "]"; rule.Spec.TrafficPolicy != nil {
					text += rule.Spec.TrafficPolicy.Tls.Mode.String()
				}
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%v: got %v, want %s", objects, got, want)
		}
	}
}

func TestCookiesMatchByWholeNameInAnyOrder(t *testing.T) {
	matches := renderMatch(plan.Match{Conditions: []plan.Condition{
		{Source: v1alpha1.Source{Cookie: "u.id"}, Pattern: "(?:1|2)"},
		{Source: v1alpha1.Source{Cookie: "qa"}, Pattern: plan.AnyValue},
	}})
	for header, want := range map[string]bool{
		"u.id=1; qa=y": true, "qa=y;u.id=2": true, `a=b; u.id="1"; c=d; qa=y; e=f`: true,
		"u.id=1": false, "u.id=12; qa=y": false, "xu.id=1; qa=y": false, "uxid=1; qa=y": false, "a=u.id=1; qa=y": false, "u.id=1; qa=": false,
	} {
		got := false
		for _, match := range matches {
			got = got || regexp.MustCompile("^(?:"+match.Headers["cookie"].GetRegex()+")$").MatchString(header)
		}
		if got != want {
			t.Errorf("%s: want %t", header, want)
		}
	}
}
