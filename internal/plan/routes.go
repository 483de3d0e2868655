package plan

import (
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/keyspace"
)

// AnyValue is the pattern of a Condition that asks only for a header or cookie to be there.
const AnyValue = "[^;]+"

var onlyReads = []Match{{Reads: true}}

// routeUsers writes the routes of every audience.
func (b *builder) routeUsers() {
	var scopes []scope
	route := func(a audience, t target) {
		scopes = append(scopes, t...)
		b.routeAudience(a, t)
	}
	for _, a := range keyedAudiences(b.table) {
		route(a, target{b.scope(b.table.Units[a.unit])})
	}
	route(audience{name: "(others)", fenced: b.table != nil && b.table.Moving.Keyless}, b.keylessTarget())

	scopes = slices.DeleteFunc(scopes, func(s scope) bool { return !s.inStep })
	if len(scopes) > 0 {
		b.leastShare = slices.MinFunc(scopes, func(a, b scope) int { return int(a.share - b.share) }).share
	}
}

func (b *builder) routeAudience(a audience, t target) {
	add := func(role string, matches []Match, to weights, mirror *Mirror) {
		if a.fenced {
			matches = both(matches, onlyReads)
		}
		b.addRoute(Route{Name: a.name + role, Matches: matches, Destinations: b.destinations(to), Mirror: mirror})
	}
	addMirrored := func(role string, matches []Match, to weights) {
		if mirror := b.mirror(t); mirror != nil && len(to) > 0 {
			add(role+"/mirrored", both(matches, onlyReads), to, mirror)
		}
		add(role, matches, to, nil)
	}

	if candidate := t.blend(anyCandidate); len(candidate) > 0 {
		var allowed []Match
		for _, allow := range b.active.Allow {
			allowed = append(allowed, a.allowed(allow)...)
		}
		add("/allowed", allowed, candidate, nil)
	}
	rest := bothSides
	if key, share, candidate := b.stickyKey(), t.share(), t.blend(candidateSide); key != nil && len(candidate) > 0 && share < whole {
		if share > 0 {
			window := keyspace.Of(key.Format).Window(b.active.UID, share, b.table != nil && b.table.Key != nil)
			add("/candidate", a.within(key.Source, window), candidate, nil)
		}
		// Whoever has a key and isn't in the window stays on stable, even if the key is malformed.
		if a.keyedBy(key.Source) {
			rest = stableSide
		} else {
			addMirrored("/stable", both(a.matches(), matchAny(key.Source, AnyValue)), t.blend(stableSide))
		}
	}
	addMirrored("", a.matches(), t.blend(rest))
	if a.fenced {
		b.addRoute(Route{Name: a.name + "/fence", Matches: a.matches()})
	}
}

// stickyKey returns the key that keeps users on one version, or nil.
func (b *builder) stickyKey() *v1alpha1.Key {
	if b.active == nil {
		return nil
	}
	key := keyspace.Canonical(b.active.Key)
	if b.table != nil && b.table.Key != nil && (key == nil || key.Source == b.table.Key.Source) {
		return b.table.Key
	}
	return key
}

// addRoute adds a route, unless it matches nobody.
func (b *builder) addRoute(route Route) {
	if len(route.Matches) == 0 {
		return
	}
	if first := route.Matches[0]; len(first.Conditions) == 0 && !first.Reads {
		route.Matches = nil
	}
	b.candidateRouted = b.candidateRouted || route.Mirror != nil || slices.ContainsFunc(route.Destinations, func(d Destination) bool {
		return b.candidateRevisions[b.wanted[d.Subset].revision]
	})
	b.plan.Routes = append(b.plan.Routes, route)
}
