package plan

import (
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

// followUnits decides whether the routes follow the unit map. Once they do they keep to it, even if a
// unit has no pods, as its users' data is there.
func (b *builder) followUnits() {
	if b.Units == nil {
		return
	}
	b.reportUnits()
	if b.Hold == NoSubsets {
		return
	}
	usable := true
	for _, unit := range b.Units.Units {
		usable = b.usable(selector{area: unit.Location}) && usable
	}
	following := b.before.UnitMap == b.UnitMap
	// A service without ready pods has no calls to lose.
	safe := usable && len(b.plan.Status.EmptyUnits) == 0 || !anyReady(v1alpha1.Location{}, b.Pods)
	if !following && (b.Hold != Free || b.unitsRefused || !safe) {
		return
	}

	b.table = b.Units
	memory := &b.plan.Memory
	memory.UnitMap, memory.UnitRevision, memory.Fenced = b.UnitMap, b.table.Revision, !b.table.Moving.Empty()
	if following && !usable && memory.Fenced {
		// The fence must stand until the receiving unit's subsets have arrived.
		memory.UnitRevision = b.before.UnitRevision
	}
	b.plan.Urgent = b.plan.Urgent || memory.Fenced != b.before.Fenced || memory.Fenced && memory.UnitRevision != b.before.UnitRevision
}

func (b *builder) reportUnits() {
	status := &b.plan.Status
	for i, unit := range b.Units.Units {
		report := v1alpha1.UnitCapacity{Name: unit.Name, Location: unit.Location}
		// Pods that a release keeps traffic from are no capacity.
		for _, pod := range slices.Concat(b.stable, b.handingOver()) {
			if pod.Ready && units.Covers(unit.Location, pod.Place) {
				report.ReadyPods++
				report.Capacity += int64(pod.Score)
			}
		}
		if report.ReadyPods == 0 && b.Units.Serves(i) {
			status.EmptyUnits = append(status.EmptyUnits, unit.Name)
		}
		status.Units = append(status.Units, report)
	}
}

func (b *builder) handingOver() []Pod {
	if b.active != nil && b.active.Mode == v1alpha1.SplitHandingOver {
		return b.candidate
	}
	return nil
}

// areas returns every area that a route may be limited to.
func (b *builder) areas() []v1alpha1.Location {
	areas := []v1alpha1.Location{{}}
	if b.Units != nil {
		for _, unit := range b.Units.Units {
			areas = append(areas, unit.Location)
		}
	}
	return areas
}

func anyReady(area v1alpha1.Location, pods []Pod) bool {
	return slices.ContainsFunc(pods, func(pod Pod) bool { return pod.Ready && units.Covers(area, pod.Place) })
}

// keylessTarget returns where requests without a key go.
func (b *builder) keylessTarget() target {
	anywhere := func() target { return target{b.scope(units.Unit{})} }
	if b.table == nil {
		return anywhere()
	}
	if b.table.Default != units.None {
		return target{b.scope(b.table.Units[b.table.Default])}
	}
	ruled := func(unit units.Unit) bool { return unit.Weight != nil || unit.DrainPercent > 0 }
	if !slices.ContainsFunc(b.table.Units, ruled) && (b.active == nil || len(b.active.Units) == 0) {
		return anywhere()
	}
	if spread := b.spreadOverUnits(); len(spread) > 0 {
		return spread
	}
	return anywhere()
}

// spreadOverUnits weighs the units that have ready pods. What a drain takes from one goes to the undrained ones.
func (b *builder) spreadOverUnits() target {
	var spread target
	var drained, undrained float64
	for _, unit := range b.table.Units {
		s := b.scope(unit)
		if s.weight = float64(s.serving); s.weight > 0 && unit.Weight != nil {
			s.weight = float64(*unit.Weight)
		}
		if unit.DrainPercent == 0 {
			undrained += s.weight
		}
		drained += s.weight * float64(unit.DrainPercent) / 100
		if s.weight *= float64(100-unit.DrainPercent) / 100; s.weight > 0 {
			spread = append(spread, s)
		}
	}
	for i := range spread {
		if s := &spread[i]; s.unit.DrainPercent == 0 {
			s.weight += drained * s.weight / undrained
		}
	}
	if safe := slices.DeleteFunc(slices.Clone(spread), func(s scope) bool { return s.early }); len(safe) > 0 {
		return safe
	}
	return spread
}
