// Package preview answers "what if": where a request goes, and what a change would do. It asks the
// packages that the controllers ask, so it has no rules of its own.
package preview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/capacity"
	"github.com/usc-scheduler/usc/internal/keyspace"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/units"
)

// Service is what a context's routes depend on.
type Service struct {
	Context *v1alpha1.SchedulingContext
	// Selector is that of the context's Service.
	Selector map[string]string
	Pods     []corev1.Pod
	// Releases are oldest first.
	Releases []v1alpha1.GrayRelease
	Units    *units.Table
	// Without Nodes, which holds their labels by name, pods are where their own labels say.
	Nodes map[string]map[string]string
	Now   time.Time
}

// facts describes the pods with the scores that a scorer gives, or else with their own.
func (s Service) facts(scorer *capacity.Scorer) plan.Facts {
	facts := plan.Facts{UnitMap: s.Context.UnitMapName(), Units: s.Units, Releasing: s.Context.Spec.Release != nil, Splits: plan.SplitsOf(s.Releases)}
	selector := labels.SelectorFromValidatedSet(s.Selector)
	for i := range s.Pods {
		pod := &s.Pods[i]
		if !podstate.Active(pod) || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		described := plan.PodOf(pod, s.Nodes[pod.Spec.NodeName], scorer)
		if described.Ready, described.Labelled = podstate.Ready(pod), described.Score; s.Nodes == nil {
			described.Place = s.placeOf(pod.Labels[v1alpha1.LabelUnit])
		}
		facts.Pods = append(facts.Pods, described)
	}
	return facts
}

func (s Service) placeOf(unit string) v1alpha1.Location {
	for _, known := range s.traffic().Units {
		if known.Name == unit {
			return known.Location
		}
	}
	return v1alpha1.Location{}
}

func (s Service) traffic() *v1alpha1.TrafficStatus {
	return cmp.Or(s.Context.Status.Traffic, &v1alpha1.TrafficStatus{})
}

// settled returns the plan after every wait for the mesh.
func (s Service) settled(facts plan.Facts) plan.Plan {
	var memory plan.Memory
	if s.traffic().UnitRevision != 0 {
		memory.UnitMap = facts.UnitMap
	}
	for _, applied := range s.traffic().Splits {
		memory.Splits = append(memory.Splits, plan.EnforcedSplit{AppliedSplit: applied})
	}
	return plan.Build(facts, plan.Applied{Memory: memory}, s.Now)
}

// Answer is where one user's calls go.
type Answer struct {
	// Unit and Version are set if every call gets the same.
	Unit    string `json:"unit,omitempty"`
	Version string `json:"version,omitempty"`
	// Route is the name of the route that they take, and Why says it in words.
	Route        string        `json:"route"`
	Why          []string      `json:"why"`
	Destinations []Destination `json:"destinations"`
	// Failing is the share of calls that find no ready pod, in tenths of a percent.
	Failing float64 `json:"failingPermille,omitempty"`
	// WritesRefused is true while the user is changing unit.
	WritesRefused bool `json:"writesRefused,omitempty"`
	// Doubt says why callers may see something else.
	Doubt string `json:"doubt,omitempty"`
}

// Destination is the pods of one version in one unit.
type Destination struct {
	Unit    string `json:"unit,omitempty"`
	Version string `json:"version,omitempty"`
	// Release is set for a candidate.
	Release  string  `json:"release,omitempty"`
	Permille float64 `json:"permille"`
	Pods     int     `json:"pods"`
}

// Route follows a call with a user's key wherever the context reads one, and with other headers and cookies.
func (s Service) Route(key string, others map[v1alpha1.Source]string) Answer {
	facts, doubt := s.inForce()
	routes, request := s.settled(facts), plan.Request{Values: map[v1alpha1.Source]string{}}
	for _, source := range keySources(facts) {
		if key != "" {
			request.Values[source] = key
		}
	}
	for source, value := range others {
		request.Values[keyspace.CanonicalSource(source)] = value
	}
	write := routes.Follow(request)
	request.Read = true
	route := routes.Follow(request)

	answer := Answer{Route: route.Name, WritesRefused: len(write.Destinations) == 0 && len(route.Destinations) > 0, Doubt: doubt, Failing: 1000}
	answer.Destinations = destinations(facts, routes.Chances(route, facts.Pods))
	unitNames, versions := map[string]bool{}, map[string]bool{}
	for _, d := range answer.Destinations {
		answer.Unit, answer.Version, unitNames[d.Unit], versions[d.Version] = d.Unit, d.Version, true, true
		answer.Failing -= d.Permille
	}
	if len(unitNames) > 1 {
		answer.Unit = ""
	}
	if len(versions) > 1 {
		answer.Version = ""
	}
	if answer.Failing < 0.01 {
		answer.Failing = 0
	}
	answer.Why = append([]string{whyUnit(facts.Units, request)}, whyVersion(facts, route, answer.Destinations)...)
	return answer
}

// inForce leaves out what the routes haven't acknowledged, as they may wait for the mesh or the controller.
func (s Service) inForce() (facts plan.Facts, doubt string) {
	facts, traffic := s.facts(nil), s.traffic()
	const behind = "The routes are behind a change, so this may hold only once they have followed"
	if traffic.UnitRevision == 0 {
		facts.Units = nil
	} else if facts.Units != nil && facts.Units.Revision != traffic.UnitRevision {
		doubt = behind
	}
	asked := facts.Splits
	facts.Splits = nil
	for _, split := range asked {
		at := slices.IndexFunc(traffic.Splits, func(applied v1alpha1.AppliedSplit) bool { return applied.Release == split.Release })
		if at < 0 {
			continue
		}
		if applied := traffic.Splits[at]; applied.Closed {
			split.Mode = v1alpha1.SplitPinned
		} else if applied.Serial != split.Serial || split.Mode == v1alpha1.SplitWithdrawn {
			split.Mode, split.Permille, doubt = v1alpha1.SplitOpen, applied.Permille, "The routes are about to follow the release's next move"
		}
		facts.Splits = append(facts.Splits, split)
	}
	if routed := meta.FindStatusCondition(s.Context.Status.Conditions, v1alpha1.ConditionRouted); routed == nil || routed.Status != "True" || routed.Reason == "CapacityIgnored" {
		if doubt = behind; routed != nil {
			doubt = "Callers may see other shares: " + routed.Message
		}
	}
	return facts, doubt
}

func keySources(facts plan.Facts) (sources []v1alpha1.Source) {
	if facts.Units != nil && facts.Units.Key != nil {
		sources = append(sources, facts.Units.Key.Source)
	}
	for _, split := range facts.Splits {
		if split.Key != nil {
			sources = append(sources, keyspace.CanonicalSource(split.Key.Source))
		}
	}
	return sources
}

func destinations(facts plan.Facts, chances []float64) []Destination {
	groups := map[Destination]Destination{}
	for i, pod := range facts.Pods {
		if chances[i] == 0 {
			continue
		}
		id := Destination{Version: cmp.Or(pod.Version, pod.Revision.Value)}
		if facts.Units != nil {
			if at := slices.IndexFunc(facts.Units.Units, func(unit units.Unit) bool { return units.Covers(unit.Location, pod.Place) }); at >= 0 {
				id.Unit = facts.Units.Units[at].Name
			}
		}
		if at := slices.IndexFunc(facts.Splits, func(split plan.Split) bool { return split.Claims(pod) }); at >= 0 {
			id.Release = facts.Splits[at].Release
		}
		group := cmp.Or(groups[id], id)
		group.Permille, group.Pods = group.Permille+chances[i]*1000, group.Pods+1
		groups[id] = group
	}
	return append([]Destination{}, slices.SortedFunc(maps.Values(groups), func(a, b Destination) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Release, b.Release), cmp.Compare(a.Version, b.Version))
	})...)
}

func sourceName(source v1alpha1.Source) string {
	if source.Cookie != "" {
		return "the cookie " + source.Cookie
	}
	return "the header " + source.Header
}

func whyUnit(table *units.Table, request plan.Request) string {
	if table == nil {
		return "The routes follow no UnitMap, so calls go to any pod by its capacity"
	}
	key, cause := "", "The UnitMap has no key"
	if table.Key != nil {
		key = request.Values[table.Key.Source]
		_, listed := table.Listed[table.Space.Fold(key)]
		switch bucket, wellFormed := table.Space.Bucket(key); {
		case listed:
			cause = "The UnitMap lists this value of " + sourceName(table.Key.Source)
		case wellFormed:
			cause = "By " + sourceName(table.Key.Source) + " the user is in bucket " + table.Space.Name(bucket)
		default:
			cause = "The call has no " + string(table.Key.Format) + " key in " + sourceName(table.Key.Source)
		}
	}
	if unit := table.OfKey(key); unit != units.None {
		return cause + ", so calls go to " + table.Units[unit].Name
	}
	return cause + ", so calls are spread over the units"
}

func whyVersion(facts plan.Facts, route plan.Route, to []Destination) (why []string) {
	at := slices.IndexFunc(facts.Splits, func(split plan.Split) bool {
		return split.Mode == v1alpha1.SplitOpen || split.Mode == v1alpha1.SplitHandingOver
	})
	if at < 0 {
		return nil
	}
	release := "GrayRelease " + facts.Splits[at].Release
	switch {
	case strings.HasSuffix(route.Name, "/allowed"):
		why = []string{"The call is on the allow list of " + release}
	case strings.HasSuffix(route.Name, "/candidate"):
		why = []string{"The user is in the share of " + release + ", and stays there as it grows"}
	case slices.ContainsFunc(to, func(d Destination) bool { return d.Release != "" }):
		why = []string{"No key ties the call to one side of " + release + ", so each is split by weight"}
	default:
		why = []string{"The user is outside the present share of " + release}
	}
	if route.Mirror != nil {
		why = append(why, "Some reads are copied to the candidate")
	}
	return why
}
