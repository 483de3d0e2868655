package admission

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/capacity"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// markAdmitted is in a new pod's status, which the API server resets before it stores the pod. The chart tests for it.
const markAdmitted = "AdmittedByUSC"

// podAdmission prepares the pods that join a context.
type podAdmission struct {
	cached, live  view
	schedulerName string
	refusals      *refusalLog
}

// view is the cluster as the cache or the API server has it.
type view struct {
	client.Reader
	resolver *lookup.Resolver
}

// joined is the context that a pod joins.
type joined struct {
	sc       *v1alpha1.SchedulingContext
	resolved *resolve.Resolved
	// gap says why resolved holds only the context's own constraints, if so.
	gap *resolve.Error
}

// registerPods serves three webhooks. The one that admits fails open, so the one after it fails the pods that
// it hasn't marked, and the one before it those that came with the mark.
func registerPods(mgr ctrl.Manager, config Config) {
	admit := &admission.Webhook{Handler: podAdmission{
		cached:        view{mgr.GetCache(), config.Resolver},
		live:          view{mgr.GetAPIReader(), config.Resolver.From(mgr.GetAPIReader())},
		schedulerName: config.SchedulerName,
		refusals:      newRefusalLog(mgr.GetEventRecorder(tracing.RefusalReporter)),
	}}
	mgr.GetWebhookServer().Register("/refuse-marked-pod", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Denied("status.reason: only USC may set " + markAdmitted + "; leave out the status")
	})})
	config.Paths.serve(mgr.GetWebhookServer(), "admit.pods.usc.io", admit)
	mgr.GetWebhookServer().Register("/mutate--v1-pod", config.olderReplicas(mgr).choose(admit, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the call to admit.pods.usc.io failed, as when a replica of usc-controller is lost; try again", http.StatusForbidden)
	})))
}

// Default refuses a pod, or adds what its context asks for.
func (a podAdmission) Default(ctx context.Context, pod *corev1.Pod) error {
	began := time.Now()
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return err
	}
	owner, err := a.ownerOf(ctx, request.Namespace, pod)
	if err != nil {
		return err
	}
	trace := owner.trace(pod, tracing.OfAdmission(request.Namespace, began))

	key := client.ObjectKey{Namespace: request.Namespace, Name: pod.Labels[v1alpha1.LabelContext]}
	target, err := a.check(ctx, a.cached, key, pod, owner)
	if err != nil || target.gap != nil {
		// What is missing or in the way may have been applied milliseconds ago.
		if target, err = a.check(ctx, a.live, key, pod, owner); err != nil {
			a.refusals.record(request, key, pod, trace, err)
			countRefusal(ctx, "Pod", err, trace)
			return errors.New(trace.Cite(err.Error()))
		}
	}
	a.prepare(pod, target.resolved, trace)
	pod.Status.Reason = markAdmitted
	pod.Annotations[v1alpha1.AnnotationAdmitted] = tracing.Stamp{Start: began, End: time.Now()}.String()
	return nil
}

func (a podAdmission) check(ctx context.Context, from view, key client.ObjectKey, pod *corev1.Pod, owner podOwner) (joined, error) {
	if text, ok := pod.Annotations[v1alpha1.AnnotationScoreOverride]; ok {
		if _, err := capacity.ParseScore(text); err != nil {
			return joined{}, refusal{reasonInvalidAnnotation, fmt.Errorf("annotation %s: %w", v1alpha1.AnnotationScoreOverride, err)}
		}
	}
	target, err := from.join(ctx, key)
	if err != nil {
		return joined{}, err
	}
	if err := a.checkRevision(ctx, target, pod, owner); err != nil {
		return joined{}, err
	}
	return target, from.checkPresetNode(ctx, target, pod.Spec.NodeName)
}

// join finds a pod's context. One whose profile or unit map is missing still takes pods, as they may
// be applied in any order; the scheduler holds those pods until it is whole.
func (v view) join(ctx context.Context, key client.ObjectKey) (joined, error) {
	sc, err := lookup.Optional[v1alpha1.SchedulingContext](ctx, v, key)
	if err != nil {
		return joined{}, err
	}
	if sc == nil {
		return joined{}, refusal{reasonContextNotFound, fmt.Errorf("label %s: SchedulingContext %q doesn't exist in namespace %q", v1alpha1.LabelContext, key.Name, key.Namespace)}
	}
	target := joined{sc: sc}
	if target.resolved, err = v.resolver.Resolve(ctx, sc); errors.As(err, &target.gap) {
		own := &v1alpha1.SchedulingContext{Spec: v1alpha1.SchedulingContextSpec{Constraints: sc.Spec.Constraints}}
		target.resolved, err = resolve.Context(own, nil, nil, v.resolver.Aliases)
	}
	return target, err
}

func (a podAdmission) prepare(pod *corev1.Pod, resolved *resolve.Resolved, trace tracing.Parent) {
	dropStamps(pod)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationTraceparent, string(trace))
	pod.Spec.SchedulerName = a.schedulerName
	podspec.Tolerate(&pod.Spec, resolved.Profile.Tolerations)
	podspec.FitGoRuntime(&pod.Spec, resolved.Profile.GoRuntime)
	if affinity := podspec.AffinityOf(resolved); len(affinity) > 0 {
		affinity.AddTo(&pod.Spec)
		pod.Annotations[v1alpha1.AnnotationAffinity] = affinity.Digest()
	}
}

// dropStamps removes what USC stamped on the pod that this one was copied or restored from.
func dropStamps(pod *corev1.Pod) {
	for _, key := range []string{v1alpha1.LabelCapacityScore, v1alpha1.LabelUnit, v1alpha1.LabelRegion, v1alpha1.LabelZone} {
		delete(pod.Labels, key)
	}
	if pod.Annotations[corev1.PodDeletionCost] == pod.Annotations[v1alpha1.AnnotationDeletionCost] {
		delete(pod.Annotations, corev1.PodDeletionCost)
	}
	for _, key := range []string{
		v1alpha1.AnnotationNodeID, v1alpha1.AnnotationAffinity, v1alpha1.AnnotationDeletionCost, v1alpha1.AnnotationDeparting,
		v1alpha1.AnnotationNUMAZones, v1alpha1.AnnotationNUMAReport, v1alpha1.AnnotationPCIeReserved, v1alpha1.AnnotationScheduled,
	} {
		delete(pod.Annotations, key)
	}
}
