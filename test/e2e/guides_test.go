package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

func routeTo(e *harness.Env, route string) {
	e.Apply("{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, metadata: {name: pay}, spec: {hosts: [pay], http: [{timeout: 5s, route: " + route + "}]}}")
}

// It uninstalls USC, and so has a sandbox of its own.
func TestGuidesAdoptAndRemoveUSCWithoutLosingACall(t *testing.T) {
	t.Parallel()
	own, err := sandbox.Start(t.Context(), harness.ShortWaits("e2e-guides"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Close)
	s := &released{Env: harness.New(t, own)}
	s.Node("a")
	s.Deploy("pay", 2)
	routeTo(s.Env, "[{destination: {host: pay}}]")
	s.run = s.Load("pay", load.Spec{Rate: 40})

	follow(s.Env, "guides/adopt.md", "Create the context", "Let the pods join", "Delegate your route", "Release a version")
	s.waitAnswers("v2")
	s.waitAnswers("v1")
	follow(s.Env, "guides/adopt.md", "Promote it")
	s.waitLive("v2")

	follow(s.Env, "guides/remove.md", "Route past the delegate", "Take the service out", "Uninstall")
	waitNoRoutingObjects(s.Env)
	if left := s.Kubectl("get", "crd,mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterroles", "-o", "name"); strings.Contains(left, "usc") {
		t.Errorf("something of USC's is left: %s", left)
	}
	s.Scale("pay", 3)
	s.Eventually("three pods answer", func() error { return harness.Equal(len(s.NextCalls(s.run, 30).ByPod()), 3) })
	s.finish()
}

func TestGuideMovesFromArgoRolloutsWithoutLosingACall(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a")
	stable := map[string]string{"app": "pay", "rollouts-pod-template-hash": "6b9d8f"}
	template := harness.Template("pay", harness.Version("rollout"))
	maps.Copy(template.Labels, stable)
	service, canary := harness.Service("pay"), harness.Service("pay-canary")
	service.Spec.Selector, canary.Spec.Selector = stable, stable
	s.Create(service, canary, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "pay-6b9d8f", Labels: stable},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: stable}, Template: template},
	})
	routeTo(s.Env, "[{destination: {host: pay}, weight: 100}, {destination: {host: pay-canary}, weight: 0}]")
	s.run = s.Load("pay", load.Spec{Rate: 20})

	follow(s.Env, "guides/migrate.md", "From Argo Rollouts")
	s.waitPods("rollout", 0)
	follow(s.Env, "guides/migrate.md", "Translate the strategy")
	follow(s.Env, "guides/adopt.md", "Let the pods join", "Delegate your route")
	s.expectOnly("v1")
	s.finish()
}

func TestGuideMovesFromFlaggerWithoutLosingACall(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a")
	s.Deploy("pay-primary", 2, harness.Version("primary"))
	service, canary := harness.Service("pay"), harness.Service("pay-canary")
	service.Spec.Selector["app"], canary.Spec.Selector["app"] = "pay-primary", "pay"
	s.Create(service, canary, harness.Deployment("pay", 0))
	routeTo(s.Env, "[{destination: {host: pay-primary}, weight: 100}, {destination: {host: pay-canary}, weight: 0}]")
	s.run = s.Load("pay", load.Spec{Rate: 20})

	follow(s.Env, "guides/migrate.md", "From Flagger")
	s.Eventually("the primary gets no calls", func() error { return s.onlyAnswers("v1") })
	s.finish()
}

func TestGuideSpreadsInferenceOverMixedGPUsByTheirSpeed(t *testing.T) {
	e := parallel(t)
	gpus := func(name, model, count string) {
		e.Node(name, harness.NodeLabel("nvidia.com/gpu.product", model), harness.Capacity("nvidia.com/gpu", count), func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}}
		})
	}
	gpus("h100", "NVIDIA-H100-80GB-HBM3", "1")
	gpus("a100-1", "NVIDIA-A100-SXM4-80GB", "4")
	gpus("a100-2", "NVIDIA-A100-SXM4-80GB", "4")
	gpus("t4", "Tesla-T4", "4")
	follow(e, "guides/gpu-inference.md", "Describe the pool", "Run the server")

	client := e.Connect("chat")
	waitNodeShare(e, client, "h100", 0.6)
	if nodes := client.Send(t.Context(), 60, load.Spec{}).ByNode(); len(nodes) != 2 || nodes[e.Name("t4")] > 0 {
		t.Errorf("the pods should fill the H100 and one A100 machine, and these answer: %v", nodes)
	}
}

func TestGuideEvacuatesARegionAndComesBack(t *testing.T) {
	e := parallel(t)
	e.Node("dublin", harness.Region("eu-west"))
	e.Node("frankfurt", harness.Region("eu-central"))
	follow(e, "guides/evacuate.md", "Before")
	e.Deploy("pay", 2, harness.InContext("pay"))
	waitRouted(e, "pay", metav1.ConditionTrue, "Routed")
	client := e.Connect("pay")
	staying := client.Start(t.Context(), load.Spec{Rate: 20, Headers: func(i int) map[string]string { return map[string]string{"x-user-id": fmt.Sprint(50 + i%50)} }})

	for _, step := range []struct{ heading, low, high string }{
		{"Move half of the users", "dublin", "frankfurt"},
		{"Move the rest", "frankfurt", "frankfurt"},
		{"Come back", "dublin", "dublin"},
	} {
		follow(e, "guides/evacuate.md", step.heading)
		waitHealth(e, "unitmap/europe", "Current Healthy")
		waitHomes(e, client, "x-user-id", map[string]string{"10": step.low, "40": step.high, "70": "frankfurt"})
	}
	e.NoneLost(staying.Stop())
}
