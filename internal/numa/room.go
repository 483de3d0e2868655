package numa

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// room bounds what each zone has free, and holds the bandwidth that is reserved there.
type room struct {
	free     grid
	reserved []int64
}

// room returns what the bound pods leave, as if some had gone.
func (n *Node) room(without []types.UID) *room {
	left := &room{free: n.report.newGrid(), reserved: make([]int64, len(n.report.zones))}
	gone := make([]bool, len(n.records))
	for i, pod := range n.records {
		if gone[i] = pod.gone() || slices.Contains(without, pod.uid); !gone[i] {
			left.reserve(n.report.busZones(pod.usage), pod.bandwidth)
		}
	}
	left.free.update(func(r, z int, _ span) span { return n.free(r, z, gone) })
	return left
}

// Free bounds how much of a resource the bound pods leave in each zone.
func (n *Node) Free(name corev1.ResourceName) (least, most []int64) {
	if r := n.report.index(name); r >= 0 {
		for _, free := range n.room(nil).free[r] {
			least, most = append(least, free.lo), append(most, free.hi)
		}
	}
	return least, most
}

// free takes the tighter of two bounds. One starts from the report and applies what has changed since.
// The other starts from an empty zone and subtracts every pod, which is exact if their zones are known.
func (n *Node) free(r, z int, gone []bool) span {
	resource := &n.report.resources[r]
	byReport, byPods := exactly(resource.available[z]), exactly(resource.allocatable[z])
	foreign := resource.used(z)
	for i, pod := range n.records {
		shown, hidden, listed := pod.usage.shown[r][z], pod.usage.hidden[r][z], pod.listed[r]
		if listed == surely {
			foreign -= shown.lo
		}
		held := shown.plus(hidden)
		switch {
		case gone[i]:
			held, hidden = span{}, span{}
		case pod.leaving():
			held, hidden = held.orNothing(), hidden.orNothing()
		}
		byPods = byPods.minus(held)

		// What the report misses of the pod, or is wrong to count.
		unlisted, counted := held, hidden
		if gone[i] {
			counted = counted.minus(shown)
		} else if pod.leaving() {
			counted = counted.minus(shown.orNothing())
		}
		switch listed {
		case never:
			byReport = byReport.minus(unlisted)
		case surely:
			byReport = byReport.minus(counted)
		case perhaps:
			byReport = byReport.minus(span{min(unlisted.lo, counted.lo), max(unlisted.hi, counted.hi)})
		}
	}
	foreign = max(min(foreign, n.foreign[r].hi), 0)
	if !n.vouched {
		byPods.lo -= foreign
	}
	if n.blind || n.vouched {
		byReport.hi += foreign
	}
	lo, hi := max(byReport.lo, byPods.lo, 0), max(min(byReport.hi, byPods.hi), 0)
	return span{min(lo, hi), max(lo, hi)}
}

func (m *room) reserve(zones zoneSet, bandwidth int64) {
	for z := range zones.each() {
		m.reserved[z] += bandwidth
	}
}

func (m *room) take(report *Report, u usage, bandwidth int64) {
	m.free.update(func(r, z int, free span) span {
		left := free.minus(u.held(r, z))
		return span{max(left.lo, 0), max(left.hi, 0)}
	})
	m.reserve(report.busZones(u), bandwidth)
}
