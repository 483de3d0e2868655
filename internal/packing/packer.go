package packing

import (
	"math"

	"github.com/bits-and-blooms/bitset"
)

// Packer ranks nodes for the Pack strategy. The zero value is ready. It isn't safe for concurrent use.
type Packer struct {
	Mix
	nodes  []Node
	demand *demand
}

// Pools returns the positions of a named pool's nodes, or nil for all nodes. It returns the same
// pointer for as long as those stay the same.
type Pools func(name string) *bitset.BitSet

// Rank orders nodes, the best first, by comparing its parts in turn.
type Rank struct {
	// Cost is the GPUs that the placement is expected to waste.
	Cost float64
	// GPUsLeft and RoomLeft make equal costs go to the tightest fit. RoomLeft is the mean share of
	// CPU and memory that stays free.
	GPUsLeft, RoomLeft float64
}

// Survey takes the state of the cluster for the calls of Rank that follow.
func (p *Packer) Survey(nodes []Node, pools Pools) {
	if p.demand == nil || p.demand.outdated(&p.Mix, len(nodes), pools) {
		p.demand = newDemand(&p.Mix, len(nodes), pools)
	}
	p.nodes = nodes
	p.demand.setPrices(nodes)
}

// Rank rates a node that holds the request. Its cost is the growth in the node's fragmentation, plus
// a price for each GPU taken that others have more need of.
func (p *Packer) Rank(position int, request Resources) Rank {
	node := p.nodes[position]
	left := node.Free.Minus(request)
	rank := Rank{
		GPUsLeft: float64(left.GPUs),
		RoomLeft: (share(left.MilliCPU, node.Allocatable.MilliCPU) + share(left.Memory, node.Allocatable.Memory)) / 2,
	}
	if node.Free.GPUs > 0 {
		kind := p.demand.kindOf[position]
		cost := kind.fragmentation(left) - kind.fragmentation(node.Free) + float64(request.GPUs)*kind.price
		// Rounding keeps the noise of floating point from deciding a tie.
		const precision = 1e9
		rank.Cost = math.Round(cost*precision) / precision
	}
	return rank
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }
