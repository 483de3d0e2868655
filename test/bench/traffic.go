package main

import (
	"fmt"
	"math"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

func init() { register("traffic", benchTraffic) }

const trafficRate = 500

// benchTraffic runs USC on its defaults, each part on a sandbox of its own.
func benchTraffic(b *B) []Figure {
	parts := map[string]func(*B) []Figure{}
	for name, run := range map[string]func(*harness.Env) []Figure{"scaleout": scaleOutLatency, "skew": unitSkew, "rounds": scalingRounds, "urgent": urgentLatency, "gateway": gatewayLatency} {
		parts[name] = func(b *B) []Figure {
			s := b.Sandbox(sandbox.Options{})
			defer s.Close()
			return run(&harness.Env{Sandbox: s, T: b, Namespace: metav1.NamespaceDefault})
		}
	}
	return runParts(b, parts)
}

// scoredNodes makes a node for each score, named by it, and a profile that gives its pods that score.
func scoredNodes(e *harness.Env, scores ...int) {
	profile := "apiVersion: usc.io/v1alpha1\nkind: ComputeProfile\nmetadata: {name: $NS}\nspec:\n  capacity:\n"
	for _, score := range scores {
		name := strconv.Itoa(score)
		e.Node(name, harness.InstanceType(name), harness.Region(name), harness.Capacity(corev1.ResourcePods, "500"))
		profile += fmt.Sprintf("    - {constraints: [{key: instance-type, operator: Equal, value: %d}], score: %[1]d}\n", score)
	}
	e.Apply(profile)
}

// deployScored puts pods of each score behind a Service, in Deployments named SERVICE-SCORE. Unless
// traffic is empty, they join a context with that traffic section.
func deployScored(e *harness.Env, service, traffic string, replicas map[int]int32) {
	var joined []harness.PodOption
	if traffic != "" {
		e.Apply(fmt.Sprintf("{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: %s}, spec: {computeProfile: $NS, traffic: %s}}", service, traffic))
		joined = append(joined, harness.InContext(service))
	}
	e.Create(harness.Service(service))
	for score, count := range replicas {
		e.AddWorkload(service, fmt.Sprint(service, "-", score), count, append(joined, harness.OnNodes(corev1.LabelInstanceTypeStable, strconv.Itoa(score)))...)
	}
}

// waitTopUp waits out the first declaration of a service's subsets.
func waitTopUp(e *harness.Env, service string) {
	e.Eventually(service+" has a top-up", func() error {
		if uses, err := e.TryKubectl("get", "usc", service, "-o", "jsonpath={.status.traffic.usesSubsets}"); uses != "true" {
			return fmt.Errorf("no subset is routed: %w", err)
		}
		return nil
	})
	time.Sleep(time.Second)
}

func unitSkew(e *harness.Env) []Figure {
	const calls = 200_000
	replicas := map[int]int32{100: 3, 150: 3, 300: 2}
	scoredNodes(e, 100, 150, 300)
	e.Apply(`{apiVersion: usc.io/v1alpha1, kind: UnitMap, metadata: {name: $NS}, spec: {units: [{name: a, region: "100"}, {name: b, region: "150"}, {name: c, region: "300"}]}}`)
	deployScored(e, "usc", "{unitMap: $NS}", replicas)
	// Plain Istio gets the very same pods, through a second Service.
	plain := harness.Service("usc")
	plain.Name = "plain"
	e.Create(plain)
	waitTopUp(e, "usc")

	skew := func(service string) float64 {
		sent := e.Connect(service).Send(e.T.Context(), calls, load.Spec{})
		e.NoneLost(sent)
		total, worst := 0.0, 0.0
		for score, count := range replicas {
			total += float64(score) * float64(count)
		}
		for score, count := range replicas {
			share := float64(sent.ByNode()[e.Name(strconv.Itoa(score))]) / calls
			worst = max(worst, math.Abs(share/(float64(score)*float64(count)/total)-1))
		}
		return 100 * worst
	}
	return []Figure{{Key: "unit_skew_pct", Value: skew("usc"), Target: AtMost(1)}, {Key: "plain_unit_skew_pct", Value: skew("plain")}}
}

func scalingRounds(e *harness.Env) []Figure {
	const rounds = 50
	scoredNodes(e, 100, 300)
	deployScored(e, "usc", "{}", map[int]int32{100: 2, 300: 1})
	waitTopUp(e, "usc")
	run := e.Load("usc", load.Spec{Rate: trafficRate})
	serving := func(want int) {
		e.Eventually(fmt.Sprint(want, " pods answer"), func() error { return harness.Equal(len(e.NextCalls(run, 60).ByPod()), want) })
	}
	for range rounds {
		e.Scale("usc-300", 3)
		serving(5)
		e.Scale("usc-300", 1)
		serving(3)
		e.Scale("usc-300", 0)
		serving(2)
	}
	calls := run.Stop()
	if failed := calls.Failed(); len(failed) > 0 {
		e.T.Logf("%s", failed)
	}
	return []Figure{{Key: "failed_calls", Value: float64(len(calls.Failed())), Target: AtMost(0)}, {Key: "round_calls", Value: float64(len(calls))}}
}
