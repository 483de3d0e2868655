// Package invariant judges a recorded history against the invariants in docs/architecture.md. It reads only stored
// objects and a client's calls, and shares nothing with USC but the API types.
//
// A history is of one namespace, in which a context, its Service and its Deployment share a name. They are routed
// through Istio, and units are regions with one range of decimal buckets each.
package invariant

import (
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/test/sandbox/load"
)

// The headers that name a user, and that put a call on a release's allow list.
const (
	UserHeader   = "x-user-id"
	TesterHeader = "x-tester"
	Tester       = "qa"
)

// History is what happened.
type History struct {
	// Changes are in the order in which they were stored.
	Changes []Change
	Calls   []Call
	// NoController is when no leader could act, and NoMesh when no change could reach the client.
	NoController, NoMesh Spans
	// Stalled is when the API server's process was stopped.
	Stalled Spans
	// Rest is a time in which nothing was left to do.
	Rest Span
	End  time.Time
	// Propagation and Drain are USC's waits, and Push the longest that istiod holds a change back.
	Propagation, Drain, Push time.Duration
}

// Change is one stored version of an object.
type Change struct {
	At      time.Time
	Object  client.Object
	Deleted bool
}

// Caller is what a route can tell of a call. User may be empty.
type Caller struct {
	User   string
	Tester bool
}

// Call is one call to a Service.
type Call struct {
	load.Call
	Caller
	Service string
}

// Violation is one breach of an invariant.
type Violation struct {
	Invariant int
	At        time.Time
	What      string
}

func (v Violation) String() string {
	return fmt.Sprintf("%s invariant %d: %s", v.At.Format("15:04:05.000"), v.Invariant, v.What)
}

// Span is a stretch of time.
type Span struct{ From, To time.Time }

func (s Span) holds(t time.Time) bool { return !t.Before(s.From) && !t.After(s.To) }

func (s Span) meets(other Span) bool { return !s.To.Before(other.From) && !other.To.Before(s.From) }

// Spans may overlap, and be in any order.
type Spans []Span

func (spans Spans) meet(other Span) bool { return slices.ContainsFunc(spans, other.meets) }

// outside returns the parts of within that no span covers, in order.
func (spans Spans) outside(within Span) (free Spans) {
	from := within.From
	for _, span := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return a.From.Compare(b.From) }) {
		if !span.meets(within) {
			continue
		}
		if span.From.After(from) {
			free = append(free, Span{from, span.From})
		}
		if span.To.After(from) {
			from = span.To
		}
	}
	if within.To.After(from) {
		free = append(free, Span{from, within.To})
	}
	return free
}

// Free returns how much of within no span covers.
func (spans Spans) Free(within Span) (sum time.Duration) {
	for _, free := range spans.outside(within) {
		sum += free.To.Sub(free.From)
	}
	return sum
}

// lastWorked returns the start of the latest stretch without an outage in which the API server ran for a whole propagation delay.
func (h *History) lastWorked(outages Spans, within Span) (start time.Time, found bool) {
	for _, unbroken := range slices.Backward(outages.outside(within)) {
		left := h.Propagation
		for _, running := range slices.Backward(h.Stalled.outside(unbroken)) {
			if start := running.To.Add(-left); !start.Before(running.From) {
				return start, true
			}
			left -= running.To.Sub(running.From)
		}
	}
	return within.From, false
}
