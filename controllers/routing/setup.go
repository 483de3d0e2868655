package routing

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh/istio"
	"github.com/usc-scheduler/usc/internal/podstate"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=get;list;watch
// +kubebuilder:rbac:groups=usc.io,resources=schedulingcontexts,verbs=patch

const (
	workers = 16
	// meshPoll is how often USC looks for Istio's CRDs while a context waits for them.
	meshPoll = 5 * time.Second
)

// Setup adds the reconciler to the manager.
func (r *Reconciler) Setup(ctx context.Context, mgr ctrl.Manager) error {
	if err := lookup.Index(ctx, mgr.GetFieldIndexer(), &discoveryv1.EndpointSlice{}, lookup.ByService, serviceOfSlice); err != nil {
		return err
	}
	cache := mgr.GetCache()
	built, err := ctrl.NewControllerManagedBy(mgr).Named("routing").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.SchedulingContext{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Pod{}, lookup.EnqueueJoined(), builder.WithPredicates(predicate.Funcs{UpdateFunc: podChanged})).
		Watches(&v1alpha1.GrayRelease{}, lookup.EnqueueJoined()).
		Watches(&corev1.Service{}, lookup.EnqueueNaming(cache, lookup.ByService)).
		Watches(&v1alpha1.ComputeProfile{}, lookup.EnqueueNaming(cache, lookup.ByProfile)).
		Watches(&v1alpha1.UnitMap{}, lookup.EnqueueNaming(cache, lookup.ByUnitMap), builder.WithPredicates(predicate.Funcs{UpdateFunc: routingChanged})).
		Watches(&corev1.Node{}, lookup.EnqueueHosted(cache), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&discoveryv1.EndpointSlice{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, slice client.Object) []reconcile.Request {
			return lookup.Requests(ctx, cache, lookup.ByService, client.ObjectKey{Namespace: slice.GetNamespace(), Name: slice.GetLabels()[discoveryv1.LabelServiceName]})
		})).
		Build(reconcile.AsReconciler(r.Client, r))
	r.watch = &meshWatch{mgr: mgr, controller: built, mesh: r.Mesh, pending: istio.Kinds()}
	return err
}

func serviceOfSlice(slice *discoveryv1.EndpointSlice) string {
	return slice.Labels[discoveryv1.LabelServiceName]
}

func podChanged(e event.UpdateEvent) bool {
	old, okOld := e.ObjectOld.(*corev1.Pod)
	pod, okNew := e.ObjectNew.(*corev1.Pod)
	annotationChanged := func(key string) bool { return old.Annotations[key] != pod.Annotations[key] }
	return !okOld || !okNew || podstate.Ready(old) != podstate.Ready(pod) || podstate.Active(old) != podstate.Active(pod) || old.Spec.NodeName != pod.Spec.NodeName ||
		!maps.Equal(old.Labels, pod.Labels) || annotationChanged(v1alpha1.AnnotationScoreOverride) || annotationChanged(v1alpha1.AnnotationDeparting)
}

func routingChanged(e event.UpdateEvent) bool {
	old, okOld := e.ObjectOld.(*v1alpha1.UnitMap)
	unitMap, okNew := e.ObjectNew.(*v1alpha1.UnitMap)
	return !okOld || !okNew || old.Status.Routing == nil || unitMap.Status.Routing == nil || old.Status.Routing.Revision != unitMap.Status.Routing.Revision
}

// meshWatch starts watching Istio's kinds when a context first needs them, as a cluster that uses
// placement alone has none.
type meshWatch struct {
	mgr        ctrl.Manager
	controller controller.Controller
	mesh       *istio.Mesh

	mu       sync.Mutex
	pending  []client.Object
	missedAt time.Time
}

var errNoMesh = errors.New("the cluster doesn't serve networking.istio.io/v1beta1")

func (w *meshWatch) start(ctx context.Context, now time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.pending) > 0 {
		if now.Sub(w.missedAt) < meshPoll/2 {
			return errNoMesh
		}
		if err := w.mesh.AddIndex(ctx, w.mgr.GetFieldIndexer(), w.pending[0]); meta.IsNoMatchError(err) {
			w.missedAt = now
			return errNoMesh
		} else if err != nil {
			return err
		}
		if err := w.controller.Watch(source.Kind(w.mgr.GetCache(), w.pending[0], handler.EnqueueRequestsFromMapFunc(w.concerned))); err != nil {
			return err
		}
		w.pending = w.pending[1:]
	}
	return nil
}

func (w *meshWatch) concerned(ctx context.Context, object client.Object) []reconcile.Request {
	concerned := w.mesh.Concerned(object)
	var requests []reconcile.Request
	for _, service := range concerned.Services {
		requests = append(requests, lookup.Requests(ctx, w.mgr.GetCache(), lookup.ByService, service)...)
	}
	if concerned.Everyone {
		var all v1alpha1.SchedulingContextList
		if err := w.mgr.GetCache().List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Dropped an event", "object", client.ObjectKeyFromObject(object))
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
