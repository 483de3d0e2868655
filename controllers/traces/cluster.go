package traces

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/tracestore"
)

// cluster is a spans.Cluster. What it can't read from the cache, a span goes without.
type cluster struct {
	*tracestore.Store
	ctx      context.Context
	cache    client.Reader
	resolver *lookup.Resolver
}

func (c cluster) get(namespace, name string, into client.Object) bool {
	return c.cache.Get(c.ctx, client.ObjectKey{Namespace: namespace, Name: name}, into, client.UnsafeDisableDeepCopy) == nil
}

func (c cluster) Context(namespace, name string) *v1alpha1.SchedulingContext {
	if sc := new(v1alpha1.SchedulingContext); c.get(namespace, name, sc) {
		return sc
	}
	return nil
}

func (c cluster) ReplicaSet(namespace, name string) *appsv1.ReplicaSet {
	if set := new(appsv1.ReplicaSet); c.get(namespace, name, set) {
		return set
	}
	return nil
}

func (c cluster) NodeLabels(name string) map[string]string {
	var node corev1.Node
	c.get("", name, &node)
	return node.Labels
}

func (c cluster) Constraints(sc *v1alpha1.SchedulingContext) constraint.Set {
	if resolved, err := c.resolver.Resolve(c.ctx, sc); err == nil {
		return resolved.Constraints
	}
	return constraint.Set{}
}

func (c cluster) ReplicaSets(namespace string) []appsv1.ReplicaSet {
	var list appsv1.ReplicaSetList
	_ = c.cache.List(c.ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return list.Items
}

func (c cluster) Autoscalers(namespace string) []autoscalingv2.HorizontalPodAutoscaler {
	var list autoscalingv2.HorizontalPodAutoscalerList
	_ = c.cache.List(c.ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return list.Items
}
