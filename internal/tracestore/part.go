package tracestore

import (
	"cmp"
	"container/list"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/usc-scheduler/usc/internal/timer"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	// A step is shown for this many pods, or this many times otherwise. The rest are folded into one span.
	podsShown, othersShown = 20, 200
	// maxFolded is where counting stops, as each folded span is remembered so that it counts once.
	maxFolded = 50_000

	// What the runtime allocates beside the text, rounded up.
	partBytes, stepBytes, spanBytes, mapBytes, attributeBytes, foldedBytes = 1024, 384, 256, 336, 48, 24
)

var seed = maphash.MakeSeed()

// part is one namespace's spans of one trace. Limits and access go by parts, so that no namespace
// crowds another out of a trace, or learns of it.
type part struct {
	traceID, namespace string
	place              *list.Element
	steps              []*step
	folded             map[uint64]struct{}
	kept, bytes        int
	start, end         time.Time
}

// step is the spans that have one name and were all refused, or all not.
type step struct {
	name    string
	refused bool
	shown   []*tracing.Span // in the order of rank
	// rest covers those that are folded.
	rest    tracing.Span
	folded  int
	slowest time.Duration
}

// rank decides which spans are shown. It doesn't depend on when they arrive, so replicas show the
// same ones, and each step shows the same pods.
func rank(a, b *tracing.Span) int {
	return cmp.Or(cmp.Compare(a.Object, b.Object), b.Start.Compare(a.Start), cmp.Compare(a.ID, b.ID))
}

func (p *part) add(span tracing.Span, limit int) (isNew, changed bool) {
	if _, folded := p.folded[maphash.String(seed, span.ID)]; folded {
		return false, false
	}
	in, at := p.find(span.ID)
	if in != nil {
		if reflect.DeepEqual(*in.shown[at], span) {
			return false, false
		}
		p.take(in, at)
	}
	if len(p.steps) == 0 {
		p.start, p.end, p.bytes = span.Start, span.End, partBytes
	}
	p.start, p.end = timer.Earlier(p.start, span.Start), timer.Later(p.end, span.End)

	s := p.stepOf(&span)
	at, _ = slices.BinarySearchFunc(s.shown, &span, rank)
	s.shown = slices.Insert(s.shown, at, &span)
	p.kept++
	p.bytes += size(&span)
	shown := othersShown
	if strings.HasPrefix(span.Object, "Pod/") {
		shown = podsShown
	}
	if len(s.shown) > shown || p.kept > limit {
		p.fold(s, p.take(s, len(s.shown)-1))
	}
	return in == nil, true
}

func (p *part) find(id string) (*step, int) {
	for _, s := range p.steps {
		if at := slices.IndexFunc(s.shown, func(span *tracing.Span) bool { return span.ID == id }); at >= 0 {
			return s, at
		}
	}
	return nil, 0
}

func (p *part) stepOf(span *tracing.Span) *step {
	refused := span.Refusal != ""
	for _, s := range p.steps {
		if s.name == span.Name && s.refused == refused {
			return s
		}
	}
	p.steps = append(p.steps, &step{name: span.Name, refused: refused})
	p.bytes += stepBytes
	return p.steps[len(p.steps)-1]
}

func (p *part) take(s *step, at int) *tracing.Span {
	span := s.shown[at]
	s.shown = slices.Delete(s.shown, at, at+1)
	p.kept--
	p.bytes -= size(span)
	return span
}

func (p *part) fold(s *step, span *tracing.Span) {
	if s.folded == 0 {
		s.rest = tracing.Span{Name: span.Name, Layer: span.Layer, Namespace: span.Namespace, Context: span.Context, USCID: span.USCID, Start: span.Start, End: span.End}
	}
	if s.rest.Context != span.Context {
		s.rest.Context, s.rest.USCID = "", ""
	}
	s.rest.Start, s.rest.End = timer.Earlier(s.rest.Start, span.Start), timer.Later(s.rest.End, span.End)
	s.slowest = max(s.slowest, span.End.Sub(span.Start))
	if len(p.folded) == maxFolded {
		return
	}
	if p.folded == nil {
		p.folded = map[uint64]struct{}{}
	}
	p.folded[maphash.String(seed, span.ID)] = struct{}{}
	p.bytes += foldedBytes
	s.folded++
}

// appendTo adds the part's spans to a trace.
func (p *part) appendTo(trace *tracing.Trace) {
	for _, s := range p.steps {
		for _, span := range s.shown {
			trace.Spans = append(trace.Spans, *span)
		}
		if s.folded == 0 {
			continue
		}
		rest := s.rest
		rest.ID = tracing.Derive(p.traceID, p.namespace, s.name, strconv.FormatBool(s.refused)).SpanID()
		rest.ParentID = rest.ID // Reading hangs it under the root.
		rest.Object = fmt.Sprintf("%d more", s.folded)
		rest.Attributes = map[string]string{"folded": strconv.Itoa(s.folded), "slowest": s.slowest.String()}
		if s.refused {
			rest.Refusal = fmt.Sprintf("%d more were refused", s.folded)
		}
		trace.Spans = append(trace.Spans, rest)
		trace.Dropped += s.folded
	}
}

func size(span *tracing.Span) int {
	bytes := spanBytes + len(span.ID) + len(span.ParentID) + len(span.Name) + len(span.Namespace) + len(span.Context) +
		len(span.USCID) + len(span.Object) + len(span.Refusal)
	if span.Attributes != nil {
		bytes += mapBytes
	}
	for _, value := range span.Attributes {
		bytes += attributeBytes + len(value)
	}
	return bytes
}
