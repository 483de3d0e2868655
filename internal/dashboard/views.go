package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

type viewFunc func(reader, context.Context, url.Values) ([]byte, error)

// views are served at /api/NAME, once as JSON or live as server-sent events.
var views = map[string]viewFunc{
	"session":  asJSON(reader.session),
	"overview": asJSON(reader.overview),
	"search":   asJSON(reader.search),
	"context":  asJSON(reader.context),
	"units":    asJSON(reader.units),
	"pools":    asJSON(reader.pools),
	"sites":    asJSON(reader.sites),
	"traces":   asJSON(reader.traces),
	"trace":    asJSON(reader.trace),
}

func asJSON[T any](draw func(reader, context.Context, url.Values) (T, error)) viewFunc {
	return func(r reader, ctx context.Context, query url.Values) ([]byte, error) {
		picture, err := draw(r, ctx, query)
		if err != nil {
			return nil, err
		}
		return json.Marshal(picture)
	}
}

// Session says whose rights the dashboard reads with.
type Session struct {
	User string `json:"user"`
}

func (r reader) session(context.Context, url.Values) (Session, error) {
	return Session{User: r.user.Username}, nil
}

// list reads the cache's own objects, with no check of rights. A kind that isn't installed has none.
func (r reader) list(ctx context.Context, lists ...client.ObjectList) error {
	for _, list := range lists {
		if err := r.Cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("reading the cache: %w", err)
		}
	}
	return nil
}

// listIfAllowed leaves the list empty for a user who lacks the right.
func (r reader) listIfAllowed(ctx context.Context, wanted right, list client.ObjectList) (bool, error) {
	allowed, err := r.may(ctx, wanted)
	if !allowed {
		return false, err
	}
	return true, r.list(ctx, list)
}

// visibleContexts returns the contexts that the user may list.
func (r reader) visibleContexts(ctx context.Context) ([]v1alpha1.SchedulingContext, error) {
	var all v1alpha1.SchedulingContextList
	if err := r.list(ctx, &all); err != nil {
		return nil, err
	}
	allowed, err := r.within(ctx, namespacesOf(all.Items), contexts)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all.Items, func(sc v1alpha1.SchedulingContext) bool { return !allowed(sc.Namespace) }), nil
}

func namespacesOf(contexts []v1alpha1.SchedulingContext) sets.Set[string] {
	namespaces := sets.New[string]()
	for i := range contexts {
		namespaces.Insert(contexts[i].Namespace)
	}
	return namespaces
}
