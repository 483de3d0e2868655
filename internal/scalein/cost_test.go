package scalein

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/internal/seeded"
	"github.com/usc-scheduler/usc/internal/units"
)

// placed returns a table and its pods, with their costs set.
func placed(t *rapid.T) (*units.Table, []Pod) {
	table := &units.Table{}
	for _, tenths := range rapid.SliceOfN(rapid.Int32Range(0, 10), 1, 4).Draw(t, "shares") {
		table.Units = append(table.Units, units.Unit{Share: tenths * units.WholeShare / 10})
	}
	var pods []Pod
	for _, unit := range rapid.SliceOfN(rapid.IntRange(units.None, len(table.Units)-1), 1, 40).Draw(t, "units") {
		pods = append(pods, Pod{Unit: unit})
	}
	for i, cost := range Costs(table, pods) {
		pods[i].Cost = &cost
	}
	return table, pods
}

func TestScaleInUndoesTheOrderOfFilling(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		table, pods := placed(t)
		counts := map[int]int64{}
		for _, pod := range pods {
			counts[pod.Unit]++
		}
		share := func(unit int) int64 {
			if unit == units.None {
				return 0
			}
			return int64(table.Units[unit].Share)
		}
		slices.SortFunc(pods, func(a, b Pod) int { return cmp.Compare(*a.Cost, *b.Cost) })
		for i, pod := range pods {
			counts[pod.Unit]--
			for _, later := range pods[i+1:] {
				// The scheduler would have given this pod's place out after the other unit's last.
				if share(pod.Unit) > 0 && (share(later.Unit) == 0 || counts[pod.Unit]*share(later.Unit) < (counts[later.Unit]-1)*share(pod.Unit)) {
					t.Fatalf("unit %d loses a pod before unit %d, at %v", pod.Unit, later.Unit, counts)
				}
			}
		}
	})
}

func TestLosingAPodChangesAtMostOneOtherCost(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		table, pods := placed(t)
		lost := rapid.IntRange(0, len(pods)-1).Draw(t, "lost")
		pods = slices.Delete(pods, lost, lost+1)
		changed := 0
		for i, cost := range Costs(table, pods) {
			if cost != *pods[i].Cost {
				changed++
			}
		}
		if changed > 1 {
			t.Fatalf("%d costs changed", changed)
		}
	})
}

func TestUsersOwnCostStaysAndCountsForItsUnit(t *testing.T) {
	table := &units.Table{Units: []units.Unit{{Share: 500_000}, {Share: 500_000}}}
	costs := Costs(table, []Pod{{Unit: 0, Cost: new(int32(7)), Fixed: true}, {Unit: 0}, {Unit: 1}})
	if costs[0] != 7 || costs[1] >= costs[2] {
		t.Errorf("got %v, want 7 and the first unit's second pod to go first", costs)
	}
}
