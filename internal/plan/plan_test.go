package plan

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

func (s *service) expect(t *testing.T, r request, pick func(Pod) bool, want float64) {
	t.Helper()
	if got := s.chance(r, s.Pods, pick); math.Abs(got-want) > 1e-4 {
		t.Errorf("%v: a chance of %.4f, want %.4f, by %+v", r, got, want, s.route(r))
	}
}

func TestEqualPodsNeedNoSubset(t *testing.T) {
	s := newService(pods(3, "east", "v1", 100))
	s.Scores, s.Releasing = []int32{100}, false
	if s.settle(); len(s.Subsets) != 0 || !reflect.DeepEqual(s.Routes[0].Destinations, []Destination{{Weight: 100}}) {
		t.Errorf("got %+v", s.Plan)
	}
}

func TestTheFirstPodOfAForeseenScoreTakesOneWrite(t *testing.T) {
	s := newService(pods(2, "east", "v1", 100)).settle()
	declared := s.Subsets
	s.now = s.now.Add(delay)
	s.Pods = append(s.Pods, pods(1, "east", "v1", 300)...)
	s.step().expect(t, request{}, scored(300), 0.6)
	if !reflect.DeepEqual(s.Subsets, declared) || s.Urgent {
		t.Errorf("want the same subsets and no urgency, got %+v", s.Plan)
	}
}

func TestAnUnforeseenScoreWaitsForItsSubset(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100)).settle()
	s.Pods = append(s.Pods, pods(1, "east", "v1", 900)...)
	s.step().expect(t, request{}, scored(900), 0.5)
	s.settle().expect(t, request{}, scored(900), 0.9)
}

func TestAnUnlabelledPodGetsTheBaseShare(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "east", "v1", 300))
	s.Pods[1].Labelled = 0
	s.settle().expect(t, request{}, scored(300), 0.5)
}

func TestRoutesLeaveADepartingPodAndReturnIfItStays(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "east", "v1", 300)).settle()
	s.Pods[1].DepartingUntil = s.now.Add(time.Second)
	if s.step(); s.Status.UsesSubsets || !s.Urgent || s.RecheckIn != time.Second {
		t.Fatalf("want the top-up withdrawn for a second, got %+v", s.Plan)
	}
	s.settle().expect(t, request{}, scored(300), 0.75)
}

func TestSmallChangesStayInTheDeadBand(t *testing.T) {
	s := newService(pods(300, "east", "v1", 100), pods(300, "east", "v1", 150)).settle()
	before := s.Memory
	s.Pods = s.Pods[1:]
	if !reflect.DeepEqual(s.step().Memory, before) {
		t.Errorf("one pod in 600 changed %v to %v", before, s.Memory)
	}
	s.Pods = s.Pods[30:]
	s.step().expect(t, request{}, scored(150), 45000.0/(26900+45000))
}

func TestTopUpsAreWithdrawnBeforePodsAreRelabelled(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "east", "v1", 300)).settle()
	s.Pods[1].Score = 150
	if s.step(); !s.Urgent || s.Status.ReleasedScores != nil || len(s.Routes[0].Destinations) != 1 {
		t.Fatalf("want the top-up gone and the score held, got %+v", s.Plan)
	}
	if s.settle(); !slices.Equal(s.Status.ReleasedScores, []int32{300}) || s.now.Sub(epoch) != 2*delay {
		t.Errorf("released %v after %s", s.Status.ReleasedScores, s.now.Sub(epoch))
	}
}

func TestKeylessCallsFollowCapacityWeightsAndDrains(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(east, north *v1alpha1.Unit)
		east float64
	}{
		"capacity":     {func(_, _ *v1alpha1.Unit) {}, 0.25},
		"weights":      {func(east, north *v1alpha1.Unit) { east.Weight, north.Weight = new(int32(4)), new(int32(1)) }, 0.8},
		"half drained": {func(east, _ *v1alpha1.Unit) { east.DrainPercent = 50 }, 0.125},
		"drained":      {func(east, _ *v1alpha1.Unit) { east.DrainPercent = 100 }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			unitMap := twoUnits(false)
			test.edit(&unitMap.Spec.Units[0], &unitMap.Spec.Units[1])
			s := newService(pods(1, "east", "v1", 100), pods(1, "north", "v1", 300)).withUnits(t, unitMap)
			s.settle().expect(t, request{}, in("east"), test.east)

			s.Pods = s.Pods[:1]
			s.step().expect(t, request{}, in("east"), 1)
		})
	}
}

func TestUnitsStartOnlyWhenEachHasAPodAndThenHold(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100)).withUnits(t, twoUnits(true))
	s.settle().expect(t, from("60"), in("east"), 1)
	s.Pods = append(s.Pods, pods(1, "north", "v1", 100)...)
	s.step().expect(t, from("60"), in("north"), 1)
	s.Pods = s.Pods[:1]
	s.step().expect(t, from("60"), in("east"), 0)
	if !slices.Equal(s.Status.EmptyUnits, []string{"north"}) {
		t.Errorf("empty units: %v", s.Status.EmptyUnits)
	}
}

func TestTheFenceRefusesOnlyTheWritesOfThoseWhoMove(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "north", "v1", 100)).withUnits(t, twoUnits(true)).settle()
	s.Units.Moving = units.Users{Buckets: []int{59, 99}, Keys: []string{"7"}}
	s.step()
	for key, refused := range map[string]bool{"59": true, "1299": true, "7": true, "107": false, "58": false, "199": false, "": false} {
		read := from(key)
		read.read = true
		if (s.route(from(key)).Destinations == nil) != refused || s.route(read).Destinations == nil || !s.Urgent {
			t.Errorf("%q: writes take %s and reads %s", key, s.route(from(key)).Name, s.route(read).Name)
		}
	}
}

func TestACandidateGetsNoMoreThanItsPodsCarry(t *testing.T) {
	s := newService(pods(10, "east", "v1", 100))
	s.Splits = []Split{split("v2", v1alpha1.SplitOpen, 250)}
	for ready, want := range []float64{0, 0.1, 0.2, 0.25, 0.25} {
		s.Pods = slices.Concat(pods(10, "east", "v1", 100), pods(ready, "east", "v2", 100))
		s.settle().expect(t, request{}, of("v2"), want)
		if answer := s.Memory.Split("v2"); float64(answer.Permille)/1000 != want || answer.Closed != (ready == 0) {
			t.Errorf("with %d pods: %+v", ready, answer)
		}
	}
}

func TestAReleaseTakesItsShareOfEachUnitsUsers(t *testing.T) {
	s := newService(pods(2, "east", "v1", 100), pods(2, "north", "v1", 100), pods(1, "east", "v2", 100), pods(1, "north", "v2", 100)).withUnits(t, twoUnits(true))
	s.Splits = []Split{split("v2", v1alpha1.SplitOpen, 100)}
	for east, limit := range map[float64][]string{60: nil, 0: {"north"}} {
		s.Splits[0].Units = limit
		s.settle()
		reached := map[string]float64{}
		for id := 1000; id < 2000; id++ {
			chance := s.chance(from(strconv.Itoa(id)), s.Pods, of("v2"))
			if chance != 0 && chance != 1 {
				t.Fatalf("user %d changes version between calls", id)
			}
			reached[s.Units.Units[s.Units.OfKey(strconv.Itoa(id))].Name] += chance
		}
		if reached["north"] != 40 || reached["east"] != east {
			t.Errorf("limited to %v: %v", limit, reached)
		}
	}
}

func TestADarkLaunchServesOnlyItsAllowListAndMirror(t *testing.T) {
	s := newService(pods(2, "east", "v1", 100), pods(2, "north", "v1", 100), pods(1, "east", "v2", 100), pods(1, "north", "v2", 100)).withUnits(t, twoUnits(true))
	s.Splits = []Split{split("v2", v1alpha1.SplitOpen, 0)}
	s.Splits[0].MirrorPermille = 100
	s.Splits[0].Allow = []v1alpha1.Allow{{Source: tester, Values: []v1alpha1.Text{"q.a"}}, {Source: v1alpha1.Source{Header: "X-User-Id"}, Values: []v1alpha1.Text{"61", "199"}}}
	s.settle()
	candidateIn := func(region string) func(Pod) bool {
		return func(pod Pod) bool { return of("v2")(pod) && in(region)(pod) }
	}
	s.expect(t, from("61"), candidateIn("north"), 1)
	s.expect(t, from("199"), candidateIn("east"), 1)
	s.expect(t, from("161"), of("v2"), 0)
	s.expect(t, request{values: map[v1alpha1.Source]string{userID: "5", tester: "q.a"}}, candidateIn("east"), 1)
	s.expect(t, request{values: map[v1alpha1.Source]string{userID: "5", tester: "qxa"}}, of("v2"), 0)

	read := from("70")
	read.read = true
	if mirror := s.route(read).Mirror; mirror == nil || mirror.Permille != 100 || !s.selects(mirror.Subset, s.Pods[5]) || s.selects(mirror.Subset, s.Pods[4]) || s.route(from("70")).Mirror != nil {
		t.Errorf("want only reads mirrored, within the unit; got %+v", s.route(read))
	}

	s.Splits[0].Mode = v1alpha1.SplitWithdrawn
	if s.step(); len(s.Routes) != 4 || !s.Urgent || !s.Memory.Split("v2").Closed {
		t.Errorf("want only the units' routes after a rollback, got %+v", s.Routes)
	}
}

func TestARollbackStandsWithoutReadyStablePodsAndAgainstAStaleSplit(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "east", "v2", 100))
	s.Splits = []Split{split("v2", v1alpha1.SplitOpen, 500)}
	s.settle().expect(t, request{}, of("v2"), 0.5)
	s.Splits[0].Mode, s.Pods[0].Ready = v1alpha1.SplitWithdrawn, false
	s.step().expect(t, request{}, of("v2"), 0)
	s.Splits[0].Mode, s.Pods[0].Ready = v1alpha1.SplitOpen, true
	s.step().expect(t, request{}, of("v1"), 1)
}

func TestAHandOverFollowsCapacityToTheEnd(t *testing.T) {
	s := newService()
	s.Splits = []Split{split("v2", v1alpha1.SplitHandingOver, 500)}
	for _, test := range []struct {
		stable, candidate int
		want              float64
	}{{4, 2, 0.5}, {2, 3, 0.6}, {1, 4, 0.8}, {0, 4, 1}} {
		s.Pods = slices.Concat(pods(test.stable, "east", "v1", 100), pods(test.candidate, "east", "v2", 100))
		s.settle().expect(t, request{}, of("v2"), test.want)
	}
}

func TestOldPodsThatGotCallsAgainDrainAfresh(t *testing.T) {
	s := newService(pods(2, "east", "v1", 100), pods(1, "east", "v2", 100))
	s.Splits = []Split{split("v2", v1alpha1.SplitHandingOver, 1000)}
	short := s.settle().Memory.Splits[0]
	s.now = s.now.Add(delay)
	s.Pods = append(s.Pods, pods(3, "east", "v2", 100)...)
	if full := s.settle().Memory.Splits[0]; full.Permille != 1000 || !full.Since.After(short.Since.Time) {
		t.Errorf("after %+v came %+v", short, full)
	}
}

func TestEveryOtherRevisionIsStable(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(3, "east", "other", 100), pods(1, "east", "v2", 100))
	s.Splits = []Split{split("v2", v1alpha1.SplitOpen, 200)}
	s.settle().expect(t, request{}, of("other"), 0.6)
}

func TestSideBySidePodsKeepTrafficWhileTheyAreTheOnlyCapacity(t *testing.T) {
	s := newService(pods(1, "east", "v2", 100))
	s.Splits = []Split{split("", v1alpha1.SplitPinned, 0)}
	s.Splits[0].Version = "v2"
	s.settle().expect(t, request{}, of("v2"), 1)
	s.Pods = append(s.Pods, pods(1, "east", "v1", 100)...)
	s.settle().expect(t, request{}, of("v2"), 0)
}

func TestHiddenSubsetsAreNotUsedAndGoAfterTheirRoutes(t *testing.T) {
	s := newService(pods(1, "east", "v1", 100), pods(1, "north", "v1", 300)).withUnits(t, twoUnits(true)).settle()
	s.Hold = NoSubsets
	if s.step(); len(namedBy(s.Memory.Routes)) != 0 || len(s.Subsets) == 0 || !s.Urgent {
		t.Fatalf("want plain routes at once, and their subsets kept; got %+v", s.Plan)
	}
	if s.settle(); len(s.Subsets) != 0 {
		t.Errorf("still declared: %v", s.Subsets)
	}
}
