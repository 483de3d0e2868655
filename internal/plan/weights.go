package plan

import (
	"maps"
	"math"
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

const (
	totalWeight = 1_000_000
	// deadBand is how far a destination's share may drift, relative to itself, without a write.
	deadBand = 0.01
)

// weights holds a non-negative weight for each selector.
type weights map[selector]float64

// add adds other, scaled so that it sums to total.
func (w weights) add(other weights, total float64) {
	if sum := other.sum(); sum > 0 && total > 0 {
		for s, weight := range other {
			w[s] += weight / sum * total
		}
	}
}

func (w weights) sum() float64 {
	// Sorted, so that rounding doesn't depend on the map's order.
	sum := 0.0
	for _, weight := range slices.Sorted(maps.Values(w)) {
		sum += weight
	}
	return sum
}

// side is the ready capacity of some pods in one area, and the weights that spread calls over it.
type side struct {
	pods     int
	capacity int64
	weights  weights
}

// side weighs the ready pods in an area. It leaves out a revision whose subset isn't usable yet, unless told to insist.
func (b *builder) side(area v1alpha1.Location, pods []Pod, insist bool) side {
	groups := map[Label][]Pod{}
	for _, pod := range pods {
		if !pod.Ready || !units.Covers(area, pod.Place) {
			continue
		}
		if !b.pinned {
			pod.Revision = Label{}
		}
		groups[pod.Revision] = append(groups[pod.Revision], pod)
	}
	result := side{weights: weights{}}
	for revision, group := range groups {
		base := selector{area: area, revision: revision}
		if !b.usable(base) && !insist {
			continue
		}
		result.pods += len(group)
		result.capacity += b.weigh(base, group, result.weights)
	}
	return result
}

// weigh gives all of a group its lowest score through the base, and each higher score the rest
// through a top-up. So a pod whose label is missing or outdated still gets traffic.
func (b *builder) weigh(base selector, group []Pod, into weights) (capacity int64) {
	lowest := int32(math.MaxInt32)
	labelled := map[int32]int{}
	for _, pod := range group {
		lowest = min(lowest, pod.Score)
		capacity += int64(pod.Score)
		if pod.Labelled == pod.Score {
			labelled[pod.Score]++
		}
	}
	// A hand-over removes the stable pods under traffic, which could empty a top-up at any moment.
	if b.active != nil && b.active.Mode == v1alpha1.SplitHandingOver && !b.candidateRevisions[base.revision] {
		into[base] = float64(capacity)
		return capacity
	}
	into[base] = float64(lowest) * float64(len(group))
	for score, count := range labelled {
		topUp := selector{base.area, base.revision, score}
		if score > lowest && b.Hold == Free && b.topUpUse == topUpsRouted && slices.Contains(b.topUps, score) && b.usable(topUp) {
			into[topUp] = float64(score-lowest) * float64(count)
		}
	}
	return capacity
}

// destinations rounds weights. A candidate's round down and all others up, so that rounding never
// lifts it above its step.
func (b *builder) destinations(w weights) []Destination {
	rounded, sum := map[string]int32{}, w.sum()
	for s, weight := range w {
		// The first rounding takes off floating-point noise.
		exact := math.Round(weight/sum*totalWeight*1e3) / 1e3
		if b.candidateRevisions[s.revision] {
			exact = math.Floor(exact)
		}
		if exact > 0 {
			rounded[b.want(s)] = int32(math.Ceil(exact))
		}
	}
	// Round shares read as percentages.
	divisor := int32(totalWeight / 100)
	for _, weight := range rounded {
		for weight%divisor != 0 {
			divisor /= 10
		}
	}
	var destinations []Destination
	for _, name := range slices.Sorted(maps.Keys(rounded)) {
		destinations = append(destinations, Destination{name, rounded[name] / divisor})
	}
	return destinations
}

// closeEnough reports whether old can stand for next. It never can if it gives a candidate more.
func (b *builder) closeEnough(old, next []Destination) bool {
	if len(old) != len(next) {
		return false
	}
	var oldTotal, nextTotal, candidateExcess float64
	for i := range next {
		oldTotal, nextTotal = oldTotal+float64(old[i].Weight), nextTotal+float64(next[i].Weight)
	}
	for i := range next {
		oldShare, share := float64(old[i].Weight)/oldTotal, float64(next[i].Weight)/nextTotal
		if old[i].Subset != next[i].Subset || math.Abs(oldShare-share) > deadBand*share {
			return false
		}
		if b.candidateRevisions[b.wanted[next[i].Subset].revision] {
			candidateExcess += oldShare - share
		}
	}
	return candidateExcess <= 0
}
