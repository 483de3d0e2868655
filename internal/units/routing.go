package units

import (
	"errors"
	"maps"
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// InForce returns the table that all services follow now. A new map has no users to move, so its
// spec is in force at once.
func InForce(unitMap *v1alpha1.UnitMap) (*Table, error) {
	if unitMap.Status.Routing != nil {
		return fromRouting(unitMap.Status.Routing)
	}
	return wanted(&unitMap.Spec, nil)
}

func fromRouting(routing *v1alpha1.UnitRouting) (*Table, error) {
	t := newTable(routing.Key)
	t.Revision, t.Trace = routing.Revision, tracing.Parse(routing.Traceparent)
	for i, unit := range routing.Units {
		t.Units = append(t.Units, Unit{Name: unit.Name, Location: unit.Location, Weight: unit.Weight, DrainPercent: unit.DrainPercent, Share: unit.Share})
		buckets, err := t.parseRanges(unit.Buckets)
		if err != nil {
			return nil, err
		}
		for _, bucket := range buckets {
			t.Owners[bucket] = i
		}
		for _, key := range unit.Keys {
			t.Listed[key] = i
		}
	}
	if slices.Contains(t.Owners, None) {
		return nil, errors.New("status.routing leaves buckets without a unit")
	}
	t.Default = t.named(routing.DefaultUnit)
	if fence := routing.Fence; fence != nil {
		buckets, err := t.parseRanges(fence.Buckets)
		t.Moving = Users{Buckets: buckets, Keys: fence.Keys, Keyless: fence.Keyless}
		return t, err
	}
	return t, nil
}

func (t *Table) parseRanges(ranges []string) ([]int, error) {
	var all []int
	for _, text := range ranges {
		buckets, err := t.Space.ParseRange(text)
		if err != nil || t.Key == nil {
			return nil, errors.New("status.routing has buckets that don't fit its key")
		}
		all = append(all, buckets...)
	}
	return all, nil
}

// Routing returns the table as InForce reads it.
func (t *Table) Routing() *v1alpha1.UnitRouting {
	routing := t.toRouting()
	routing.Revision, routing.Traceparent = t.Revision, string(t.Trace)
	if !t.Moving.Empty() {
		routing.Fence = &v1alpha1.Fence{Buckets: t.Space.Ranges(t.Moving.Buckets), Keys: t.Moving.Keys, Keyless: t.Moving.Keyless}
	}
	return routing
}

// toRouting stores the assignment. The caller adds the revision and the fence.
func (t *Table) toRouting() *v1alpha1.UnitRouting {
	routing := &v1alpha1.UnitRouting{Key: t.Key}
	if t.Default != None {
		routing.DefaultUnit = t.Units[t.Default].Name
	}
	for i, unit := range t.Units {
		routing.Units = append(routing.Units, v1alpha1.RoutedUnit{
			Name: unit.Name, Location: unit.Location, Buckets: t.Space.Ranges(t.bucketsOf(i)),
			Weight: unit.Weight, DrainPercent: unit.DrainPercent, Share: unit.Share,
		})
	}
	for _, key := range slices.Sorted(maps.Keys(t.Listed)) {
		unit := &routing.Units[t.Listed[key]]
		unit.Keys = append(unit.Keys, key)
	}
	return routing
}
