package placement

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/capacity"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// A pod's top-up weight waits for its label, so the pods of a burst are registered side by side.
const registrars = 16

// registrar stamps each bound pod with what its node gives it, where its Binding didn't or that has changed.
type registrar struct {
	client   client.Client
	cache    client.Reader
	resolver *lookup.Resolver
	queue    queue
}

// everyPod is the first request. Queueing each pod instead would cost far more than judging it.
var everyPod reconcile.Request

func (r *registrar) setup(mgr ctrl.Manager) error {
	scoresReleased := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !slices.Equal(releasedScores(e.ObjectOld.(*v1alpha1.SchedulingContext)), releasedScores(e.ObjectNew.(*v1alpha1.SchedulingContext)))
	}}
	pods := handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { r.enqueue(ctx, e.Object, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { r.enqueue(ctx, e.ObjectNew, q) },
	}
	hosted := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, node client.Object) []reconcile.Request {
		return r.outdated(ctx, lookup.PodsOn(ctx, r.cache, node))
	})
	cache := mgr.GetCache()
	return ctrl.NewControllerManagedBy(mgr).Named("registration").
		WithOptions(controller.Options{MaxConcurrentReconciles: registrars}).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			r.queue = q
			q.Add(everyPod)
			return nil
		})).
		WatchesRawSource(lookup.SinceStart(cache, &corev1.Pod{}, pods)).
		WatchesRawSource(lookup.SinceStart(cache, &corev1.Node{}, hosted, predicate.LabelChangedPredicate{})).
		WatchesRawSource(lookup.SinceStart(cache, &v1alpha1.SchedulingContext{}, handler.EnqueueRequestsFromMapFunc(r.podsOf),
			predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, scoresReleased))).
		WatchesRawSource(lookup.SinceStart(cache, &v1alpha1.ComputeProfile{}, r.podsNaming(lookup.ByProfile))).
		WatchesRawSource(lookup.SinceStart(cache, &v1alpha1.UnitMap{}, r.podsNaming(lookup.ByUnitMap), lookup.UnitsChanged)).
		Complete(r)
}

// Reconcile registers one pod, in one write.
func (r *registrar) Reconcile(ctx context.Context, request reconcile.Request) (ctrl.Result, error) {
	if request == everyPod {
		return ctrl.Result{}, r.enqueueAll(ctx)
	}
	pod, err := lookup.Shared[corev1.Pod](ctx, r.client, request.NamespacedName)
	if pod == nil {
		return ctrl.Result{}, err
	}
	stamped, err := r.due(ctx, pod)
	if stamped == nil {
		return ctrl.Result{}, err
	}
	if err := patchMetadata(ctx, r.client, pod, stamped); err != nil {
		return ctrl.Result{}, err
	}
	log.FromContext(ctx).Info("Registered a pod", "trace-id", tracing.Of(stamped).ID(), "context", pod.Labels[v1alpha1.LabelContext],
		"node-id", stamped.Annotations[v1alpha1.AnnotationNodeID],
		"score", stamped.Labels[v1alpha1.LabelCapacityScore], "unit", stamped.Labels[v1alpha1.LabelUnit])
	return ctrl.Result{}, nil
}

// due returns a pod's new labels and annotations, or nil if it needs none.
func (r *registrar) due(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	if pod.Spec.NodeName == "" || !podstate.Active(pod) {
		return nil, nil
	}
	sc, scErr := lookup.Shared[v1alpha1.SchedulingContext](ctx, r.cache, lookup.ContextOf(pod))
	node, found, nodeErr := nodeLabels(ctx, r.cache, pod.Spec.NodeName)
	if sc == nil || !found {
		return nil, errors.Join(scErr, nodeErr)
	}
	resolved, err := r.resolver.Resolve(ctx, sc)
	if _, gap := errors.AsType[*resolve.Error](err); gap {
		return nil, nil // The pod keeps what it has until the context is whole again.
	} else if err != nil {
		return nil, err
	}
	return r.stamp(pod, node, sc, resolved), nil
}

// stamp returns the labels and annotations that a pod should have, or nil if it has them.
func (r *registrar) stamp(pod *corev1.Pod, node map[string]string, sc *v1alpha1.SchedulingContext, resolved *resolve.Resolved) *corev1.Pod {
	givenLabels, givenAnnotations := podspec.Registration(pod, pod.Spec.NodeName, node, resolved, r.resolver.Aliases)
	// Taking a pod out of a subset that a route still names could empty it.
	old, err := capacity.ParseScore(pod.Labels[v1alpha1.LabelCapacityScore])
	if err == nil && sc.Spec.Traffic != nil && !slices.Contains(releasedScores(sc), old) {
		delete(givenLabels, v1alpha1.LabelCapacityScore)
	}
	// Without a map the place stays, as proxies may still route by it.
	stale := func(key, _ string) bool {
		return !labels.Set(givenLabels).Has(key) && (key == v1alpha1.LabelUnit || resolved.Units != nil && (key == v1alpha1.LabelRegion || key == v1alpha1.LabelZone))
	}
	current := holds(pod.Labels, givenLabels) && holds(pod.Annotations, givenAnnotations)
	for key, value := range pod.Labels {
		current = current && !stale(key, value)
	}
	if current {
		return nil
	}
	kept := maps.Clone(pod.Labels)
	maps.DeleteFunc(kept, stale)
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(kept, givenLabels), Annotations: labels.Merge(pod.Annotations, givenAnnotations)}}
}

func holds(all, some map[string]string) bool {
	return labels.ValidatedSetSelector(some).Matches(labels.Set(all))
}

func releasedScores(sc *v1alpha1.SchedulingContext) []int32 {
	if sc.Status.Traffic == nil {
		return nil
	}
	return sc.Status.Traffic.ReleasedScores
}

func (r *registrar) podsOf(ctx context.Context, sc client.Object) []reconcile.Request {
	pods, err := lookup.Pods(ctx, r.cache, sc.(*v1alpha1.SchedulingContext))
	if err != nil {
		log.FromContext(ctx).Error(err, "Dropped an event", "context", client.ObjectKeyFromObject(sc))
	}
	return r.outdated(ctx, pods)
}

func (r *registrar) podsNaming(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, named client.Object) (requests []reconcile.Request) {
		for _, sc := range lookup.Requests(ctx, r.cache, index, client.ObjectKeyFromObject(named)) {
			requests = append(requests, r.podsOf(ctx, &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: sc.Namespace, Name: sc.Name}})...)
		}
		return requests
	})
}

// outdated keeps out of the queue the pods that have their stamps, as nearly all do from their Binding.
func (r *registrar) outdated(ctx context.Context, pods []corev1.Pod) (requests []reconcile.Request) {
	for i := range pods {
		if r.isOutdated(ctx, &pods[i]) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&pods[i])})
		}
	}
	return requests
}

func (r *registrar) enqueueAll(ctx context.Context) error {
	var contexts v1alpha1.SchedulingContextList
	err := r.cache.List(ctx, &contexts, client.UnsafeDisableDeepCopy)
	for i := range contexts.Items {
		for _, request := range r.podsOf(ctx, &contexts.Items[i]) {
			r.queue.Add(request)
		}
	}
	return err
}

func (r *registrar) enqueue(ctx context.Context, pod client.Object, q queue) {
	if r.isOutdated(ctx, pod.(*corev1.Pod)) {
		q.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pod)})
	}
}

func (r *registrar) isOutdated(ctx context.Context, pod *corev1.Pod) bool {
	stamped, err := r.due(ctx, pod)
	return stamped != nil || err != nil
}
