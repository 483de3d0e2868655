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

// withheld returns the attribute to leave out of a step on an object of a kind that the user may not list,
// and the object without its name. The step itself is its namespace's to see.
func (r reader) withheld(ctx context.Context, namespace, object string) (attribute, shown string, err error) {
	var needed right
	kind, _, _ := strings.Cut(object, "/")
	switch kind {
	case "EdgeSite":
		needed, attribute = right{resource: sites}, "site"
	case "HorizontalPodAutoscaler":
		needed, attribute = right{resource: autoscalers, namespace: namespace}, "metrics"
	default:
		return "", object, nil
	}
	if allowed, err := r.may(ctx, needed); !allowed {
		return attribute, kind, err
	}
	return "", object, nil
}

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
	for i := range trace.Spans {
		span, attribute := &trace.Spans[i], ""
		if attribute, span.Object, err = r.withheld(ctx, span.Namespace, span.Object); err != nil {
			return tracing.Trace{}, err
		}
		if attribute != "" {
			span.Attributes = maps.Clone(span.Attributes) // The store shares them.
			delete(span.Attributes, attribute)
		}
	}
	return trace, nil
}

func (r reader) recent(ctx context.Context, namespaces sets.Set[string], query tracestore.Query) (_ []tracing.Summary, err error) {
	if query.Visible, err = r.visibleSpans(ctx, namespaces); err != nil {
		return nil, err
	}
	found := r.Traces.Recent(query)
	for i := range found {
		name := found[i].Name // A step, and last its object.
		at := strings.LastIndex(name, " ") + 1
		_, object, err := r.withheld(ctx, found[i].Namespace, name[at:])
		if err != nil {
			return nil, err
		}
		found[i].Name = name[:at] + object
	}
	return found, nil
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
