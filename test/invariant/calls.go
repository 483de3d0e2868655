package invariant

import (
	"slices"
	"sort"
	"time"
)

// Cause is why a call failed. The first that applies is given.
type Cause string

const (
	// BadRelease is a failure that a bad candidate's pod made on purpose.
	BadRelease Cause = "bad_release"
	// Fence is a refusal of a user who was changing unit.
	Fence Cause = "fence"
	// NoController is for a route that named an empty subset in the user's region while no leader could act.
	NoController Cause = "no_controller"
	// NodeLost is for a pod of the service in that region that died without notice.
	NodeLost Cause = "node_lost"
	// EmptySubset is for such a route with a leader, which invariant 1 bounds.
	EmptySubset Cause = "empty_subset"
	// NoMesh is for a client that may have had outdated routes and endpoints, as istiod or the API server was down.
	NoMesh Cause = "no_mesh"
	// Unexplained counts as a violation too.
	Unexplained Cause = "unexplained"
)

// Causes lists them all.
var Causes = []Cause{BadRelease, Fence, NoController, NodeLost, EmptySubset, NoMesh, Unexplained}

// checkCall holds a call against every version of the routes that its client may have had: all since
// the mesh last worked for a whole propagation delay.
func (c *checker) checkCall(call Call) {
	c.now = call.Start
	s := c.service(call.Service)
	from, _ := c.lastWorked(c.NoMesh, Span{c.Changes[0].At, call.Start})
	// The record of a change can come later than its effect, as it is made by a watch too.
	window := Span{from, call.Start.Add(call.Took + c.Push)}
	var routes []*route
	for _, t := range s.tables[s.tableAt(window.From) : s.tableAt(window.To)+1] {
		routes = append(routes, t.pick(call.Caller))
	}
	if p := s.everyPod[call.Pod]; p != nil {
		c.checkAnswer(s, p, routes, window)
	}
	cause := c.cause(s, call, routes, window)
	if cause == Unexplained {
		c.Inexcusable++
	}
	if call.Err == nil {
		return
	}
	if c.Failed[cause]++; cause == Unexplained {
		c.violate(3, "a call of user %q to %s failed for no fault: %v", call.User, s.name, call.Err)
	}
}

func (s *service) tableAt(t time.Time) int {
	return sort.Search(len(s.tables), func(i int) bool { return s.tables[i].since.After(t) }) - 1
}

func (c *checker) checkAnswer(s *service, p *pod, routes []*route, window Span) {
	led := func(leads func(destination) bool) bool {
		return slices.ContainsFunc(routes, func(r *route) bool { return slices.ContainsFunc(r.destinations, leads) })
	}
	switch r := s.releases[p.revision()]; {
	case !led(func(d destination) bool { return d.region() == "" || d.region() == p.region }):
		c.violate(5, "pod %s in %s answered a user of another unit", p.Name, p.region)
	case r != nil && !r.closed.IsZero() && r.closed.Before(window.From):
		c.violate(4, "pod %s answered a call after its rollback", p.Name)
	case !led(func(d destination) bool { return d.selects(p) }):
		c.violate(4, "pod %s answered a call that no route sent to its revision", p.Name)
	}
}

func (c *checker) cause(s *service, call Call, routes []*route, window Span) Cause {
	met := func(byRegion map[string]Spans, window Span) (spans Spans) {
		for region, all := range byRegion {
			if slices.ContainsFunc(routes, func(r *route) bool { return region == "" || r.region() == "" || r.region() == region }) {
				spans = append(spans, slices.DeleteFunc(slices.Clone(all), func(span Span) bool { return !span.meets(window) })...)
			}
		}
		return spans
	}
	emptied := met(s.emptied, window)
	switch {
	case call.Injected:
		return BadRelease
	case slices.ContainsFunc(routes, func(r *route) bool { return r.region() == fenced }):
		return Fence
	case c.NoController.meet(window) && slices.ContainsFunc(emptied, c.NoController.meet):
		return NoController
	// A death is stored only once the API server gets to it.
	case len(met(s.lost, Span{window.From, window.To.Add(c.Propagation)})) > 0:
		return NodeLost
	case len(emptied) > 0:
		return EmptySubset
	case c.NoMesh.meet(window):
		return NoMesh
	}
	return Unexplained
}
