package plan

import (
	"slices"
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// fit is settle under limits on routes and on each one's destinations.
func (s *service) fit(t *testing.T, routes, destinations int) *service {
	t.Helper()
	for range 5 {
		s.Plan = Fit(s.Facts, Applied{s.Subsets, s.Memory}, s.now, func(p *Plan) *Limit {
			if widest := slices.MaxFunc(p.Routes, func(a, b Route) int { return len(a.Destinations) - len(b.Destinations) }); len(widest.Destinations) > destinations {
				return AtMost(destinations, len(widest.Destinations), "destinations")
			}
			return AtMost(routes, len(p.Routes), "routes")
		})
		if s.RecheckIn == 0 {
			return s
		}
		s.now = s.now.Add(s.RecheckIn)
	}
	t.Fatal("the plan never comes to rest")
	return s
}

func TestTopUpsAreTheFirstToGoAndStayDeclared(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "east", "v1", 150), pods(1, "east", "v1", 300)).fit(t, 16, 2)
	if s.Status.Without != TopUps || s.Status.Limit == nil || s.Status.UsesSubsets || len(s.Subsets) != 5 {
		t.Fatalf("got %+v with %d subsets", s.Status, len(s.Subsets))
	}
	s.Pods = s.Pods[1:]
	if s.fit(t, 16, 2); s.Status.Limit != nil || !s.Status.UsesSubsets {
		t.Errorf("with room again, got %+v", s.Status)
	}
}

func TestPastTheLimitsUsersKeepTheirUnitsAndARollbackIsWritten(t *testing.T) {
	unitMap := twoUnits(true)
	s := newService(pods(2, "east", "v1", 100), pods(2, "north", "v1", 100), pods(2, "east", "v2", 100), pods(2, "north", "v2", 100)).withUnits(t, unitMap)
	s.Splits = []Split{split("v2", v1alpha1.SplitOpen, 500)}
	if s.fit(t, 16, 16); s.Status.Limit != nil || s.chance(request{}, s.Pods, of("v2")) != 0.5 {
		t.Fatalf("got %+v", s.Status)
	}
	if s.fit(t, 4, 16); s.Status.Without != Candidate || s.chance(request{}, s.Pods, of("v2")) != 0 || s.chance(from("7"), s.Pods, in("east")) != 1 {
		t.Fatalf("got %+v and %+v", s.Status, s.Routes)
	}

	// The edit would move the key 7, and takes one more route.
	unitMap.Spec.Units[1].Keys = []v1alpha1.Text{"7"}
	s.withUnits(t, unitMap).Units.Revision = 2
	s.Splits[0].Mode = v1alpha1.SplitWithdrawn
	s.fit(t, 4, 16)
	if s.Status.Without != NewUnits || s.Memory.UnitRevision == 2 || s.chance(from("7"), s.Pods, in("east")) != 1 || len(s.Memory.RolledBack) != 1 || !s.Memory.Splits[0].Closed {
		t.Fatalf("got %+v and %+v", s.Status, s.Memory)
	}
	if s.fit(t, 5, 16); s.Status.Limit != nil || s.chance(from("7"), s.Pods, in("north")) != 1 {
		t.Errorf("with room again, got %+v", s.Status)
	}
}

func TestAMapThatNeverFittedIsNotFollowed(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "north", "v1", 100)).withUnits(t, twoUnits(true)).fit(t, 1, 16)
	if s.Status.Without != NewUnits || s.Memory.UnitMap != "" {
		t.Errorf("got %+v and %+v", s.Status, s.Memory)
	}
}

func TestNoWeightGoesToASubsetWhoseEndpointsLag(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "east", "v1", 300), pods(2, "east", "v2", 100))
	s.Splits = []Split{split("v2", v1alpha1.SplitOpen, 500)}
	for _, subset := range s.settle().Subsets {
		if subset.Labels[RevisionKey] == "v2" || subset.Labels[v1alpha1.LabelCapacityScore] != "" {
			s.Empty = append(s.Empty, subset)
		}
	}
	if before, to := s.route(request{}).Destinations, s.step().route(request{}).Destinations; len(before) != 3 || len(to) != 1 || s.chance(request{}, s.Pods, of("v1")) != 1 {
		t.Errorf("got %v, then %v", before, to)
	}
}

func TestARollbackIsWrittenEvenIfTheStableRevisionsDoNotFit(t *testing.T) {
	s := newService(pods(1, "east", "old", 100), pods(1, "east", "v0", 100), pods(3, "east", "v1", 100), pods(1, "north", "v0", 100), pods(1, "east", "v2", 100), pods(1, "north", "v2", 100)).withUnits(t, twoUnits(true))
	s.Splits = []Split{split("v2", v1alpha1.SplitOpen, 100)}
	s.fit(t, 16, 16).Splits[0].Mode = v1alpha1.SplitWithdrawn
	if s.fit(t, 16, 2); s.Status.Without != Revisions || s.chance(request{}, s.Pods, of("v2")) != 0 {
		t.Fatalf("got %+v and %+v", s.Status, s.Routes)
	}
	s.expect(t, from("7"), of("v1"), 1)
	s.expect(t, from("70"), in("north"), 1)
}
