package schedulerplugin

import (
	"context"
	"math"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/internal/nodeindex"
	"github.com/usc-scheduler/usc/internal/units"
)

// kube-scheduler scores every node of a cluster up to this size, and only a sample of a larger one.
const maxScoredWhole = 100

// spread uses a node where the pod would strand a GPU only if the tier has no other.
func (s *search) spread(ctx context.Context, tier nodeindex.Tier) choice {
	for _, stranding := range []bool{false, true} {
		candidates := s.spreadCandidates(tier, stranding)
		pick := s.best
		// Beyond that size the stock scorers are most of a pod's cost, as one of them walks the whole cluster.
		if len(s.cluster.nodes) <= maxScoredWhole || s.needsScorers() {
			pick = s.all
		}
		if shortlist := pick(ctx, candidates); shortlist != nil {
			return choice{shortlist: shortlist}
		}
	}
	return choice{}
}

// spreadCandidates ranks nodes by what the stock scorers look at: soft taints, then the revision's pods
// in the zone and on the node, then how full the node is and whether it has the images.
func (s *search) spreadCandidates(tier nodeindex.Tier, stranding bool) []candidate {
	// PodTopologySpread's weights, by which a shared node counts for more than a shared zone.
	nodeWeight, zoneWeight := math.Log(float64(tier.Size+2)), math.Log(float64(len(tier.Zones)+2))
	images := imagesOf(s.pod)
	candidates := s.cluster.scratch[:0]
	for _, zone := range tier.Zones {
		inZone := zoneWeight * float64(s.siblings.byLocation[units.Locate(s.cluster.nodes[zone[0]].object.Labels)])
		for _, position := range zone {
			if !s.hasRoom(s.cluster.room[position]) || s.strands(position) != stranding {
				continue
			}
			n := s.cluster.nodes[position]
			crowding := inZone
			if len(n.revisions) > 0 {
				crowding += nodeWeight * float64(s.siblings.byNode[n])
			}
			load := s.load(position) - s.imageLocality(n, images)
			candidates = append(candidates, candidate{node: n, rank: [4]float64{s.discouragement(n), crowding, load}})
		}
	}
	return candidates
}

func (s *search) strands(position int) bool {
	// A pod with claims may be after the GPUs.
	return len(s.pod.Spec.ResourceClaims) == 0 && s.cluster.packer.Strands(s.request, s.cluster.room[position])
}

// load is how full the pod would make a node, from 0 to 1.
func (s *search) load(position int) float64 {
	used, size := s.cluster.nodes[position].used, s.cluster.room[position].Allocatable
	return (float64(used.MilliCPU+s.request.MilliCPU)/float64(max(size.MilliCPU, 1)) +
		float64(used.Memory+s.request.Memory)/float64(max(size.Memory, 1))) / 2
}

// imageLocality is the pull that a node would save, from 0 to 1. As in Kubernetes, an image that few
// nodes have counts for little, or all its pods would crowd onto those.
func (s *search) imageLocality(n *node, images []string) float64 {
	const fullScoreBytes = 1000 << 20
	if len(n.images) == 0 {
		return 0
	}
	saved := 0.0
	for _, image := range images {
		if state := n.images[image]; state != nil {
			saved += float64(state.Size) * float64(state.NumNodes) / float64(len(s.cluster.nodes))
		}
	}
	return min(saved/(fullScoreBytes*float64(max(len(images), 1))), 1)
}

// imagesOf names a pod's images as nodes list them.
func imagesOf(pod *corev1.Pod) []string {
	var images []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		image := container.Image
		if !strings.Contains(path.Base(image), ":") {
			image += ":latest"
		}
		images = append(images, image)
	}
	return images
}
