package gatewayapi

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gateway "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/internal/mesh"
)

var now = time.Date(2027, 1, 1, 0, 1, 0, 0, time.UTC)

func parse(t *testing.T, text string) client.Object {
	route := &gateway.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a"}}
	if err := yaml.Unmarshal([]byte(text), route); err != nil {
		t.Fatal(err)
	}
	return route
}

func stateWith(t *testing.T, conditions string, ports mesh.Ports) *state {
	own := parse(t, "status: {parents: [{conditions: ["+conditions+"]}]}")
	return &state{
		owner: mesh.Owner{Namespace: "shop", Name: "pay"}, written: mesh.Objects{Anchor: own, Routes: []client.Object{own}},
		service: mesh.Service{Name: "pay", Object: &corev1.Service{}, Ports: ports},
	}
}

func summary(conflict *mesh.Conflict) string {
	if conflict == nil {
		return ""
	}
	return fmt.Sprint(conflict.Reason, " ", conflict.Supplants)
}

const accepted = `{type: Accepted, status: "True"}`

func TestOnlyARouteThatTakesTheServicesCallsIsInTheWay(t *testing.T) {
	const some, toPay = "rules: [{matches: [{path: {value: /old}}]}]", "rules: [{backendRefs: [{name: pay}]}]"
	for route, want := range map[string]string{
		`spec: {parentRefs: [{group: "", kind: Service, name: pay, port: 80}], rules: [{}]}`:                           "BypassedByRoute true",
		`spec: {parentRefs: [{group: core, kind: Service, name: pay, port: 80}], ` + some + `}`:                        "BypassedByRoute false",
		`spec: {parentRefs: [{group: "", kind: Service, name: pay}], ` + some + `}`:                                    "BypassedByRoute true",
		`{metadata: {namespace: web}, spec: {parentRefs: [{kind: Service, namespace: shop, name: pay}], rules: [{}]}}`: "BypassedByRoute false",
		`spec: {parentRefs: [{group: "", kind: Service, name: pay, port: 7000}], ` + toPay + `}`:                       "",
		`spec: {parentRefs: [{name: pay}], ` + toPay + `}`:                                                             "BypassedByRoute false",
		`spec: {` + toPay + `}`: "",
		`{metadata: {annotations: {usc.io/through-mesh: "true"}}, spec: {parentRefs: [{name: public}], ` + toPay + `}}`: "",
	} {
		s := stateWith(t, accepted, mesh.Ports{HTTP: []int32{80}, Other: []int32{7000}})
		s.others = []client.Object{parse(t, route)}
		if got := summary(s.Conflict(mesh.Needs{}, mesh.At(now, time.Second))); got != want {
			t.Errorf("%s: got %q, want %q", route, got, want)
		}
	}
}

func TestTheMeshsLastingObjectionsAreReported(t *testing.T) {
	for conditions, want := range map[string]string{
		"":       "AwaitingMesh false",
		accepted: "",
		accepted + `, {type: ResolvedRefs, status: "False", lastTransitionTime: "2027-01-01T00:00:55Z"}`:       "",
		accepted + `, {type: ResolvedRefs, status: "False", lastTransitionTime: "2027-01-01T00:00:00Z"}`:       "RouteNotAccepted false",
		accepted + `, {type: ResolvedWaypoints, status: "True", message: All waypoints resolved}`:              "",
		accepted + `, {type: ResolvedWaypoints, status: "True", message: istio.io/use-waypoint label missing}`: "NoWaypoint false",
	} {
		if got := summary(stateWith(t, conditions, mesh.Ports{}).Conflict(mesh.Needs{Waypoint: true}, mesh.At(now, 12*time.Second))); got != want {
			t.Errorf("%s: got %q, want %q", conditions, got, want)
		}
	}
}
