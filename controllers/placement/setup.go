// Package placement looks after a context's pods once admission has let them in: it registers those
// that are bound, renews those that wait, orders them for scale-in, and reports on them.
package placement

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/status"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=patch;delete

// Setup adds the placement controllers to mgr.
func Setup(ctx context.Context, mgr ctrl.Manager, c client.Client, writer status.Writer, resolver *lookup.Resolver) error {
	workloads, err := newWorkloadCache(mgr)
	if err != nil {
		return err
	}
	return errors.Join(
		(&registrar{client: c, cache: mgr.GetCache(), resolver: resolver}).setup(mgr),
		(&reconciler{client: c, cache: mgr.GetCache(), workloads: workloads, resolver: resolver, status: writer, placing: cache.NewExpiring()}).setup(mgr),
		builtins{client: c}.setup(mgr),
		mgr.GetFieldIndexer().IndexField(ctx, &appsv1.ReplicaSet{}, byUnanswered, unansweredKeys),
		mgr.Add(waker{client: c}),
	)
}

// nodeLabels returns the cache's own labels of a node, and whether the node exists.
func nodeLabels(ctx context.Context, reader client.Reader, name string) (map[string]string, bool, error) {
	var node corev1.Node
	err := reader.Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy)
	return node.Labels, err == nil, client.IgnoreNotFound(err)
}

// patchMetadata writes the labels and annotations of changed. It can't conflict with the kubelet's
// status writes, and the UID keeps it off a newer pod of the same name.
func patchMetadata(ctx context.Context, c client.Client, pod, changed *corev1.Pod) error {
	// Without a key that stays, the removal of the last annotation in the cache would remove the user's too.
	unseen := labels.Set{"unseen": ""}
	before := &corev1.Pod{}
	before.Name, before.Namespace, before.Labels, before.Annotations = pod.Name, pod.Namespace, pod.Labels, labels.Merge(pod.Annotations, unseen)
	after := before.DeepCopy()
	after.UID, after.Labels, after.Annotations = pod.UID, changed.Labels, labels.Merge(changed.Annotations, unseen)
	if err := c.Patch(ctx, after, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("patching pod %s: %w", pod.Name, err)
	}
	return nil
}
