package routing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	// maxWeights is how much of a plan its status shows.
	maxWeights = 400
	// A candidate follows its Deployment's size. Its pods' changes count as this much older, so that a
	// write for both sides belongs to the scale-out.
	candidateLag = 2 * time.Second
)

// podChange is the latest change among a service's pods.
type podChange struct {
	releases []v1alpha1.GrayRelease

	pod     *corev1.Pod
	at      time.Time
	leaving bool
}

func (c *podChange) consider(pod *corev1.Pod, now time.Time) {
	left, _ := podstate.Departure(pod, now)
	if pod.DeletionTimestamp != nil {
		left = pod.DeletionTimestamp.Add(time.Duration(1-ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	}
	// Timestamps have only seconds. Within one, the newer pod counts as later, and one that leaves as last.
	at := cmp.Or(left, podstate.Condition(pod, corev1.PodReady).LastTransitionTime.Add(time.Duration(pod.CreationTimestamp.Unix()%int64(time.Second))))
	if !at.After(c.at) {
		return
	}
	for i := range c.releases {
		if release := &c.releases[i]; release.Status.Split != nil && release.Annotations[v1alpha1.AnnotationTraceparent] == pod.Annotations[v1alpha1.AnnotationTraceparent] {
			at = at.Add(-candidateLag)
		}
	}
	if at.After(c.at) {
		c.pod, c.at, c.leaving = pod, at, !left.IsZero()
	}
}

// trace returns the trace of the change. A pod leaves because of its ReplicaSet's latest size, not the one that made it.
func (c *podChange) trace(ctx context.Context, reader client.Reader) tracing.Parent {
	if c.pod == nil {
		return ""
	}
	if owner := metav1.GetControllerOfNoCopy(c.pod); c.leaving && owner != nil && owner.Kind == "ReplicaSet" {
		// Without it, the pod's own trace will do.
		if set, _ := lookup.Optional[appsv1.ReplicaSet](ctx, reader, client.ObjectKey{Namespace: c.pod.Namespace, Name: owner.Name}); set != nil {
			return tracing.OfReplicaSet(set)
		}
	}
	return tracing.Of(c.pod)
}

// moved reports whether a release is the cause of a change in its split. While it only holds a step,
// its share follows the pods.
func moved(release *v1alpha1.GrayRelease, before, after plan.Memory) bool {
	was, is := before.Split(string(release.UID)), after.Split(string(release.UID))
	if split := release.Status.Split; split != nil && split.Mode == v1alpha1.SplitOpen {
		was.Permille = is.Permille
	}
	return !was.Equal(is)
}

// began returns when work on a context's next write began: now, unless the pacer has put it off.
func (r *Reconciler) began(sc *v1alpha1.SchedulingContext) time.Time {
	if since, ok := r.putOff.LoadAndDelete(sc.UID); ok {
		return since.(time.Time)
	}
	return r.Clock.Now()
}

func describeWrite(written *plan.Plan, began, now time.Time) *v1alpha1.RouteWrite {
	var routes []string
	for _, route := range written.Routes {
		var weights []string
		for _, to := range route.Destinations {
			weights = append(weights, fmt.Sprintf("%s=%d", cmp.Or(to.Subset, "all"), to.Weight))
		}
		routes = append(routes, route.Name+": "+cmp.Or(strings.Join(weights, " "), "refused"))
	}
	slices.Reverse(routes) // The last takes all other calls, so it is the one to keep.
	return &v1alpha1.RouteWrite{Began: metav1.NewMicroTime(began), Ended: metav1.NewMicroTime(now), Weights: tracing.Shorten(strings.Join(routes, "; "), maxWeights)}
}

// withLastWrite returns next with the stamp of the write behind it, if any. The stamp alone never makes a status worth writing.
func withLastWrite(old *v1alpha1.TrafficStatus, next v1alpha1.TrafficStatus, wrote *v1alpha1.RouteWrite) *v1alpha1.TrafficStatus {
	if old != nil && old.Traceparent == next.Traceparent {
		next.LastWrite = old.LastWrite
	}
	if wrote != nil && !equality.Semantic.DeepEqual(old, &next) {
		next.LastWrite = wrote
	}
	return &next
}
