package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

// reportShares works out where the routes send calls whose keys, if the unit map has one, are spread
// evenly. Allow lists, listed keys and mirrors are left out.
func (b *builder) reportShares() {
	planned := b.everyone().blend(bothSides)
	total := planned.sum()
	parts := map[v1alpha1.Share][]float64{}
	for s, weight := range planned {
		reached := b.unitsBehind(s)
		for _, unit := range reached {
			share := v1alpha1.Share{Unit: unit}
			if b.candidateRevisions[s.revision] {
				share.Release = b.active.Release
			}
			parts[share] = append(parts[share], weight/total/float64(len(reached)))
		}
	}
	for _, share := range slices.SortedFunc(maps.Keys(parts), func(a, b v1alpha1.Share) int {
		return cmp.Or(strings.Compare(a.Unit, b.Unit), strings.Compare(a.Release, b.Release))
	}) {
		// Sorted, so that rounding doesn't depend on the map's order.
		sum := 0.0
		for _, part := range slices.Sorted(slices.Values(parts[share])) {
			sum += part
		}
		share.Permille = int32(math.Round(sum * whole))
		b.plan.Status.Shares = append(b.plan.Status.Shares, share)
	}
}

// everyone returns where all users go together.
func (b *builder) everyone() (all target) {
	if b.table == nil || b.table.Key == nil {
		return b.keylessTarget()
	}
	for _, a := range keyedAudiences(b.table) {
		if len(a.buckets) > 0 {
			s := b.scope(b.table.Units[a.unit])
			s.weight = float64(len(a.buckets))
			all = append(all, s)
		}
	}
	return all
}

// unitsBehind returns the units that split a selector's calls evenly: the one that it names, or that of each of its pods.
func (b *builder) unitsBehind(s selector) (names []string) {
	if b.Units == nil || s.area != (v1alpha1.Location{}) {
		return []string{b.unitAt(s.area)}
	}
	for _, pod := range b.Pods {
		if pod.Ready && (s.revision == Label{} || s.revision == pod.Revision) && (s.score == 0 || s.score == pod.Labelled) {
			names = append(names, b.unitAt(pod.Place))
		}
	}
	return names
}

func (b *builder) unitAt(place v1alpha1.Location) string {
	if b.Units != nil {
		for _, unit := range b.Units.Units {
			if units.Covers(unit.Location, place) {
				return unit.Name
			}
		}
	}
	return ""
}
