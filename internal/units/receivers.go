package units

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const maxReceivers = 100

// Service is one context that follows a map.
type Service struct {
	// Context is NAMESPACE/NAME.
	Context string
	// Revision is the map's revision that its routes follow.
	Revision int64
	Units    []v1alpha1.UnitCapacity
}

func (s Service) capacity(unit Unit) int64 {
	if i := slices.IndexFunc(s.Units, func(c v1alpha1.UnitCapacity) bool { return c.Location == unit.Location }); i >= 0 {
		return s.Units[i].Capacity
	}
	return 0
}

func (s Service) receiver(unit Unit) v1alpha1.Receiver {
	var total int64
	for _, c := range s.Units {
		total += c.Capacity
	}
	r := v1alpha1.Receiver{Context: s.Context, Unit: unit.Name, Capacity: s.capacity(unit), Needed: total * int64(unit.Share) / WholeShare}
	r.Sufficient = r.Capacity > 0 && r.Capacity >= r.Needed
	return r
}

// receivers compares each service's capacity with its load, in the units that take users or drained traffic.
func receivers(spec *v1alpha1.UnitMapSpec, want *Table, moves []move, services []Service) []v1alpha1.Receiver {
	receiving := make([]bool, len(want.Units))
	for _, m := range moves {
		receiving[m.to] = true
	}
	for i, unit := range want.Units {
		if unit.DrainPercent == 0 {
			continue
		}
		for j, other := range want.Units {
			takesAll := want.Key == nil || spec.Units[i].FailoverTo == ""
			receiving[j] = receiving[j] || other.DrainPercent == 0 && (takesAll || other.Name == spec.Units[i].FailoverTo)
		}
	}

	var short, sufficient []v1alpha1.Receiver
	for _, service := range services {
		for i, unit := range want.Units {
			if r := service.receiver(unit); receiving[i] && r.Sufficient {
				sufficient = append(sufficient, r)
			} else if receiving[i] {
				short = append(short, r)
			}
		}
	}
	all := append(short, sufficient...)
	return all[:min(len(all), maxReceivers)]
}

// obstacle says why a move would do more harm than waiting, or returns "". A drain waits only for a
// service with no pod at all in the receiving unit. Nothing hurries other moves, so they wait for
// half of the capacity that they need.
func obstacle(source, receiver Unit, draining bool, services []Service) string {
	for _, service := range services {
		r := service.receiver(receiver)
		if service.capacity(source) > 0 && (r.Capacity == 0 || !draining && r.Capacity*2 < r.Needed) {
			return fmt.Sprintf("%s has a ready capacity of %d in %s and needs %d", r.Context, r.Capacity, r.Unit, cmp.Or(r.Needed, 1))
		}
	}
	return ""
}
