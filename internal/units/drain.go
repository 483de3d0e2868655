package units

import (
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// WholeShare is the Share of a unit that carries everything.
const WholeShare = 1_000_000

// wanted returns the table that a spec asks for, with its drains and the given failovers applied.
func wanted(spec *v1alpha1.UnitMapSpec, health []v1alpha1.UnitHealth) (*Table, error) {
	t, errs := homes(spec)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	for _, h := range health {
		if unit := t.named(h.Name); unit != None && h.FailedOver {
			t.Units[unit].DrainPercent = 100
		}
	}

	// refuge follows failoverTo past fully drained units. Users with nowhere to go stay at home.
	refuge := func(home int) int {
		unit := home
		for range t.Units {
			if unit = t.named(spec.Units[unit].FailoverTo); unit == None {
				break
			}
			if t.Units[unit].DrainPercent < 100 {
				return unit
			}
		}
		return home
	}
	// A drain towards a unit that has failed over must not send that unit's users back.
	for i, unit := range spec.Units {
		if failedOver := t.Units[i].DrainPercent > unit.DrainPercent; !failedOver && unit.FailoverTo != "" && refuge(i) == i {
			t.Units[i].DrainPercent = 0
		}
	}
	owners := slices.Clone(t.Owners)
	for i, unit := range t.Units {
		// Rounding up lets the smallest drain move a bucket, and highest-first keeps a growing drain from moving any back.
		buckets := t.bucketsOf(i)
		moved := (len(buckets)*int(unit.DrainPercent) + 99) / 100
		for _, bucket := range buckets[len(buckets)-moved:] {
			owners[bucket] = refuge(i)
		}
	}
	t.Owners = owners
	for key, home := range t.Listed {
		if t.Units[home].DrainPercent == 100 {
			t.Listed[key] = refuge(home)
		}
	}
	if t.Default != None && t.Units[t.Default].DrainPercent == 100 {
		t.Default = refuge(t.Default)
	}
	t.setShares()
	return t, nil
}

// openWeight is a unit's weight for requests without a key, less what is drained.
func (u Unit) openWeight() int {
	if u.Weight == nil {
		return 100 - int(u.DrainPercent)
	}
	return int(*u.Weight) * (100 - int(u.DrainPercent))
}

func (t *Table) setShares() {
	loads, total := make([]int, len(t.Units)), 0
	for i, unit := range t.Units {
		switch {
		case t.Key != nil:
			loads[i] = len(t.bucketsOf(i))
		case t.Default == None:
			loads[i] = unit.openWeight()
		case t.Default == i:
			loads[i] = 1
		}
		total += loads[i]
	}
	for i := range t.Units {
		unit := &t.Units[i]
		unit.Share = int32(int64(loads[i]) * WholeShare / int64(max(total, 1)))
		// A standby unit keeps a foothold, so that it can take users.
		if unit.DrainPercent < 100 {
			unit.Share = max(unit.Share, 1)
		}
	}
}
