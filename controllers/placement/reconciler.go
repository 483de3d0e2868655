package placement

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mismatch"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/revision"
	"github.com/usc-scheduler/usc/internal/status"
)

// +kubebuilder:rbac:groups=apps,resources=replicasets,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get

// reconciler acts on a context's pods as a whole.
type reconciler struct {
	client client.Client
	cache  client.Reader
	// workloads holds trimmed StatefulSets, DaemonSets and Jobs.
	workloads cache.Cache
	resolver  *lookup.Resolver
	status    status.Writer
	// placing holds the keys of contexts with many pods that have had no answer from the scheduler.
	placing *utilcache.Expiring
}

// facts is what the cache holds about a context. Its objects are the cache's own.
type facts struct {
	sc *v1alpha1.SchedulingContext
	// Either resolved or gap is set.
	resolved *resolve.Resolved
	gap      *resolve.Error

	// placed and waiting are the active pods, by name.
	placed, waiting []*corev1.Pod
	nodeLabels      map[string]map[string]string
	replicaSets     []appsv1.ReplicaSet
	namer           revision.Namer
	live            []v1alpha1.LiveRevision

	refusals []mismatch.Refusal
	// heldBack is the template that a refused release keeps from running, if any.
	heldBack *mismatch.Refusal
	// nodes holds every node, but only while a pod is unschedulable.
	nodes []corev1.Node
}

// Reconcile reports on a context's pods and brings them in step with it.
func (r *reconciler) Reconcile(ctx context.Context, sc *v1alpha1.SchedulingContext) (ctrl.Result, error) {
	facts, err := r.read(ctx, sc)
	if err != nil {
		return ctrl.Result{}, err
	}
	if len(facts.waiting)-len(facts.stuck()) >= burst {
		r.placing.Set(client.ObjectKeyFromObject(sc), nil, patience)
	} else {
		r.placing.Delete(client.ObjectKeyFromObject(sc))
	}
	report, recheckIn := facts.report(time.Now())
	err = r.status.Write(ctx, sc, report)
	if facts.resolved != nil {
		err = errors.Join(err, r.renewWaiting(ctx, facts), r.retryRefused(ctx, facts), r.orderScaleIn(ctx, facts))
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: recheckIn}, nil
}

func (r *reconciler) read(ctx context.Context, sc *v1alpha1.SchedulingContext) (*facts, error) {
	f := &facts{sc: sc, nodeLabels: map[string]map[string]string{}}
	var err error
	if f.resolved, err = r.resolver.Resolve(ctx, sc); err != nil && !errors.As(err, &f.gap) {
		return nil, err
	}
	if f.replicaSets, err = lookup.ReplicaSets(ctx, r.client, sc); err != nil {
		return nil, err
	}
	pods, err := lookup.Pods(ctx, r.client, sc)
	if err != nil {
		return nil, err
	}
	for i := range pods {
		switch pod := &pods[i]; {
		case !podstate.Active(pod):
		case pod.Spec.NodeName == "":
			f.waiting = append(f.waiting, pod)
		default:
			labels, found, err := nodeLabels(ctx, r.cache, pod.Spec.NodeName)
			if err != nil {
				return nil, err
			}
			if f.placed = append(f.placed, pod); found {
				f.nodeLabels[pod.Spec.NodeName] = labels
			}
		}
	}
	// The cache has no order, and a message must not change unless the pods do.
	byName := func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(f.placed, byName)
	slices.SortFunc(f.waiting, byName)
	slices.SortFunc(f.replicaSets, func(a, b appsv1.ReplicaSet) int { return strings.Compare(a.Name, b.Name) })
	f.namer = revision.NewNamer(f.replicaSets)
	if f.live, err = r.liveRevisions(ctx, f, pods); err != nil || f.gap != nil {
		return f, err
	}
	return f, errors.Join(r.readRefusals(ctx, f), r.readHeldBack(ctx, f), r.readNodes(ctx, f))
}

func (r *reconciler) readNodes(ctx context.Context, f *facts) error {
	if len(f.resolved.Constraints.Required) == 0 || len(f.stuck()) == 0 {
		return nil
	}
	var nodes corev1.NodeList
	err := r.cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	f.nodes = nodes.Items
	return err
}

func (r *reconciler) liveRevisions(ctx context.Context, f *facts, pods []corev1.Pod) (live []v1alpha1.LiveRevision, err error) {
	if f.sc.Status.Placement != nil {
		live = f.sc.Status.Placement.LiveRevisions
	}
	live = f.namer.Remember(pods, live, func(old v1alpha1.LiveRevision) bool {
		name, isStatefulSet := strings.CutPrefix(old.Workload, "StatefulSet/")
		if !isStatefulSet {
			return f.namer.Wanted(old)
		}
		set, readErr := lookup.Optional[appsv1.StatefulSet](ctx, r.status.Live, client.ObjectKey{Namespace: f.sc.Namespace, Name: name})
		err = errors.Join(err, readErr)
		return set != nil && (old.ID == revision.Hashed(set.UID, set.Status.CurrentRevision) || old.ID == revision.Hashed(set.UID, set.Status.UpdateRevision))
	})
	return live, err
}
