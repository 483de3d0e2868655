package nodeindex

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/units"
)

// Pool is the nodes that a context's pods may use.
type Pool struct {
	// Nodes meet every requirement and, under a UnitMap, are in a unit that takes pods.
	Nodes *bitset.BitSet

	table *units.Table
	tiers []Tier
}

// Tier is nodes that a context likes equally.
type Tier struct {
	// Unit is units.None without a UnitMap.
	Unit int
	// Preference is the sum of the weights of the preferences that the nodes meet.
	Preference int32
	// Zones holds the nodes, zone by zone.
	Zones [][]int
	// Size is the number of nodes.
	Size int
}

// Pool returns a context's nodes.
func (x *Index) Pool(context *resolve.Resolved) *Pool {
	pool := &Pool{Nodes: x.Matching(context.Constraints.Required...), table: context.Units}
	preference := make([]int32, len(x.labels))
	for _, rule := range context.Constraints.Preferred {
		for node := range x.Matching(rule).EachSet() {
			preference[node] += rule.Preference
		}
	}

	type group struct {
		unit       int
		preference int32
		place      v1alpha1.Location
	}
	groups := map[group][]int{}
	for node := range pool.Nodes.Clone().EachSet() {
		unit := units.None
		if pool.table != nil {
			if unit = pool.table.OfNode(x.labels[node]); unit == units.None || pool.table.Units[unit].Share == 0 {
				pool.Nodes.Clear(node)
				continue
			}
		}
		key := group{unit, preference[node], units.Locate(x.labels[node])}
		groups[key] = append(groups[key], int(node))
	}

	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b group) int {
		return cmp.Or(cmp.Compare(a.unit, b.unit), cmp.Compare(b.preference, a.preference),
			cmp.Compare(a.place.Region, b.place.Region), cmp.Compare(a.place.Zone, b.place.Zone))
	}) {
		last := len(pool.tiers) - 1
		if last < 0 || pool.tiers[last].Unit != key.unit || pool.tiers[last].Preference != key.preference {
			pool.tiers, last = append(pool.tiers, Tier{Unit: key.unit, Preference: key.preference}), last+1
		}
		pool.tiers[last].Zones = append(pool.tiers[last].Zones, groups[key])
		pool.tiers[last].Size += len(groups[key])
	}
	return pool
}

// Tiers returns the pool in the order to try for the next pod of a revision, given where its other pods are.
//
// Units go by Adams' method of apportionment: first the one with the fewest pods for its share, so
// that each gets one pod before any gets two. Within a unit, the most preferred nodes go first.
func (p *Pool) Tiers(placed map[v1alpha1.Location]int) []Tier {
	if p.table == nil {
		return p.tiers
	}
	pods := make([]int64, len(p.table.Units))
	for place, count := range placed {
		if unit := slices.IndexFunc(p.table.Units, func(u units.Unit) bool { return units.Covers(u.Location, place) }); unit != units.None {
			pods[unit] += int64(count)
		}
	}
	return slices.SortedStableFunc(slices.Values(p.tiers), func(a, b Tier) int {
		shareA, shareB := int64(p.table.Units[a.Unit].Share), int64(p.table.Units[b.Unit].Share)
		return cmp.Or(cmp.Compare(pods[a.Unit]*shareB, pods[b.Unit]*shareA), cmp.Compare(shareB, shareA))
	})
}
