// Package units keeps each UnitMap's status: the assignment that every service's routes follow.
package units

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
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
// +kubebuilder:rbac:groups=usc.io,resources=unitmaps,verbs=patch

const finalizer = "usc.io/in-use"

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
		Watches(&v1alpha1.SchedulingContext{}, followers).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.automaticMaps), builder.WithPredicates(predicate.Funcs{UpdateFunc: nodeChanged})).
		Complete(reconcile.AsReconciler(r.Client, r))
}

// Reconcile takes a map one step towards its spec.
func (r *Reconciler) Reconcile(ctx context.Context, unitMap *v1alpha1.UnitMap) (ctrl.Result, error) {
	contexts, err := lookup.Contexts(ctx, r.Client, lookup.ByUnitMap, client.ObjectKeyFromObject(unitMap))
	if err != nil {
		return ctrl.Result{}, err
	}
	slices.SortFunc(contexts, func(a, b v1alpha1.SchedulingContext) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	if err := r.protect(ctx, unitMap, len(contexts) > 0); err != nil || unitMap.DeletionTimestamp != nil && len(contexts) == 0 {
		return ctrl.Result{}, ignoreRace(err)
	}
	nodes, err := r.nodes(ctx, unitMap)
	if err != nil {
		return ctrl.Result{}, err
	}
	services, outside := following(contexts)
	step := units.Advance(unitMap, units.Facts{Nodes: nodes, Services: services, Outside: outside, Delay: r.Delay}, r.Clock.Now())

	if unitMap.DeletionTimestamp != nil {
		step.Ready = status.False("", "InUse", fmt.Sprintf("The map stays in force until no context names it. %d do, such as %s/%s", len(contexts), contexts[0].Namespace, contexts[0].Name))
	}

	before := unitMap.Status
	step.Ready.Type = v1alpha1.ConditionReady
	unitMap.Status = step.Status
	unitMap.Status.ObservedGeneration, unitMap.Status.Conditions = unitMap.Generation, slices.Clone(before.Conditions)
	status.SetReady(&unitMap.Status.Conditions, unitMap.Generation, step.Ready, status.StalledBy(step.Ready))
	if equality.Semantic.DeepEqual(before, unitMap.Status) {
		return ctrl.Result{RequeueAfter: step.RecheckIn}, nil
	}
	if err := r.Client.Status().Update(ctx, unitMap); err != nil {
		return ctrl.Result{}, ignoreRace(fmt.Errorf("writing status: %w", err))
	}

	trace := tracing.OfGeneration(unitMap)
	if routing := unitMap.Status.Routing; routing != nil {
		trace = tracing.Parse(routing.Traceparent)
	}
	status.RecordChange(r.Events, unitMap, before.Conditions, step.Ready, trace)
	ctrl.LoggerFrom(ctx).Info(step.Ready.Message, "trace-id", trace.ID())
	return ctrl.Result{RequeueAfter: step.RecheckIn}, nil
}

// protect keeps a map from being deleted while contexts name it, which would scatter their users.
func (r *Reconciler) protect(ctx context.Context, unitMap *v1alpha1.UnitMap, inUse bool) error {
	patch := client.MergeFromWithOptions(unitMap.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if inUse && unitMap.DeletionTimestamp == nil && controllerutil.AddFinalizer(unitMap, finalizer) || !inUse && controllerutil.RemoveFinalizer(unitMap, finalizer) {
		return r.Client.Patch(ctx, unitMap, patch)
	}
	return nil
}

// ignoreRace drops an error whose cause, a change to the map, brings the map back by itself.
func ignoreRace(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// following returns the contexts whose routes follow the map, and names those whose routes don't.
func following(contexts []v1alpha1.SchedulingContext) (services []units.Service, outside []string) {
	for i := range contexts {
		name, traffic := client.ObjectKeyFromObject(&contexts[i]).String(), contexts[i].Status.Traffic
		if traffic != nil && traffic.UnitRevision != 0 {
			services = append(services, units.Service{Context: name, Revision: traffic.UnitRevision, Units: traffic.Units})
		} else if traffic != nil {
			outside = append(outside, name)
		}
	}
	return services, outside
}
