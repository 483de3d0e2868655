package plan

import (
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/seeded"
	"github.com/usc-scheduler/usc/internal/units"
)

// model is a cluster whose controller sees it late, and may die between its two writes.
type model struct {
	*rapid.T
	now      time.Time
	unitMap  *v1alpha1.UnitMap
	releases int
	// history holds every state of the cluster, and seen is how far the controller's cache has come.
	history []Facts
	seen    int

	written Plan
	// lastRouted is when each subset was last named by the written routes.
	lastRouted map[string]time.Time
	meanings   map[string]map[string]string
	rolledBack map[string]bool
}

func TestInvariantsHoldThroughRandomHistories(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := &model{T: t, now: epoch, lastRouted: map[string]time.Time{}, meanings: map[string]map[string]string{}, rolledBack: map[string]bool{}}
		s := newService(pods(2, "east", "v1", 100), pods(2, "north", "v1", 150))
		if rapid.IntRange(0, 3).Draw(t, "units") > 0 {
			m.unitMap = twoUnits(rapid.Bool().Draw(t, "keyed"))
			s.withUnits(t, m.unitMap)
		}
		m.history = []Facts{s.Facts}
		for range 100 {
			m.change()
			m.now = m.now.Add(rapid.SampledFrom([]time.Duration{delay, time.Millisecond, time.Second, 5 * time.Second}).Draw(t, "pause"))
			m.reconcile()
		}
	})
}

func (m *model) change() {
	facts := m.history[len(m.history)-1]
	facts.Pods, facts.Splits = slices.Clone(facts.Pods), slices.Clone(facts.Splits)
	changes := []func(*Facts){m.addPod, m.changePod, m.changeRelease, m.changeUnits, m.addPod, m.changePod, m.changeRelease, func(facts *Facts) {
		facts.Hold = rapid.SampledFrom([]Hold{Free, Free, Free, Free, NothingNew, NoSubsets}).Draw(m.T, "hold")
	}}
	changes[rapid.IntRange(0, len(changes)-1).Draw(m.T, "change")](&facts)
	m.history = append(m.history, facts)
}

func (m *model) addPod(facts *Facts) {
	revisions := []string{"v1", "other"}
	for _, s := range facts.Splits {
		revisions = slices.Insert(revisions, 0, s.Revision)
	}
	pod := pods(1, rapid.SampledFrom([]string{"east", "north", "outside"}).Draw(m.T, "region"), rapid.SampledFrom(revisions).Draw(m.T, "revision"), m.score())[0]
	if rapid.IntRange(0, 3).Draw(m.T, "labelled") == 3 {
		pod.Labelled = 0
	}
	if len(facts.Pods) < 14 {
		facts.Pods = append(facts.Pods, pod)
	}
}

func (m *model) score() int32 {
	return rapid.SampledFrom([]int32{100, 150, 300, 40}).Draw(m.T, "score")
}

func (m *model) changePod(facts *Facts) {
	if len(facts.Pods) == 0 {
		return
	}
	i := rapid.IntRange(0, len(facts.Pods)-1).Draw(m.T, "pod")
	switch pod := &facts.Pods[i]; rapid.IntRange(0, 3).Draw(m.T, "how") {
	case 0:
		facts.Pods = slices.Delete(facts.Pods, i, i+1)
	case 1:
		pod.Ready = !pod.Ready
	case 2:
		pod.Score = m.score()
	case 3:
		pod.Labelled = pod.Score
	}
}

func (m *model) changeRelease(facts *Facts) {
	if len(facts.Splits) == 0 || facts.Splits[len(facts.Splits)-1].Mode == v1alpha1.SplitWithdrawn && len(facts.Splits) == 1 {
		m.releases++
		next := split("r"+strconv.Itoa(m.releases), v1alpha1.SplitPinned, 0)
		next.Key = rapid.SampledFrom([]*v1alpha1.Key{nil, {Source: userID}, {Source: v1alpha1.Source{Cookie: "session"}}}).Draw(m.T, "key")
		next.Allow = []v1alpha1.Allow{{Source: tester, Values: []v1alpha1.Text{"qa"}}}
		facts.Splits = append(facts.Splits, next)
		return
	}
	i := rapid.IntRange(0, len(facts.Splits)-1).Draw(m.T, "split")
	s := &facts.Splits[i]
	s.Serial++
	switch choice := rapid.IntRange(0, 5).Draw(m.T, "how"); {
	case s.Mode == v1alpha1.SplitWithdrawn:
		facts.Pods = slices.DeleteFunc(facts.Pods, s.Claims)
		facts.Splits = slices.Delete(facts.Splits, i, i+1)
	case choice == 4:
		s.Mode = v1alpha1.SplitWithdrawn
	case choice == 5:
		s.Mode = v1alpha1.SplitHandingOver
	default:
		s.Mode, s.Permille = v1alpha1.SplitOpen, rapid.SampledFrom([]int32{200, 0, 1, 333, 1000}).Draw(m.T, "permille")
		s.MirrorPermille, s.Units = rapid.SampledFrom([]int32{0, 500}).Draw(m.T, "mirror"), rapid.SampledFrom([][]string{nil, nil, {"east"}}).Draw(m.T, "units")
	}
}

func (m *model) changeUnits(facts *Facts) {
	if m.unitMap == nil {
		return
	}
	spec := &m.unitMap.Spec
	switch rapid.IntRange(0, 5).Draw(m.T, "how") {
	case 3:
		spec.Units[0].DrainPercent = rapid.SampledFrom([]int32{0, 40, 100}).Draw(m.T, "drain")
	case 4:
		spec.DefaultUnit = rapid.SampledFrom([]string{"", "east", "north"}).Draw(m.T, "default")
	case 5:
		spec.Units[0].Weight, spec.Units[1].Weight = new(rapid.Int32Range(0, 3).Draw(m.T, "weight")), new(int32(1))
	}
	following := []units.Service{{Revision: m.written.Memory.UnitRevision}}
	m.unitMap.Status = units.Advance(m.unitMap, units.Facts{Services: following, Delay: delay}, m.now).Status
	facts.Units = inForce(m.T, m.unitMap)
}

func (m *model) reconcile() {
	event := rapid.IntRange(0, 9).Draw(m.T, "event")
	m.seen = max(m.seen, len(m.history)-1-rapid.IntRange(0, 2).Draw(m.T, "lag"))
	if event == 8 { // A restart, onto an API server that is a little behind.
		m.seen = max(0, m.seen-1)
	}
	facts := m.history[m.seen]
	next := Build(facts, Applied{m.written.Subsets, m.written.Memory}, m.now)
	for name := range namedBy(m.written.Memory.Routes) {
		m.lastRouted[name] = m.now
	}
	m.checkSubsets(&next)
	if event == 9 { // Killed between the two writes.
		m.written.Subsets = next.Subsets
		return
	}

	m.checkNothingIsNamedEarly(facts, &next)
	m.checkUsers(facts, &next)
	m.checkCandidates(facts, &next)
	m.checkWeights(facts, &next)
	m.written = Plan{Subsets: next.Subsets, Memory: m.stored(next.Memory)}
	if again := Build(facts, Applied{m.written.Subsets, m.written.Memory}, m.now); !reflect.DeepEqual(again.Subsets, next.Subsets) ||
		!reflect.DeepEqual(again.Routes, next.Routes) || !reflect.DeepEqual(m.stored(again.Memory), m.written.Memory) {
		m.Fatalf("at rest the plan changes: %s", cmp.Diff(next, again))
	}
}

// stored returns what a restarted controller would read.
func (m *model) stored(memory Memory) (read Memory) {
	encoded, err := json.Marshal(memory)
	if err != nil || json.Unmarshal(encoded, &read) != nil {
		m.Fatal("the memory can't be stored", err)
	}
	return read
}

// A subset exists before a route names it, outlives the last such route, and never changes meaning.
func (m *model) checkSubsets(next *Plan) {
	declared := map[string]bool{}
	for _, subset := range next.Subsets {
		if meaning, known := m.meanings[subset.Name]; known && !maps.Equal(meaning, subset.Labels) {
			m.Fatalf("%s changed from %v to %v", subset.Name, meaning, subset.Labels)
		}
		m.meanings[subset.Name], declared[subset.Name] = subset.Labels, true
	}
	for name := range namedBy(next.Memory.Routes) {
		if !declared[name] {
			m.Fatalf("%s is routed and not declared", name)
		}
	}
	for name, at := range m.lastRouted {
		if m.now.Sub(at) < delay && !declared[name] {
			m.Fatalf("%s is gone %s after its last route", name, m.now.Sub(at))
		}
	}
}

// A route names a subset that may not have arrived only if calls would else fail or reach a candidate that they mustn't.
func (m *model) checkNothingIsNamedEarly(facts Facts, next *Plan) {
	routed := namedBy(m.written.Memory.Routes)
	for _, subset := range next.Subsets {
		if !namedBy(next.Memory.Routes)[subset.Name] || routed[subset.Name] || m.now.Sub(subset.Since) >= delay {
			continue
		}
		_, topUp := subset.Labels[v1alpha1.LabelCapacityScore]
		forced := len(next.Memory.Splits) > 0 || next.Memory.UnitMap != "" && (m.written.Memory.UnitMap != "" || !anyReady(v1alpha1.Location{}, facts.Pods))
		if topUp || !forced {
			m.Fatalf("%s is routed %s after it was declared", subset.Name, m.now.Sub(subset.Since))
		}
	}
}

var someKeys = []string{"3", "36", "59", "60", "199", "vip", "4711", "88899", "123456", "oops"}

// Each user is served in their unit alone, and their writes are refused exactly while they move.
func (m *model) checkUsers(facts Facts, next *Plan) {
	if m.written.Memory.UnitMap != "" && facts.Hold != NoSubsets && next.Memory.UnitMap == "" {
		m.Fatal("the routes left the units")
	}
	if next.Memory.UnitMap == "" {
		return
	}
	for _, key := range someKeys {
		for _, r := range []request{from(key), {read: true, values: map[v1alpha1.Source]string{userID: key, tester: "qa"}}} {
			if unit := facts.Units.OfKey(key); unit != units.None {
				if away := next.chance(r, facts.Pods, func(pod Pod) bool { return pod.Place != facts.Units.Units[unit].Location }); away > 0 {
					m.Fatalf("%v leaves its unit by %+v", r, next.route(r))
				}
			}
			refused, fenced := next.route(r).Destinations == nil, !r.read && facts.Units.Fenced(key)
			if noStable := len(next.Memory.Splits) > 0 && len(next.Memory.Stable) == 0; fenced && !refused || refused && !fenced && !noStable {
				m.Fatalf("%v takes %+v", r, next.route(r))
			}
		}
	}
}

// A candidate gets no more than its step or than its pods carry, and nothing after a rollback.
func (m *model) checkCandidates(facts Facts, next *Plan) {
	for _, s := range facts.Splits {
		m.rolledBack[s.UID] = m.rolledBack[s.UID] || s.Mode == v1alpha1.SplitWithdrawn
		if facts.Hold == NoSubsets && !m.rolledBack[s.UID] || s.Mode == v1alpha1.SplitHandingOver && !m.rolledBack[s.UID] {
			continue
		}
		limit := float64(s.Permille) / 1000
		if m.rolledBack[s.UID] || s.Mode == v1alpha1.SplitPinned {
			limit = 0
			m.checkClosed(facts, next, s)
		}
		if next.Memory.UnitMap == "" && !next.Status.Waiting {
			limit = min(limit, carried(facts, s))
		}
		if got := next.chance(request{read: true}, facts.Pods, s.Claims); got > limit+1e-9 {
			m.Fatalf("%s gets %f of %f by %+v", s.UID, got, limit, next.route(request{read: true}))
		}
		if s.Key != nil && limit < 1 && len(next.Memory.Stable) > 0 {
			m.checkSticky(facts, next, s)
		}
	}
}

func (m *model) checkClosed(facts Facts, next *Plan, s Split) {
	for _, route := range next.Routes {
		if route.Mirror != nil && slices.ContainsFunc(facts.Pods, func(pod Pod) bool { return s.Claims(pod) && next.selects(route.Mirror.Subset, pod) }) {
			m.Fatalf("%s still gets a mirror", s.UID)
		}
	}
	for _, key := range someKeys {
		if r := (request{values: map[v1alpha1.Source]string{userID: key, tester: "qa"}}); next.chance(r, facts.Pods, s.Claims) > 0 {
			m.Fatalf("%s still gets %v", s.UID, r)
		}
	}
}

func (m *model) checkSticky(facts Facts, next *Plan, s Split) {
	for _, key := range someKeys {
		r := request{read: true, values: map[v1alpha1.Source]string{userID: key, s.Key.Source: key}}
		if got := next.chance(r, facts.Pods, s.Claims); got > 1e-9 && got < 1-1e-9 {
			m.Fatalf("%v changes version between calls by %+v", r, next.route(r))
		}
	}
}

// carried returns the share that a candidate's ready pods can carry.
func carried(facts Facts, s Split) float64 {
	var count, capacity [2]float64
	for _, pod := range facts.Pods {
		stable := !slices.ContainsFunc(facts.Splits, func(s Split) bool { return s.Claims(pod) })
		for side, member := range []bool{stable, s.Claims(pod)} {
			if member && pod.Ready {
				count[side], capacity[side] = count[side]+1, capacity[side]+float64(pod.Score)
			}
		}
	}
	if count[1] >= count[0] {
		return 1
	}
	return capacity[1] / capacity[0]
}

// No weight points at a subset without ready pods unless a release or a unit demands it, and plain load follows capacity.
func (m *model) checkWeights(facts Facts, next *Plan) {
	pinned := len(next.Memory.Splits) > 0
	for _, key := range someKeys {
		r := request{read: true, values: from(key).values}
		var area v1alpha1.Location
		if next.Memory.UnitMap != "" && facts.Units.OfKey(key) != units.None {
			area = facts.Units.Units[facts.Units.OfKey(key)].Location
		}
		servable := slices.DeleteFunc(slices.Clone(facts.Pods), func(pod Pod) bool {
			return pinned && slices.ContainsFunc(facts.Splits, func(s Split) bool { return s.Claims(pod) })
		})
		if _, failed := next.spread(r, facts.Pods); failed > 0 && anyReady(area, servable) {
			m.Fatalf("%f of %v fail by %+v", failed, r, next.route(r))
		}
	}

	if pinned || facts.Units != nil || facts.Hold != Free || next.Status.Waiting {
		return
	}
	chances, _ := next.spread(request{}, facts.Pods)
	var perScore []float64
	for i, pod := range facts.Pods {
		if pod.Labelled != pod.Score {
			return
		}
		if pod.Ready {
			perScore = append(perScore, chances[i]/float64(pod.Score))
		}
	}
	if len(perScore) > 0 && math.Abs(slices.Max(perScore)/slices.Min(perScore)-1) > 2.1*deadBand {
		m.Fatalf("load per score differs: %v", perScore)
	}
}
