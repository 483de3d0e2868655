package admission

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/podstate"
)

const (
	// routesPatience bounds the wait for the route write, within the webhook's timeout and the life of a notice.
	routesPatience = 3 * time.Second
	// pushHold covers istiod's push of that write.
	pushHold = 600 * time.Millisecond
)

// departures holds the deletion of a subset's last pod until the routes have left the subset. A push
// that carries both changes empties the subset first, and the calls in between would fail.
type departures struct {
	// client reads its own writes.
	client client.Client
}

func registerDepartures(mgr ctrl.Manager, config Config) {
	for _, name := range []string{"hold.deletions.usc.io", "hold.evictions.usc.io"} {
		config.Paths.serve(mgr.GetWebhookServer(), name, &admission.Webhook{Handler: departures{config.Client}})
	}
}

// Handle never refuses a deletion or an eviction.
func (d departures) Handle(ctx context.Context, request admission.Request) admission.Response {
	pod, options, err := d.read(ctx, request)
	// The notice is a write, which would fail a deletion that insists on the pod's version.
	insists := options.Preconditions != nil && options.Preconditions.ResourceVersion != nil
	if err == nil && !*request.DryRun && len(options.DryRun) == 0 && !insists && podstate.Ready(pod) {
		err = d.hold(ctx, pod)
	}
	if client.IgnoreNotFound(err) != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Let a pod go without notice")
	}
	return admission.Allowed("")
}

func (d departures) read(ctx context.Context, request admission.Request) (*corev1.Pod, *metav1.DeleteOptions, error) {
	pod, options := &corev1.Pod{}, &metav1.DeleteOptions{}
	if request.Operation == admissionv1.Delete {
		return pod, options, errors.Join(json.Unmarshal(request.OldObject.Raw, pod), json.Unmarshal(request.Options.Raw, options))
	}
	// The cache has only the pods that opted in.
	if err := json.Unmarshal(request.Object.Raw, &policyv1.Eviction{DeleteOptions: options}); err != nil {
		return pod, options, err
	}
	return pod, options, d.client.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Name}, pod)
}

func (d departures) hold(ctx context.Context, pod *corev1.Pod) error {
	sc, err := lookup.Optional[v1alpha1.SchedulingContext](ctx, d.client, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.LabelContext]})
	if sc == nil || sc.Status.Traffic == nil || !sc.Status.Traffic.UsesSubsets {
		return err
	}

	// Every pod gives notice before it looks, so of several that go at once, the last sees that it is.
	announced, _ := podstate.Departure(pod, time.Now())
	if announced.IsZero() {
		announced = time.Now()
		patch := client.MergeFrom(pod.DeepCopy())
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationDeparting, announced.UTC().Format(time.RFC3339Nano))
		if err := d.client.Patch(ctx, pod, patch); err != nil {
			return err
		}
	}
	others, err := lookup.Pods(ctx, d.client, sc)
	if err != nil || slices.ContainsFunc(others, func(other corev1.Pod) bool { return staysInPlaceOf(&other, pod) }) {
		return err
	}
	patience, cancel := context.WithDeadline(ctx, announced.Add(routesPatience))
	defer cancel()
	err = wait.PollUntilContextCancel(patience, 10*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := d.client.Get(ctx, client.ObjectKeyFromObject(sc), sc)
		return sc.Status.Traffic == nil || !sc.Status.Traffic.LastDeparture.Time.Before(announced.Truncate(time.Microsecond)), err
	})
	// The API server asks again after the notice has changed the pod, so this counts from what is stored.
	written := announced
	if traffic := sc.Status.Traffic; traffic != nil && traffic.LastWrite != nil && traffic.LastWrite.Ended.After(announced) {
		written = traffic.LastWrite.Ended.Time
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(written.Add(pushHold))):
	}
	return err
}

// staysInPlaceOf reports whether other keeps every subset that pod is in from becoming empty.
func staysInPlaceOf(other, pod *corev1.Pod) bool {
	for _, key := range []string{v1alpha1.LabelCapacityScore, v1alpha1.LabelUnit, appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey} {
		if other.Labels[key] != pod.Labels[key] {
			return false
		}
	}
	announced, _ := podstate.Departure(other, time.Now())
	return other.UID != pod.UID && podstate.Ready(other) && announced.IsZero()
}
