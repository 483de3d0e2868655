package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/usc-scheduler/usc/internal/timer"
	"github.com/usc-scheduler/usc/internal/units"
)

// builder holds one run of Build.
type builder struct {
	Facts
	before Memory
	waits  timer.Waits
	plan   Plan

	// declared is what the applied plan declares, routed what its routes name, and wanted what this
	// plan needs or foresees.
	declared map[string]Subset
	routed   map[string]bool
	wanted   map[string]selector
	names    map[selector]string
	topUps   []int32

	// table is Facts.Units if the routes follow it.
	table *units.Table
	// pinned is true if the routes tell revisions apart. Then active is the split that may get traffic, if any.
	pinned             bool
	active             *Split
	stable, candidate  []Pod
	candidateRevisions map[Label]bool
	// What the routes give the active split.
	leastShare      int32
	candidateRouted bool
}

// Build returns the next safe plan. Written and passed back as applied, it gives itself again until
// the facts change or RecheckIn has passed.
func Build(facts Facts, applied Applied, now time.Time) Plan {
	b := &builder{
		Facts: facts, before: applied.Memory, waits: timer.At(now),
		declared: map[string]Subset{}, routed: namedBy(applied.Memory.Routes), wanted: map[string]selector{},
		names: map[selector]string{}, candidateRevisions: map[Label]bool{},
	}
	for _, subset := range applied.Subsets {
		b.declared[subset.Name] = subset
	}

	b.leaveDeparting()
	b.awaitEndpoints()
	b.foresee()
	b.pinSplits()
	b.followUnits()
	b.routeUsers()
	b.reportShares()
	b.answerSplits()
	b.rememberRoutes()
	b.keepSubsets()
	b.releaseScores()
	b.plan.RecheckIn = b.waits.Next
	return b.plan
}

// leaveDeparting treats the pods whose deletion is announced as unready.
func (b *builder) leaveDeparting() {
	b.Pods = slices.Clone(b.Pods)
	for i := range b.Pods {
		pod := &b.Pods[i]
		pod.Ready = pod.Ready && b.waits.Over(pod.DepartingUntil, 0)
	}
}

// rememberRoutes applies the dead band, and notes which subsets have left the routes.
func (b *builder) rememberRoutes() {
	memory := &b.plan.Memory
	commanded := memory.UnitRevision != b.before.UnitRevision || !slices.EqualFunc(memory.Splits, b.before.Splits, EnforcedSplit.Equal)
	memory.Routes = map[string][]Destination{}
	for i := range b.plan.Routes {
		route := &b.plan.Routes[i]
		if old := b.before.Routes[route.Name]; !commanded && b.closeEnough(old, route.Destinations) {
			route.Destinations = old
		}
		memory.Routes[route.Name] = route.Destinations
		if route.Mirror != nil {
			memory.Routes[route.Name+"/mirror"] = []Destination{{Subset: route.Mirror.Subset}}
		}
	}

	memory.Withdrawn = b.before.Withdrawn
	routed := namedBy(memory.Routes)
	b.plan.Status.UsesSubsets = len(routed) > 0
	if maps.Equal(routed, b.routed) {
		return // Pruning alone isn't worth a write.
	}
	memory.Withdrawn = map[string]time.Time{}
	for name, at := range b.before.Withdrawn {
		if !routed[name] && !b.passed(at) {
			memory.Withdrawn[name] = at
		}
	}
	for name := range b.routed {
		if !routed[name] {
			memory.Withdrawn[name], b.plan.Urgent = b.waits.Now, true
		}
	}
}

func namedBy(routes map[string][]Destination) map[string]bool {
	names := map[string]bool{}
	for _, destinations := range routes {
		for _, destination := range destinations {
			if destination.Subset != "" {
				names[destination.Subset] = true
			}
		}
	}
	return names
}

// passed reports whether a write made at start has reached every proxy. If not, the plan is looked at again when it has.
func (b *builder) passed(start time.Time) bool {
	return b.waits.Over(start, b.Delay)
}
