package preview

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/units"
)

// State is a context and what it names, before or after a change. Context is nil if it doesn't exist.
type State struct {
	Context *v1alpha1.SchedulingContext
	Profile *v1alpha1.ComputeProfile
	UnitMap *v1alpha1.UnitMap
	// Selector is that of the context's Service, or nil if there is none.
	Selector map[string]string
	// Deployments are those that have joined the context or are held for it.
	Deployments []appsv1.Deployment
}

// Change is all that a change's effect on one context depends on.
type Change struct {
	Before, After State
	// Service gives the pods, releases, nodes and time. Its other fields are ignored.
	Service
	Aliases constraint.Aliases
}

// Effect is what a change does to one context, once it has settled, with the pods that run now.
type Effect struct {
	Namespace string `json:"namespace"`
	Context   string `json:"context"`
	// Problems say what would wait or fail.
	Problems []string `json:"problems,omitempty"`
	// Nodes is absent if the pool stays the same, or can't be seen.
	Nodes *Pool `json:"nodes,omitempty"`
	// Mismatched are the pods that would stop matching, and Matched those that would match again.
	Mismatched []Pods `json:"mismatched,omitempty"`
	Matched    []Pods `json:"matched,omitempty"`
	Rescored   []Pods `json:"rescored,omitempty"`

	Routes    []RouteChange `json:"routes,omitempty"`
	Shares    []ShareChange `json:"shares,omitempty"`
	Workloads []Workload    `json:"workloads,omitempty"`
}

// Pool is the nodes that a context's new pods may go to.
type Pool struct {
	Before int      `json:"before"`
	After  int      `json:"after"`
	Gained []string `json:"gained,omitempty"`
	Lost   []string `json:"lost,omitempty"`
}

// Pods are pods with the same cause.
type Pods struct {
	Cause string   `json:"cause"`
	Names []string `json:"names"`
}

// RouteChange is one route. Before or After is empty if it doesn't exist then.
type RouteChange struct {
	Name   string `json:"name"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// OtherUsers is true if it matches other requests than before.
	OtherUsers bool `json:"otherUsers,omitempty"`
}

// ShareChange is the part of all calls for one side of a release in one unit, in tenths of a percent.
type ShareChange struct {
	Unit    string `json:"unit,omitempty"`
	Release string `json:"release,omitempty"`
	Before  int32  `json:"before"`
	After   int32  `json:"after"`
}

// None reports whether nothing that USC decides would change.
func (e Effect) None() bool {
	return reflect.DeepEqual(e, Effect{Namespace: e.Namespace, Context: e.Context})
}

// resolved takes the UnitMap as it is once every move is done.
func (s State) resolved(aliases constraint.Aliases) (*resolve.Resolved, error) {
	if s.Context == nil {
		return nil, nil
	}
	resolved, err := resolve.Context(s.Context, s.Profile, s.UnitMap, aliases)
	if err == nil && resolved.Units != nil {
		resolved.Units, err = units.Wanted(s.UnitMap)
	}
	return resolved, err
}

// Effect works the change out. After must have a context.
func (c Change) Effect() Effect {
	e := Effect{Namespace: c.After.Context.Namespace, Context: c.After.Context.Name}
	before, _ := c.Before.resolved(c.Aliases) // Then no pod could be placed.
	after, err := c.After.resolved(c.Aliases)
	e.Workloads = c.workloads(after)
	if err != nil {
		e.Problems = []string{"New pods would wait: " + err.Error()}
		return e
	}
	if e.Nodes = c.pool(before, after); e.Nodes != nil && e.Nodes.After == 0 {
		e.Problems = append(e.Problems, "No node would meet the constraints, so new pods would wait")
	}
	e.Mismatched, e.Matched, e.Rescored = c.pods(before, after)

	old, next := c.routes(c.Before, before), c.routes(c.After, after)
	e.Routes, e.Shares = routeChanges(old, next), shareChanges(old.Status.Shares, next.Status.Shares)
	if service := c.After.Context.ServiceName(); service != "" && c.After.Selector == nil {
		e.Problems = append(e.Problems, fmt.Sprintf("There would be no routes, as there is no Service %q that selects pods", service))
	}
	if empty := next.Status.EmptyUnits; len(c.Pods) > 0 && len(empty) > 0 && !slices.Equal(empty, old.Status.EmptyUnits) {
		e.Problems = append(e.Problems, "The users of "+strings.Join(empty, ", ")+" would have no ready pod there yet")
	}
	return e
}

func (c Change) pool(before, after *resolve.Resolved) *Pool {
	allows := func(r *resolve.Resolved, labels map[string]string) bool {
		return r != nil && r.Constraints.Required.FirstFailed(labels) == nil && (r.Units == nil || r.Units.TakesPods(labels))
	}
	pool := &Pool{}
	for name, labels := range c.Nodes {
		was, is := allows(before, labels), allows(after, labels)
		if was {
			pool.Before++
		}
		if is {
			pool.After++
		}
		if was && !is {
			pool.Lost = append(pool.Lost, name)
		} else if is && !was {
			pool.Gained = append(pool.Gained, name)
		}
	}
	if c.Nodes == nil || before != nil && len(pool.Gained)+len(pool.Lost) == 0 {
		return nil
	}
	slices.Sort(pool.Gained)
	slices.Sort(pool.Lost)
	return pool
}

// mismatch says why a pod doesn't match, or returns "". Its node is nil if it has none that can be seen.
func mismatch(r *resolve.Resolved, pod, node map[string]string) string {
	if r == nil {
		return ""
	}
	if failed := r.Constraints.Pod.FirstFailed(pod); failed != nil {
		return failed.Explain(pod)
	}
	if node == nil {
		return ""
	}
	if failed := r.Constraints.Required.FirstFailed(node); failed != nil {
		return "the node's " + failed.Explain(node)
	}
	if r.Units != nil && r.Units.OfNode(node) == units.None {
		return "the node is in no unit"
	}
	return ""
}

func (c Change) pods(before, after *resolve.Resolved) (mismatched, matched, rescored []Pods) {
	stops, starts, scores := map[string][]string{}, map[string][]string{}, map[string][]string{}
	for i := range c.Pods {
		pod := &c.Pods[i]
		if !podstate.Active(pod) {
			continue
		}
		node := c.Nodes[pod.Spec.NodeName]
		if was, is := mismatch(before, pod.Labels, node), mismatch(after, pod.Labels, node); was == "" && is != "" {
			stops[is] = append(stops[is], pod.Name)
		} else if was != "" && is == "" {
			starts[was] = append(starts[was], pod.Name)
		}
		if before == nil || node == nil {
			continue
		}
		if was, is := before.Capacity.Score(pod.Annotations, node), after.Capacity.Score(pod.Annotations, node); was != is {
			cause := fmt.Sprintf("from %d to %d", was, is)
			scores[cause] = append(scores[cause], pod.Name)
		}
	}
	return grouped(stops), grouped(starts), grouped(scores)
}

func grouped(byCause map[string][]string) (groups []Pods) {
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		groups = append(groups, Pods{cause, byCause[cause]})
	}
	return groups
}

// routing is a plan with the facts behind it.
type routing struct {
	plan.Plan
	facts plan.Facts
}

func (c Change) routes(s State, resolved *resolve.Resolved) routing {
	if resolved == nil || s.Context.Spec.Traffic == nil || s.Selector == nil {
		return routing{}
	}
	service := c.Service
	service.Context, service.Selector, service.Units = s.Context, s.Selector, resolved.Units
	facts := service.facts(&resolved.Capacity)
	facts.Scores = resolved.Capacity.Scores()
	return routing{service.settled(facts), facts}
}

func routeChanges(old, next routing) (changes []RouteChange) {
	for _, route := range next.Routes {
		change := RouteChange{Name: route.Name, After: next.describe(route)}
		if at := slices.IndexFunc(old.Routes, func(r plan.Route) bool { return r.Name == route.Name }); at >= 0 {
			change.Before, change.OtherUsers = old.describe(old.Routes[at]), !reflect.DeepEqual(old.Routes[at].Matches, route.Matches)
		}
		if change.Before != change.After || change.OtherUsers {
			changes = append(changes, change)
		}
	}
	for _, route := range old.Routes {
		if !slices.ContainsFunc(next.Routes, func(r plan.Route) bool { return r.Name == route.Name }) {
			changes = append(changes, RouteChange{Name: route.Name, Before: old.describe(route)})
		}
	}
	return changes
}

// describe says who gets a route's calls, as in "75% east v1, 25% north v1".
func (r routing) describe(route plan.Route) string {
	var parts []string
	for _, d := range destinations(r.facts, r.Chances(route, r.facts.Pods)) {
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprintf("%.3g%% %s %s", d.Permille/10, d.Unit, d.Version)), " "))
	}
	return cmp.Or(strings.Join(parts, ", "), "no ready pod")
}

func shareChanges(old, next []v1alpha1.Share) (changes []ShareChange) {
	sides := map[v1alpha1.Share]ShareChange{}
	for i, share := range slices.Concat(old, next) {
		id := v1alpha1.Share{Unit: share.Unit, Release: share.Release}
		change := cmp.Or(sides[id], ShareChange{Unit: id.Unit, Release: id.Release})
		if i < len(old) {
			change.Before = share.Permille
		} else {
			change.After = share.Permille
		}
		sides[id] = change
	}
	for _, change := range sides {
		if change.Before != change.After && len(next) > 0 {
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b ShareChange) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Release, b.Release))
	})
	return changes
}
