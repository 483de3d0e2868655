package routing

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh"
)

// meshPoll is how often USC looks for the CRDs that are missing.
const meshPoll = 5 * time.Second

// providerWatch watches each provider's kinds once they exist. It begins when a context first needs
// routes, as a cluster that uses placement alone has none of them.
type providerWatch struct {
	mgr        ctrl.Manager
	controller controller.Controller
	providers  map[v1alpha1.Provider]mesh.Provider

	// found is nil until the first search has succeeded.
	found atomic.Pointer[[]v1alpha1.Provider]
	mu    sync.Mutex
	// watched counts the kinds of each provider that are.
	watched map[v1alpha1.Provider]int
}

// installed returns the providers whose kinds the cluster serves.
func (w *providerWatch) installed(ctx context.Context) ([]v1alpha1.Provider, error) {
	if w.found.Load() == nil {
		if err := w.search(ctx); err != nil {
			return nil, err
		}
	}
	return *w.found.Load(), nil
}

// search leaves out a provider only if the API server says that a kind is missing. Its objects might else be overlooked.
func (w *providerWatch) search(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var found []v1alpha1.Provider
	for _, name := range slices.Sorted(maps.Keys(w.providers)) {
		if err := w.watch(ctx, name); err == nil {
			found = append(found, name)
		} else if !meta.IsNoMatchError(err) {
			return fmt.Errorf("watching %s: %w", w.providers[name].API(), err)
		}
	}
	w.found.Store(&found)
	return nil
}

func (w *providerWatch) watch(ctx context.Context, name v1alpha1.Provider) error {
	provider := w.providers[name]
	wake := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return w.requests(ctx, provider.Concerned(object))
	})
	for _, kind := range provider.Kinds()[w.watched[name]:] {
		if err := w.mgr.GetFieldIndexer().IndexField(ctx, kind, mesh.Index, provider.Keys); err != nil {
			return err
		}
		if err := w.controller.Watch(source.Kind(w.mgr.GetCache(), kind, wake)); err != nil {
			return err
		}
		w.watched[name]++
	}
	return nil
}

func (w *providerWatch) String() string { return "routing APIs" }

// Start makes the watch a source that wakes every context when a provider has been installed.
func (w *providerWatch) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		before := w.found.Load()
		if before == nil {
			return
		}
		if err := w.search(ctx); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Couldn't look for routing APIs")
		} else if len(*w.found.Load()) > len(*before) {
			for _, request := range w.requests(ctx, mesh.Concerned{Everyone: true}) {
				queue.Add(request)
			}
		}
	}, meshPoll)
	return nil
}

func (w *providerWatch) requests(ctx context.Context, concerned mesh.Concerned) []reconcile.Request {
	var requests []reconcile.Request
	for _, service := range concerned.Services {
		requests = append(requests, lookup.Requests(ctx, w.mgr.GetCache(), lookup.ByService, service)...)
	}
	if concerned.Everyone {
		var all v1alpha1.SchedulingContextList
		if err := w.mgr.GetCache().List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Dropped an event for every context")
		}
		for i := range all.Items {
			concerned.Contexts = append(concerned.Contexts, client.ObjectKeyFromObject(&all.Items[i]))
		}
	}
	for _, key := range concerned.Contexts {
		requests = append(requests, reconcile.Request{NamespacedName: key})
	}
	return requests
}

// notInstalled says that the cluster lacks the kinds of a context's provider.
func (r *Reconciler) notInstalled(sc *v1alpha1.SchedulingContext) *mesh.Conflict {
	return &mesh.Conflict{Reason: "MeshNotInstalled", Message: fmt.Sprintf(
		"spec.traffic has the provider %s, but the cluster doesn't serve %s. Install those CRDs, or set spec.traffic.provider", sc.Provider(), r.Providers[sc.Provider()].API())}
}
