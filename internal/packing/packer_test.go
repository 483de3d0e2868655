package packing

import (
	"cmp"
	"testing"

	"github.com/bits-and-blooms/bitset"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/internal/seeded"
)

func of(cpus, gpus int64) Resources {
	return Resources{MilliCPU: cpus * 1000, Memory: cpus << 30, GPUs: gpus}
}

func eightGPUs(free Resources) Node { return Node{Allocatable: of(96, 8), Free: free} }

// firstOnly is the pools of a cluster where "first" may use only the first node.
func firstOnly() Pools {
	first := bitset.New(1).Set(0)
	return func(name string) *bitset.BitSet { return map[string]*bitset.BitSet{"first": first}[name] }
}

func cheapest(p *Packer, nodes []Node, pools Pools, request Resources) int {
	p.Survey(nodes, pools)
	best := 0
	for i := range nodes {
		if a, b := p.Rank(i, request), p.Rank(best, request); cmp.Or(cmp.Compare(a.Cost, b.Cost), cmp.Compare(a.GPUsLeft, b.GPUsLeft), cmp.Compare(a.RoomLeft, b.RoomLeft)) < 0 {
			best = i
		}
	}
	return best
}

func TestSecondNodeIsCheaper(t *testing.T) {
	for _, c := range []struct {
		name    string
		mix     []arrival
		nodes   []Node
		request Resources
	}{
		{"a whole node is kept for pods that need one", []arrival{{of(8, 1), ""}, {of(64, 8), ""}},
			[]Node{eightGPUs(of(96, 8)), eightGPUs(of(90, 7))}, of(8, 1)},
		{"an odd GPU is used before a pair is split", []arrival{{of(8, 1), ""}, {of(16, 2), ""}},
			[]Node{eightGPUs(of(90, 2)), eightGPUs(of(90, 3))}, of(8, 1)},
		{"a hungry pod goes where CPU is spare", []arrival{{of(8, 1), ""}},
			[]Node{eightGPUs(of(32, 3)), eightGPUs(of(80, 4))}, of(30, 1)},
		{"a model that others need is spared", []arrival{{of(8, 1), ""}, {of(8, 1), "first"}},
			[]Node{eightGPUs(of(8, 1)), eightGPUs(of(96, 8))}, of(8, 1)},
		{"a pod without GPUs leaves them their CPU", []arrival{{of(8, 1), ""}},
			[]Node{eightGPUs(of(16, 2)), eightGPUs(of(80, 4))}, of(12, 0)},
		{"before any GPU pod, it avoids free GPUs", nil,
			[]Node{eightGPUs(of(16, 2)), eightGPUs(of(80, 0))}, of(12, 0)},
		{"without GPUs, the tightest fit wins", nil,
			[]Node{{of(32, 0), of(32, 0)}, {of(32, 0), of(4, 0)}}, of(4, 0)},
	} {
		var p Packer
		for _, a := range c.mix {
			p.Observe(a.request, a.pool)
		}
		if got := cheapest(&p, c.nodes, firstOnly(), c.request); got != 1 {
			t.Errorf("%s: the ranks are %+v and %+v", c.name, p.Rank(0, c.request), p.Rank(1, c.request))
		}
	}
}

func TestDemandIsLearnedAndForgotten(t *testing.T) {
	var p Packer
	nodes, pools := []Node{eightGPUs(of(8, 1)), eightGPUs(of(96, 8))}, firstOnly()
	for _, phase := range []struct {
		pool       string
		pods, want int
	}{{"", 10, 0}, {"first", 10, 1}, {"", window, 0}} {
		for range phase.pods {
			p.Observe(of(8, 1), phase.pool)
		}
		if got := cheapest(&p, nodes, pools, of(8, 1)); got != phase.want {
			t.Fatalf("after %d pods of pool %q: got node %d, want %d", phase.pods, phase.pool, got, phase.want)
		}
	}
}

func TestPricesFollowAPoolThatChanges(t *testing.T) {
	var p Packer
	p.Observe(of(8, 1), "moving")
	nodes := []Node{eightGPUs(of(96, 8)), eightGPUs(of(96, 8))}
	for needed := range uint(2) {
		pool := bitset.New(2).Set(needed)
		if got := cheapest(&p, nodes, func(string) *bitset.BitSet { return pool }, of(8, 1)); got == int(needed) {
			t.Errorf("took node %d, which the pool needs", got)
		}
	}
}

func TestStranding(t *testing.T) {
	var learned Mix
	learned.Observe(of(8, 1), "")
	for _, c := range []struct {
		name          string
		mix           *Mix
		request, free Resources
		want          bool
	}{
		{"CPU that the GPUs don't need", &learned, of(32, 0), of(96, 8), false},
		{"one more", &learned, of(33, 0), of(96, 8), true},
		{"memory that they need", &learned, Resources{Memory: 40 << 30}, of(96, 8), true},
		{"no GPU is free", &learned, of(33, 0), of(40, 0), false},
		{"they are stranded already", &learned, of(2, 0), of(4, 8), false},
		{"a GPU pod", &learned, of(90, 1), of(96, 8), false},
		{"with no mix, each GPU's share is kept", &Mix{}, of(1, 0), of(96, 8), true},
	} {
		if got := c.mix.Strands(c.request, eightGPUs(c.free)); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestFragmentationIsPartOfTheFreeGPUsAndGrowsAsCPUGoes(t *testing.T) {
	sizes := rapid.Custom(func(t *rapid.T) Resources {
		return Resources{rapid.Int64Range(0, 96_000).Draw(t, "cpu"), rapid.Int64Range(0, 1<<40).Draw(t, "memory"), rapid.Int64Range(0, 8).Draw(t, "gpus")}
	})
	seeded.Check(t, func(t *rapid.T) {
		var p Packer
		for _, request := range rapid.SliceOfN(sizes, 0, 30).Draw(t, "mix") {
			p.Observe(request, "")
		}
		free := sizes.Draw(t, "free")
		p.Survey([]Node{eightGPUs(free)}, firstOnly())
		if idle := p.demand.kindOf[0].fragmentation(free); !(idle >= 0 && idle <= float64(free.GPUs)+1e-9) {
			t.Fatalf("%g of %d GPUs are idle", idle, free.GPUs)
		}
		if cost := p.Rank(0, Resources{MilliCPU: free.MilliCPU / 2}).Cost; !(cost >= 0) {
			t.Fatalf("taking CPU costs %g", cost)
		}
	})
}
