package main

import (
	"fmt"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// benchAbort times, in turns, a bare route write, an abort, and an abort with a stable pod unready.
func benchAbort(b *B) []Figure {
	abortRounds := rounds(b, 15)
	s := b.Sandbox(sandbox.Options{})
	plain := startPlainSplit(harness.New(b, s))
	services := startCanaries(harness.New(b, s), 2*abortRounds)
	whole, degraded := services[:abortRounds], services[abortRounds:]
	for _, c := range degraded {
		c.annotate(c.pods("v1")[:1], workload.ReadyAnnotation, "false")
	}
	for _, c := range degraded {
		c.Eventually("a stable pod is unready", func() error { return harness.Equal(len(c.pods("v1")), canaryStablePods-1) })
	}
	// The guard reads each release at full speed for a while after its step begins, even without calls.
	time.Sleep(15 * time.Second)

	var floors, aborts, degradedAborts []exit
	for round := range abortRounds {
		floors = append(floors, timeRouteWrite(plain))
		aborts = append(aborts, timeAbort(whole[round]))
		floors = append(floors, timeRouteWrite(plain))
		degradedAborts = append(degradedAborts, timeAbort(degraded[round]))
		b.Logf("round %d: floor %v, abort %v, degraded %v", round+1, floors[2*round:], aborts[round], degradedAborts[round])
	}
	s.Close()
	floor, _ := medians(floors)
	abort, _ := medians(aborts)
	degradedAbort, _ := medians(degradedAborts)
	return []Figure{
		{Key: "mesh_floor_ms", Value: floor},
		{Key: "abort_ms", Value: abort},
		{Key: "abort_ratio", Value: abort / floor, Target: AtMost(1.15)},
		{Key: "abort_degraded_ms", Value: degradedAbort},
		{Key: "abort_degraded_ratio", Value: degradedAbort / floor, Target: AtMost(1.15)},
	}
}

const abortJitter = 200 * time.Millisecond

func timeAbort(c canary) exit {
	release := c.latestRelease()
	return c.call().timeExit(abortJitter, func() { c.patch(release, `{"spec":{"action":"Abort"}}`) })
}

func timeRouteWrite(plain canary) exit {
	route := &istio.VirtualService{ObjectMeta: metav1.ObjectMeta{Namespace: plain.Namespace, Name: plain.name}}
	weigh := func(weight int) { plain.patch(route, fmt.Sprintf(`{"spec":{"http":%s}}`, plainRoutes(weight))) }
	weigh(20)
	return plain.call().timeExit(abortJitter, func() { weigh(0) })
}

func plainRoutes(weight int) string {
	return fmt.Sprintf(`[{"route":[{"destination":{"host":"pay","subset":"v1"},"weight":%d},{"destination":{"host":"pay","subset":"v2"},"weight":%d}]}]`, 100-weight, weight)
}

// startPlainSplit is the same two versions under routes that no controller manages.
func startPlainSplit(e *harness.Env) canary {
	e.Node("a")
	e.Deploy("pay", canaryStablePods)
	e.Create(harness.Pod("v2-a", harness.PodLabel("app", "pay"), harness.Version("v2")), harness.Pod("v2-b", harness.PodLabel("app", "pay"), harness.Version("v2")))
	e.Apply(`
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: pay}
spec:
  host: pay
  subsets: [{name: v1, labels: {biz-version: v1}}, {name: v2, labels: {biz-version: v2}}]
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: pay}
spec: {hosts: [pay], http: ` + plainRoutes(0) + `}`)
	return canary{e, "pay"}
}
