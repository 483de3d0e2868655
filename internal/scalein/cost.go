// Package scalein orders a ReplicaSet's pods for deletion, so that those that stay are spread over
// the units as if they had been placed afresh.
package scalein

import (
	"math"

	"github.com/usc-scheduler/usc/internal/units"
)

// first is the cost of pods in a drained unit, or in none.
const first = math.MinInt32 + 1

// Pod is a placed pod of one ReplicaSet.
type Pod struct {
	// Unit is an index into the table, or units.None.
	Unit int
	// Cost is its pod-deletion-cost, if it has one.
	Cost *int32
	// Fixed is true if that cost is the user's own.
	Fixed bool
}

// Costs returns the cost that each pod should have. A unit's n pods hold the costs of its first n
// places. Those depend on nothing else, so a pod that comes or goes changes at most one other's.
func Costs(table *units.Table, pods []Pod) []int32 {
	costs := make([]int32, len(pods))
	members, fixed := make([][]int, len(table.Units)), make([]int, len(table.Units))
	for i, pod := range pods {
		switch {
		case pod.Fixed:
			costs[i] = *pod.Cost
			if pod.Unit != units.None && *pod.Cost >= 0 {
				fixed[pod.Unit]++ // It outlasts the others, so it fills one of the first places.
			}
		case pod.Unit == units.None || table.Units[pod.Unit].Share == 0:
			costs[i] = first
		default:
			members[pod.Unit] = append(members[pod.Unit], i)
		}
	}
	for unit, indexes := range members {
		places := make([]int32, len(indexes))
		for i := range places {
			places[i] = placeCost(table, unit, fixed[unit]+i)
		}
		assign(places, indexes, pods, costs)
	}
	return costs
}

// placeCost falls with count ÷ share, the order in which the scheduler fills units. Of equal
// places, that of the larger unit stays longer.
func placeCost(table *units.Table, unit, count int) int32 {
	share := table.Units[unit].Share
	rank := int64(count) * 100 * units.WholeShare / int64(share)
	for i, other := range table.Units {
		if other.Share > share || other.Share == share && i < unit {
			rank++
		}
	}
	return int32(max(-rank, first+1))
}

// assign leaves each pod the place that it holds, and gives the others the free ones.
func assign(places []int32, indexes []int, pods []Pod, costs []int32) {
	free := map[int32]int{}
	for _, place := range places {
		free[place]++
	}
	var unplaced []int
	for _, i := range indexes {
		if cost := pods[i].Cost; cost != nil && free[*cost] > 0 {
			free[*cost]--
			costs[i] = *cost
		} else {
			unplaced = append(unplaced, i)
		}
	}
	for _, place := range places {
		if free[place] > 0 {
			free[place]--
			costs[unplaced[0]], unplaced = place, unplaced[1:]
		}
	}
}
