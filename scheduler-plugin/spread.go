package schedulerplugin

import (
	"context"

	"github.com/usc-scheduler/usc/internal/nodeindex"
)

const (
	// kube-scheduler samples no fewer nodes than this, so a tier up to this size is scored whole.
	maxScoredWhole = 100
	// shortlistSize is shared out over a larger tier's zones.
	shortlistSize = 8
)

// spread leaves the choice to Kubernetes' own scorers. It offers them nodes where the pod would
// strand a GPU only if there is no other.
func (s *search) spread(ctx context.Context, tier nodeindex.Tier) choice {
	found := s.spreadOver(ctx, tier, false)
	if found.shortlist == nil {
		found = s.spreadOver(ctx, tier, true)
	}
	return found
}

func (s *search) spreadOver(ctx context.Context, tier nodeindex.Tier, stranding bool) choice {
	whole := tier.Size <= maxScoredWhole || s.needsScorers()
	perZone := (shortlistSize + len(tier.Zones) - 1) / len(tier.Zones)
	var offered []candidate
	for _, zone := range tier.Zones {
		candidates := s.cluster.scratch[:0]
		for _, position := range zone {
			if room := s.cluster.room[position]; s.hasRoom(room) && s.strands(position) == stranding {
				candidates = append(candidates, s.spreadCandidate(position))
			}
		}
		if !whole {
			candidates = s.best(ctx, candidates, perZone)
		}
		offered = append(offered, candidates...)
	}
	if whole {
		return choice{shortlist: s.all(ctx, offered)}
	}
	return choice{shortlist: names(offered)}
}

func (s *search) strands(position int) bool {
	// A pod with claims may be after the GPUs.
	return len(s.pod.Spec.ResourceClaims) == 0 && s.cluster.packer.Strands(s.request, s.cluster.room[position])
}

// spreadCandidate ranks a node within its zone as the stock scorers do: by taints, by the revision's
// pods there, and by how full the pod would make it.
func (s *search) spreadCandidate(position int) candidate {
	n, size := s.cluster.nodes[position], s.cluster.room[position].Allocatable
	load := float64(n.used.MilliCPU+s.request.MilliCPU)/float64(max(size.MilliCPU, 1)) +
		float64(n.used.Memory+s.request.Memory)/float64(max(size.Memory, 1))
	return candidate{node: n, rank: [4]float64{s.discouragement(n), float64(s.siblings.byNode[n]), load}}
}
