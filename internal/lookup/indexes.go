package lookup

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=pods;nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups=usc.io,resources=grayreleases,verbs=get;list;watch

// The cache's field indexes.
const (
	// ByContext finds pods, ReplicaSets, Deployments and GrayReleases by their context's name, within a namespace.
	ByContext = "context"
	// ByNode finds pods by their node's name, across all namespaces.
	ByNode = "node"
	// ByProfile, ByUnitMap, ByService and ByDeployment find contexts by what they name.
	ByProfile    = "profile"
	ByUnitMap    = "unitMap"
	ByService    = "service"
	ByDeployment = "deployment"
)

// AddIndexes registers the indexes.
func AddIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	type sc = v1alpha1.SchedulingContext
	return errors.Join(
		Index(ctx, indexer, &corev1.Pod{}, ByContext, func(pod *corev1.Pod) string { return pod.Labels[v1alpha1.LabelContext] }),
		Index(ctx, indexer, &corev1.Pod{}, ByNode, func(pod *corev1.Pod) string { return pod.Spec.NodeName }),
		Index(ctx, indexer, &appsv1.ReplicaSet{}, ByContext, func(set *appsv1.ReplicaSet) string { return set.Spec.Template.Labels[v1alpha1.LabelContext] }),
		Index(ctx, indexer, &v1alpha1.GrayRelease{}, ByContext, func(r *v1alpha1.GrayRelease) string { return r.Spec.Context }),
		Index(ctx, indexer, &sc{}, ByProfile, func(sc *sc) string { return sc.Spec.ComputeProfile }),
		Index(ctx, indexer, &sc{}, ByUnitMap, (*sc).UnitMapName),
		Index(ctx, indexer, &sc{}, ByService, (*sc).ServiceName),
		Index(ctx, indexer, &sc{}, ByDeployment, (*sc).DeploymentName),
	)
}

// Index indexes a kind by one value, leaving out objects where it is empty.
func Index[T client.Object](ctx context.Context, indexer client.FieldIndexer, kind T, name string, value func(T) string) error {
	return indexer.IndexField(ctx, kind, name, func(object client.Object) []string {
		if typed, ok := object.(T); ok && value(typed) != "" {
			return []string{value(typed)}
		}
		return nil
	})
}

// Pods returns a context's pods. They are the cache's own: copy one before changing it.
func Pods(ctx context.Context, reader client.Reader, sc *v1alpha1.SchedulingContext, options ...client.ListOption) ([]corev1.Pod, error) {
	var pods corev1.PodList
	options = append(options, client.InNamespace(sc.Namespace), client.MatchingFields{ByContext: sc.Name}, client.UnsafeDisableDeepCopy)
	if err := reader.List(ctx, &pods, options...); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return pods.Items, nil
}

// ReplicaSets returns a context's ReplicaSets. They are the cache's own: copy one before changing it.
func ReplicaSets(ctx context.Context, reader client.Reader, sc *v1alpha1.SchedulingContext) ([]appsv1.ReplicaSet, error) {
	var sets appsv1.ReplicaSetList
	if err := reader.List(ctx, &sets, client.InNamespace(sc.Namespace), client.MatchingFields{ByContext: sc.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing ReplicaSets: %w", err)
	}
	return sets.Items, nil
}

// Releases returns a context's GrayReleases. They are the cache's own: copy one before changing it.
func Releases(ctx context.Context, reader client.Reader, sc *v1alpha1.SchedulingContext) ([]v1alpha1.GrayRelease, error) {
	var releases v1alpha1.GrayReleaseList
	if err := reader.List(ctx, &releases, client.InNamespace(sc.Namespace), client.MatchingFields{ByContext: sc.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing releases: %w", err)
	}
	return releases.Items, nil
}

// Contexts returns the contexts that name an object, by one of the indexes. The key of a
// cluster-scoped object has no namespace. They are the cache's own: copy one before changing it.
func Contexts(ctx context.Context, reader client.Reader, index string, named client.ObjectKey) ([]v1alpha1.SchedulingContext, error) {
	var contexts v1alpha1.SchedulingContextList
	// No caller needs its own write of another context, and waiting for all of those would delay urgent routes.
	if err := reader.List(ctx, &contexts, client.InNamespace(named.Namespace), client.MatchingFields{index: named.Name},
		client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency); err != nil {
		return nil, fmt.Errorf("listing contexts by %s: %w", index, err)
	}
	return contexts.Items, nil
}

// Requests is Contexts for event handlers.
func Requests(ctx context.Context, reader client.Reader, index string, named client.ObjectKey) []reconcile.Request {
	contexts, err := Contexts(ctx, reader, index, named)
	if err != nil {
		log.FromContext(ctx).Error(err, "Dropped an event", "object", named)
	}
	requests := make([]reconcile.Request, len(contexts))
	for i := range contexts {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&contexts[i])
	}
	return requests
}

// EnqueueNaming wakes the contexts that name a changed object.
func EnqueueNaming(reader client.Reader, index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return Requests(ctx, reader, index, client.ObjectKeyFromObject(object))
	})
}

// EnqueueJoined wakes the context that a changed pod, ReplicaSet or GrayRelease belongs to.
func EnqueueJoined() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		name := object.GetLabels()[v1alpha1.LabelContext]
		if release, ok := object.(*v1alpha1.GrayRelease); ok {
			name = release.Spec.Context
		}
		if set, ok := object.(*appsv1.ReplicaSet); ok {
			name = set.Spec.Template.Labels[v1alpha1.LabelContext]
		}
		if name == "" {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
	})
}

// PodsOn returns the cache's own pods of a node, for event handlers.
func PodsOn(ctx context.Context, reader client.Reader, node client.Object) []corev1.Pod {
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.MatchingFields{ByNode: node.GetName()}, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Dropped an event", "node", node.GetName())
	}
	return pods.Items
}

// EnqueueHosted wakes the contexts that have pods on a changed node.
func EnqueueHosted(reader client.Reader) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, node client.Object) (requests []reconcile.Request) {
		for _, pod := range PodsOn(ctx, reader, node) {
			requests = append(requests, reconcile.Request{NamespacedName: ContextOf(&pod)})
		}
		return requests
	})
}
