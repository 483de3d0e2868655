package schedulerplugin

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/internal/packing"
)

// maxObserved bounds the GPU pods that are remembered, so that a retry or a binding doesn't count again.
const maxObserved = 16384

func (c *cluster) resources(r fwk.Resource) packing.Resources {
	return packing.Resources{MilliCPU: r.GetMilliCPU(), Memory: r.GetMemory(), GPUs: r.GetScalarResources()[c.gpuResource]}
}

func (c *cluster) request(pod *corev1.Pod) packing.Resources {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	gpus := requests[c.gpuResource]
	return packing.Resources{MilliCPU: requests.Cpu().MilliValue(), Memory: requests.Memory().Value(), GPUs: gpus.Value()}
}

// observe adds a GPU pod to the workload mix, once.
func (c *cluster) observe(pod *corev1.Pod, request packing.Resources) {
	if request.GPUs == 0 {
		return
	}
	if _, seen := c.observed.Get(pod.UID); !seen {
		c.observed.Add(pod.UID, nil)
		c.packer.Observe(request, contextKey(pod))
	}
}

// observeRunning learns from the GPU pods that are new on a node. So the mix survives a restart, and
// includes what other schedulers place.
func (c *cluster) observeRunning(n *node) {
	var current []types.UID
	for _, info := range n.info.GetPods() {
		pod, request := info.GetPod(), c.resources(info.CalculateResource().Resource)
		if request.GPUs == 0 {
			continue
		}
		if current = append(current, pod.UID); !slices.Contains(n.gpuPods, pod.UID) {
			c.observe(pod, request)
		}
	}
	n.gpuPods = current
}

// survey readies the packer for a pod.
func (c *cluster) survey() {
	c.packer.Survey(c.room, func(key string) *bitset.BitSet {
		if key == "" {
			return nil
		}
		resolved, err := c.contexts.named(key)
		if err != nil {
			return nil
		}
		return c.pool(resolved).Nodes
	})
}
