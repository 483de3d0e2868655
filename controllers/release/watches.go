package release

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/trim"
)

const (
	workers = 16
	// A failing write must not put off a deadline or the end of a drain for long.
	maxBackoff = 5 * time.Second
	// Nor may a request that hangs.
	reconcileTimeout = 15 * time.Second
)

// Setup adds the controller to a manager.
func (r *Reconciler) Setup(ctx context.Context, mgr ctrl.Manager) error {
	// Started now, so that no release waits for this cache to fill.
	_, autoscalersErr := mgr.GetCache().GetInformer(ctx, &autoscalingv2.HorizontalPodAutoscaler{})
	joined := lookup.EnqueueJoined()
	return errors.Join(
		autoscalersErr,
		lookup.Index(ctx, mgr.GetFieldIndexer(), &appsv1.Deployment{}, lookup.ByContext, rollout.ContextOf),
		ctrl.NewControllerManagedBy(mgr).Named("release").
			WithOptions(controller.Options{
				ReconciliationTimeout:   reconcileTimeout,
				MaxConcurrentReconciles: workers,
				RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](10*time.Millisecond, maxBackoff),
			}).
			For(&v1alpha1.SchedulingContext{}).
			Watches(&v1alpha1.GrayRelease{}, joined).
			Watches(&v1alpha1.GrayRelease{}, handler.Funcs{DeleteFunc: r.forget}).
			WatchesRawSource(lookup.SinceStart(mgr.GetCache(), &corev1.Pod{}, joined, releasing(ctx, mgr.GetCache()))).
			Watches(&appsv1.ReplicaSet{}, joined).
			Watches(&appsv1.Deployment{}, handler.EnqueueRequestsFromMapFunc(contextOf)).
			Watches(&v1alpha1.UnitMap{}, lookup.EnqueueNaming(mgr.GetCache(), lookup.ByUnitMap), builder.WithPredicates(lookup.UnitsChanged)).
			Watches(&v1alpha1.ComputeProfile{}, lookup.EnqueueNaming(mgr.GetCache(), lookup.ByProfile)).
			WatchesRawSource(r.Guard.Source(joined)).
			Complete(r),
	)
}

// releasing passes the pods of contexts with a release under way. Without one, no pod is read.
func releasing(ctx context.Context, cache client.Reader) predicate.Predicate {
	return lookup.OfContexts(func(key client.ObjectKey) bool {
		var releases v1alpha1.GrayReleaseList
		err := cache.List(ctx, &releases, client.InNamespace(key.Namespace), client.MatchingFields{lookup.ByContext: key.Name}, client.UnsafeDisableDeepCopy)
		return err != nil || slices.ContainsFunc(releases.Items, underWay)
	})
}

func underWay(release v1alpha1.GrayRelease) bool { return release.Status.Stage != v1alpha1.StageDone }

func contextOf(_ context.Context, object client.Object) []ctrl.Request {
	if deployment, ok := object.(*appsv1.Deployment); ok && rollout.ContextOf(deployment) != "" {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: deployment.Namespace, Name: rollout.ContextOf(deployment)}}}
	}
	return nil
}

// TrimDeployment is a cache transform that keeps little of the Deployments that haven't opted in.
// A label selector can't leave them out, as they opt in on their pod template.
var TrimDeployment toolscache.TransformFunc = func(object any) (any, error) { //nolint:forbidigo // client-go's signature
	deployment, ok := object.(*appsv1.Deployment)
	if !ok {
		return object, nil
	}
	if rollout.ContextOf(deployment) == "" {
		deployment.Annotations, deployment.Spec, deployment.Status = nil, appsv1.DeploymentSpec{}, appsv1.DeploymentStatus{}
	}
	return trim.Object(deployment)
}

// forget ends the watch on a release whose finalizer was removed by force.
func (r *Reconciler) forget(_ context.Context, deleted event.DeleteEvent, _ workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	r.Guard.Forget(client.ObjectKeyFromObject(deleted.Object))
}
