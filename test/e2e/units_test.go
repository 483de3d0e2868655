package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/envoy"
	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

const eastAndNorth = `
apiVersion: usc.io/v1alpha1
kind: UnitMap
metadata: {name: $NS}
spec:
  key: {header: X-User-ID}
  units:
    - {name: east, region: $NS-east, buckets: ["00-59"], failoverTo: north}
    - {name: north, region: $NS-north, buckets: ["60-99"], failoverTo: east}
`

// inTwoUnits deploys services of two pods each under a UnitMap, on the nodes east and north.
func inTwoUnits(e *harness.Env, unitMap string, services ...string) {
	e.Node("east", harness.Region(e.Name("east")))
	e.Node("north", harness.Region(e.Name("north")))
	e.Apply(unitMap)
	for _, name := range services {
		e.Apply("{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: " + name + "}, spec: {traffic: {unitMap: $NS}}}")
		e.Deploy(name, 2, harness.InContext(name))
	}
	for _, name := range services {
		waitRouted(e, name, metav1.ConditionTrue, "Routed")
	}
}

func editUnits(e *harness.Env, edit func(*v1alpha1.UnitMapSpec)) {
	unitMap := &v1alpha1.UnitMap{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	e.Update(unitMap, func() { edit(&unitMap.Spec) })
}

func waitUnitMap(e *harness.Env, reason string) *v1alpha1.UnitMap {
	unitMap := &v1alpha1.UnitMap{}
	e.Eventually("the UnitMap is "+reason, func() error {
		e.Get(e.Namespace, unitMap)
		if ready := meta.FindStatusCondition(unitMap.Status.Conditions, v1alpha1.ConditionReady); ready == nil || ready.Reason != reason || ready.ObservedGeneration != unitMap.Generation {
			return fmt.Errorf("it is %v", ready)
		}
		return nil
	})
	return unitMap
}

// waitHomes waits until all of several calls with each value of a header reach the node that homes names.
func waitHomes(e *harness.Env, client *load.Client, header string, homes map[string]string) {
	e.Eventually("users reach their units", func() error {
		for value, node := range homes {
			calls := client.Send(e.T.Context(), 12, load.Spec{Headers: func(int) map[string]string {
				if value == "" {
					return nil
				}
				return map[string]string{header: value}
			}})
			if calls.ByNode()[e.Name(node)] != len(calls) {
				return fmt.Errorf("%q belongs in %s, and got %s", value, node, calls)
			}
		}
		return nil
	})
}

// someUsers are in the buckets 5, 15 and so on.
func someUser(index int) int { return index%10*10 + 5 }

func bySomeUsers(index int) map[string]string {
	return map[string]string{"x-user-id": strconv.Itoa(someUser(index))}
}

func TestEveryKindOfKeyHasOneHome(t *testing.T) {
	e := parallel(t)
	inTwoUnits(e, strings.NewReplacer(`["00-59"]`, `[00-59], keys: [199, "a.b"]`, "  units:", "  defaultUnit: north\n  units:").Replace(eastAndNorth), "pay")
	waitHomes(e, e.Connect("pay"), "x-user-id", map[string]string{
		"7": "east", "59": "east", "60": "north", "98765432109876543259": "east", "199": "east", "299": "north",
		"a.b": "east", "axb": "north", "user-12": "north", "": "north",
	})
	istiodAccepts(e)
}

func TestUUIDsInACookieFindTheirUnitInAnyCase(t *testing.T) {
	e := parallel(t)
	inTwoUnits(e, strings.NewReplacer("header: X-User-ID", "cookie: uid, format: Hex", "00-59", "00-af", "60-99", "B0-FF").Replace(eastAndNorth), "pay")
	waitHomes(e, e.Connect("pay"), "cookie", map[string]string{
		"uid=550e8400-e29b-41d4-a716-4466554400af":            "east",
		"a=1; uid=550E8400-E29B-41D4-A716-4466554400B0; b=00": "north",
		"myuid=00; uid=fE": "north",
		"uid=f":            "east",
	})
}

func TestCallsWithoutAKeyFollowWeightsAndDrains(t *testing.T) {
	e := parallel(t)
	inTwoUnits(e, strings.NewReplacer("failoverTo: north", "failoverTo: north, weight: 4", "failoverTo: east", "failoverTo: east, weight: 1").Replace(eastAndNorth), "pay")
	client := e.Connect("pay")
	waitHomes(e, client, "x-user-id", map[string]string{"1": "east", "61": "north"})
	waitNodeShare(e, client, "east", 0.8)
	editUnits(e, func(spec *v1alpha1.UnitMapSpec) { spec.Units[0].DrainPercent = 50 })
	waitNodeShare(e, client, "east", 0.4)
}

// checkDrain checks the calls of bySomeUsers while the buckets 30-59 moved north.
func checkDrain(e *harness.Env, calls load.Calls) {
	moves := func(c load.Call) bool { return someUser(c.Index) >= 30 && someUser(c.Index) < 60 }
	others := calls.Where(func(c load.Call) bool { return !moves(c) })
	e.NoneLost(others)
	if strays := others.Where(func(c load.Call) bool { return (c.Node == e.Name("east")) != (someUser(c.Index) < 30) }); len(strays) > 0 {
		e.T.Fatalf("users whose buckets stay left their unit: %s", strays)
	}

	movers := calls.Where(moves)
	slices.SortFunc(movers, func(a, b load.Call) int { return a.Start.Compare(b.Start) })
	var course []string
	for _, call := range movers {
		if call.Err != nil && status.Code(call.Err) != codes.Unavailable {
			e.T.Fatalf("the refusal isn't retryable: %v", call.Err)
		}
		if call.Err == nil {
			course = append(course, strings.TrimPrefix(call.Node, e.Namespace+"-"))
		}
	}
	if course = slices.Compact(course); !slices.Equal(course, []string{"east", "north"}) || len(movers.Failed()) == 0 {
		e.T.Fatalf("want writes in east, then refused, then in north for all services; got %v and %s", course, movers)
	}
}

func TestADrainMovesEveryServiceTogetherBehindTheFence(t *testing.T) {
	e := parallel(t)
	inTwoUnits(e, eastAndNorth+"  fence: 1h", "pay", "cart")
	var runs []*load.Run
	for _, name := range []string{"pay", "cart"} {
		client := e.Connect(name)
		waitHomes(e, client, "x-user-id", map[string]string{"45": "east", "65": "north"})
		runs = append(runs, client.Start(t.Context(), load.Spec{Rate: 50, Headers: bySomeUsers}))
		e.NextCalls(runs[len(runs)-1], 10)
	}

	editUnits(e, func(spec *v1alpha1.UnitMapSpec) { spec.Units[0].DrainPercent = 50 })
	call := sidecarCall(e, e.Namespace, harness.Port)
	call.headers = map[string]string{"x-user-id": "45", ":method": "POST"}
	waitEnvoy(e, "a sidecar refuses the writes of those who move", call, func(_ *envoy.Config, route *routev3.Route, _ map[string]float64) error {
		refused := route.GetDirectResponse().GetStatus() == 503 || strings.Contains(route.GetRoute().GetCluster(), "|usc-nobody-")
		return errors.Join(harness.Equal(refused, true), harness.Equal(strings.Contains(fmt.Sprint(route.ResponseHeadersToAdd), "retry-after"), true))
	})
	call.headers[":method"] = "GET"
	waitEnvoy(e, "a sidecar serves their reads", call, func(_ *envoy.Config, route *routev3.Route, _ map[string]float64) error {
		return harness.Equal(strings.Contains(route.GetRoute().GetCluster(), "-east-"), true)
	})
	istiodAccepts(e)
	for _, run := range runs {
		e.Eventually("the client has the fence", func() error { return harness.Equal(len(run.Calls().Failed()) > 0, true) })
	}

	editUnits(e, func(spec *v1alpha1.UnitMapSpec) { spec.Fence = nil })
	receivers := waitUnitMap(e, "Drained").Status.Receivers
	if want := (v1alpha1.Receiver{Context: e.Namespace + "/cart", Unit: "north", Capacity: 100, Needed: 140}); len(receivers) != 2 || receivers[0] != want {
		t.Errorf("got %+v, want %+v and the same for pay", receivers, want)
	}
	var calls load.Calls
	for _, run := range runs {
		e.Eventually("the fence is down", func() error { return harness.Equal(len(e.NextCalls(run, 10).Failed()), 0) })
		calls = append(calls, run.Stop()...)
	}
	checkDrain(e, calls)
}

func TestAFenceOutlastsAKilledController(t *testing.T) {
	e := serial(t)
	inTwoUnits(e, eastAndNorth, "pay")
	client := e.Connect("pay")
	waitHomes(e, client, "x-user-id", map[string]string{"45": "east", "65": "north"})
	run := client.Start(t.Context(), load.Spec{Rate: 50, Headers: bySomeUsers})
	e.NextCalls(run, 10)

	editUnits(e, func(spec *v1alpha1.UnitMapSpec) { spec.Units[0].DrainPercent = 50 })
	e.Eventually("the client has the fence", func() error { return harness.Equal(len(run.Calls().Failed()) > 0, true) })
	e.Component(sandbox.Controller).Kill()
	waitUnitMap(e, "Drained")
	e.Eventually("the fence is down", func() error { return harness.Equal(len(e.NextCalls(run, 10).Failed()), 0) })
	checkDrain(e, run.Stop())
}

func TestAnEvacuatedUnitGetsNoPodsAndItsUsersReturnOnlyToSome(t *testing.T) {
	e := parallel(t)
	inTwoUnits(e, eastAndNorth, "pay")
	client := e.Connect("pay")
	editUnits(e, func(spec *v1alpha1.UnitMapSpec) { spec.Units[0].DrainPercent = 100 })
	waitUnitMap(e, "Drained")
	waitHomes(e, client, "x-user-id", map[string]string{"0": "north", "": "north"})

	e.Delete(&e.Pods("usc.io/unit=east")[0])
	e.Eventually("its replacement runs in north", func() error { return harness.Equal(len(e.ReadyPods("usc.io/unit=north")), 2) })
	editUnits(e, func(spec *v1alpha1.UnitMapSpec) { spec.Units[0].DrainPercent = 0 })
	waitUnitMap(e, "ReceiverNotReady")
	waitHomes(e, client, "x-user-id", map[string]string{"0": "north"})

	e.Scale("pay", 4)
	waitUnitMap(e, "InForce")
	waitHomes(e, client, "x-user-id", map[string]string{"0": "east", "60": "north"})
}

func TestFailoverFollowsNodesAndNotOneService(t *testing.T) {
	e := parallel(t)
	inTwoUnits(e, eastAndNorth+"  failover: Automatic\n  failoverAfter: 1s\n  failbackAfter: 1h", "pay")
	client, pod := e.Connect("pay"), &e.Pods("usc.io/unit=east")[0]
	stays := func(reason string) {
		revision := waitUnitMap(e, reason).Status.Routing.Revision
		e.Consistently("nobody moves", 3*time.Second, func() error { return harness.Equal(waitUnitMap(e, reason).Status.Routing.Revision, revision) })
	}

	e.Annotate(pod, workload.ReadyAnnotation, "false")
	waitRouted(e, "pay", metav1.ConditionTrue, "UnitWithoutPods")
	stays("InForce")
	e.Annotate(pod, workload.ReadyAnnotation, "true")

	node := harness.NewNode(e.Name("east"))
	e.Annotate(node, workload.ReadyAnnotation, "false")
	waitUnitMap(e, "FailedOver")
	waitHomes(e, client, "x-user-id", map[string]string{"0": "north"})

	e.Annotate(node, workload.ReadyAnnotation, "true")
	stays("FailedOver")
	editUnits(e, func(spec *v1alpha1.UnitMapSpec) { spec.FailbackAfter.Duration = time.Second })
	waitHomes(e, client, "x-user-id", map[string]string{"0": "east"})
}
