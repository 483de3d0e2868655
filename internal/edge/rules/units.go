package rules

import (
	"errors"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/wire"
	"github.com/usc-scheduler/usc/internal/units"
)

// encodeUnits leaves out weights and shares, which no site acts on, so that a change to them sends nothing.
func encodeUnits(name string, table *units.Table) *wire.UnitMap {
	routing := table.Routing()
	encoded := &wire.UnitMap{Name: name, DefaultUnit: routing.DefaultUnit}
	if routing.Key != nil {
		encoded.KeyFormat = string(routing.Key.Format)
	}
	for _, unit := range routing.Units {
		encoded.Units = append(encoded.Units, &wire.Unit{
			Name: unit.Name, Region: unit.Region, Zone: unit.Zone, Buckets: unit.Buckets, Keys: unit.Keys, Drained: unit.Share == 0,
		})
	}
	if fence := routing.Fence; fence != nil {
		encoded.Fence = &wire.Fence{Buckets: fence.Buckets, Keys: fence.Keys, Keyless: fence.Keyless}
	}
	return encoded
}

// Units returns a context's unit table, or nil if it names no UnitMap.
func Units(context *wire.Context) (*units.Table, error) {
	encoded := context.UnitMap
	if context.Problem != "" {
		return nil, errors.New(context.Problem)
	}
	if encoded == nil {
		return nil, nil
	}
	routing := &v1alpha1.UnitRouting{DefaultUnit: encoded.DefaultUnit}
	if encoded.KeyFormat != "" {
		routing.Key = &v1alpha1.Key{Format: v1alpha1.KeyFormat(encoded.KeyFormat)}
	}
	for _, unit := range encoded.Units {
		routed := v1alpha1.RoutedUnit{
			Name: unit.Name, Location: v1alpha1.Location{Region: unit.Region, Zone: unit.Zone}, Buckets: unit.Buckets, Keys: unit.Keys,
		}
		if !unit.Drained {
			routed.Share = 1
		}
		routing.Units = append(routing.Units, routed)
	}
	if fence := encoded.Fence; fence != nil {
		routing.Fence = &v1alpha1.Fence{Buckets: fence.Buckets, Keys: fence.Keys, Keyless: fence.Keyless}
	}
	return units.InForce(&v1alpha1.UnitMap{Status: v1alpha1.UnitMapStatus{Routing: routing}})
}
