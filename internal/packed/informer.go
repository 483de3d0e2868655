//nolint:forbidigo // client-go's signatures
package packed

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// Informer packs once its transform has been set. Its handlers, indexes and the reads of GetIndexer see only whole objects.
func Informer[T any](plain cache.SharedIndexInformer, codec Codec[T]) cache.SharedIndexInformer {
	return informer[T]{plain, codec}
}

func (c Codec[T]) whole(stored any) any {
	switch stored := stored.(type) {
	case *object[T]:
		return c.unpack(stored)
	case cache.DeletedFinalStateUnknown:
		return cache.DeletedFinalStateUnknown{Key: stored.Key, Obj: c.whole(stored.Obj)}
	}
	return stored
}

func (c Codec[T]) allWhole(stored []any) []any {
	for i := range stored {
		stored[i] = c.whole(stored[i])
	}
	return stored
}

type informer[T any] struct {
	cache.SharedIndexInformer
	codec Codec[T]
}

func (i informer[T]) SetTransform(transform cache.TransformFunc) error {
	return i.SharedIndexInformer.SetTransform(func(arrived any) (any, error) {
		if _, isWhole := arrived.(*T); !isWhole {
			return arrived, nil
		}
		transformed, err := transform(arrived)
		if err != nil {
			return nil, err
		}
		return i.codec.pack(transformed.(metav1.Object), transformed.(*T))
	})
}

func (i informer[T]) AddIndexers(indexers cache.Indexers) error {
	unpacking := cache.Indexers{}
	for name, keys := range indexers {
		unpacking[name] = func(stored any) ([]string, error) { return keys(i.codec.whole(stored)) }
	}
	return i.SharedIndexInformer.AddIndexers(unpacking)
}

func (i informer[T]) AddEventHandler(to cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(to, cache.HandlerOptions{})
}

func (i informer[T]) AddEventHandlerWithResyncPeriod(to cache.ResourceEventHandler, period time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(to, cache.HandlerOptions{ResyncPeriod: &period})
}

func (i informer[T]) AddEventHandlerWithOptions(to cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	_, brief := to.(Brief)
	return i.SharedIndexInformer.AddEventHandlerWithOptions(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(stored any, initial bool) {
			if o, isPacked := stored.(*object[T]); isPacked && initial && brief {
				to.OnAdd(&metav1.PartialObjectMetadata{ObjectMeta: o.meta()}, true)
			} else {
				to.OnAdd(i.codec.whole(stored), initial)
			}
		},
		UpdateFunc: func(old, stored any) { to.OnUpdate(i.codec.whole(old), i.codec.whole(stored)) },
		DeleteFunc: func(stored any) { to.OnDelete(i.codec.whole(stored)) },
	}, options)
}

// Brief marks a handler that needs only the names and versions of the initial list, which then isn't decoded for it.
type Brief struct{ cache.ResourceEventHandler }

func (i informer[T]) GetIndexer() cache.Indexer {
	return indexer[T]{i.SharedIndexInformer.GetIndexer(), i.codec}
}

// indexer unpacks for the three reads that controller-runtime's cache makes.
type indexer[T any] struct {
	cache.Indexer
	codec Codec[T]
}

func (i indexer[T]) GetByKey(key string) (any, bool, error) {
	stored, exists, err := i.Indexer.GetByKey(key)
	return i.codec.whole(stored), exists, err
}

func (i indexer[T]) ByIndex(index, key string) ([]any, error) {
	stored, err := i.Indexer.ByIndex(index, key)
	return i.codec.allWhole(stored), err
}

func (i indexer[T]) List() []any { return i.codec.allWhole(i.Indexer.List()) }
