package placement

import (
	"context"
	"maps"
	"strconv"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/scalein"
)

const costWriters = 4

// orderScaleIn keeps the pods' deletion costs such that a scale-in leaves the units in balance.
func (r *reconciler) orderScaleIn(ctx context.Context, f *facts) error {
	var writes errgroup.Group
	writes.SetLimit(costWriters)
	costs := f.deletionCosts()
	for _, pod := range f.placed {
		cost := costs[pod]
		if hasOwnCost(pod) || cost == pod.Annotations[corev1.PodDeletionCost] {
			continue
		}
		stamps := labels.Set{corev1.PodDeletionCost: cost, v1alpha1.AnnotationDeletionCost: cost}
		changed := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: labels.Merge(pod.Annotations, stamps)}}
		if cost == "" {
			maps.DeleteFunc(changed.Annotations, func(key, _ string) bool { return stamps.Has(key) })
		}
		writes.Go(func() error { return patchMetadata(ctx, r.client, pod, changed) })
	}
	return writes.Wait()
}

// deletionCosts returns the cost of each pod that should have one. Only ReplicaSets heed it.
func (f *facts) deletionCosts() map[*corev1.Pod]string {
	table := f.resolved.Units
	if table == nil {
		return nil
	}
	sets := map[types.UID][]*corev1.Pod{}
	for _, pod := range f.placed {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
			sets[owner.UID] = append(sets[owner.UID], pod)
		}
	}
	costs := map[*corev1.Pod]string{}
	for _, pods := range sets {
		members := make([]scalein.Pod, len(pods))
		for i, pod := range pods {
			members[i].Unit = table.OfNode(f.nodeLabels[pod.Spec.NodeName])
			if cost, err := strconv.ParseInt(pod.Annotations[corev1.PodDeletionCost], 10, 32); err == nil {
				members[i].Cost, members[i].Fixed = new(int32(cost)), hasOwnCost(pod)
			}
		}
		for i, cost := range scalein.Costs(table, members) {
			costs[pods[i]] = strconv.Itoa(int(cost))
		}
	}
	return costs
}

func hasOwnCost(pod *corev1.Pod) bool {
	cost, has := pod.Annotations[corev1.PodDeletionCost]
	return has && cost != pod.Annotations[v1alpha1.AnnotationDeletionCost]
}
