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
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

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
}

func (r *registrar) setup(mgr ctrl.Manager) error {
	bound := predicate.NewPredicateFuncs(func(object client.Object) bool { return object.(*corev1.Pod).Spec.NodeName != "" })
	scoresReleased := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !slices.Equal(releasedScores(e.ObjectOld.(*v1alpha1.SchedulingContext)), releasedScores(e.ObjectNew.(*v1alpha1.SchedulingContext)))
	}}
	return ctrl.NewControllerManagedBy(mgr).Named("registration").
		WithOptions(controller.Options{MaxConcurrentReconciles: registrars}).
		For(&corev1.Pod{}, builder.WithPredicates(bound)).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, node client.Object) []reconcile.Request {
			return requestsFor(lookup.PodsOn(ctx, r.cache, node))
		}), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&v1alpha1.SchedulingContext{}, handler.EnqueueRequestsFromMapFunc(r.podsOf),
			builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, scoresReleased))).
		Watches(&v1alpha1.ComputeProfile{}, r.podsNaming(lookup.ByProfile)).
		Watches(&v1alpha1.UnitMap{}, r.podsNaming(lookup.ByUnitMap), builder.WithPredicates(unitsChanged)).
		Complete(reconcile.AsReconciler(r.client, r))
}

// Reconcile registers one pod, in one write.
func (r *registrar) Reconcile(ctx context.Context, pod *corev1.Pod) (ctrl.Result, error) {
	if pod.Spec.NodeName == "" || !podstate.Active(pod) {
		return ctrl.Result{}, nil
	}
	sc, scErr := lookup.Optional[v1alpha1.SchedulingContext](ctx, r.cache, contextOf(pod))
	node, found, nodeErr := nodeLabels(ctx, r.cache, pod.Spec.NodeName)
	if sc == nil || !found {
		return ctrl.Result{}, errors.Join(scErr, nodeErr)
	}
	resolved, err := r.resolver.Resolve(ctx, sc)
	if gap := new(resolve.Error); errors.As(err, &gap) {
		return ctrl.Result{}, nil // The pod keeps what it has until the context is whole again.
	} else if err != nil {
		return ctrl.Result{}, err
	}

	stamped := r.stamp(pod, node, sc, resolved)
	if maps.Equal(pod.Labels, stamped.Labels) && maps.Equal(pod.Annotations, stamped.Annotations) {
		return ctrl.Result{}, nil
	}
	if err := patchMetadata(ctx, r.client, pod, stamped); err != nil {
		return ctrl.Result{}, err
	}
	log.FromContext(ctx).Info("Registered a pod", "trace-id", tracing.Of(stamped).ID(), "context", sc.Name,
		"node-id", stamped.Annotations[v1alpha1.AnnotationNodeID],
		"score", stamped.Labels[v1alpha1.LabelCapacityScore], "unit", stamped.Labels[v1alpha1.LabelUnit])
	return ctrl.Result{}, nil
}

// stamp returns the labels and annotations that a pod should have.
func (r *registrar) stamp(pod *corev1.Pod, node map[string]string, sc *v1alpha1.SchedulingContext, resolved *resolve.Resolved) *corev1.Pod {
	givenLabels, givenAnnotations := podspec.Registration(pod, pod.Spec.NodeName, node, resolved, r.resolver.Aliases)
	// Taking a pod out of a subset that a route still names could empty it.
	old, err := capacity.ParseScore(pod.Labels[v1alpha1.LabelCapacityScore])
	if err == nil && sc.Spec.Traffic != nil && !slices.Contains(releasedScores(sc), old) {
		delete(givenLabels, v1alpha1.LabelCapacityScore)
	}
	kept := maps.Clone(pod.Labels)
	delete(kept, v1alpha1.LabelUnit)
	// Without a map the place stays, as proxies may still route by it.
	if resolved.Units != nil {
		delete(kept, v1alpha1.LabelRegion)
		delete(kept, v1alpha1.LabelZone)
	}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(kept, givenLabels), Annotations: labels.Merge(pod.Annotations, givenAnnotations)}}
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
	return requestsFor(pods)
}

func (r *registrar) podsNaming(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, named client.Object) (requests []reconcile.Request) {
		for _, sc := range lookup.Requests(ctx, r.cache, index, client.ObjectKeyFromObject(named)) {
			requests = append(requests, r.podsOf(ctx, &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: sc.Namespace, Name: sc.Name}})...)
		}
		return requests
	})
}

func requestsFor(pods []corev1.Pod) []reconcile.Request {
	requests := make([]reconcile.Request, len(pods))
	for i := range pods {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&pods[i])
	}
	return requests
}
