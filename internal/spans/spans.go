// Package spans derives the spans of decisions from changes to API objects. Their ids are hashes, so
// every replica derives the same ones. docs/tracing.md lists them.
package spans

import (
	"maps"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	// horizon is how far back a restart rebuilds spans, other than refusals.
	horizon = 24 * time.Hour
	// maxText bounds each text of a span, so that no namespace makes a batch too large for the collector.
	maxText = 1024
	// punctual is how soon after its timestamp an event must arrive for its arrival to be the better time.
	punctual = 2 * time.Second
	// leeway covers the difference between two machines' clocks, and the time that a request may take.
	leeway = time.Minute
)

// Cluster is what else is known when a change arrives. What is missing is the zero value.
type Cluster interface {
	Context(namespace, name string) *v1alpha1.SchedulingContext
	Constraints(sc *v1alpha1.SchedulingContext) constraint.Set
	NodeLabels(name string) map[string]string
	ReplicaSet(namespace, name string) *appsv1.ReplicaSet
	ReplicaSets(namespace string) []appsv1.ReplicaSet
	Autoscalers(namespace string) []autoscalingv2.HorizontalPodAutoscaler
	// Span returns one that was derived before.
	Span(traceID, namespace, id string) (tracing.Span, bool)
}

// Found is a derived span.
type Found struct {
	tracing.Span
	TraceID string
	// Step is the span's name among a fixed few, if its duration is a decision's latency.
	Step string
}

// Change collects the spans of one event. Each of its methods takes an object before and after, and
// the first is nil if the object is new. Changes must be derived and stored one at a time.
type Change struct {
	Cluster Cluster
	// Now is when the event arrived.
	Now time.Time
	// Rebuilding is true for an object that was there at the start.
	Rebuilding bool

	Found []Found
}

// when sharpens a timestamp that has only seconds.
func (c *Change) when(coarse time.Time) time.Time {
	if !c.Rebuilding && c.Now.Sub(coarse).Abs() < punctual {
		return c.Now
	}
	return coarse
}

// subject makes the spans of one object in one trace.
type subject struct {
	*Change
	trace tracing.Parent
	// template has the fields that say whose spans they are.
	template tracing.Span
}

func (c *Change) about(trace tracing.Parent, namespace, context, object string) subject {
	template := tracing.Span{ParentID: trace.SpanID(), Namespace: namespace, Context: context, Object: object}
	if context != "" {
		template.USCID = namespace + "/" + context
		if sc := c.Cluster.Context(namespace, context); sc != nil {
			template.USCID = sc.USCID()
		}
	}
	return subject{c, trace, template}
}

type attributes = map[string]string

// step is a span without its subject.
type step struct {
	layer tracing.Layer
	name  string
	// key tells apart the times that one object takes the step in one trace.
	key string
	// Without an end, the step is an instant.
	start, end time.Time
	// measured names the step in the latency histogram.
	measured, refusal string
	attributes        attributes
}

func (s subject) id(name, key string) string {
	return tracing.Derive(string(s.trace), s.template.Namespace, s.template.Object, name, key).SpanID()
}

// under returns the subject for the children of one of its steps.
func (s subject) under(name, key string) subject {
	s.template.ParentID = s.id(name, key)
	return s
}

func (s subject) add(step step) { s.emit(s.id(step.name, step.key), step) }

// begin adds the trace's root, which is the span that the traceparent names.
func (s subject) begin(name string, at time.Time, attributes attributes) {
	s.template.ParentID = ""
	s.emit(s.trace.SpanID(), step{layer: tracing.LayerCause, name: name, start: at, attributes: attributes})
}

// began returns the time of the trace's root, if that is known.
func (s subject) began() (time.Time, bool) {
	root, known := s.Cluster.Span(s.trace.ID(), s.template.Namespace, s.trace.SpanID())
	return root.Start, known
}

// emit leaves out a span that is known, unless this account of it starts earlier.
func (s subject) emit(id string, step step) {
	span := s.template
	span.ID, span.Name, span.Layer, span.Start, span.End = id, step.name, step.layer, step.start, step.end
	if span.End.Before(span.Start) { // Also when two machines' clocks disagree.
		span.End = span.Start
	}
	if span.End.After(s.Now.Add(leeway)) { // Its trace would stay the most recent one, and never be evicted.
		span.Start, span.End, step.measured = s.Now, s.Now, ""
	}
	if s.trace == "" || span.Start.IsZero() || s.Rebuilding && step.refusal == "" && s.Now.Sub(span.End) > horizon {
		return
	}
	if known, ok := s.Cluster.Span(s.trace.ID(), span.Namespace, id); ok && !span.Start.Before(known.Start) {
		return
	}
	span.Refusal, span.Attributes = step.refusal, step.attributes
	for _, text := range []*string{&span.Refusal, &span.Object, &span.Context, &span.USCID} {
		*text = tracing.Shorten(*text, maxText)
	}
	maps.DeleteFunc(span.Attributes, func(_, value string) bool { return value == "" })
	for key, value := range span.Attributes {
		span.Attributes[key] = tracing.Shorten(value, maxText)
	}
	if step.refusal != "" {
		step.measured = ""
	}
	s.Found = append(s.Found, Found{span, s.trace.ID(), step.measured})
}

// list joins what describe says of each item.
func list[T any](items []T, describe func(T) string) string {
	var texts []string
	for _, item := range items {
		if text := describe(item); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "; ")
}

func number[N int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func instant(at time.Time) string { return number(at.UnixMicro()) }
