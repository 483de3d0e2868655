package schedulerplugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/internal/nodeindex"
)

// pack picks the tier's cheapest node outright, as the stock scorers would spread the pod again.
// For a pod with wishes of its own it only scores the nodes.
func (s *search) pack(ctx context.Context, tier nodeindex.Tier) choice {
	candidates := s.cluster.scratch[:0]
	for _, zone := range tier.Zones {
		for _, position := range zone {
			if s.hasRoom(s.cluster.room[position]) {
				candidates = append(candidates, s.packCandidate(position))
			}
		}
	}
	if !s.needsScorers() {
		return choice{shortlist: s.best(ctx, candidates)}
	}
	return choice{shortlist: s.all(ctx, candidates), scores: scoresByRank(candidates)}
}

func (s *search) packCandidate(position int) candidate {
	n, request := s.cluster.nodes[position], s.request
	if s.cluster.room[position].Allocatable.GPUs == 0 {
		request.GPUs = 0 // DRA provides them.
	}
	rank := s.cluster.packer.Rank(position, request)
	return candidate{node: n, rank: [4]float64{s.discouragement(n), rank.Cost, rank.GPUsLeft, rank.RoomLeft}}
}

// scoresByRank spaces the distinct ranks evenly over the range of scores.
func scoresByRank(candidates []candidate) map[string]int64 {
	ranks := slices.CompactFunc(slices.SortedFunc(slices.Values(candidates), byRank), func(a, b candidate) bool { return a.rank == b.rank })
	scores := make(map[string]int64, len(candidates))
	for _, c := range candidates {
		place, _ := slices.BinarySearchFunc(ranks, c, byRank)
		scores[c.node.object.Name] = fwk.MaxScore - fwk.MaxScore*int64(place)/int64(max(len(ranks)-1, 1))
	}
	return scores
}

// PreScore skips the pods that have no context.
func (p *Plugin) PreScore(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if cycleOf(state) == nil {
		return fwk.NewStatus(fwk.Skip)
	}
	return nil
}

// Score returns what pack worked out, and else 0.
func (p *Plugin) Score(_ context.Context, state fwk.CycleState, _ *corev1.Pod, info fwk.NodeInfo) (int64, *fwk.Status) {
	if c := cycleOf(state); c != nil {
		return c.scores[info.Node().Name], nil
	}
	return 0, nil
}

// ScoreExtensions is nil, as the scores are already in range.
func (p *Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
