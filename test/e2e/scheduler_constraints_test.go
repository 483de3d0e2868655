package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/harness"
)

func TestUnplaceablePodTellsPeopleAndAutoscalersWhy(t *testing.T) {
	s := scheduling{parallel(t)}
	mine, prod := harness.Region(s.Name("east")), harness.NodeLabel("env", "prod")
	small, wrong := s.Node("small", mine, prod, harness.Capacity(corev1.ResourceCPU, "1")), s.Node("test-1", mine)
	s.Node("test-2", mine)
	s.context("{constraints: [{key: region, operator: Equal, value: $NS-east}, {key: env, operator: Equal, value: prod}]}")
	pod := s.pod("big", harness.Requests(corev1.ResourceCPU, "2"))

	parts := []string{"2 node(s) failed the constraint (env Equal prod)", "1 Insufficient cpu", "trace-id " + tracing.Of(pod).ID() + ")"}
	s.waitRefused("big", parts...)
	s.Eventually("an Event says so too", func() error {
		return lacksAny(s.Kubectl("get", "events", "--field-selector=reason=FailedScheduling"), parts...)
	})
	// An autoscaler knows only the stock plugins.
	for node, want := range map[*corev1.Node]bool{small: true, wrong: false} {
		matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
		s.Must(err)
		s.Must(harness.Equal(matches, want))
	}
	s.waitBound("big", s.Node("added", mine, prod))
}

// A wake-up that is missed takes five minutes, which is longer than these waits.
func TestPendingPodIsBoundWhenAnyChangeLetsItFit(t *testing.T) {
	const onlyProd = "{constraints: [{key: env, operator: MatchRegex, value: 'pro.'}]}"
	for name, c := range map[string]struct {
		before func(scheduling)
		reason string
		change func(scheduling, *corev1.Node)
	}{
		"a node's label": {
			func(s scheduling) { s.context(onlyProd) }, "failed the constraint (env MatchRegex pro.)",
			func(s scheduling, node *corev1.Node) { s.Update(node, func() { node.Labels["env"] = "prod" }) },
		},
		"the pod's label": {
			func(s scheduling) { s.context(onlyProd) }, "failed the constraint",
			func(s scheduling, _ *corev1.Node) { s.Kubectl("label", "pod", "waiting", "usc.io/context-") },
		},
		"the context": {
			func(s scheduling) { s.context(onlyProd) }, "failed the constraint",
			func(s scheduling, _ *corev1.Node) { s.context("{}") },
		},
		"a new context": {
			func(scheduling) {}, `/app" doesn't exist`,
			func(s scheduling, _ *corev1.Node) { s.context("{}") },
		},
		"the profile": {
			func(s scheduling) { s.clusterObject("ComputeProfile", onlyProd); s.context("{computeProfile: $NS}") }, "failed the constraint",
			func(s scheduling, _ *corev1.Node) { s.clusterObject("ComputeProfile", "{constraints: []}") },
		},
		"a new profile": {
			func(s scheduling) { s.context("{computeProfile: $NS}") }, "spec.computeProfile: ComputeProfile",
			func(s scheduling, _ *corev1.Node) { s.clusterObject("ComputeProfile", "{}") },
		},
		"the UnitMap": {
			func(s scheduling) {
				s.clusterObject("UnitMap", "{units: [{name: far, region: $NS-far}]}")
				s.context("{traffic: {unitMap: $NS}}")
			}, "were in no unit",
			func(s scheduling, _ *corev1.Node) {
				s.clusterObject("UnitMap", "{units: [{name: far, region: $NS-far}, {name: near, region: $NS-near}]}")
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scheduling{parallel(t)}
			node := s.Node("a", harness.NodeLabel("env", "test"), harness.Region(s.Name("near")))
			c.before(s)
			// Admission's affinity would have the pod replaced rather than woken.
			s.unadmittedPod("waiting")
			s.waitRefused("waiting", c.reason)
			c.change(s, node)
			s.waitBound("waiting", node)
		})
	}
}

func TestDeploymentIsSpreadOverUnitsByTheirUsers(t *testing.T) {
	s := scheduling{parallel(t)}
	for _, region := range []string{"east", "north", "west"} {
		s.Node(region, harness.Region(s.Name(region)))
	}
	s.clusterObject("UnitMap", `{key: {header: x-user-id}, units: [
  {name: east, region: $NS-east, buckets: ["00-69"]}, {name: north, region: $NS-north, buckets: ["70-99"]}]}`)
	s.context("{traffic: {unitMap: $NS}}")
	s.Deploy("app", 2, harness.InContext("app"))
	s.waitReadyOn("app", "east:1 north:1")
	s.Scale("app", 10)
	s.waitReadyOn("app", "east:7 north:3")
}
