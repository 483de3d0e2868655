package dashboard

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/usc-scheduler/usc/internal/tracestore"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// An offline decision is its namespace's to see, but the site's name isn't.
const siteKind = "EdgeSite"

func (r reader) traces(ctx context.Context, query url.Values) ([]tracing.Summary, error) {
	namespaces := sets.New(query.Get("namespace"))
	if namespaces.Has("") {
		visible, err := r.visibleContexts(ctx)
		if err != nil {
			return nil, err
		}
		namespaces = namespacesOf(visible)
	}
	return r.recent(ctx, namespaces, tracestore.Query{Namespace: query.Get("namespace"), Context: query.Get("name"), Text: traceID(query.Get("q")), Limit: 100})
}

func (r reader) trace(ctx context.Context, query url.Values) (tracing.Trace, error) {
	id := traceID(query.Get("id"))
	whole, _ := r.Traces.Get(id)
	namespaces := sets.New[string]()
	for _, span := range whole.Spans {
		namespaces.Insert(span.Namespace)
	}
	visible, err := r.visibleSpans(ctx, namespaces)
	if err != nil {
		return tracing.Trace{}, err
	}
	trace, found := r.Traces.GetVisible(id, visible)
	if !found {
		return trace, refusal(http.StatusNotFound, metav1.StatusReasonNotFound, "No trace %s is among the recent ones that you may see.", id)
	}
	seesSites, err := r.may(ctx, right{resource: sites})
	for i := range trace.Spans {
		if span := &trace.Spans[i]; !seesSites && strings.HasPrefix(span.Object, siteKind+"/") {
			span.Object, span.Attributes = siteKind, maps.Clone(span.Attributes) // The store shares them.
			delete(span.Attributes, "site")
		}
	}
	return trace, err
}

func (r reader) recent(ctx context.Context, namespaces sets.Set[string], query tracestore.Query) (_ []tracing.Summary, err error) {
	if query.Visible, err = r.visibleSpans(ctx, namespaces); err != nil {
		return nil, err
	}
	found := r.Traces.Recent(query)
	seesSites, err := r.may(ctx, right{resource: sites})
	for i := range found {
		if step, _, atSite := strings.Cut(found[i].Name, " "+siteKind+"/"); atSite && !seesSites {
			found[i].Name = step + " " + siteKind
		}
	}
	return found, err
}

// visibleSpans asks for the rights to all that spans are made from.
func (r reader) visibleSpans(ctx context.Context, namespaces sets.Set[string]) (tracestore.Visible, error) {
	seesMaps, err := r.may(ctx, right{resource: unitMaps})
	if err != nil {
		return nil, err
	}
	allowed, err := r.within(ctx, namespaces, contexts, pods, releases)
	return func(namespace string) bool {
		if namespace == "" {
			return seesMaps
		}
		return allowed(namespace)
	}, err
}

// traceID also takes a whole traceparent.
func traceID(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	return cmp.Or(tracing.Parse(text).ID(), text)
}
