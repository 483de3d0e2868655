package view

import (
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

// UnitMap is which unit serves which users now.
type UnitMap struct {
	Name      string        `json:"name"`
	Condition Condition     `json:"condition"`
	Key       *v1alpha1.Key `json:"key,omitempty"`
	Automatic bool          `json:"automatic,omitempty"`
	TraceID   string        `json:"traceId,omitempty"`
	Units     []Unit        `json:"units"`
	// Owners holds the index of the unit that serves each bucket.
	Owners []int `json:"owners,omitempty"`
	// Moved are the buckets that are served away from home, and Fenced those whose writes are refused.
	Moved     []int               `json:"moved,omitempty"`
	Fenced    []int               `json:"fenced,omitempty"`
	Receivers []v1alpha1.Receiver `json:"receivers,omitempty"`
	// Contexts counts those that the capacities were summed over.
	Contexts int `json:"contexts"`
}

// Unit is one unit, with the capacity that the given contexts have there.
type Unit struct {
	Name string `json:"name"`
	v1alpha1.Location
	// Buckets are the ranges that it serves now, and Keys counts its listed keys.
	Buckets []string `json:"buckets,omitempty"`
	Keys    int      `json:"keys,omitempty"`
	Default bool     `json:"default,omitempty"`
	// Permille is the part of all traffic that it must carry once every move is done.
	Permille     int32  `json:"permille"`
	DrainPercent int32  `json:"drainPercent,omitempty"`
	FailoverTo   string `json:"failoverTo,omitempty"`
	Down         bool   `json:"down,omitempty"`
	FailedOver   bool   `json:"failedOver,omitempty"`
	ReadyPods    int32  `json:"readyPods"`
	Capacity     int64  `json:"capacity"`
}

// OfUnitMap draws a map, with the capacity of some of the contexts that follow it.
func OfUnitMap(unitMap *v1alpha1.UnitMap, contexts []v1alpha1.SchedulingContext) UnitMap {
	picture := UnitMap{
		Name: unitMap.Name, Condition: condition(unitMap.Status.Conditions, v1alpha1.ConditionReady), Units: []Unit{},
		Automatic: unitMap.Spec.Failover == v1alpha1.FailoverAutomatic, Receivers: slices.Clone(unitMap.Status.Receivers), Contexts: len(contexts),
	}
	table, err := units.InForce(unitMap)
	if err != nil {
		picture.Condition = Condition{Status: "False", Reason: "Invalid", Message: err.Error()}
		return picture
	}
	picture.Key, picture.TraceID, picture.Owners, picture.Fenced = table.Key, table.Trace.ID(), table.Owners, table.Moving.Buckets
	for i := range table.Units {
		unit := drawUnit(unitMap, table, i)
		unit.addCapacity(contexts)
		picture.Units = append(picture.Units, unit)
	}
	picture.Moved = moved(unitMap, table)
	return picture
}

func drawUnit(unitMap *v1alpha1.UnitMap, table *units.Table, i int) Unit {
	routed := table.Units[i]
	buckets := slices.Concat(table.Buckets(i, false), table.Buckets(i, true))
	slices.Sort(buckets)
	unit := Unit{
		Name: routed.Name, Location: routed.Location, Buckets: table.Space.Ranges(buckets), Default: table.Default == i,
		Permille: (routed.Share + 500) / 1000, DrainPercent: routed.DrainPercent,
	}
	for _, owner := range table.Listed {
		if owner == i {
			unit.Keys++
		}
	}
	for _, stated := range unitMap.Spec.Units {
		if stated.Name == unit.Name {
			unit.FailoverTo = stated.FailoverTo
		}
	}
	for _, health := range unitMap.Status.Health {
		if health.Name == unit.Name {
			unit.Down, unit.FailedOver = health.Down, health.FailedOver
		}
	}
	return unit
}

func (u *Unit) addCapacity(contexts []v1alpha1.SchedulingContext) {
	for i := range contexts {
		if contexts[i].Status.Traffic == nil {
			continue
		}
		for _, there := range contexts[i].Status.Traffic.Units {
			if there.Name == u.Name {
				u.ReadyPods, u.Capacity = u.ReadyPods+there.ReadyPods, u.Capacity+there.Capacity
			}
		}
	}
}

func moved(unitMap *v1alpha1.UnitMap, table *units.Table) (away []int) {
	for _, home := range unitMap.Spec.Units {
		for _, text := range home.Buckets {
			buckets, _ := table.Space.ParseRange(string(text)) // Admission has checked it.
			for _, bucket := range buckets {
				if bucket < len(table.Owners) && table.Owners[bucket] != units.None && table.Units[table.Owners[bucket]].Name != home.Name {
					away = append(away, bucket)
				}
			}
		}
	}
	slices.Sort(away)
	return away
}
