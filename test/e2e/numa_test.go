package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/machine"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

const noZone = "no NUMA zone with room"

// zoned tests a context whose profile has the given spec.
type zoned struct{ scheduling }

func newZoned(e *harness.Env, profile string) zoned {
	z := zoned{scheduling{e}}
	z.clusterObject("ComputeProfile", profile)
	z.context("{computeProfile: $NS}")
	return z
}

// machine makes a node of two zones with 16 CPUs and 4 GPUs each. annotations are keys and values in turn.
func (z zoned) machine(suffix string, annotations ...string) *corev1.Node {
	z.T.Helper()
	node := z.Node(suffix, harness.Capacity(machine.GPU, "8"), func(node *corev1.Node) {
		node.Annotations = map[string]string{machine.ZonesAnnotation: "2"}
		for pair := range slices.Chunk(annotations, 2) {
			node.Annotations[pair[0]] = pair[1]
		}
	})
	z.Kubectl("wait", "--for=create", "noderesourcetopology/"+node.Name, "--timeout=2m")
	return node
}

// staleMachine is a machine whose report stays that of the empty node.
func (z zoned) staleMachine(suffix string, annotations ...string) *corev1.Node {
	node := z.machine(suffix, annotations...)
	z.Annotate(node, machine.StaleAnnotation, "true")
	return node
}

func withGPUs(count string) harness.PodOption { return harness.Requests(machine.GPU, count) }

func withPinnedCPUs(count string) harness.PodOption {
	return func(template *corev1.PodTemplateSpec) {
		harness.Requests(corev1.ResourceCPU, count)(template)
		harness.Requests(corev1.ResourceMemory, "1Gi")(template)
	}
}

// waitRunning waits for a pod to pass its kubelet, and returns it.
func (z zoned) waitRunning(name string) *corev1.Pod {
	z.T.Helper()
	pod := &corev1.Pod{}
	z.Eventually(name+" runs", func() error {
		if z.Get(name, pod); pod.Status.Phase == corev1.PodFailed {
			z.T.Fatalf("the kubelet refused %s: %s", name, pod.Status.Message)
		}
		return harness.Equal(pod.Status.Phase, corev1.PodRunning)
	})
	return pod
}

// waitSplit waits until so many of an app's pods run and so many wait for a reason. None may have failed.
func (z zoned) waitSplit(app string, running, waiting int, reason string) {
	z.T.Helper()
	z.Eventually(fmt.Sprintf("%d pods run and %d wait", running, waiting), func() error {
		var got [2]int
		for _, pod := range z.Pods("app=" + app) {
			switch {
			case pod.Status.Phase == corev1.PodFailed:
				z.T.Fatalf("the kubelet refused %s: %s", pod.Name, pod.Status.Message)
			case pod.Status.Phase == corev1.PodRunning:
				got[0]++
			case strings.Contains(fmt.Sprint(pod.Status.Conditions), reason):
				got[1]++
			}
		}
		return harness.Equal(got, [2]int{running, waiting})
	})
}

func TestPodThatFitsTheNodeButNoZoneWaitsWithTheReason(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Required}")
	node := z.machine("a")
	z.Create(harness.Deployment("three", 2, harness.InContext("app"), withGPUs("3")))
	z.waitSplit("three", 2, 0, noZone)
	z.pod("two", withGPUs("2"))
	z.waitRefused("two", noZone)

	// Without USC, the same pod is bound and the kubelet refuses it for good.
	stock := harness.Pod("stock", withGPUs("2"))
	z.Create(stock)
	z.Kubectl("wait", "pod/stock", "--for=jsonpath={.status.reason}=TopologyAffinityError", "--timeout=2m")

	z.Scale("three", 1)
	z.Must(harness.Equal(z.waitRunning("two").Spec.NodeName, node.Name))
}

func TestContextWithoutAProfileIsKeptFromAKubeletThatWouldRefuseIt(t *testing.T) {
	z := zoned{scheduling{parallel(t)}}
	z.context("{}")
	z.machine("strict")
	z.pod("wide", withGPUs("6"), withPinnedCPUs("2"), func(p *corev1.PodTemplateSpec) {
		p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test"}}
	})
	// Only a required alignment waits for the scheduler to see the report, so one goes first.
	z.Apply("{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: aligned}, spec: {computeProfile: $NS}}")
	z.clusterObject("ComputeProfile", "{numa: Required}")
	z.Create(harness.Pod("first", harness.InContext("aligned")))
	z.waitRunning("first")

	wide := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "wide"}}
	z.Update(wide, func() { wide.Spec.SchedulingGates = nil })
	z.waitRefused("wide", noZone)
	plain := z.Node("plain", harness.Capacity(machine.GPU, "8"))
	z.waitBound("wide", plain)
}

func TestBurstFillsEveryZoneOnStaleTopologyAndFinishedPodsFreeTheirs(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Required}")
	z.staleMachine("a")
	z.staleMachine("b", machine.ScopeAnnotation, "pod", machine.MemoryAnnotation, "Static")
	// Each zone holds two, and the nodes' totals would hold five each.
	z.Create(harness.Deployment("burst", 10, harness.InContext("app"), withPinnedCPUs("6")))
	z.waitSplit("burst", 8, 2, noZone)

	z.Kubectl("delete", "pod", z.ReadyPods("app=burst")[0].Name, "--force")
	z.waitSplit("burst", 8, 2, noZone)
}

func TestReportThatListsAFinishedPodHoldsNoRoom(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Required}")
	node := z.machine("a")
	job := z.pod("job", withGPUs("4"), harness.PodAnnotation(workload.ReadyAnnotation, "false"), func(p *corev1.PodTemplateSpec) {
		p.Spec.RestartPolicy = corev1.RestartPolicyNever
		p.Annotations[workload.ExitCodeAnnotation] = "0"
	})
	z.waitRunning("job")
	z.pod("server", withGPUs("4"))
	z.Kubectl("wait", "noderesourcetopology/"+node.Name, "--for=jsonpath={.zones[1].resources[1].available}=0", "--timeout=2m")
	z.Annotate(node, machine.StaleAnnotation, "true")

	z.Annotate(job, workload.ReadyAnnotation, "true")
	z.pod("next", withGPUs("4"))
	z.Must(harness.Equal(z.waitRunning("next").Annotations[v1alpha1.AnnotationNUMAZones], "0"))
}

func TestPodThatTurnsUpInAnotherZoneHasItsAnnotationCorrected(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Required}")
	node := z.Node("a", harness.Capacity(machine.GPU, "8"))
	report := func(freeInZone0 int) {
		z.Apply(fmt.Sprintf(`
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: %s, ownerReferences: [{apiVersion: v1, kind: Node, name: %[1]s, uid: "%s"}]}
attributes: [{name: topologyManagerPolicy, value: single-numa-node}]
zones:
  - {name: node-0, type: Node, resources: [{name: nvidia.com/gpu, capacity: "4", allocatable: "4", available: "%d"}]}
  - {name: node-1, type: Node, resources: [{name: nvidia.com/gpu, capacity: "4", allocatable: "4", available: "4"}]}`, node.Name, node.UID, freeInZone0))
	}
	zones := func() string { return z.waitRunning("p").Annotations[v1alpha1.AnnotationNUMAZones] }
	report(0)
	z.pod("p", withGPUs("2"))
	z.Must(harness.Equal(zones(), "1"))
	report(2)
	z.Eventually("the annotation follows the report", func() error { return harness.Equal(zones(), "0") })
}

func TestRequiredAlignmentIsNotAssumed(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Required}")
	silent := z.Node("silent", harness.Capacity(machine.GPU, "8"))
	z.machine("lax", machine.PolicyAnnotation, "best-effort")
	z.pod("p", withGPUs("1"))
	z.waitRefused("p", "1 node(s) had no NodeResourceTopology", "1 node(s) had the topology manager policy best-effort")

	z.Annotate(silent, machine.ZonesAnnotation, "2")
	z.Must(harness.Equal(z.waitRunning("p").Spec.NodeName, silent.Name))
}

func TestPreferredAlignmentPicksTheAlignedNodeAndElseAny(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Preferred, pcieBandwidth: 1G}")
	z.machine("unaligned", machine.PolicyAnnotation, "none", v1alpha1.AnnotationPCIeBandwidth, "64G")
	aligned := z.machine("aligned", machine.PolicyAnnotation, "best-effort", v1alpha1.AnnotationPCIeBandwidth, "64G")
	z.pod("seen", func(p *corev1.PodTemplateSpec) {
		p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: aligned.Name}
	})
	z.waitRunning("seen")

	z.Create(harness.Deployment("likes", 2, harness.InContext("app"), withGPUs("3")))
	z.waitReadyOn("likes", "aligned:2")
	z.Scale("likes", 3)
	z.waitReadyOn("likes", "aligned:2 unaligned:1")
}

func TestInitContainersAndSidecarsAreCountedAsTheKubeletDoes(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Required}")
	z.staleMachine("a", machine.ScopeAnnotation, "pod")
	before := func(cpus string, restart *corev1.ContainerRestartPolicy) harness.PodOption {
		return func(template *corev1.PodTemplateSpec) {
			container := harness.Template("", withPinnedCPUs(cpus)).Spec.Containers[0]
			container.Name, container.Ports, container.RestartPolicy = "before", nil, restart
			template.Spec.InitContainers = []corev1.Container{container}
		}
	}
	z.pod("sidecar", withPinnedCPUs("10"), before("8", new(corev1.ContainerRestartPolicyAlways)))
	z.waitRefused("sidecar", noZone)
	z.pod("init", withPinnedCPUs("4"), before("14", nil))
	z.waitRunning("init")
	// The init container's CPUs stay with its pod, so zone 0 has 2 left and not 12.
	z.pod("next", withPinnedCPUs("4"))
	z.Must(harness.Equal(z.waitRunning("next").Annotations[v1alpha1.AnnotationNUMAZones], "1"))
}

func TestRestrictedNodeTakesAPodThatNeedsTwoZones(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Required}")
	z.machine("a", machine.PolicyAnnotation, "restricted")
	z.pod("lopsided", withGPUs("6"), withPinnedCPUs("2"))
	z.waitRefused("lopsided", noZone)
	z.pod("wide", withGPUs("6"), withPinnedCPUs("20"))
	z.Must(harness.Equal(z.waitRunning("wide").Annotations[v1alpha1.AnnotationNUMAZones], "0,1"))
}

func TestPreemptionFreesOneZoneOnStaleTopology(t *testing.T) {
	z := newZoned(parallel(t), "{numa: Required}")
	z.staleMachine("a")
	z.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: z.Namespace}, Value: 1000})
	for _, name := range []string{"zone0", "zone1"} {
		z.pod(name, withGPUs("3"), harness.PodLabel("app", "low"), func(p *corev1.PodTemplateSpec) { p.Spec.TerminationGracePeriodSeconds = new(int64(1)) })
		z.waitRunning(name)
	}
	// The node has two GPUs free, so only the zones call for a victim.
	z.pod("urgent", withGPUs("2"), func(p *corev1.PodTemplateSpec) { p.Spec.PriorityClassName = z.Namespace })
	z.waitRunning("urgent")
	z.Must(harness.Equal(len(z.ReadyPods("app=low")), 1))
}

func TestBandwidthIsReservedInTheZoneThatTheKubeletPicks(t *testing.T) {
	z := zoned{scheduling{parallel(t)}}
	z.context("{computeProfile: mixed}")
	node := z.machine("a")
	z.Create(harness.Deployment("mixed", 3, harness.InContext("app"), withGPUs("2")))
	z.waitSplit("mixed", 0, 3, "no known PCIe bandwidth")

	// Zone 1 has bandwidth to spare, but the kubelet goes on choosing zone 0 while that has GPUs.
	z.Annotate(node, v1alpha1.AnnotationPCIeDetected, "0=15G,1=64G")
	z.waitSplit("mixed", 1, 2, "too little PCIe bandwidth")
	z.Annotate(node, v1alpha1.AnnotationPCIeBandwidth, "16G")
	z.waitSplit("mixed", 3, 0, "too little PCIe bandwidth")
}

func TestReservationsOutliveTheSchedulerAndTheTopologyCRDMayComeLate(t *testing.T) {
	z := newZoned(serial(t), "{numa: Required, pcieBandwidth: 8G}")
	z.staleMachine("a", v1alpha1.AnnotationPCIeBandwidth, "0=16G,1=8G")
	z.Create(harness.Deployment("held", 2, harness.InContext("app"), withGPUs("2")))
	z.waitSplit("held", 2, 0, "PCIe")
	restart := func() {
		z.Component(sandbox.Scheduler).Stop()
		z.Must(z.Component(sandbox.Scheduler).Start())
	}
	restart()
	z.Scale("held", 4)
	z.waitSplit("held", 3, 1, "too little PCIe bandwidth")
	z.Consistently("the last pod waits", time.Second, func() error { return harness.Equal(len(z.ReadyPods("app=held")), 3) })

	z.Kubectl("delete", "crd", "noderesourcetopologies.topology.node.k8s.io")
	restart()
	z.pod("late", withGPUs("1"))
	z.waitRefused("late", "no NodeResourceTopology")
	z.Must(z.InstallTopologyCRD(t.Context()))
	z.Kubectl("wait", "--for=condition=Established", "crd/noderesourcetopologies.topology.node.k8s.io", "--timeout=2m")
	node := z.machine("b", v1alpha1.AnnotationPCIeBandwidth, "64G")
	z.Must(harness.Equal(z.waitRunning("late").Spec.NodeName, node.Name))
}
