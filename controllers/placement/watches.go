package placement

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
)

const (
	workers = 4
	// gather lets one pass over a context's pods, and one status write, serve a burst of their events.
	gather = 250 * time.Millisecond
	// longGather replaces it while a burst of a context's pods waits for the scheduler, whose bindings those writes would compete with.
	longGather = time.Second
	burst      = 10
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

var releaseRefusalChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return releaseRefusal(e.ObjectOld.(*v1alpha1.SchedulingContext)) != releaseRefusal(e.ObjectNew.(*v1alpha1.SchedulingContext))
}}

func (r *reconciler) setup(mgr ctrl.Manager) error {
	soon := func(object client.Object, q queue) {
		key := lookup.ContextOf(object)
		if _, busy := r.placing.Get(key); busy {
			q.AddAfter(reconcile.Request{NamespacedName: key}, longGather)
		} else if key.Name != "" {
			q.AddAfter(reconcile.Request{NamespacedName: key}, gather)
		}
	}
	joined := handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { soon(e.Object, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { soon(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { soon(e.ObjectOld, q); soon(e.ObjectNew, q) },
	}
	watching := ctrl.NewControllerManagedBy(mgr).Named("placement")
	for _, kind := range workloadKinds() {
		watching.WatchesRawSource(lookup.SinceStart(r.workloads, kind, joined))
	}
	return watching.
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.SchedulingContext{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, releaseRefusalChanged))).
		WatchesRawSource(lookup.SinceStart(mgr.GetCache(), &corev1.Pod{}, joined)).
		WatchesRawSource(lookup.SinceStart(mgr.GetCache(), &appsv1.ReplicaSet{}, joined)).
		WatchesRawSource(lookup.SinceStart(mgr.GetCache(), &corev1.Node{}, lookup.EnqueueHosted(r.cache), predicate.LabelChangedPredicate{})).
		Watches(&v1alpha1.ComputeProfile{}, lookup.EnqueueNaming(r.cache, lookup.ByProfile)).
		Watches(&v1alpha1.UnitMap{}, lookup.EnqueueNaming(r.cache, lookup.ByUnitMap), builder.WithPredicates(lookup.UnitsChanged)).
		Complete(reconcile.AsReconciler(r.client, r))
}
