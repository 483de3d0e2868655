package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh/smi"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/envoy"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

func through(e *harness.Env, provider v1alpha1.Provider) *harness.Env {
	e.Provider = provider
	return e
}

func setProvider(e *harness.Env, provider v1alpha1.Provider) {
	e.Kubectl("patch", "usc", "pay", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"traffic": {"provider": %q}}}`, provider))
}

func wantIn(e *harness.Env, text string, parts ...string) {
	e.T.Helper()
	e.Must(lacksAny(text, parts...))
}

func TestChangingProviderInTheMiddleOfAReleaseFailsNoCallAndForgetsNothing(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.twoUnits()
	// A listed key must outrank its bucket's allow list, which has more headers.
	editUnits(s.Env, func(spec *v1alpha1.UnitMapSpec) { spec.Units[0].Keys = []v1alpha1.Text{"199"} })
	s.setContext("traffic: {unitMap: $NS}, release: {allow: [{header: x-tester, values: [qa]}], steps: [{weight: 50, approval: true}]}")
	s.deploy(2)
	const users = 20
	user := func(index int) int { return 1_000_000 + index%users*7919 }
	s.run = s.Load("pay", load.Spec{Rate: 60, Headers: func(i int) map[string]string { return map[string]string{"x-user-id": fmt.Sprint(user(i))} }})
	client, name := s.Connect("pay"), s.ship("v2")
	s.waitParked(name, 1)
	split := func() string { return s.Kubectl("get", "usc", "pay", "-o", "jsonpath={.status.traffic.splits}") }
	began, before := time.Now(), split()

	setProvider(s.Env, v1alpha1.ProviderGatewayAPI)
	waitRouted(s.Env, "pay", metav1.ConditionUnknown, "SwitchingProvider")
	waitRouted(s.Env, "pay", metav1.ConditionTrue, "Routed")
	waitNone(s.Env, "virtualservices,destinationrules")
	s.Must(harness.Equal(split(), before))
	testers := client.Send(t.Context(), 10, load.Spec{Headers: func(int) map[string]string { return map[string]string{"x-user-id": "199", "x-tester": "qa"} }})
	s.Must(errors.Join(harness.Equal(testers.ByNode()[s.Name("east")], 10), harness.Equal(testers.ByVersion()["v2"], 10)))

	// The abort comes while both providers have the routes.
	setProvider(s.Env, v1alpha1.ProviderIstio)
	s.Eventually("Istio has the routes too", func() error { _, err := s.TryKubectl("get", "virtualservice", "pay-usc"); return err })
	calls := s.run.Calls().Since(began)
	s.act(name, v1alpha1.ActionAbort)
	s.Eventually("only v1 answers", func() error { return s.onlyAnswers("v1") })
	rolledBack := time.Now()
	s.waitDone(name, v1alpha1.PhaseRolledBack)
	waitNone(s.Env, "grpcroutes,services")
	s.finish()

	versions := map[int]string{}
	for _, call := range calls {
		if versions[user(call.Index)] == "" {
			versions[user(call.Index)] = call.Version
		}
		s.expect(versions[user(call.Index)] == call.Version, "user %d changed version", user(call.Index))
	}
	for _, call := range s.run.Calls() {
		s.expect((call.Node == s.Name("east")) == (user(call.Index)%100 < 50), "user %d was served by %s", user(call.Index), call.Node)
	}
	s.expect(s.run.Calls().Since(rolledBack).ByVersion()["v2"] == 0, "v2 got calls after its rollback")
}

// Pods that ran before the map have no place in their labels yet, and a new name relabels every pod's unit.
func TestUnitsBeginAndAreRenamedUnderTrafficWithoutLosingACall(t *testing.T) {
	e := through(parallel(t), v1alpha1.ProviderGatewayAPI)
	e.Apply(releaseContext("pay", "traffic: {}"))
	e.Create(harness.Service("pay"))
	for _, unit := range []string{"east", "north"} {
		e.Node(unit, harness.Region(e.Name(unit)))
		e.AddWorkload("pay", unit, 1, harness.InContext("pay"), harness.OnNodes(corev1.LabelTopologyRegion, e.Name(unit)))
	}
	client, run := e.Connect("pay"), e.Load("pay", load.Spec{Rate: 50, Headers: bySomeUsers})
	e.Apply(eastAndNorth)
	e.Apply(releaseContext("pay", "traffic: {unitMap: $NS}"))
	waitHomes(e, client, "x-user-id", map[string]string{"1": "east", "61": "north"})
	began := time.Now()

	e.Apply(strings.NewReplacer("name: east", "name: orient", "failoverTo: east", "failoverTo: orient").Replace(eastAndNorth))
	e.Eventually("the pod has the new name", func() error { return harness.Equal(len(e.Pods("usc.io/unit=orient")), 1) })
	e.NextCalls(run, 50)
	calls := run.Stop()
	e.NoneLost(calls)
	if strays := calls.Since(began).Where(func(c load.Call) bool { return (c.Node == e.Name("east")) != (someUser(c.Index) < 60) }); len(strays) > 0 {
		t.Errorf("users left their unit: %s", strays)
	}
	e.Must(harness.Equal(e.Kubectl("get", "events", "--field-selector=reason=UnitWithoutPods,type=Warning", "-o", "name"), ""))
}

func TestStandInsFollowTheTeamsServiceAndPolicy(t *testing.T) {
	e := through(parallel(t), v1alpha1.ProviderGatewayAPI)
	caller := harness.New(t, shared)
	unequalPods(e)
	client, run := e.Connect("pay"), e.Load("pay", load.Spec{Rate: 50})
	rule := func(host string, maxConnections int) string {
		return fmt.Sprintf("{apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, metadata: {name: limit-%d}, "+
			"spec: {host: %q, trafficPolicy: {connectionPool: {tcp: {maxConnections: %[1]d}}}}}", maxConnections, host)
	}
	e.Apply(rule("pay", 22))
	waitEnvoy(e, "the team's policy applies to the stand-ins", sidecarCall(e, "elsewhere", 8080), weighted(8080, 22))
	istiodAccepts(e)

	service := harness.Service("pay")
	e.Update(service, func() {
		service.Spec.Type, service.Spec.Ports[0].AppProtocol = corev1.ServiceTypeNodePort, new("http2")
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "grpc-admin", Port: 9090, TargetPort: intstr.FromInt(8080)})
	})
	waitEnvoy(e, "a new port gets the plan", sidecarCall(e, "elsewhere", 9090), weighted(9090, 22))
	e.Eventually("each port has its kind of route", func() error {
		return harness.Equal(e.Kubectl("get", "httproutes,grpcroutes", "-o", "jsonpath={range .items[*]}{.kind}/{.metadata.name} {end}"), "HTTPRoute/pay-usc GRPCRoute/pay-usc-9090 ")
	})
	waitNodeShare(e, client, "large", 0.6)

	caller.Apply(rule(payHost(e), 33))
	message := waitRouted(e, "pay", metav1.ConditionFalse, "PolicyNotRepeated")
	wantIn(e, message, caller.Namespace+"/limit-33")
	caller.Apply(strings.Replace(rule(strings.Split(message, `"`)[1], 33), "limit-33", "twin", 1))
	waitEnvoy(e, "a caller's own policy applies after the edit that the message gives", sidecarCall(e, caller.Namespace, 8080), weighted(8080, 33))
	e.NoneLost(run.Stop())

	e.Update(service, func() { service.Spec.Selector["workload"] = "small" })
	e.Eventually("the stand-ins have the narrower selector", func() error {
		return harness.Equal(e.Kubectl("get", "services", "-l", "usc.io/stand-in-for", "-o", "jsonpath={.items[*].spec.selector.workload}"), "small")
	})

	e.Create(harness.Service("next"))
	e.Kubectl("patch", "usc", "pay", "--type=merge", "-p", `{"spec": {"traffic": {"service": "next"}}}`)
	e.Eventually("the next Service has its own stand-in, not the old one", func() error {
		return harness.Equal(e.Kubectl("get", "services", "-l", "usc.io/stand-in-for", "-o", "jsonpath={.items[*].spec.selector.app}{.items[*].spec.selector.workload}"), "next")
	})
	e.Kubectl("delete", "usc", "pay")
	waitNoRoutingObjects(e)
}

func TestAQuotaOnServicesKeepsAReleaseWaitingAndSaysWhy(t *testing.T) {
	s := startReleased(through(parallel(t), v1alpha1.ProviderGatewayAPI), 2, oneApproval)
	s.Eventually("the stable revision has its stand-in", func() error {
		return harness.Equal(len(strings.Fields(s.Kubectl("get", "services", "-o", "name"))), 3)
	})
	s.Kubectl("create", "quota", "few", "--hard=services=3")
	s.Kubectl("wait", "quota/few", "--for=jsonpath={.status.used.services}=3", "--timeout="+harness.Timeout.String())
	name := s.ship("v2")
	wantIn(s.Env, waitRouted(s.Env, "pay", metav1.ConditionFalse, "WriteRefused"), "exceeded quota")
	serial := s.waitStatus(name, "waits", func(status v1alpha1.GrayReleaseStatus) bool {
		return status.Reason == "NotRouted" && status.Split == nil
	}).Status.Serial
	s.Consistently("it doesn't start over", 3*time.Second, func() error { return harness.Equal(s.release(name).Status.Serial, serial) })

	s.Kubectl("delete", "quota", "few")
	s.waitParked(name, 1)
	s.finish()
}

func TestAQuotaOnServicesDelaysNoDrain(t *testing.T) {
	e := through(parallel(t), v1alpha1.ProviderGatewayAPI)
	inTwoUnits(e, eastAndNorth, "pay")
	e.Kubectl("create", "quota", "few", "--hard=services=1")
	e.Kubectl("wait", "quota/few", "--for=jsonpath={.status.used.services}", "--timeout="+harness.Timeout.String())
	e.Annotate(&e.Pods("app=pay")[0], v1alpha1.AnnotationScoreOverride, "300")
	wantIn(e, waitRouted(e, "pay", metav1.ConditionFalse, "WriteRefused"), "exceeded quota")

	editUnits(e, func(spec *v1alpha1.UnitMapSpec) { spec.Units[0].DrainPercent = 50 })
	waitUnitMap(e, "Drained") // This takes the service's acknowledgement.
}

func TestAnothersRouteIsNamedAndNeverHidden(t *testing.T) {
	e := through(parallel(t), v1alpha1.ProviderGatewayAPI)
	e.AppProtocol = "http2"
	unequalPods(e)
	e.Create(harness.Service("legacy"))
	client, run := e.Connect("pay"), e.Load("pay", load.Spec{Rate: 50})
	waitNodeShare(e, client, "large", 0.6)
	route := func(parent, rule string) string {
		return "{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: team}, spec: {parentRefs: [" + parent + "], rules: [" + rule + "]}}"
	}
	const onPay, toPay = `{group: "", kind: Service, name: pay}`, "backendRefs: [{name: pay, port: 8080}]"
	call := sidecarCall(e, e.Namespace, 8080)
	hasTimeout := func(_ *envoy.Config, route *routev3.Route, _ map[string]float64) error {
		return harness.Equal(route.GetRoute().GetTimeout().AsDuration(), 7*time.Second)
	}

	e.Apply(route(onPay, "{matches: [{headers: [{name: x-old, type: RegularExpression, value: old}]}], backendRefs: [{name: legacy, port: 8080}]}"))
	wantIn(e, waitRouted(e, "pay", metav1.ConditionFalse, "BypassedByRoute"), "HTTPRoute "+e.Namespace+"/team")
	old := call
	old.headers = map[string]string{"x-old": "old"}
	waitEnvoy(e, "a route for some calls gets those", old, func(_ *envoy.Config, route *routev3.Route, _ map[string]float64) error {
		return harness.Equal(strings.Contains(route.GetRoute().GetCluster(), "|legacy."), true)
	})

	e.Apply(route(onPay, "{timeouts: {request: 7s}, "+toPay+"}"))
	waitEnvoy(e, "a newer route for all calls gets them", call, hasTimeout)

	e.Apply(route("{name: public}", "{"+toPay+"}"))
	e.Eventually("a gateway's route is named", func() error {
		return harness.Equal(strings.Contains(waitRouted(e, "pay", metav1.ConditionFalse, "BypassedByRoute"), "straight to the pods"), true)
	})
	e.Kubectl("annotate", "httproute", "team", v1alpha1.AnnotationThroughMesh+"=true")
	waitRouted(e, "pay", metav1.ConditionTrue, "Routed")

	e.Apply("{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, metadata: {name: team}, spec: {hosts: [pay], http: [{timeout: 7s, route: [{destination: {host: pay}}]}]}}")
	wantIn(e, waitRouted(e, "pay", metav1.ConditionFalse, "BypassedByVirtualService"), e.Namespace+"/team")
	waitEnvoy(e, "a newer VirtualService gets its calls", call, hasTimeout)
	e.Kubectl("delete", "virtualservice", "team")
	waitNodeShare(e, client, "large", 0.6)

	// A VirtualService that delegates to USC keeps the context on Istio.
	setProvider(e, v1alpha1.ProviderIstio)
	waitRouted(e, "pay", metav1.ConditionTrue, "Routed")
	e.Apply("{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, metadata: {name: team}, spec: {hosts: [pay], http: [{delegate: {name: pay-usc}}]}}")
	setProvider(e, v1alpha1.ProviderGatewayAPI)
	wantIn(e, waitRouted(e, "pay", metav1.ConditionUnknown, "BypassedByVirtualService"), "still get the plan through Istio")
	waitNodeShare(e, client, "large", 0.6)

	// So it does while another one bypasses Istio's routes too.
	e.Apply("{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, metadata: {name: public}, spec: {hosts: [pay.example.com], gateways: [public], http: [{route: [{destination: {host: pay}}]}]}}")
	wantIn(e, waitRouted(e, "pay", metav1.ConditionFalse, "BypassedByVirtualService"), e.Namespace+"/public", "The provider stays Istio")
	e.NextCalls(run, 50)
	e.NoneLost(run.Stop())
}

// manyUnits is eastAndNorth with more units, each for one listed key.
func manyUnits(count int) string {
	unitMap := eastAndNorth
	for i := range count {
		unitMap += fmt.Sprintf("    - {name: u%d, region: $NS-u%[1]d, keys: [key-%[1]d]}\n", i)
	}
	return unitMap + "  force: true\n"
}

func TestWhatAProviderCannotExpressIsRefusedWhenApplied(t *testing.T) {
	e := parallel(t)
	apply := func(spec string, flags ...string) error {
		return e.Sandbox.Apply(t.Context(), strings.ReplaceAll(releaseContext("pay", spec), "$NS", e.Namespace), append(flags, "-n", e.Namespace)...)
	}
	e.Apply(manyUnits(14))
	for spec, cause := range map[string]string{
		"traffic: {provider: Linkerd}":                                                       `spec.traffic.provider: Unsupported value: "Linkerd"`,
		"traffic: {provider: SMI}, release: {key: {header: a}}":                              "spec.release.key: Forbidden: the provider SMI has only weights",
		"traffic: {provider: SMI}, release: {allow: [{header: a, values: [b]}]}":             "spec.release.allow: Forbidden",
		"traffic: {provider: SMI}, release: {steps: [{weight: 5, mirror: 5, duration: 1s}]}": "spec.release.steps[0].mirror: Forbidden",
		"traffic: {provider: SMI, unitMap: $NS}":                                             "it has only weights",
		"traffic: {provider: GatewayAPI, unitMap: $NS}":                                      "it allows 16 rules in a route, and the plan needs",
	} {
		wantRefusal(t, apply(spec), cause)
	}

	e.Apply(manyUnits(7))
	e.Eventually("a release that is too large is refused", func() error {
		err := apply("traffic: {provider: GatewayAPI, unitMap: $NS}, release: {steps: [{weight: 5, mirror: 5, duration: 1s}]}")
		return harness.Equal(strings.Contains(fmt.Sprint(err), "spec.release: Forbidden: the provider GatewayAPI can't route this release"), true)
	})
	e.Must(apply("traffic: {provider: GatewayAPI, unitMap: $NS}"))
	waitRouted(e, "pay", metav1.ConditionFalse, "ServiceNotFound")
	wantRefusal(t, e.TryApply(manyUnits(14)), "A context that follows the map has that provider")

	e.Kubectl("create", "role", "routes", "--verb=*", "--resource=schedulingcontexts.usc.io,httproutes.gateway.networking.k8s.io,grpcroutes.gateway.networking.k8s.io")
	e.Kubectl("create", "rolebinding", "routes", "--role=routes", "--user=router")
	e.Eventually("a user who may not create Services is refused", func() error {
		return harness.Equal(strings.Contains(fmt.Sprint(apply("traffic: {provider: GatewayAPI}", "--as=router")), "USC would create services"), true)
	})
}

func TestAPlanPastTheLimitsKeepsUsersInTheirUnitsAndStillRollsBack(t *testing.T) {
	s := &released{Env: through(parallel(t), v1alpha1.ProviderGatewayAPI)}
	s.AppProtocol = "http2"
	s.Node("east", harness.Region(s.Name("east")))
	s.Node("north", harness.Region(s.Name("north")))
	s.Apply(eastAndNorth)
	s.setContext("traffic: {unitMap: $NS}, release: {allow: [{header: x-tester, values: [qa]}], steps: [{weight: 50, mirror: 10, approval: true}]}")
	s.deploy(2)
	s.run = s.Load("pay", load.Spec{Rate: 40})
	client, name := s.Connect("pay"), s.ship("v2")
	s.waitParked(name, 1)

	// The map fits by itself, but not with this release.
	s.Apply(manyUnits(9))
	wantIn(s.Env, waitRouted(s.Env, "pay", metav1.ConditionFalse, "PlanTooLarge"), "16 rules in a route")
	waitHomes(s.Env, client, "x-user-id", map[string]string{"1": "east", "61": "north"})
	s.act(name, v1alpha1.ActionAbort)
	s.waitDone(name, v1alpha1.PhaseRolledBack)
	s.waitCondition(v1alpha1.ConditionRouted, metav1.ConditionTrue, "")
	s.expectOnly("v1")
	s.finish()
}

// splitOfPods returns each version's share by the TrafficSplit and its backends' endpoints, as no SMI mesh runs here.
func splitOfPods(e *harness.Env) string {
	var split smi.TrafficSplit
	if e.TryGet("pay-usc", &split) != nil {
		return "none"
	}
	shares, total := map[string]float64{}, 0.0
	for _, backend := range split.Spec.Backends {
		pods := strings.Fields(e.Kubectl("get", "endpointslices", "-l", "kubernetes.io/service-name="+backend.Service, "-o", "jsonpath={.items[*].endpoints[*].targetRef.name}"))
		for _, pod := range e.ReadyPods("app=pay") {
			if slices.Contains(pods, pod.Name) && backend.Service != split.Spec.Service {
				shares[pod.Labels["biz-version"]] += backend.Weight / float64(len(pods))
			}
		}
		total += backend.Weight
	}
	return fmt.Sprintf("v1 %.0f%%, v2 %.0f%%", 100*shares["v1"]/total, 100*shares["v2"]/total)
}

func TestATrafficSplitCarriesTheWeightsOfARelease(t *testing.T) {
	s := &released{Env: through(parallel(t), v1alpha1.ProviderSMI)}
	s.Node("a")
	s.setContext("traffic: {}, release: {steps: [{weight: 25, approval: true}]}")
	s.deploy(2)
	waitSplit := func(want string) {
		s.Eventually("the split is "+want, func() error { return harness.Equal(splitOfPods(s.Env), want) })
	}
	waitSplit("v1 100%, v2 0%")
	_, err := s.TryKubectl("patch", "trafficsplit", "pay-usc", "--type=merge", "-p", `{"spec": {"backends": [{"service": "pay"}]}}`)
	s.expectRefused(err, "weight: Required value") // So SMI's schema is in force.

	name := s.ship("v2")
	waitSplit("v1 75%, v2 25%")
	s.act(name, v1alpha1.ActionAbort)
	waitSplit("v1 100%, v2 0%")
	s.waitDone(name, v1alpha1.PhaseRolledBack)

	s.Apply("{apiVersion: split.smi-spec.io/v1alpha4, kind: TrafficSplit, metadata: {name: team}, spec: {service: pay, backends: [{service: old, weight: 0.5}]}}")
	wantIn(s.Env, waitRouted(s.Env, "pay", metav1.ConditionFalse, "BypassedByTrafficSplit"), s.Namespace+"/team")
	s.Kubectl("delete", "usc", "pay")
	waitNoRoutingObjects(s.Env)
}

func TestPlacementWorksWithoutAMeshAndRoutesFollowItsCRDs(t *testing.T) {
	t.Parallel()
	options := harness.ShortWaits("no-mesh")
	options.NoMesh = true
	own, err := sandbox.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Close)
	e := harness.New(t, own)
	e.Node("a")
	apis := map[string]string{"Istio": "networking.istio.io", "GatewayAPI": "gateway.networking.k8s.io", "SMI": "split.smi-spec.io"}
	for provider, api := range apis {
		name := strings.ToLower(provider)
		e.Apply(releaseContext(name, "traffic: {provider: "+provider+"}"))
		e.Deploy(name, 1, harness.InContext(name))
		wantIn(e, waitRouted(e, name, metav1.ConditionFalse, "MeshNotInstalled"), provider, api)
	}
	e.Apply(releaseContext("unwanted", "traffic: {}"))
	e.Kubectl("delete", "usc", "unwanted")

	// A kind that USC may not list holds up only its own provider.
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: sandbox.Controller}}
	var rules []rbacv1.PolicyRule
	e.Update(role, func() {
		rules = slices.Clone(role.Rules)
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.APIGroups, apis["SMI"]) })
	})
	e.Must(own.InstallMeshCRDs(t.Context()))
	waitRouted(e, "istio", metav1.ConditionTrue, "Routed")
	wantIn(e, waitRouted(e, "smi", metav1.ConditionFalse, "MeshNotReadable"), "forbidden")
	e.Update(role, func() { role.Rules = rules })
	waitRouted(e, "smi", metav1.ConditionTrue, "Routed")
	waitRouted(e, "gatewayapi", metav1.ConditionUnknown, "AwaitingMesh")

	// No mesh runs here, so the test answers for one.
	var route gateway.GRPCRoute
	e.Eventually("the route is refused", func() error {
		e.Get("gatewayapi-usc", &route)
		route.Status.Parents = []gateway.RouteParentStatus{{ParentRef: route.Spec.ParentRefs[0], ControllerName: "example.com/mesh", Conditions: []metav1.Condition{
			{Type: "Accepted", Status: metav1.ConditionFalse, Reason: "UnsupportedValue", Message: "no regular expressions", LastTransitionTime: metav1.Now()},
		}}}
		return e.Client.Status().Update(t.Context(), &route)
	})
	wantIn(e, waitRouted(e, "gatewayapi", metav1.ConditionFalse, "RouteNotAccepted"), "no regular expressions")

	e.Kubectl("delete", "crd", "trafficsplits.split.smi-spec.io")
	waitRouted(e, "smi", metav1.ConditionFalse, "MeshNotInstalled")
	e.Kubectl("delete", "usc", "smi")
}
