package placement

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/internal/status"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// +kubebuilder:rbac:groups=apps,resources=replicasets,verbs=patch

// refusalPrefix ends what the API server puts before the message of either pod webhook.
const refusalPrefix = `pods.usc.io" denied the request: `

// recreating lists the controllers that are known to make a deleted pod again, at no cost to it.
var recreating = []string{"apps/v1 ReplicaSet", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "batch/v1 Job", "v1 ReplicationController"}

func replaceable(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && slices.Contains(recreating, owner.APIVersion+" "+owner.Kind)
}

// renewWaiting brings what admission copied into unschedulable pods up to date. Tolerations can be
// added to a pod, but its affinity can't change.
func (r *reconciler) renewWaiting(ctx context.Context, f *facts) (errs error) {
	digest := podspec.AffinityOf(f.resolved).Digest()
	for _, pod := range f.waiting {
		if schedulerVerdict(pod) == nil {
			continue
		}
		var err error
		if pod.Annotations[v1alpha1.AnnotationAffinity] != digest && replaceable(pod) {
			err = r.replace(ctx, f.sc, pod.DeepCopy())
		} else if missing := podspec.MissingTolerations(&pod.Spec, f.resolved.Profile.Tolerations); len(missing) > 0 {
			tolerant := pod.DeepCopy()
			tolerant.Spec.Tolerations = append(tolerant.Spec.Tolerations, missing...)
			err = r.client.Patch(ctx, tolerant, client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{}))
		}
		// After a conflict, the pod's own event brings the context back.
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			errs = errors.Join(errs, fmt.Errorf("renewing pod %s: %w", pod.Name, err))
		}
	}
	return errs
}

// replace deletes a pod, unless it has been bound meanwhile.
func (r *reconciler) replace(ctx context.Context, sc *v1alpha1.SchedulingContext, pod *corev1.Pod) error {
	unchanged := client.Preconditions{UID: new(pod.UID), ResourceVersion: new(pod.ResourceVersion)}
	// Untracked, the pod doesn't count against its Job's backoffLimit. A Job suspends its pods the same way.
	if tracked := pod.DeepCopy(); controllerutil.RemoveFinalizer(pod, batchv1.JobTrackingFinalizer) {
		if err := r.client.Patch(ctx, pod, client.MergeFromWithOptions(tracked, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		unchanged.ResourceVersion = nil // Its work would no longer count either, so it must go.
	}
	if err := r.client.Delete(ctx, pod, unchanged); err != nil {
		return err
	}
	status.Record(r.status.Events, sc, corev1.EventTypeNormal, "PodReplaced",
		fmt.Sprintf("Deleted the unscheduled pod %s, whose node affinity was outdated, so that its controller makes a new one", pod.Name), tracing.Of(pod))
	return nil
}

// retryRefused touches each refused ReplicaSet once after the context changes, as its own next try
// may be a quarter of an hour away.
func (r *reconciler) retryRefused(ctx context.Context, f *facts) (errs error) {
	profile, _ := json.Marshal(f.resolved.Profile.Constraints) // API types always encode.
	change := tracing.Derive(string(tracing.OfGeneration(f.sc)), string(profile)).ID()
	for i := range f.replicaSets {
		if set := &f.replicaSets[i]; refusal(set) != "" && set.Annotations[v1alpha1.AnnotationRetried] != change {
			errs = errors.Join(errs, touch(ctx, r.client, set, change))
		}
	}
	return errs
}

// refusal returns why USC's admission refuses a ReplicaSet's pods, or "".
func refusal(set *appsv1.ReplicaSet) string {
	for _, condition := range set.Status.Conditions {
		if _, cause, ours := strings.Cut(condition.Message, refusalPrefix); ours && condition.Type == appsv1.ReplicaSetReplicaFailure {
			return cause
		}
	}
	return ""
}
