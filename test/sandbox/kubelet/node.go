package kubelet

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationac "k8s.io/client-go/applyconfigurations/coordination/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// NodeGracePeriod is how long the controller manager must let a node be silent. Leases are renewed
// ten times in it, which is rare enough for thousands of nodes.
const NodeGracePeriod = time.Hour

const defaultMaxPods = 110

func isDown(node *corev1.Node) bool { return node.Annotations[workload.ReadyAnnotation] == "false" }

func (k *Kubelet) syncNode(ctx context.Context, name cache.ObjectName) error {
	for _, pod := range k.podsOn(name.Name) {
		k.podQueue.Add(cache.MetaObjectToName(pod))
	}
	node, err := k.nodes.Get(name.Name)
	if err != nil || len(node.Status.Capacity) == 0 {
		return err
	}
	if next := registered(node); !equality.Semantic.DeepEqual(node, next) {
		_, err := k.Client.CoreV1().Nodes().UpdateStatus(ctx, next, metav1.UpdateOptions{})
		return err
	}
	k.nodeQueue.AddAfter(name, NodeGracePeriod/10)
	return k.renewLease(ctx, node)
}

// registered is the node as its kubelet would report it.
func registered(node *corev1.Node) *corev1.Node {
	node = node.DeepCopy()
	for key, value := range map[string]string{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux"} {
		if !metav1.HasLabel(node.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
	}
	status := &node.Status
	if _, found := status.Capacity[corev1.ResourcePods]; !found {
		status.Capacity[corev1.ResourcePods] = *resource.NewQuantity(defaultMaxPods, resource.DecimalSI)
	}
	allocatable := status.Capacity.DeepCopy()
	maps.Copy(allocatable, status.Allocatable)
	status.Allocatable = allocatable

	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}
	if isDown(node) {
		ready.Status, ready.Reason = corev1.ConditionFalse, "KubeletNotReady"
	}
	ready.LastHeartbeatTime, ready.LastTransitionTime = metav1.Now(), metav1.Now()
	switch i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == ready.Type }); {
	case i < 0:
		status.Conditions = append(status.Conditions, ready)
	case status.Conditions[i].Status != ready.Status:
		status.Conditions[i] = ready
	}
	return node
}

func (k *Kubelet) renewLease(ctx context.Context, node *corev1.Node) error {
	lease := coordinationac.Lease(node.Name, corev1.NamespaceNodeLease).
		WithOwnerReferences(metaac.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(node.Name).WithUID(node.UID)).
		WithSpec(coordinationac.LeaseSpec().WithHolderIdentity(node.Name).WithRenewTime(metav1.NowMicro()).
			WithLeaseDurationSeconds(int32(NodeGracePeriod.Seconds())))
	_, err := k.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
		Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	return err
}
