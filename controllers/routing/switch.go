package routing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// A change of provider takes four steps, each a propagation delay after the one before. All through
// them there is one plan with one memory, and every provider that has routes gets each write of it.
//
//  1. The new provider gets the subsets.
//  2. It gets the routes. Whichever of the two a proxy follows, it does the same.
//  3. The old provider's routes are deleted.
//  4. Its subsets are deleted.

// step is one reconcile's writes.
type step struct {
	changes []*mesh.Changes
	// retirements are made only if all changes were.
	retirements mesh.Changes
	// obstacle keeps a change of provider from going on.
	obstacle *mesh.Conflict
}

func (s *step) all() []*mesh.Changes { return append(slices.Clone(s.changes), &s.retirements) }

func (s *step) empty() bool {
	return !slices.ContainsFunc(s.all(), func(c *mesh.Changes) bool { return !c.Empty() })
}

// routed reports whether every side has been given its routes.
func (s *step) routed() bool {
	return !slices.ContainsFunc(s.changes, func(c *mesh.Changes) bool { return !c.Routed })
}

func (s *step) urgent() bool {
	return slices.ContainsFunc(s.all(), func(c *mesh.Changes) bool { return c.Urgent })
}

// advance returns the writes towards a plan. The target gets them last, as its memory is the one that is read.
func (s *sides) advance(next *plan.Plan, seen *observation, w mesh.Waits) *step {
	result, routed, declaring := &step{}, s.serving, (*side)(nil)
	if s.switching() {
		result.obstacle = s.obstacle(next, seen)
		switch {
		case result.obstacle != nil: // The target's routes may be making way, so their wait starts afresh after it.
		case s.last() == s.target:
			if next.Memory.Switch = s.memory.Switch; next.Memory.Switch.To != s.target.provider {
				next.Memory.Switch = plan.Switch{To: s.target.provider, Since: w.Now}
			}
			if accepted := s.target.conflict == nil || !s.target.conflict.Pending; w.Passed(next.Memory.Switch.Since) && accepted {
				routed = []*side{s.target}
			}
		case s.caughtUp(w):
			routed = s.involved()
		default:
			declaring = s.target
		}
	}

	for _, side := range routed {
		result.changes = append(result.changes, s.changes(side, *next, true, w))
	}
	for _, side := range s.all {
		if side == declaring {
			result.changes = append(result.changes, s.changes(side, *next, false, w))
		} else if !slices.Contains(routed, side) {
			result.retirements.Retire(side.Objects, w)
		}
	}
	return result
}

// caughtUp reports whether every subset that the routes may use has arrived in the target too.
func (s *sides) caughtUp(w mesh.Waits) bool {
	own, routed := s.target.declared(w), s.memory.Routed()
	return !slices.ContainsFunc(s.applied(w).Subsets, func(subset plan.Subset) bool {
		there, declared := own[subset.Name]
		return (routed[subset.Name] || w.Passed(subset.Since)) && !(declared && w.Passed(there.Since))
	})
}

// obstacle returns why the target must not take over, or nil.
func (s *sides) obstacle(next *plan.Plan, seen *observation) *mesh.Conflict {
	if s.target == nil {
		return seen.missing
	}
	if limit := cmp.Or(s.target.fits(next), seen.foreseenLimit(s.target.fits)); limit != nil {
		return &mesh.Conflict{Reason: limit.Reason, Message: limit.Message}
	}
	conflict, old := s.target.conflict, s.serving[0].conflict
	if conflict == nil || conflict.Pending {
		return s.target.NameTaken
	}
	// A team can end a bypass of Istio's routes only once they exist, by delegating to them.
	if s.target.provider == v1alpha1.ProviderIstio && old != nil && old.Reason == conflict.Reason {
		return s.target.NameTaken
	}
	return conflict
}

// progress describes a change of provider that is under way.
func (s *sides) progress(obstacle *mesh.Conflict) *mesh.Conflict {
	from := s.serving[0].provider
	if obstacle != nil {
		return &mesh.Conflict{Reason: obstacle.Reason, Pending: true, Message: fmt.Sprintf("Callers still get the plan through %s, because %s", from, obstacle.Message)}
	}
	message := fmt.Sprintf("Callers get the plan through %s until it has reached every proxy through %s", from, s.target.provider)
	if s.last() == s.target && s.target.conflict != nil {
		message += ". " + s.target.conflict.Message
	}
	return &mesh.Conflict{Reason: "SwitchingProvider", Pending: true, Message: message}
}
