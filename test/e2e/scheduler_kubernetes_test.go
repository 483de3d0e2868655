package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func TestPreemptionEvictsOnlyWithinTheContextsNodes(t *testing.T) {
	s := scheduling{parallel(t)}
	wholeNode := harness.Requests(corev1.ResourceCPU, "32")
	s.Node("test", harness.NodeLabel("env", "test"))
	prod := s.Node("prod", harness.NodeLabel("env", "prod"))
	// Another scheduler wouldn't honour the nomination, and could give the freed room to the victim's replacement.
	s.Create(harness.Deployment("filler", 2, wholeNode, func(template *corev1.PodTemplateSpec) { template.Spec.SchedulerName = sandbox.Scheduler }))
	s.waitReadyOn("filler", "prod:1 test:1")

	s.Apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 1000}")
	// Node affinity can't express a pattern, so only the plugin keeps the pod off the other node.
	s.context("{constraints: [{key: env, operator: MatchRegex, value: 'pro.'}]}")
	s.pod("urgent", wholeNode, func(template *corev1.PodTemplateSpec) { template.Spec.PriorityClassName = s.Namespace })
	s.waitBound("urgent", prod)
	s.waitReadyOn("filler", "test:1")
}

func TestPackedPodsGetTheirDevicesThroughDRA(t *testing.T) {
	s := scheduling{serial(t)} // Its DeviceClass stands for the GPU resource in the whole cluster.
	s.Node("bare")
	for _, name := range []string{"a", "b"} {
		s.Apply(fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s}, spec: {
  driver: $NS.example.com, nodeName: %[1]s, pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [{name: one}, {name: two}]}}`, s.Node(name).Name))
	}
	s.Apply(`
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: $NS}
spec:
  extendedResourceName: nvidia.com/gpu
  selectors: [{cel: {expression: 'device.driver == "$NS.example.com"'}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: $NS}}]}}}`)
	s.clusterObject("ComputeProfile", "{strategy: Pack}")
	s.context("{computeProfile: $NS}")
	s.Deploy("app", 2, harness.InContext("app"), func(template *corev1.PodTemplateSpec) {
		template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	})
	pods := s.Pods("app=app")
	s.Must(harness.Equal(pods[0].Spec.NodeName, pods[1].Spec.NodeName))

	if s.Kubectl("get", "deviceclass", s.Namespace, "--output=jsonpath={.spec.extendedResourceName}") == "" {
		return // Before 1.36, Kubernetes drops that field by default.
	}
	other := &corev1.Node{}
	s.Get(map[string]string{s.Name("a"): s.Name("b"), s.Name("b"): s.Name("a")}[pods[0].Spec.NodeName], other)
	s.pod("by-name", harness.Requests("nvidia.com/gpu", "1"))
	s.waitBound("by-name", other)
}

func TestPodFollowsItsVolumePastThePreferredNode(t *testing.T) {
	s := scheduling{parallel(t)}
	s.Node("preferred")
	withDisk := s.Node("disk")
	s.Apply(`
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS}
spec:
  storageClassName: $NS
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  local: {path: /data}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$NS-disk]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	s.context("{constraints: [{key: node-id, operator: Equal, value: $NS-preferred, preference: 100}]}")
	s.pod("db", func(template *corev1.PodTemplateSpec) {
		template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		}}}
	})
	s.waitBound("db", withDisk)
}

func TestTwoSchedulersFillOneNodeAndRefusedPodsHoldNoRoom(t *testing.T) {
	s := scheduling{parallel(t)}
	node, quarter := s.Node("a"), harness.Requests(corev1.ResourceCPU, "8")
	s.context("{}")
	stock := harness.Deployment("stock", 4, quarter)
	s.Create(stock, harness.Deployment("app", 4, quarter, harness.InContext("app")))
	s.Eventually("the node is full", func() error { return harness.Equal(len(s.ReadyPods("")), 4) })

	// Whoever won that race, this pod loses one.
	late := s.pod("late", quarter, func(template *corev1.PodTemplateSpec) { template.Spec.NodeName = node.Name })
	s.Eventually("the node refuses it", func() error {
		s.Get("late", late)
		return harness.Equal(late.Status.Reason, "OutOfcpu")
	})
	s.Delete(stock)
	s.waitReadyOn("app", "a:4")
}

func TestUSCCanBeTheOnlyScheduler(t *testing.T) {
	t.Parallel()
	own, err := sandbox.Start(t.Context(), sandbox.Options{
		Dir: "e2e-only-scheduler", Bare: true, Set: []string{"scheduler.asDefault=true", "scheduler.replicas=1", "controller.replicas=1"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Close)
	own.Component(sandbox.KubeScheduler).Stop()

	s := scheduling{harness.New(t, own)}
	node := harness.NewNode("a", harness.NodeLabel(harness.OwnerLabel, s.Namespace))
	s.Create(node, harness.Pod("plain"))
	s.context("{}")
	s.pod("joined")
	s.waitBound("plain", node)
	s.waitBound("joined", node)
}
