package placement

import (
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mismatch"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// +kubebuilder:rbac:groups=apps,resources=statefulsets;daemonsets;deployments,verbs=list;watch
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=list;watch

// workloadKinds are the controllers that, unlike a ReplicaSet, keep no record of a refusal.
func workloadKinds() []client.Object {
	return []client.Object{&appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.Job{}}
}

// newWorkloadCache returns a cache for workloadKinds alone, so that nobody else reads a trimmed object.
func newWorkloadCache(mgr ctrl.Manager) (cache.Cache, error) {
	workloads, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), DefaultTransform: trimWorkload,
	})
	if err != nil {
		return nil, err
	}
	return workloads, mgr.Add(workloads)
}

// trimWorkload keeps a workload's counts and its pods' labels, and labels it with their context.
func trimWorkload(object any) (any, error) { //nolint:forbidigo // The informer's signature.
	var own *metav1.ObjectMeta
	var template *corev1.PodTemplateSpec
	switch workload := object.(type) {
	case *appsv1.StatefulSet:
		own, template, workload.Spec.VolumeClaimTemplates = &workload.ObjectMeta, &workload.Spec.Template, nil
	case *appsv1.DaemonSet:
		own, template = &workload.ObjectMeta, &workload.Spec.Template
	case *batchv1.Job:
		own, template = &workload.ObjectMeta, &workload.Spec.Template
	default:
		return object, nil
	}
	own.Labels, own.Annotations, own.ManagedFields = nil, nil, nil
	if _, joined := template.Labels[v1alpha1.LabelContext]; joined {
		own.Labels = template.Labels
	}
	*template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own.Labels}}
	return object, nil
}

// readRefusals finds the controllers whose pods admission refuses.
func (r *reconciler) readRefusals(ctx context.Context, f *facts) error {
	admission := mismatch.Admission{Context: f.sc.Name, Rules: f.resolved.Constraints.Pod, Namer: f.namer, Live: f.live}
	for i := range f.replicaSets {
		f.refusals = append(f.refusals, admission.ReplicaSet(&f.replicaSets[i], refusal(&f.replicaSets[i]))...)
	}
	if len(admission.Rules) == 0 {
		return nil
	}
	list := func(into client.ObjectList) error {
		return r.workloads.List(ctx, into, client.InNamespace(f.sc.Namespace), client.MatchingLabels{v1alpha1.LabelContext: f.sc.Name}, client.UnsafeDisableDeepCopy)
	}
	statefulSets, daemonSets, jobs := &appsv1.StatefulSetList{}, &appsv1.DaemonSetList{}, &batchv1.JobList{}
	err := errors.Join(list(statefulSets), list(daemonSets), list(jobs))
	for i := range statefulSets.Items {
		f.refusals = append(f.refusals, admission.StatefulSet(&statefulSets.Items[i])...)
	}
	for i := range daemonSets.Items {
		f.refusals = append(f.refusals, admission.DaemonSet(&daemonSets.Items[i])...)
	}
	for i := range jobs.Items {
		f.refusals = append(f.refusals, admission.Job(&jobs.Items[i])...)
	}
	slices.SortFunc(f.refusals, func(a, b mismatch.Refusal) int { return strings.Compare(a.Controller, b.Controller) })
	return err
}

// readHeldBack finds the template of a release that was refused for a constraint.
func (r *reconciler) readHeldBack(ctx context.Context, f *facts) error {
	if releaseRefusal(f.sc) == "" {
		return nil
	}
	d, err := lookup.Optional[appsv1.Deployment](ctx, r.cache, client.ObjectKey{Namespace: f.sc.Namespace, Name: f.sc.DeploymentName()})
	if d != nil && rollout.Held(d) && f.resolved.Constraints.Pod.FirstFailed(d.Spec.Template.Labels) != nil {
		f.heldBack = &mismatch.Refusal{Workload: "Deployment/" + d.Name, Labels: d.Spec.Template.Labels, Pods: max(1, ptr.Deref(d.Spec.Replicas, 1))}
	}
	return err
}

// releaseRefusal returns the message of a context's release if a constraint refused it, or "".
func releaseRefusal(sc *v1alpha1.SchedulingContext) string {
	if released := meta.FindStatusCondition(sc.Status.Conditions, v1alpha1.ConditionReleased); released != nil && released.Reason == rollout.ReasonConstraintFailed {
		return released.Message
	}
	return ""
}
