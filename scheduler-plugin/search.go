package schedulerplugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/packing"
	"github.com/usc-scheduler/usc/internal/resolve"
)

// search finds the shortlist of one pod.
type search struct {
	cluster  *cluster
	probe    *probe
	pod      *corev1.Pod
	context  *resolve.Resolved
	request  packing.Resources
	siblings *placed
	// draGPUs is true if a DeviceClass stands for the GPU resource, on nodes that don't list it.
	draGPUs bool
}

// choice is the nodes that the framework's scorers choose from.
type choice struct {
	shortlist sets.Set[string]
	// scores is set if packing is one voice among the scorers.
	scores map[string]int64
	// hopeless is true if a plugin refused the pod for a reason that preemption can't remove.
	hopeless bool
}

// candidate is a node with room for the pod. Ranks compare part by part, and the lower is better.
type candidate struct {
	node *node
	rank [4]float64
}

func byRank(a, b candidate) int {
	for i := range a.rank {
		if a.rank[i] < b.rank[i] {
			return -1
		}
		if a.rank[i] > b.rank[i] {
			return 1
		}
	}
	return 0
}

// run returns nodes of the first tier that can take the pod, or none.
func (s *search) run(ctx context.Context) choice {
	inTier := s.spread
	if s.context.Profile.Strategy == v1alpha1.StrategyPack {
		s.cluster.survey()
		inTier = s.pack
	}
	for _, tier := range s.cluster.pool(s.context).Tiers(s.siblings.byLocation) {
		if found := inTier(ctx, tier); found.shortlist != nil {
			return found
		}
	}
	return choice{}
}

// hasRoom spares the probe the nodes that are plainly full.
func (s *search) hasRoom(node packing.Node) bool {
	return (s.request.MilliCPU == 0 || s.request.MilliCPU <= node.Free.MilliCPU) &&
		(s.request.Memory == 0 || s.request.Memory <= node.Free.Memory) &&
		(s.request.GPUs == 0 || s.request.GPUs <= node.Free.GPUs || s.draGPUs && node.Allocatable.GPUs == 0)
}

// best returns the name of the best candidate that takes the pod, if any. Given just one node, the
// framework doesn't score.
func (s *search) best(ctx context.Context, candidates []candidate) sets.Set[string] {
	if len(candidates) == 0 {
		return nil
	}
	// The best nearly always passes, so the rest are sorted only if it doesn't.
	found := s.probe.first(ctx, []candidate{slices.MinFunc(candidates, byRank)})
	if found == nil {
		slices.SortFunc(candidates, byRank)
		found = s.probe.first(ctx, candidates)
	}
	if found == nil {
		return nil
	}
	return sets.New(found.object.Name)
}

// all returns the names of all candidates if one of them takes the pod.
func (s *search) all(ctx context.Context, candidates []candidate) sets.Set[string] {
	if s.probe.first(ctx, candidates) == nil {
		return nil
	}
	names := make(sets.Set[string], len(candidates))
	for _, c := range candidates {
		names.Insert(c.node.object.Name)
	}
	return names
}

// needsScorers reports whether the pod has wishes that only other plugins' scores can weigh.
func (s *search) needsScorers() bool {
	spec := &s.pod.Spec
	if a := spec.Affinity; a != nil &&
		(a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
			a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
			a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0) {
		return true
	}
	return s.context.Profile.NUMA == v1alpha1.NUMAPreferred || len(spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == corev1.ScheduleAnyway
		})
}

// discouragement counts the PreferNoSchedule taints of a node that the pod doesn't tolerate.
func (s *search) discouragement(n *node) float64 {
	count := 0.0
	for i := range n.softTaints {
		if !corev1helpers.TolerationsTolerateTaint(klog.Background(), s.pod.Spec.Tolerations, &n.softTaints[i], true) {
			count++
		}
	}
	return count
}
