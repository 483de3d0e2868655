package lookup

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/internal/packed"
)

// SinceStart watches a kind without the objects that were there at the start. It suits a controller that then
// reconciles all of its own, as no worker begins before every watch has. A predicate would have each decoded first.
func SinceStart(objects cache.Cache, kind client.Object, to handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	return source.Kind(changes{objects}, kind, to, predicates...)
}

type changes struct{ cache.Cache }

func (c changes) GetInformer(ctx context.Context, kind client.Object, options ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, kind, options...)
	return changesOfKind{informer}, err
}

type changesOfKind struct{ cache.Informer }

func (c changesOfKind) AddEventHandlerWithOptions(to toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return c.Informer.AddEventHandlerWithOptions(packed.Brief{ResourceEventHandler: laterOnly{to}}, options)
}

type laterOnly struct {
	toolscache.ResourceEventHandler
}

func (h laterOnly) OnAdd(object any, initial bool) { //nolint:forbidigo // client-go's signature
	if !initial {
		h.ResourceEventHandler.OnAdd(object, false)
	}
}
