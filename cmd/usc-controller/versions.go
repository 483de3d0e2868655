package main

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/packed"
)

// versionsOnly is the cache of a client that reads its own writes. At its first use of a kind, which may be a
// rollback, that client waits to be told of every object, and starts a goroutine for each to note the newest version.
type versionsOnly struct{ cache.Cache }

func (c versionsOnly) GetInformer(ctx context.Context, kind client.Object, options ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, kind, options...)
	return versionsOfKind{informer}, err
}

type versionsOfKind struct{ cache.Informer }

func (i versionsOfKind) AddEventHandler(to toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.Informer.AddEventHandler(packed.Brief{ResourceEventHandler: &newestOnly{ResourceEventHandler: to}})
}

// newestOnly drops each object of the initial list that is older than one before it.
type newestOnly struct {
	toolscache.ResourceEventHandler
	newest string
}

func (h *newestOnly) OnAdd(object any, initial bool) { //nolint:forbidigo // client-go's signature
	version := object.(metav1.Object).GetResourceVersion()
	if order, err := resourceversion.CompareResourceVersion(version, h.newest); initial && err == nil && order < 0 {
		return
	}
	h.newest = version
	h.ResourceEventHandler.OnAdd(object, initial)
}
