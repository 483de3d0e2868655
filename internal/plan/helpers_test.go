package plan

import (
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

const delay = 12 * time.Second

var (
	epoch  = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	userID = v1alpha1.Source{Header: "x-user-id"}
	tester = v1alpha1.Source{Cookie: "tester"}
)

// pods returns ready, labelled pods.
func pods(count int, region, revision string, score int32) []Pod {
	pod := Pod{Ready: true, Place: v1alpha1.Location{Region: region}, Revision: Label{RevisionKey, revision}, Version: revision, Score: score, Labelled: score}
	return slices.Repeat([]Pod{pod}, count)
}

func split(revision string, mode v1alpha1.SplitMode, permille int32) Split {
	return Split{Release: revision, UID: revision, Split: v1alpha1.Split{Serial: 1, Mode: mode, Revision: revision, Permille: permille}}
}

// twoUnits gives east the buckets 00-59 and north the rest, if keyed. A unit's name is its region.
func twoUnits(keyed bool) *v1alpha1.UnitMap {
	unitMap := &v1alpha1.UnitMap{Spec: v1alpha1.UnitMapSpec{Units: []v1alpha1.Unit{
		{Name: "east", Location: v1alpha1.Location{Region: "east"}, FailoverTo: "north"},
		{Name: "north", Location: v1alpha1.Location{Region: "north"}, FailoverTo: "east"},
	}}}
	if keyed {
		unitMap.Spec.Key = &v1alpha1.Key{Source: userID}
		unitMap.Spec.Units[0].Users = v1alpha1.Users{Buckets: []v1alpha1.Text{"00-59"}, Keys: []v1alpha1.Text{"vip", "199"}}
		unitMap.Spec.Units[1].Buckets = []v1alpha1.Text{"60-99"}
	}
	return unitMap
}

func inForce(t rapid.TB, unitMap *v1alpha1.UnitMap) *units.Table {
	table, err := units.InForce(unitMap)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// service writes each plan back as the next one's applied state.
type service struct {
	Facts
	Plan
	now time.Time
}

func newService(groups ...[]Pod) *service {
	return &service{Facts: Facts{Pods: slices.Concat(groups...), Scores: []int32{100, 150, 300}, Delay: delay, Releasing: true}, now: epoch}
}

func (s *service) withUnits(t rapid.TB, unitMap *v1alpha1.UnitMap) *service {
	s.UnitMap, s.Units = "china", inForce(t, unitMap)
	return s
}

func (s *service) step() *service {
	s.Plan = Build(s.Facts, Applied{s.Subsets, s.Memory}, s.now)
	return s
}

// settle lets every wait end.
func (s *service) settle() *service {
	for s.step(); s.RecheckIn > 0; s.step() {
		s.now = s.now.Add(s.RecheckIn)
	}
	return s
}

type request struct {
	values map[v1alpha1.Source]string
	read   bool
}

func from(key string) request { return request{values: map[v1alpha1.Source]string{userID: key}} }

var compiled sync.Map

func (r request) meets(match Match) bool {
	return (r.read || !match.Reads) && !slices.ContainsFunc(match.Conditions, func(c Condition) bool {
		pattern, ok := compiled.Load(c.Pattern)
		if !ok {
			pattern = regexp.MustCompile("^(?:" + c.Pattern + ")$")
			compiled.Store(c.Pattern, pattern)
		}
		value, present := r.values[c.Source]
		return !present || !pattern.(*regexp.Regexp).MatchString(value)
	})
}

// route returns the route that a proxy would take.
func (p *Plan) route(r request) Route {
	return p.Routes[slices.IndexFunc(p.Routes, func(route Route) bool { return route.Matches == nil || slices.ContainsFunc(route.Matches, r.meets) })]
}

func (p *Plan) selects(subset string, pod Pod) bool {
	if subset == "" {
		return true
	}
	labels := map[string]string{corev1.LabelTopologyRegion: pod.Place.Region, pod.Revision.Key: pod.Revision.Value, v1alpha1.LabelCapacityScore: strconv.Itoa(int(pod.Labelled))}
	for key, value := range p.Subsets[slices.IndexFunc(p.Subsets, func(s Subset) bool { return s.Name == subset })].Labels {
		if labels[key] != value {
			return false
		}
	}
	return true
}

// spread returns each pod's chance to get a request, and the chance that an empty subset fails it.
func (p *Plan) spread(r request, among []Pod) (chances []float64, failed float64) {
	chances = make([]float64, len(among))
	destinations, total := p.route(r).Destinations, 0.0
	for _, d := range destinations {
		total += float64(d.Weight)
	}
	for _, d := range destinations {
		var members []int
		for i, pod := range among {
			if pod.Ready && p.selects(d.Subset, pod) {
				members = append(members, i)
			}
		}
		for _, i := range members {
			chances[i] += float64(d.Weight) / total / float64(len(members))
		}
		if members == nil {
			failed += float64(d.Weight) / total
		}
	}
	return chances, failed
}

// chance returns the chance that a request reaches one of the pods that pick accepts.
func (p *Plan) chance(r request, among []Pod, pick func(Pod) bool) (sum float64) {
	chances, _ := p.spread(r, among)
	for i, pod := range among {
		if pick(pod) {
			sum += chances[i]
		}
	}
	return sum
}

func of(revision string) func(Pod) bool {
	return func(pod Pod) bool { return pod.Revision.Value == revision }
}
func in(region string) func(Pod) bool {
	return func(pod Pod) bool { return pod.Place.Region == region }
}
func scored(score int32) func(Pod) bool {
	return func(pod Pod) bool { return pod.Score == score }
}
