package units

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

func (r *Reconciler) nodes(ctx context.Context, unitMap *v1alpha1.UnitMap) (map[string]units.Nodes, error) {
	if unitMap.Spec.Failover != v1alpha1.FailoverAutomatic {
		return nil, nil
	}
	var nodes corev1.NodeList
	if err := r.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	counts := map[string]units.Nodes{}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		for _, unit := range unitMap.Spec.Units {
			if units.Covers(unit.Location, units.Locate(node.Labels)) {
				counts[unit.Name] = counts[unit.Name].With(nodeState(node))
			}
		}
	}
	return counts, nil
}

// nodeState tells a node that has failed from one that is joining or being taken away, which a cluster autoscaler can make many of.
func nodeState(node *corev1.Node) units.NodeState {
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.Status == corev1.ConditionTrue {
			return units.NodeReady
		}
		neverReady := condition.Status == corev1.ConditionFalse && condition.Reason == "KubeletNotReady" &&
			condition.LastTransitionTime.Sub(node.CreationTimestamp.Time) < time.Minute
		if !neverReady && !node.Spec.Unschedulable && node.DeletionTimestamp == nil {
			return units.NodeFailed
		}
	}
	return units.NodeInTransit
}

func nodeChanged(e event.UpdateEvent) bool {
	old, okOld := e.ObjectOld.(*corev1.Node)
	node, okNew := e.ObjectNew.(*corev1.Node)
	return !okOld || !okNew || nodeState(old) != nodeState(node) || !maps.Equal(old.Labels, node.Labels)
}

func (r *Reconciler) automaticMaps(ctx context.Context, node client.Object) []reconcile.Request {
	var unitMaps v1alpha1.UnitMapList
	if err := r.Client.List(ctx, &unitMaps, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Dropped an event", "node", node.GetName())
	}
	var requests []reconcile.Request
	for i := range unitMaps.Items {
		if unitMap := &unitMaps.Items[i]; unitMap.Spec.Failover == v1alpha1.FailoverAutomatic {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(unitMap)})
		}
	}
	return requests
}
