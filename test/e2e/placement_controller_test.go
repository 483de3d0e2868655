package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/machine"
)

func TestPodsAppliedBeforeTheirProfileWaitAndThenRun(t *testing.T) {
	p := newPlacing(t, "{computeProfile: $NS}")
	node := p.Node("a", harness.NodeLabel("pool", "x"), func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "pool", Effect: corev1.TaintEffectNoSchedule}}
	})
	p.pod("bare")
	p.Create(harness.Deployment("web", 1, harness.InContext("app")))
	p.waitCondition(v1alpha1.ConditionResolved, "ProfileNotFound", p.Namespace)
	p.waitRefused("bare", "doesn't exist")

	p.clusterObject("ComputeProfile", "{constraints: [{key: pool, operator: Exists}], tolerations: [{key: pool, operator: Exists}]}")
	p.waitBound("bare", node)
	p.waitReadyOn("web", "a:1")
}

func TestOutdatedAffinityIsReplacedAtNoCostToAJob(t *testing.T) {
	p := newPlacing(t, "{constraints: [{key: env, operator: Equal, value: prod}]}")
	p.Node("a", harness.NodeLabel("env", "test"))
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "once"}, Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)), Template: harness.Template("once", harness.InContext("app")),
	}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	p.Create(job, harness.Deployment("web", 1, harness.InContext("app")))
	bare := p.pod("bare")
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "Unschedulable", "3 of 3 pods can't be placed", "env Equal prod")

	p.context("{constraints: [{key: env, operator: Equal, value: test}]}")
	p.waitReadyOn("web", "a:1")
	p.Kubectl("wait", "job/once", "--for=condition=Complete", "--timeout=2m")
	p.Get("once", job)
	p.Must(harness.Equal(job.Status.Failed, 0))

	// Nobody would make the bare pod again, so it stays and the condition says what to do.
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "Unschedulable", "1 of 2 pods", "Pod bare has the node affinity of older constraints")
	p.Must(harness.Equal(p.Pods("app=bare")[0].UID, bare.UID))
}

func TestPodsThatStopMatchingKeepRunningAndAreReported(t *testing.T) {
	p := newPlacing(t, "{constraints: [{key: env, operator: Equal, value: prod}]}")
	node := p.Node("a", harness.NodeLabel("env", "prod"))
	p.Deploy("web", 2, harness.InContext("app"))
	p.Kubectl("label", "node", node.Name, "env=test", "--overwrite")
	sc := p.waitCondition(v1alpha1.ConditionReady, "PodsMismatched", "2 of 2 pods", node.Name, `env is "test", which fails env Equal prod`)
	p.Must(harness.Equal(sc.Status.Placement.Mismatched, 2))
	p.Must(harness.Equal(len(p.ReadyPods("app=web")), 2))
	p.Eventually("an Event says so", func() error {
		return lacksAny(p.Kubectl("events", "--for=schedulingcontext/app"), "PodsMismatched", "trace-id")
	})

	p.Kubectl("label", "node", node.Name, "env=prod", "--overwrite")
	p.waitCondition(v1alpha1.ConditionReady, "Ready")
	versions := func() string { return p.Kubectl("get", "pods,usc", "-o=jsonpath={.items[*].metadata.resourceVersion}") }
	atRest := versions()
	p.Kubectl("label", "node", node.Name, "unrelated=change")
	p.Consistently("nothing is written at rest", time.Second, func() error { return harness.Equal(versions(), atRest) })
}

func TestScaleInKeepsUnitsInBalanceAndEmptiesADrainedOneFirst(t *testing.T) {
	p := placing{scheduling{parallel(t)}}
	unitMap := func(drain int) {
		p.clusterObject("UnitMap", fmt.Sprintf(`{force: true, units: [
  {name: east, region: $NS-east, weight: 2, drainPercent: %d}, {name: west, region: $NS-west, weight: 1}]}`, drain))
	}
	unitMap(0)
	p.context("{traffic: {unitMap: $NS}}")
	p.Node("east", harness.Region(p.Name("east")))
	p.Node("west", harness.Region(p.Name("west")))
	p.Deploy("app", 9, harness.InContext("app"))
	waitCosts := func(what string, check func(pod corev1.Pod, cost string) bool) {
		p.Eventually(what, func() error {
			for _, pod := range p.Pods("app=app") {
				if cost := pod.Annotations[corev1.PodDeletionCost]; !check(pod, cost) {
					return fmt.Errorf("%s in unit %q has the cost %q", pod.Name, pod.Labels[v1alpha1.LabelUnit], cost)
				}
			}
			return nil
		})
	}
	p.waitReadyOn("app", "east:6 west:3")
	waitCosts("every pod has a unit and a cost", func(pod corev1.Pod, cost string) bool {
		return cost != "" && p.Name(pod.Labels[v1alpha1.LabelUnit]) == pod.Spec.NodeName
	})
	p.Scale("app", 6)
	p.waitReadyOn("app", "east:4 west:2")

	favourite := p.Pods(v1alpha1.LabelUnit + "=east")[0]
	p.Annotate(&favourite, corev1.PodDeletionCost, "5")
	unitMap(100)
	waitCosts("the drained unit goes first", func(pod corev1.Pod, cost string) bool {
		return pod.Name == favourite.Name || strings.HasPrefix(cost, "-2147") == (pod.Labels[v1alpha1.LabelUnit] == "east")
	})
	p.Scale("app", 3)
	p.waitReadyOn("app", "east:1 west:2")
	p.Get(favourite.Name, &favourite)
	p.Must(harness.Equal(favourite.Annotations[corev1.PodDeletionCost], "5"))
}

func TestBuiltInProfilesFindTheirPools(t *testing.T) {
	p := newPlacing(t, "{computeProfile: gpu-inference}")
	for name, model := range map[string]string{"h100": "NVIDIA-H100-80GB-HBM3", "a1000": "NVIDIA-RTX-A1000", "a10": "NVIDIA-A10"} {
		p.Node(name, harness.NodeLabel("nvidia.com/gpu.product", model), harness.Capacity(machine.GPU, "1"))
	}
	p.Node("a100", harness.NodeLabel("nvidia.com/gpu.product", "NVIDIA-A100-SXM4-80GB"), harness.Capacity(machine.GPU, "1"), func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Value: "present", Effect: corev1.TaintEffectNoSchedule}}
	})
	p.Create(harness.Deployment("infer", 3, harness.InContext("app"), withGPUs("1")))
	p.waitReadyOn("infer", "a100:1 h100:1")
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "Unschedulable", "1 of 3 pods", "gpu-model MatchRegex")

	p.Apply("{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: batch}, spec: {computeProfile: cpu-batch}}")
	p.Node("cpu")
	p.Create(harness.Deployment("batch", 3, harness.InContext("batch")))
	p.waitReadyOn("batch", "cpu:3")
}

func TestEditedBuiltInProfileStaysAndADeletedOneReturns(t *testing.T) {
	e := serial(t)
	profile := &v1alpha1.ComputeProfile{ObjectMeta: metav1.ObjectMeta{Name: "cpu-batch"}}
	e.Kubectl("wait", "--for=create", "computeprofile/cpu-batch", "--timeout=2m")
	e.Update(profile, func() { profile.Spec.Strategy = v1alpha1.StrategySpread })
	is := func(strategy v1alpha1.Strategy) func() error {
		return func() error {
			if err := e.TryGet(profile.Name, profile); err != nil {
				return err
			}
			return harness.Equal(profile.Spec.Strategy, strategy)
		}
	}
	e.Consistently("the edit stays", 500*time.Millisecond, is(v1alpha1.StrategySpread))
	e.Delete(profile)
	e.Eventually("the profile is back as built", is(v1alpha1.StrategyPack))
}
