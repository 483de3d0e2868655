package routing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/trim"
	"github.com/usc-scheduler/usc/internal/units"
)

// observePods lists the pods behind the Service, and returns a conflict if a plan can't address them all.
//
// A pod is ready only once its EndpointSlice says so, as that is what istiod reads, and unready as
// soon as either it or its slice does. So a weight is never early, and its withdrawal never late.
func (r *Reconciler) observePods(ctx context.Context, sc *v1alpha1.SchedulingContext, service *corev1.Service, seen *observation) (*mesh.Conflict, error) {
	endpoints, err := r.readyEndpoints(ctx, service)
	if err != nil {
		return nil, err
	}
	pods, err := lookup.Pods(ctx, r.Client, sc, client.DisableReadYourWritesConsistency)
	if err != nil {
		return nil, err
	}

	var conflict *mesh.Conflict
	last := podChange{releases: seen.releases}
	now := r.Clock.Now()
	nodes := nodeLabels{reader: r.Client, byName: map[string]map[string]string{}}
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	for i := range pods {
		pod := &pods[i]
		_, listed := endpoints[pod.Name]
		delete(endpoints, pod.Name)
		if !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if last.consider(pod, now); !podstate.Active(pod) {
			continue
		}
		described := seen.describe(pod, nodes.get(ctx, pod.Spec.NodeName))
		seen.ambient = seen.ambient || pod.Annotations[trim.AnnotationAmbient] == "enabled"
		described.Ready = listed && (podstate.Ready(pod) || service.Spec.PublishNotReadyAddresses)
		var announced time.Time
		if announced, described.DepartingUntil = podstate.Departure(pod, now); announced.After(seen.lastDeparture) {
			seen.lastDeparture = announced
		}
		seen.Pods = append(seen.Pods, described)
		if described.Ready && described.Revision == (plan.Label{}) && (seen.Releasing || len(seen.Splits) > 0) {
			conflict = &mesh.Conflict{Reason: "PodWithoutRevision", Hold: plan.NothingNew,
				Message: fmt.Sprintf("Pod %s would get no traffic during a release, as it has no revision label. Run it from a Deployment, StatefulSet or DaemonSet", pod.Name)}
		}
	}
	seen.podTrace = last.trace(ctx, r.Client)

	outsider, err := r.firstOutsider(ctx, sc, endpoints)
	if outsider == "" || err != nil {
		return conflict, err
	}
	for _, endpoint := range endpoints {
		described := seen.describe(&corev1.Pod{}, nodes.get(ctx, ptr.Deref(endpoint.NodeName, "")))
		described.Ready = true
		seen.Pods = append(seen.Pods, described)
	}
	return &mesh.Conflict{Reason: "EndpointsNotOptedIn", Hold: plan.NothingNew,
		Message: fmt.Sprintf("%d ready endpoints of Service %s, such as %s, haven't joined. Add the label `%s: %s` to their pod template",
			len(endpoints), service.Name, outsider, v1alpha1.LabelContext, sc.Name)}, nil
}

// readyEndpoints returns a Service's ready endpoints by their pod's name, or else their address.
func (r *Reconciler) readyEndpoints(ctx context.Context, service *corev1.Service) (map[string]discoveryv1.Endpoint, error) {
	var list discoveryv1.EndpointSliceList
	if err := r.Client.List(ctx, &list, client.InNamespace(service.Namespace), client.MatchingFields{lookup.ByService: service.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing endpoints: %w", err)
	}
	endpoints := map[string]discoveryv1.Endpoint{}
	for i := range list.Items {
		for _, endpoint := range list.Items[i].Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				endpoints[cmp.Or(ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}).Name, strings.Join(endpoint.Addresses, ","))] = endpoint
			}
		}
	}
	return endpoints, nil
}

// firstOutsider returns the first of the endpoints that really belongs to something else. Those
// before it are dropped: the slice and the cache merely disagree about them for a moment.
func (r *Reconciler) firstOutsider(ctx context.Context, sc *v1alpha1.SchedulingContext, endpoints map[string]discoveryv1.Endpoint) (string, error) {
	for _, name := range slices.Sorted(maps.Keys(endpoints)) {
		if endpoints[name].TargetRef == nil {
			return name, nil
		}
		pod := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
		err := r.Live.Get(ctx, client.ObjectKey{Namespace: sc.Namespace, Name: name}, pod)
		if client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("reading an endpoint's pod: %w", err)
		}
		if err == nil && pod.Labels[v1alpha1.LabelContext] != sc.Name {
			return name, nil
		}
		delete(endpoints, name)
	}
	return "", nil
}

func (o *observation) describe(pod *corev1.Pod, nodeLabels map[string]string) plan.Pod {
	described := plan.PodOf(pod, nodeLabels, o.scorer)
	if o.standIns { // Until USC has labelled it, it is in no unit's Service, and gets only calls that may go anywhere.
		described.Place = v1alpha1.Location{Region: pod.Labels[v1alpha1.LabelRegion], Zone: pod.Labels[v1alpha1.LabelZone]}
		o.unlabelled = o.unlabelled || o.scorer != nil && nodeLabels != nil && described.Place != units.Locate(nodeLabels)
	}
	return described
}

// nodeLabels reads each node once for one plan. A node that is gone has nil labels.
type nodeLabels struct {
	reader client.Reader
	byName map[string]map[string]string
}

func (n nodeLabels) get(ctx context.Context, name string) map[string]string {
	if _, known := n.byName[name]; !known {
		var node corev1.Node
		// The cache is synced, so it can only fail to find the node.
		_ = n.reader.Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
		n.byName[name] = node.Labels
	}
	return n.byName[name]
}
