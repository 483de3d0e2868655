// Package tracestore keeps recent traces in bounded memory.
package tracestore

import (
	"cmp"
	"container/list"
	"sync"

	"github.com/usc-scheduler/usc/internal/tracing"
)

// Limits bound a Store. A zero field takes its default.
type Limits struct {
	// Traces counts a trace once for each namespace that it has spans in.
	Traces int
	// Spans is how many one trace keeps for each namespace.
	Spans int
	// Bytes is the memory for all traces.
	Bytes int
}

// Store is safe for concurrent use. When it is full, the namespace that holds the most loses the
// trace that has been quiet for longest.
type Store struct {
	limits Limits

	mu      sync.RWMutex
	traces  map[string]map[string]*part // by trace-id, then by namespace
	tenants map[string]*tenant
	parts   int
	bytes   int
	changed chan struct{}
}

// Namespaces that hold less than one part in modestShare count as equal. An even split among hundreds
// would leave none of them room for the rollout that is under way.
const modestShare = 16

// tenant is what one namespace holds.
type tenant struct {
	parts list.List // of *part, the quietest first
	bytes int
}

// New returns an empty Store.
func New(limits Limits) *Store {
	limits = Limits{Traces: cmp.Or(limits.Traces, 8192), Spans: cmp.Or(limits.Spans, 1000), Bytes: cmp.Or(limits.Bytes, 16<<20)}
	return &Store{limits: limits, traces: map[string]map[string]*part{}, tenants: map[string]*tenant{}}
}

// Add keeps a span, or replaces the one with its ID, and reports whether the ID was new to the trace.
// The span's attributes must not change afterwards.
func (s *Store) Add(traceID string, span tracing.Span) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partOf(traceID, span.Namespace)
	before, ended := p.bytes, p.end
	isNew, changed := p.add(span, s.limits.Spans)
	owner := s.tenants[span.Namespace]
	owner.bytes += p.bytes - before
	s.bytes += p.bytes - before
	if !changed {
		return false
	}
	if before == 0 || p.end.After(ended) {
		owner.sort(p)
	}
	for s.parts > s.limits.Traces || s.bytes > s.limits.Bytes {
		s.evict()
	}
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
	return isNew
}

// Changed returns a channel that is closed at the next change. Take it before reading.
func (s *Store) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *Store) partOf(traceID, namespace string) *part {
	if p := s.traces[traceID][namespace]; p != nil {
		return p
	}
	if s.traces[traceID] == nil {
		s.traces[traceID] = map[string]*part{}
	}
	if s.tenants[namespace] == nil {
		s.tenants[namespace] = &tenant{}
	}
	p := &part{traceID: traceID, namespace: namespace}
	p.place = s.tenants[namespace].parts.PushBack(p)
	s.traces[traceID][namespace] = p
	s.parts++
	return p
}

func (s *Store) evict() {
	held := func(t *tenant) int { return max(t.bytes, s.limits.Bytes/modestShare) }
	if s.parts > s.limits.Traces {
		held = func(t *tenant) int { return max(t.parts.Len(), s.limits.Traces/modestShare) }
	}
	var largest *tenant
	for _, t := range s.tenants {
		if largest == nil || cmp.Or(cmp.Compare(held(t), held(largest)), largest.quietest().end.Compare(t.quietest().end)) > 0 {
			largest = t
		}
	}
	p := largest.quietest()
	largest.parts.Remove(p.place)
	largest.bytes -= p.bytes
	s.bytes -= p.bytes
	s.parts--
	if largest.parts.Len() == 0 {
		delete(s.tenants, p.namespace)
	}
	if delete(s.traces[p.traceID], p.namespace); len(s.traces[p.traceID]) == 0 {
		delete(s.traces, p.traceID)
	}
}

// sort moves a part behind those that ended before it. That is the very end, except in a rebuild.
func (t *tenant) sort(p *part) {
	for e := t.parts.Back(); e != nil; e = e.Prev() {
		if e != p.place && !e.Value.(*part).end.After(p.end) {
			t.parts.MoveAfter(p.place, e)
			return
		}
	}
	t.parts.MoveToFront(p.place)
}

func (t *tenant) quietest() *part { return t.parts.Front().Value.(*part) }
