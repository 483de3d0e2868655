package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/envoy"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

func payHost(e *harness.Env) string { return "pay." + e.Namespace + ".svc.cluster.local" }

// envoyCall is a request as an Envoy would see it.
type envoyCall struct {
	proxy           envoy.Proxy
	routeName, host string
	path            string
	headers         map[string]string
}

func sidecarCall(e *harness.Env, namespace string, port int) envoyCall {
	return envoyCall{proxy: envoy.Proxy{Namespace: namespace}, routeName: fmt.Sprint(port), host: payHost(e), path: "/"}
}

// waitEnvoy waits until check accepts the route that istiod makes for a call.
func waitEnvoy(e *harness.Env, what string, call envoyCall, check func(*envoy.Config, *routev3.Route, map[string]float64) error) {
	e.Eventually(what, func() error {
		config, err := envoy.Fetch(e.T.Context(), e.Mesh.XDS, call.proxy, call.routeName)
		if err != nil {
			return err
		}
		route, err := config.Route(call.host, call.path, call.headers)
		if err != nil {
			return err
		}
		shares, err := config.Shares(route)
		if err != nil {
			return err
		}
		return check(config, route, shares)
	})
}

// weighted checks for unequalPods' base and top-up on a port, each with a limit on connections, or none for 0.
func weighted(port int, maxConnections uint32) func(*envoy.Config, *routev3.Route, map[string]float64) error {
	return func(config *envoy.Config, _ *routev3.Route, shares map[string]float64) error {
		err := harness.Equal(len(shares), 2)
		for name, share := range shares {
			want := 0.6
			if strings.Contains(name, "s300") {
				want = 0.4
			}
			err = errors.Join(err, harness.Equal(share, want), harness.Equal(strings.Split(name, "|")[1], fmt.Sprint(port)))
			if limit := config.Clusters[name].CircuitBreakers.Thresholds[0].MaxConnections.GetValue(); maxConnections > 0 || limit < 1000 {
				err = errors.Join(err, harness.Equal(limit, maxConnections))
			}
		}
		return err
	}
}

// istiodAccepts sends USC's objects to istiod's validation webhook, which the sandbox's API server doesn't call.
func istiodAccepts(e *harness.Env) {
	var list struct{ Items []runtime.RawExtension }
	e.Must(json.Unmarshal([]byte(e.Kubectl("get", "virtualservices.v1beta1.networking.istio.io,destinationrules.v1beta1.networking.istio.io", "-o", "json")), &list))
	for _, item := range list.Items {
		var kind metav1.TypeMeta
		e.Must(json.Unmarshal(item.Raw, &kind))
		review := admissionv1.AdmissionReview{
			TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
			Request:  &admissionv1.AdmissionRequest{UID: "1", Operation: admissionv1.Create, Object: item, Kind: metav1.GroupVersionKind(kind.GroupVersionKind())},
		}
		body, err := json.Marshal(review)
		e.Must(err)
		response, err := http.Post("http://"+e.Component(sandbox.Istiod).Addrs("http")[0]+"/validate", "application/json", bytes.NewReader(body))
		e.Must(err)
		e.Must(errors.Join(json.NewDecoder(response.Body).Decode(&review), response.Body.Close()))
		if !review.Response.Allowed || len(review.Response.Warnings) > 0 {
			e.T.Fatalf("istiod objects to %s: %v %v", item.Raw, review.Response.Result, review.Response.Warnings)
		}
	}
}

const teamRoutes = `
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata: {name: public}
spec:
  selector: {gateway: $NS}
  servers: [{port: {number: 8888, name: http, protocol: HTTP}, hosts: [$NS.example.com]}]
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: team}
spec:
  hosts: [pay, $NS.example.com]
  gateways: [mesh, public]
  http:
    - match: [{uri: {prefix: /legacy}}]
      route: [{destination: {host: legacy, port: {number: 8080}}}]
    - match: [{uri: {prefix: /v1/}}]
      rewrite: {uri: /}
      timeout: 7s
      retries: {attempts: 4}
      TARGET
    - match: [{uri: {prefix: /admin}}]
      ADMIN
    - TARGET
`

func TestATeamKeepsItsVirtualServiceAndGatewayOnEveryPort(t *testing.T) {
	e := parallel(t)
	unequalPods(e)
	e.Create(harness.Service("legacy"))
	service := harness.Service("pay")
	e.Update(service, func() {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "http-admin", Port: 9090}, corev1.ServicePort{Name: "tcp-wire", Port: 7000})
	})
	client, run := e.Connect("pay"), e.Load("pay", load.Spec{Rate: 50})

	e.Apply(strings.NewReplacer("TARGET", "route: [{destination: {host: pay, port: {number: 8080}}}]", "ADMIN", "route: [{destination: {host: pay, port: {number: 9090}}}]").Replace(teamRoutes))
	message := waitRouted(e, "pay", metav1.ConditionFalse, "BypassedByVirtualService")
	if want := "/team sends calls straight to " + payHost(e) + ". Replace spec.http[1].route with `delegate: {name: pay-usc-8080,"; !strings.Contains(message, want) {
		t.Fatalf("want %q in %q", want, message)
	}

	e.Apply(strings.NewReplacer("TARGET", "delegate: {name: pay-usc}", "ADMIN", "delegate: {name: pay-usc-9090}").Replace(teamRoutes))
	if message := waitRouted(e, "pay", metav1.ConditionTrue, "HTTPPortsOnly"); !strings.Contains(message, "[7000]") {
		t.Errorf("the TCP port isn't named: %s", message)
	}
	var team istio.VirtualService
	e.Get("team", &team)
	waitNodeShare(e, client, "large", 0.6)

	gateway := envoyCall{proxy: envoy.Proxy{Namespace: e.Namespace, Gateway: e.Namespace}, routeName: "http.8888", host: e.Namespace + ".example.com"}
	for port, calls := range map[int][]envoyCall{8080: {sidecarCall(e, "elsewhere", 8080), gateway}, 9090: {sidecarCall(e, e.Namespace, 9090)}} {
		for _, call := range calls {
			call.path = "/v1/pay"
			waitEnvoy(e, "the team's settings apply to USC's weights", call, func(config *envoy.Config, route *routev3.Route, shares map[string]float64) error {
				action := route.GetRoute()
				return errors.Join(weighted(port, 0)(config, route, shares), harness.Equal(action.GetTimeout().AsDuration(), 7*time.Second),
					harness.Equal(action.GetRetryPolicy().GetNumRetries().GetValue(), 4), harness.Equal(action.GetPrefixRewrite(), "/"))
			})
			call.path = "/legacy"
			waitEnvoy(e, "the other destination is kept", call, func(_ *envoy.Config, route *routev3.Route, _ map[string]float64) error {
				return harness.Equal(strings.Contains(route.GetRoute().GetCluster(), "|legacy."), true)
			})
		}
	}
	gateway.path = "/admin"
	waitEnvoy(e, "the gateway reaches the second port", gateway, weighted(9090, 0))
	istiodAccepts(e)

	e.Kubectl("delete", "usc", "pay")
	waitNodeShare(e, client, "large", 1.0/3)
	e.NoneLost(run.Stop())
	e.Must(harness.Equal(e.Kubectl("get", "virtualservice", "team", "-o", "jsonpath={.metadata.resourceVersion}"), team.ResourceVersion))
	e.Eventually("an Event says what is left to do", func() error {
		return harness.Equal(strings.Contains(e.Kubectl("get", "events", "--field-selector=reason=StillDelegated"), "Replace that `delegate`"), true)
	})
}

func TestATeamsPolicyStaysInForce(t *testing.T) {
	e := parallel(t)
	unequalPods(e)
	rule := func(name, spec string, maxConnections int) string {
		return fmt.Sprintf("{apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, metadata: {name: %s}, "+
			"spec: {%s, trafficPolicy: {connectionPool: {tcp: {maxConnections: %d}}}}}", name, spec, maxConnections)
	}
	inside, outside := sidecarCall(e, e.Namespace, 8080), sidecarCall(e, "elsewhere", 8080)

	e.Apply(rule("wildcard", `host: "*.$NS.svc.cluster.local"`, 11))
	waitEnvoy(e, "a wildcard rule applies inside", inside, weighted(8080, 11))
	waitEnvoy(e, "a wildcard rule applies outside", outside, weighted(8080, 11))

	e.Apply(rule("team", "host: pay", 22))
	waitEnvoy(e, "a newer exact rule outranks it", outside, weighted(8080, 22))

	e.Kubectl("delete", "destinationrule", "wildcard")
	e.Apply(rule("team", `host: pay, exportTo: ["."]`, 33))
	waitEnvoy(e, "a private rule applies inside", inside, weighted(8080, 33))
	waitEnvoy(e, "callers outside get the plan without it", outside, weighted(8080, 0))
	waitRouted(e, "pay", metav1.ConditionTrue, "Routed")

	e.Kubectl("delete", "usc", "pay")
	e.Must(harness.Equal(strings.Contains(e.Kubectl("get", "destinationrules", "--namespace=istio-system", "-o", "name"), e.Namespace), false))
}

func TestARuleInACallersNamespaceTakesTheSubsetsFromThoseCallersAlone(t *testing.T) {
	e := parallel(t)
	caller := harness.New(t, shared)
	inTwoUnits(e, eastAndNorth, "pay")
	call := sidecarCall(e, caller.Namespace, 8080)
	call.headers = map[string]string{"x-user-id": "1"}

	caller.Apply("{apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, metadata: {name: mine}, spec: {host: " + payHost(e) + "}}")
	if message := waitRouted(e, "pay", metav1.ConditionFalse, "HiddenByDestinationRule"); !strings.Contains(message, caller.Namespace+"/mine") {
		t.Errorf("the rule isn't named: %s", message)
	}
	waitEnvoy(e, "that caller's route names no subset", call, func(_ *envoy.Config, route *routev3.Route, _ map[string]float64) error {
		return harness.Equal(route.GetRoute().GetCluster(), "outbound|8080||"+payHost(e))
	})
	waitHomes(e, e.Connect("pay"), "x-user-id", map[string]string{"1": "east", "61": "north"})
	istiodAccepts(e)

	caller.Kubectl("delete", "destinationrule", "mine")
	waitEnvoy(e, "its users are back in their unit", call, func(_ *envoy.Config, route *routev3.Route, _ map[string]float64) error {
		return harness.Equal(strings.Contains(route.GetRoute().GetCluster(), "-east-"), true)
	})
}

func TestAnObjectThatUSCDidNotCreateIsNeverEdited(t *testing.T) {
	e := parallel(t)
	e.Apply("{apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, metadata: {name: pay-usc}, spec: {host: other}}")
	e.Create(harness.Service("pay"))
	e.Apply(scoredContext)
	waitRouted(e, "pay", metav1.ConditionFalse, "NameTaken")
	e.Kubectl("delete", "usc", "pay")
	e.Must(harness.Equal(e.Kubectl("get", "destinationrule", "pay-usc", "-o", "jsonpath={.metadata.generation}"), "1"))
}
