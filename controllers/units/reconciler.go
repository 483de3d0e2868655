// Package units keeps each UnitMap's status: the assignment that every service's routes follow.
package units

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/status"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/units"
)

// +kubebuilder:rbac:groups=usc.io,resources=unitmaps/status,verbs=update

// Reconciler drains, fails over and fences UnitMaps.
type Reconciler struct {
	Client client.Client
	Events events.EventRecorder
	Clock  clock.PassiveClock
	// Delay is the longest that a route may take to reach every proxy.
	Delay time.Duration
}

// Setup adds the reconciler to the manager.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("units").
		For(&v1alpha1.UnitMap{}).
		Watches(&v1alpha1.SchedulingContext{}, handler.EnqueueRequestsFromMapFunc(followedMap)).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.automaticMaps), builder.WithPredicates(predicate.Funcs{UpdateFunc: nodeChanged})).
		Complete(reconcile.AsReconciler(r.Client, r))
}

// Reconcile takes a map one step towards its spec.
func (r *Reconciler) Reconcile(ctx context.Context, unitMap *v1alpha1.UnitMap) (ctrl.Result, error) {
	services, err := r.services(ctx, unitMap)
	if err != nil {
		return ctrl.Result{}, err
	}
	nodes, err := r.nodes(ctx, unitMap)
	if err != nil {
		return ctrl.Result{}, err
	}
	step := units.Advance(unitMap, units.Facts{Nodes: nodes, Services: services, Delay: r.Delay}, r.Clock.Now())

	before := unitMap.Status
	step.Ready.Type, step.Ready.ObservedGeneration = v1alpha1.ConditionReady, unitMap.Generation
	unitMap.Status = step.Status
	unitMap.Status.ObservedGeneration, unitMap.Status.Conditions = unitMap.Generation, slices.Clone(before.Conditions)
	meta.SetStatusCondition(&unitMap.Status.Conditions, step.Ready)
	if equality.Semantic.DeepEqual(before, unitMap.Status) {
		return ctrl.Result{RequeueAfter: step.RecheckIn}, nil
	}
	// After a conflict, the change that caused it brings the map back.
	if err := r.Client.Status().Update(ctx, unitMap); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, fmt.Errorf("writing status: %w", err)
	}

	trace := tracing.OfGeneration(unitMap)
	if routing := unitMap.Status.Routing; routing != nil {
		trace = tracing.Parse(routing.Traceparent)
	}
	status.RecordChange(r.Events, unitMap, before.Conditions, step.Ready, trace)
	ctrl.LoggerFrom(ctx).Info(step.Ready.Message, "trace-id", trace.ID())
	return ctrl.Result{RequeueAfter: step.RecheckIn}, nil
}

// services returns the contexts whose routes follow the map.
func (r *Reconciler) services(ctx context.Context, unitMap *v1alpha1.UnitMap) ([]units.Service, error) {
	contexts, err := lookup.Contexts(ctx, r.Client, lookup.ByUnitMap, client.ObjectKeyFromObject(unitMap))
	var services []units.Service
	for i := range contexts {
		if traffic := contexts[i].Status.Traffic; traffic != nil && traffic.UnitRevision != 0 {
			services = append(services, units.Service{Context: client.ObjectKeyFromObject(&contexts[i]).String(), Revision: traffic.UnitRevision, Units: traffic.Units})
		}
	}
	slices.SortFunc(services, func(a, b units.Service) int { return strings.Compare(a.Context, b.Context) })
	return services, err
}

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

func followedMap(_ context.Context, object client.Object) []reconcile.Request {
	if sc, ok := object.(*v1alpha1.SchedulingContext); ok && sc.UnitMapName() != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: sc.UnitMapName()}}}
	}
	return nil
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
