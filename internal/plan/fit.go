package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

// Limit says why a routing API can't express a plan.
type Limit struct{ Reason, Message string }

// AtMost returns a limit if a plan needs more of something than is allowed, or else nil.
func AtMost(allowed, needed int, what string) *Limit {
	if needed <= allowed {
		return nil
	}
	return &Limit{Reason: "PlanTooLarge", Message: fmt.Sprintf("it allows %d %s, and the plan needs %d", allowed, what, needed)}
}

// Concession is what a plan does without so as to fit a routing API.
type Concession int

// The concessions, from the least harmful.
const (
	Nothing Concession = iota
	// TopUps means that pods of one group get equal shares.
	TopUps
	// Candidate means that a candidate gets no calls.
	Candidate
	// NewUnits means that users stay where the last assignment that fitted put them, too.
	NewUnits
	// Revisions means that each place sends its calls to one stable revision, too.
	Revisions
	// Everything means that no plan fits, and the written routes must stay.
	Everything
)

// Fit is Build for a routing API with limits. It gives up as little as it can, so that the routes go
// on following pods and rollbacks while the whole plan is too much.
func Fit(facts Facts, applied Applied, now time.Time, fits func(*Plan) *Limit) Plan {
	var limit *Limit
	for _, rung := range []struct {
		without Concession
		facts   func(Facts, Memory) Facts
	}{{Nothing, func(f Facts, _ Memory) Facts { return f }}, {Candidate, closed}, {NewUnits, withLastUnits}, {Revisions, withLargestRevisions}} {
		facts = rung.facts(facts, applied.Memory)
		// Unused top-ups stay declared if they can. Otherwise they would seem to fit while they are on their way again.
		for _, topUps := range []topUpUse{topUpsRouted, topUpsDeclared, topUpsAbsent} {
			facts.topUpUse = topUps
			next := Build(facts, applied, now)
			exceeded := fits(&next)
			if exceeded == nil {
				next.Status.Limit, next.Status.Without = limit, rung.without
				if limit != nil {
					next.Status.Without = max(rung.without, TopUps)
				}
				if next.Memory.UnitMap != "" {
					next.Memory.Units = facts.Units.Routing()
				}
				return next
			}
			if limit == nil || topUps == topUpsAbsent {
				limit = exceeded
			}
		}
	}
	return Plan{Status: Status{Limit: limit, Without: Everything}}
}

// closed keeps calls off every candidate. One that is taking over must keep its share, and loses only its own routes.
func closed(facts Facts, _ Memory) Facts {
	facts.Splits = slices.Clone(facts.Splits)
	for i := range facts.Splits {
		split := &facts.Splits[i]
		if split.Key, split.Allow, split.MirrorPermille = nil, nil, 0; split.Mode == v1alpha1.SplitOpen {
			split.Mode = v1alpha1.SplitPinned
		}
	}
	return facts
}

func withLastUnits(facts Facts, before Memory) Facts {
	if before.UnitMap == "" {
		facts.unitsRefused = true
	} else if before.Units != nil {
		if last, err := units.InForce(&v1alpha1.UnitMap{Status: v1alpha1.UnitMapStatus{Routing: before.Units}}); err == nil {
			facts.UnitMap, facts.Units = before.UnitMap, last
		}
	}
	return facts
}

// withLargestRevisions leaves each place the one of its stable revisions that has the most ready pods in all.
func withLargestRevisions(facts Facts, _ Memory) Facts {
	stable := func(pod Pod) bool { return pod.Ready && !facts.claimed(pod) }
	staying := slices.DeleteFunc(slices.Clone(facts.Pods), func(pod Pod) bool { return !stable(pod) || !pod.DepartingUntil.IsZero() })
	sizes, kept := map[Label]int{}, map[v1alpha1.Location]Label{}
	for _, pod := range staying {
		sizes[pod.Revision]++
	}
	slices.SortFunc(staying, func(a, b Pod) int {
		return cmp.Or(sizes[a.Revision]-sizes[b.Revision], strings.Compare(a.Revision.Value, b.Revision.Value))
	})
	for _, pod := range staying {
		kept[pod.Place] = pod.Revision
	}
	facts.Pods = slices.Clone(facts.Pods)
	for i, pod := range facts.Pods {
		if revision, chosen := kept[pod.Place]; chosen && stable(pod) && pod.Revision != revision {
			facts.Pods[i].Ready = false
		}
	}
	return facts
}

// Foresee returns the largest plan that a unit table and a release lead to, without top-ups. Either
// may be nil. Every unit has a pod of each of so many stable revisions.
func Foresee(table *units.Table, release *v1alpha1.ReleasePlan, revisions int) Plan {
	const candidate = "candidate"
	facts := Facts{Units: table}
	places, names := []v1alpha1.Location{{}}, []string(nil)
	if table != nil {
		facts.UnitMap, places = "foreseen", nil
		for _, unit := range table.Units {
			places, names = append(places, unit.Location), append(names, unit.Name)
		}
	}
	for _, place := range places {
		for i := range revisions {
			facts.Pods = append(facts.Pods, Pod{Ready: true, Place: place, Score: 1, Revision: Label{RevisionKey, fmt.Sprint(i)}})
			if release != nil {
				facts.Pods = append(facts.Pods, Pod{Ready: true, Place: place, Score: 1, Revision: Label{RevisionKey, candidate}})
			}
		}
	}
	if release != nil {
		split := Split{UID: candidate, Key: release.Key, Allow: release.Allow, Split: v1alpha1.Split{Mode: v1alpha1.SplitOpen, Revision: candidate, Permille: whole / 2}}
		for _, step := range release.Steps {
			if step.Mirror != "" {
				split.MirrorPermille = whole / 2
			}
			if len(step.Units) > 0 {
				split.Units = names
			}
		}
		facts.Splits = []Split{split}
	}
	return Build(facts, Applied{}, time.Time{})
}

// StableRevisions counts the revisions that are no release's candidate, or returns 1 if there is none.
func (f *Facts) StableRevisions() int {
	return max(1, len(revisionsOf(slices.DeleteFunc(slices.Clone(f.Pods), f.claimed))))
}

// Fenced returns a table as it is while one unit's users move: some buckets, a listed key and those without a key.
func Fenced(table *units.Table) *units.Table {
	fenced := *table
	fenced.Moving = units.Users{Keyless: table.Default != units.None}
	if table.Key != nil {
		fenced.Moving.Buckets = []int{0}
	}
	for unit := range table.Units {
		if keys := table.SingleKeys(unit, false); len(keys) > 0 {
			fenced.Moving.Keys = keys[:1]
		}
	}
	return &fenced
}
