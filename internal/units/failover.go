package units

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	defaultFailoverAfter = 30 * time.Second
	defaultFailbackAfter = 10 * time.Minute
)

// NodeState is what a node says about its unit.
type NodeState int

// The node states. A node in transit is joining or leaving on purpose, and says nothing.
const (
	NodeInTransit NodeState = iota
	NodeReady
	NodeFailed
)

// Nodes counts a unit's nodes, without those in transit.
type Nodes struct{ Ready, Total int }

// With counts one more node.
func (n Nodes) With(state NodeState) Nodes {
	if state == NodeReady {
		n.Ready++
	}
	if state != NodeInTransit {
		n.Total++
	}
	return n
}

// down has a gap between its two thresholds, so that a unit near one of them doesn't flap.
func (n Nodes) down(failedOver bool) bool {
	if failedOver {
		return n.Ready == 0 || n.Ready*4 < n.Total*3
	}
	return n.Ready == 0 || n.Ready*2 < n.Total
}

// nextHealth decides which units are failed over. It looks at nodes alone, so no service's trouble can move users.
func (a *advance) nextHealth() []v1alpha1.UnitHealth {
	if a.spec.Failover != v1alpha1.FailoverAutomatic {
		return nil
	}
	health := make([]v1alpha1.UnitHealth, len(a.spec.Units))
	for i, unit := range a.spec.Units {
		h := v1alpha1.UnitHealth{Name: unit.Name, Since: metav1.NewMicroTime(a.waits.Now)}
		if old := slices.IndexFunc(a.before.Health, func(old v1alpha1.UnitHealth) bool { return old.Name == unit.Name }); old >= 0 {
			h = a.before.Health[old]
		}
		if down := a.Nodes[unit.Name].down(h.FailedOver); down != h.Down {
			h.Down, h.Since = down, metav1.NewMicroTime(a.waits.Now)
		}
		health[i] = h
	}

	for i := range health {
		// A unit that is up again doesn't wait out its time while its users' refuge is lost.
		if h := &health[i]; h.FailedOver && !h.Down {
			h.FailedOver = !a.waits.Over(h.Since.Time, orDefault(a.spec.FailbackAfter, defaultFailbackAfter)) && a.hasRefuge(i, health, func(h v1alpha1.UnitHealth) bool { return !a.lost(h) })
		}
	}
	for i := range health {
		if h := &health[i]; !h.FailedOver && a.lost(*h) {
			h.FailedOver = a.hasRefuge(i, health, func(h v1alpha1.UnitHealth) bool { return !h.Down && !h.FailedOver })
		}
	}
	return health
}

func (a *advance) lost(h v1alpha1.UnitHealth) bool {
	return h.Down && a.waits.Over(h.Since.Time, orDefault(a.spec.FailoverAfter, defaultFailoverAfter))
}

// evacuating reports whether a unit's users must leave whatever awaits them.
func (a *advance) evacuating(unit string) bool {
	return slices.ContainsFunc(a.step.Status.Health, func(h v1alpha1.UnitHealth) bool { return h.Name == unit && (h.FailedOver || a.lost(h)) })
}

// stranded returns a unit whose users should leave and have nowhere to go, or "".
func (a *advance) stranded(want *Table) string {
	for i, unit := range a.spec.Units {
		if unit.DrainPercent > want.Units[i].DrainPercent || a.evacuating(unit.Name) && want.Serves(i) {
			return unit.Name
		}
	}
	return ""
}

// hasRefuge reports whether an undrained unit that is fit can take a unit's traffic.
func (a *advance) hasRefuge(unit int, health []v1alpha1.UnitHealth, fit func(v1alpha1.UnitHealth) bool) bool {
	target := a.spec.Units[unit].FailoverTo
	for i, other := range a.spec.Units {
		if i != unit && (target == "" || target == other.Name) && other.DrainPercent == 0 && fit(health[i]) {
			return true
		}
	}
	return false
}

func orDefault(duration *metav1.Duration, fallback time.Duration) time.Duration {
	if duration == nil {
		return fallback
	}
	return duration.Duration
}
