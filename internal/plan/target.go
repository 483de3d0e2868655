package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

const whole = 1000 // permille

// scope is one unit, or the whole Service, with its two sides.
type scope struct {
	unit              units.Unit
	stable, candidate side
	// serving is the capacity that the unit's share rests on.
	serving int64
	// early is true if the stable side's subsets may not have reached every proxy.
	early bool
	// inStep is true if the step applies here. Then share and mirror are the candidate's, in permille.
	inStep        bool
	share, mirror int32
	// weight is the scope's part of its target.
	weight float64
}

func (b *builder) scope(unit units.Unit) scope {
	s := scope{unit: unit, weight: 1, stable: b.side(unit.Location, b.stable, false)}
	if s.stable.pods == 0 {
		s.stable = b.side(unit.Location, b.stable, true)
		s.early = s.stable.pods > 0
	}
	s.serving = s.stable.capacity
	if s.stable.pods == 0 {
		s.stable.weights = b.awaitStable(unit.Location)
	}
	if b.active == nil {
		return s
	}

	handingOver := b.active.Mode == v1alpha1.SplitHandingOver
	s.inStep = len(b.active.Units) == 0 || slices.Contains(b.active.Units, unit.Name)
	if s.candidate = b.side(unit.Location, b.candidate, handingOver && s.stable.pods == 0); s.candidate.pods == 0 {
		return s
	}
	// The stable side is sized for everything, so it is the measure of what the candidate can carry.
	carry := int32(whole)
	if s.candidate.pods < s.stable.pods {
		carry = int32(min(whole, s.candidate.capacity*whole/s.stable.capacity))
	}
	if s.inStep {
		s.share = min(b.active.Permille, carry)
		s.mirror = min(b.active.MirrorPermille, carry-s.share)
	}
	if handingOver {
		s.serving += s.candidate.capacity
		s.share = max(s.share, int32(s.candidate.capacity*whole/s.serving))
	}
	return s
}

// awaitStable points at where stable pods will appear, so that calls recover even while USC is down.
func (b *builder) awaitStable(area v1alpha1.Location) weights {
	if !b.pinned {
		return weights{{area: area}: 1}
	}
	awaited := weights{}
	for _, revision := range b.plan.Memory.Stable {
		awaited[selector{area: area, revision: revision}] = 1
	}
	return awaited
}

// target is where some users go: one scope, or several by weight.
type target []scope

// blend sums the scopes' sides, each scaled by its scope's weight and by what part returns.
func (t target) blend(part func(scope) (stable, candidate int32)) weights {
	blended := weights{}
	for _, s := range t {
		stable, candidate := part(s)
		// With no stable side to name, the candidate's part would become everything.
		if stable > 0 && len(s.stable.weights) == 0 {
			continue
		}
		blended.add(s.stable.weights, s.weight*float64(stable))
		blended.add(s.candidate.weights, s.weight*float64(candidate))
	}
	return blended
}

func bothSides(s scope) (stable, candidate int32)     { return whole - s.share, s.share }
func stableSide(s scope) (stable, candidate int32)    { return whole - s.share, 0 }
func candidateSide(s scope) (stable, candidate int32) { return 0, s.share }
func anyCandidate(scope) (stable, candidate int32)    { return 0, whole }

// share returns the candidate's share of the whole target, in permille.
func (t target) share() int32 {
	share := 0.0
	for _, s := range t {
		share += s.weight * float64(s.share)
	}
	return int32(share/t.weight() + 1e-9)
}

// mirror returns where to copy the target's reads, or nil. A route has one mirror, so it takes the first scope's.
func (b *builder) mirror(t target) *Mirror {
	for _, s := range t {
		if s.mirror == 0 {
			continue
		}
		bases := slices.DeleteFunc(slices.Collect(maps.Keys(s.candidate.weights)), func(s selector) bool { return s.score != 0 })
		base := slices.MinFunc(bases, func(a, b selector) int { return strings.Compare(a.revision.Value, b.revision.Value) })
		if permille := int32(float64(s.mirror) * s.weight / t.weight()); permille > 0 {
			return &Mirror{Subset: b.want(base), Permille: permille}
		}
	}
	return nil
}

func (t target) weight() (total float64) {
	for _, s := range t {
		total += s.weight
	}
	return total
}
