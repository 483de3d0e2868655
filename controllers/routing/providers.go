package routing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh"
)

const (
	// meshPoll is how often USC looks for the CRDs that are missing.
	meshPoll = 5 * time.Second
	// syncPatience is how long a kind's cache may take to fill before USC asks whether it ever will.
	syncPatience = 2 * time.Second
)

// providerWatch watches each provider's kinds once they exist. It begins when a context first needs
// routes, as a cluster that uses placement alone has none of them.
type providerWatch struct {
	mgr        ctrl.Manager
	controller controller.Controller
	providers  map[v1alpha1.Provider]mesh.Provider

	// found is nil until the first search has succeeded.
	found atomic.Pointer[found]
	mu    sync.Mutex
	// watched counts the kinds of each provider that are.
	watched map[v1alpha1.Provider]int
}

// found is the outcome of a search.
type found struct {
	installed []v1alpha1.Provider
	// refusals holds why the API server doesn't list the kinds of others, though it serves them.
	refusals map[v1alpha1.Provider]error
}

// installed returns the providers whose kinds the cluster serves.
func (w *providerWatch) installed(ctx context.Context) ([]v1alpha1.Provider, error) {
	if w.found.Load() == nil {
		if err := w.search(ctx); err != nil {
			return nil, err
		}
	}
	return w.found.Load().installed, nil
}

// search leaves out a provider only if the API server says that a kind is missing, or won't list it. Its objects
// might else be overlooked.
func (w *providerWatch) search(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := found{refusals: map[v1alpha1.Provider]error{}}
	for _, name := range slices.Sorted(maps.Keys(w.providers)) {
		err := w.watch(ctx, name)
		if err == nil {
			err = w.probe(ctx, name)
		}
		switch refusal, refused := errors.AsType[unlisted](err); {
		case err == nil:
			found.installed = append(found.installed, name)
		case refused:
			found.refusals[name] = refusal
		case !meta.IsNoMatchError(err):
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

// unlisted is the API server's refusal to list a kind, as without the right to, or with a broken conversion webhook.
type unlisted struct{ error }

// probe finds a kind whose cache would never fill, and so would block every context's reads.
func (w *providerWatch) probe(ctx context.Context, name v1alpha1.Provider) error {
	for _, kind := range w.providers[name].Kinds() {
		patience, cancel := context.WithTimeout(ctx, syncPatience)
		_, err := w.mgr.GetCache().GetInformer(patience, kind)
		if cancel(); err == nil {
			continue
		}
		gvk, err := apiutil.GVKForObject(kind, w.mgr.GetScheme())
		if err != nil {
			return err
		}
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(gvk)
		// Without a limit, a server whose own cache can't fill would only ask for patience.
		err = w.mgr.GetAPIReader().List(ctx, list, client.Limit(math.MaxInt32))
		if apierrors.IsForbidden(err) || apierrors.IsInternalError(err) {
			return unlisted{err}
		} else if err != nil {
			return err
		}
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
		} else if now := w.found.Load(); len(now.installed) > len(before.installed) || len(now.refusals) != len(before.refusals) {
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

// notInstalled says that the cluster lacks the kinds of a context's provider, or won't list them.
func (r *Reconciler) notInstalled(sc *v1alpha1.SchedulingContext) *mesh.Conflict {
	if refusal := r.watch.found.Load().refusals[sc.Provider()]; refusal != nil {
		return &mesh.Conflict{Reason: "MeshNotReadable", Message: fmt.Sprintf("spec.traffic has the provider %s, whose objects USC can't list: %s", sc.Provider(), refusal)}
	}
	return &mesh.Conflict{Reason: "MeshNotInstalled", Message: fmt.Sprintf(
		"spec.traffic has the provider %s, but the cluster doesn't serve %s. Install those CRDs, or set spec.traffic.provider", sc.Provider(), r.Providers[sc.Provider()].API())}
}
