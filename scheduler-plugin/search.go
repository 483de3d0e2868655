package schedulerplugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/internal/packing"
	"github.com/usc-scheduler/usc/internal/resolve"
)

// search finds the shortlist of one pod.
type search struct {
	ctx      context.Context
	cluster  *cluster
	probe    *probe
	pod      *corev1.Pod
	context  *resolve.Resolved
	request  packing.Resources
	siblings *placed
}

type candidate struct {
	node *node
}

func (p *Plugin) newSearch(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, context *resolve.Resolved) *search {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	gpus := requests[p.cluster.gpuResource]
	return &search{
		ctx: ctx, cluster: p.cluster, pod: pod, context: context,
		probe:    newProbe(ctx, p.handle, state, pod, context),
		request:  packing.Resources{MilliCPU: requests.Cpu().MilliValue(), Memory: requests.Memory().Value(), GPUs: gpus.Value()},
		siblings: p.cluster.siblings(pod),
	}
}

// shortlist returns nodes of the first tier that can take the pod, or nil if none can.
func (s *search) shortlist() sets.Set[string] {
	if s.probe == nil {
		return nil
	}
	for _, tier := range s.cluster.pool(s.context).Tiers(s.siblings.byLocation) {
		var candidates []candidate
		names := sets.New[string]()
		for _, zone := range tier.Zones {
			for _, i := range zone {
				candidates = append(candidates, candidate{node: s.cluster.nodes[i]})
				names.Insert(s.cluster.nodes[i].object.Name)
			}
		}
		if s.probe.firstFeasible(s.ctx, candidates, 1) != nil {
			return names
		}
	}
	return nil
}
