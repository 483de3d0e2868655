package admission

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// +kubebuilder:rbac:groups=apps,resources=replicasets,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get

// podOwner is a new pod's controller. The objects are set for the kinds that scale.
type podOwner struct {
	reference   *metav1.OwnerReference
	replicaSet  *appsv1.ReplicaSet
	statefulSet *appsv1.StatefulSet
}

func (a podAdmission) ownerOf(ctx context.Context, namespace string, pod *corev1.Pod) (owner podOwner, err error) {
	owner.reference = metav1.GetControllerOfNoCopy(pod)
	if owner.reference == nil || owner.reference.APIVersion != appsv1.SchemeGroupVersion.String() {
		return owner, nil
	}
	key := client.ObjectKey{Namespace: namespace, Name: owner.reference.Name}
	switch owner.reference.Kind {
	case "ReplicaSet":
		owner.replicaSet, err = lookup.Shared[appsv1.ReplicaSet](ctx, a.cached, key)
		// If the cached one has no reason to make a pod, the cache hasn't seen the scale-out yet.
		if set := owner.replicaSet; set == nil || set.UID != owner.reference.UID || set.Status.Replicas >= ptr.Deref(set.Spec.Replicas, 1) {
			owner.replicaSet, err = lookup.Optional[appsv1.ReplicaSet](ctx, a.live, key)
		}
	case "StatefulSet":
		owner.statefulSet, err = lookup.Optional[appsv1.StatefulSet](ctx, a.live, key)
	}
	return owner, err
}

// trace returns the trace of the decision that made a pod. All replicas of the webhook agree on it.
func (o podOwner) trace(pod *corev1.Pod, own tracing.Parent) tracing.Parent {
	switch {
	case o.replicaSet != nil:
		return tracing.OfReplicaSet(o.replicaSet)
	case o.statefulSet != nil:
		return tracing.OfGeneration(o.statefulSet)
	case o.reference != nil:
		return cmp.Or(tracing.Of(pod), tracing.Derive(string(o.reference.UID)))
	default:
		return cmp.Or(tracing.Of(pod), own)
	}
}
