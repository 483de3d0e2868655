package routing

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh/standin"
	"github.com/usc-scheduler/usc/internal/podstate"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=get;list;watch
// +kubebuilder:rbac:groups=usc.io,resources=schedulingcontexts,verbs=patch

const workers = 16

// Setup adds the reconciler to the manager.
func (r *Reconciler) Setup(ctx context.Context, mgr ctrl.Manager) error {
	indexer := mgr.GetFieldIndexer()
	if err := errors.Join(lookup.Index(ctx, indexer, &discoveryv1.EndpointSlice{}, lookup.ByService, serviceOfSlice), standin.AddIndexes(ctx, indexer)); err != nil {
		return err
	}
	cache := mgr.GetCache()
	r.watch = &providerWatch{mgr: mgr, providers: r.Providers, watched: map[v1alpha1.Provider]int{}}
	built, err := ctrl.NewControllerManagedBy(mgr).Named("routing").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.SchedulingContext{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(lookup.SinceStart(cache, &corev1.Pod{}, lookup.EnqueueJoined(), predicate.Funcs{UpdateFunc: podChanged}, routable(ctx, cache))).
		Watches(&v1alpha1.GrayRelease{}, lookup.EnqueueJoined()).
		Watches(&corev1.Service{}, lookup.EnqueueNaming(cache, lookup.ByService)).
		Watches(&v1alpha1.ComputeProfile{}, lookup.EnqueueNaming(cache, lookup.ByProfile)).
		Watches(&v1alpha1.UnitMap{}, lookup.EnqueueNaming(cache, lookup.ByUnitMap), builder.WithPredicates(predicate.Funcs{UpdateFunc: routingChanged})).
		WatchesRawSource(lookup.SinceStart(cache, &corev1.Node{}, lookup.EnqueueHosted(cache), predicate.LabelChangedPredicate{})).
		Watches(&discoveryv1.EndpointSlice{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, slice client.Object) []reconcile.Request {
			return lookup.Requests(ctx, cache, lookup.ByService, client.ObjectKey{Namespace: slice.GetNamespace(), Name: slice.GetLabels()[discoveryv1.LabelServiceName]})
		})).
		Watches(&corev1.Service{}, handler.EnqueueRequestsFromMapFunc(standInsContext)).
		Watches(&discoveryv1.EndpointSlice{}, handler.EnqueueRequestsFromMapFunc(standInsContext), builder.WithPredicates(predicate.Funcs{UpdateFunc: emptinessChanged})).
		WatchesRawSource(r.watch).
		Build(reconcile.AsReconciler(r.Client, r))
	r.watch.controller = built
	return err
}

// routable passes the pods of contexts that have routes, or whose Service exists and may get them.
func routable(ctx context.Context, cache client.Reader) predicate.Predicate {
	return lookup.OfContexts(func(key client.ObjectKey) bool {
		sc, err := lookup.Shared[v1alpha1.SchedulingContext](ctx, cache, key)
		if sc == nil || controllerutil.ContainsFinalizer(sc, finalizer) {
			return sc != nil || err != nil
		}
		service, err := lookup.Shared[corev1.Service](ctx, cache, client.ObjectKey{Namespace: sc.Namespace, Name: sc.ServiceName()})
		return service != nil || err != nil
	})
}

func standInsContext(_ context.Context, object client.Object) []reconcile.Request {
	if name := standin.Context(object); name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
	}
	return nil
}

func emptinessChanged(e event.UpdateEvent) bool {
	return standin.HasReady(e.ObjectOld.(*discoveryv1.EndpointSlice)) != standin.HasReady(e.ObjectNew.(*discoveryv1.EndpointSlice))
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
