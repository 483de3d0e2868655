package packing

import "github.com/bits-and-blooms/bitset"

const (
	// A demand is worked out again once this part of the mix is new. Until then its results are remembered.
	refreshEvery = 16
	// maxRemembered bounds a kind's results for each of its nodes.
	maxRemembered = 64
)

// demand is a Mix laid over the nodes.
type demand struct {
	seen   int
	pools  []*pool
	kinds  []*kind
	kindOf []*kind
}

// pool is the part of the mix that may use the same nodes.
type pool struct {
	name  string
	nodes *bitset.BitSet
	// gpus is how many its pods asked for, and share their part of the whole mix.
	gpus   int64
	share  float64
	shapes []Resources
	// free is how many GPUs its nodes have left.
	free int64
}

// kind is nodes that the same pools contain, which in practice is a GPU model.
type kind struct {
	pools []*pool
	nodes int
	free  int64
	price float64

	shapes     []weighted
	remembered map[Resources]float64
}

// weighted is a request with its share of the GPUs that are asked of a kind.
type weighted struct {
	request Resources
	share   float64
}

func newDemand(mix *Mix, nodes int, pools Pools) *demand {
	d := &demand{seen: mix.seen, kindOf: make([]*kind, nodes)}
	named := map[string]*pool{}
	for _, a := range mix.arrivals {
		p := named[a.pool]
		if p == nil {
			p = &pool{name: a.pool, nodes: pools(a.pool)}
			named[a.pool], d.pools = p, append(d.pools, p)
		}
		p.gpus, p.shapes = p.gpus+a.request.GPUs, append(p.shapes, a.request)
		p.share = share(p.gpus, mix.total.GPUs)
	}

	kinds := map[string]*kind{}
	membership := make([]byte, len(d.pools))
	for node := range nodes {
		for i, p := range d.pools {
			if membership[i] = 0; p.nodes == nil || p.nodes.Test(uint(node)) {
				membership[i] = 1
			}
		}
		k := kinds[string(membership)]
		if k == nil {
			k = d.addKind(membership)
			kinds[string(membership)] = k
		}
		d.kindOf[node] = k
		k.nodes++
	}
	return d
}

func (d *demand) addKind(membership []byte) *kind {
	k := &kind{}
	for i, p := range d.pools {
		if membership[i] == 1 {
			k.pools = append(k.pools, p)
		}
	}
	d.kinds = append(d.kinds, k)
	return k
}

func (d *demand) outdated(mix *Mix, nodes int, pools Pools) bool {
	for _, p := range d.pools {
		if pools(p.name) != p.nodes {
			return true
		}
	}
	return nodes != len(d.kindOf) || (mix.seen-d.seen)*refreshEvery > len(mix.arrivals)
}

// setPrices prices each kind by how often each of its free GPUs would be asked for, if the mix went on
// until it had asked for all free GPUs, each pool drawing evenly on its own.
func (d *demand) setPrices(nodes []Node) {
	for _, k := range d.kinds {
		k.free = 0
	}
	var free, largest int64
	for i, node := range nodes {
		d.kindOf[i].free += max(node.Free.GPUs, 0)
		largest = max(largest, node.Allocatable.GPUs)
	}
	for _, p := range d.pools {
		p.free = 0
	}
	for _, k := range d.kinds {
		free += k.free
		for _, p := range k.pools {
			p.free += k.free
		}
	}
	for _, k := range d.kinds {
		asked := 0.0
		for _, p := range k.pools {
			asked += p.share * share(free, p.free)
		}
		// One placement can fragment at most a node, so a GPU that is sure to be missed outweighs that.
		k.price = asked * float64(largest)
	}
}

// fragmentation is how many of a node's free GPUs the mix is expected to leave idle: all of them for
// a pod that no longer fits, and else those that pods of its shape would leave without CPU or memory.
func (k *kind) fragmentation(free Resources) float64 {
	if idle, ok := k.remembered[free]; ok || free.GPUs == 0 {
		return idle
	}
	if k.remembered == nil {
		k.weighShapes()
	}
	if k.remembered == nil || len(k.remembered) > maxRemembered*k.nodes {
		k.remembered = map[Resources]float64{}
	}
	idle := 0.0
	for _, shape := range k.shapes {
		usable := 0.0
		if free.Holds(shape.request) {
			usable = free.usableGPUs(shape.request)
		}
		idle += shape.share * (float64(free.GPUs) - usable)
	}
	k.remembered[free] = idle
	return idle
}

func (k *kind) weighShapes() {
	var gpus int64
	for _, p := range k.pools {
		gpus += p.gpus
	}
	positions := map[Resources]int{}
	for _, p := range k.pools {
		for _, request := range p.shapes {
			if _, known := positions[request]; !known {
				positions[request], k.shapes = len(k.shapes), append(k.shapes, weighted{request: request})
			}
			k.shapes[positions[request]].share += share(request.GPUs, gpus)
		}
	}
}
