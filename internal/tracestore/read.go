package tracestore

import (
	"cmp"
	"slices"
	"strings"

	"github.com/usc-scheduler/usc/internal/timer"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// Visible says whether a reader may see a namespace's spans. The empty namespace is that of UnitMaps.
// It runs while the store is locked, so it must only look up what is known. Nil allows everything.
type Visible func(namespace string) bool

func (v Visible) allows(namespace string) bool { return v == nil || v(namespace) }

// Query selects traces. Empty fields match everything.
type Query struct {
	// ID is a trace-id or its start.
	ID string
	// A trace matches if one span has all of Namespace, Context and USCID.
	Namespace, Context, USCID string
	// Text is what someone typed: the start of a trace-id, or a part of a uscid or of NAMESPACE/CONTEXT.
	Text string
	// Visible hides spans, from the search and from the summaries.
	Visible Visible
	// Limit is 50 by default.
	Limit int
}

// Get returns a whole trace. Its attributes are shared, and must not be changed.
func (s *Store) Get(id string) (tracing.Trace, bool) { return s.GetVisible(id, nil) }

// GetVisible returns what a reader may see of a trace. A span whose parent is missing hangs under
// the root, or has no parent if the root is missing too.
func (s *Store) GetVisible(id string, visible Visible) (tracing.Trace, bool) {
	trace := tracing.Trace{ID: id}
	s.mu.RLock()
	for namespace, p := range s.traces[id] {
		if visible.allows(namespace) {
			p.appendTo(&trace)
		}
	}
	s.mu.RUnlock()

	slices.SortFunc(trace.Spans, func(a, b tracing.Span) int { return cmp.Or(a.Start.Compare(b.Start), byLead(&a, &b)) })
	var lead *tracing.Span
	root, present := "", make(map[string]bool, len(trace.Spans))
	for i := range trace.Spans {
		span := &trace.Spans[i]
		present[span.ID] = true
		if span.ParentID == "" && (lead == nil || byLead(span, lead) < 0) {
			lead, root = span, span.ID
		}
	}
	for i := range trace.Spans {
		if span := &trace.Spans[i]; span.ParentID == span.ID || span.ParentID != "" && !present[span.ParentID] {
			span.ParentID = root
		}
	}
	return trace, len(trace.Spans) > 0
}

// Span returns one span, unless it is folded.
func (s *Store) Span(traceID, namespace, id string) (tracing.Span, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if p := s.traces[traceID][namespace]; p != nil {
		if in, at := p.find(id); in != nil {
			return *in.shown[at], true
		}
	}
	return tracing.Span{}, false
}

// Recent lists the matching traces, the most recently active first.
func (s *Store) Recent(query Query) []tracing.Summary {
	query.ID, query.Text = strings.ToLower(query.ID), strings.ToLower(strings.TrimSpace(query.Text))
	s.mu.RLock()
	defer s.mu.RUnlock()
	found := []tracing.Summary{}
	for id, parts := range s.traces {
		if !strings.HasPrefix(id, query.ID) {
			continue
		}
		summary, matches := tracing.Summary{ID: id}, false
		for namespace, p := range parts {
			if query.Visible.allows(namespace) {
				matches = matches || query.matches(p)
				summary.End = timer.Later(summary.End, p.end)
			}
		}
		if matches {
			found = append(found, summary)
		}
	}
	slices.SortFunc(found, func(a, b tracing.Summary) int { return cmp.Or(b.End.Compare(a.End), cmp.Compare(a.ID, b.ID)) })
	found = found[:min(len(found), cmp.Or(max(query.Limit, 0), 50))]
	for i := range found {
		s.summarize(&found[i], query.Visible)
	}
	return found
}

func (q *Query) matches(p *part) bool {
	if q.Namespace != "" && q.Namespace != p.namespace {
		return false
	}
	named := strings.HasPrefix(p.traceID, q.Text)
	matches := func(span *tracing.Span) bool {
		return (q.Context == "" || q.Context == span.Context) && (q.USCID == "" || q.USCID == span.USCID) &&
			(named || strings.Contains(strings.ToLower(span.USCID), q.Text) || span.Context != "" && strings.Contains(span.Namespace+"/"+span.Context, q.Text))
	}
	return slices.ContainsFunc(p.steps, func(s *step) bool { return slices.ContainsFunc(s.shown, matches) })
}

// summarize names a trace after its root, or else its first span.
func (s *Store) summarize(summary *tracing.Summary, visible Visible) {
	var lead *tracing.Span
	summary.Start = summary.End
	for namespace, p := range s.traces[summary.ID] {
		if !visible.allows(namespace) {
			continue
		}
		summary.Start = timer.Earlier(summary.Start, p.start)
		for _, step := range p.steps {
			summary.Spans += len(step.shown) + step.folded
			if step.refused {
				summary.Refusals += len(step.shown) + step.folded
			}
			for _, span := range step.shown {
				if lead == nil || byLead(span, lead) < 0 {
					lead = span
				}
			}
		}
	}
	summary.Name = strings.TrimSpace(lead.Name + " " + lead.Object)
	summary.Namespace, summary.Context, summary.USCID = lead.Namespace, lead.Context, lead.USCID
}

// byLead puts roots first, and then the earliest. A UnitMap's span leads, as every namespace under it knows its trace-id.
func byLead(a, b *tracing.Span) int {
	return cmp.Or(cmp.Compare(len(a.ParentID), len(b.ParentID)), cmp.Compare(min(1, len(a.Namespace)), min(1, len(b.Namespace))), a.Start.Compare(b.Start), a.End.Compare(b.End), cmp.Compare(a.ID, b.ID))
}
