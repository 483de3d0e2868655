package revision

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podstate"
)

const maxRemembered = 64

// IsLive reports whether a new pod's revision has pods that are staying, or is remembered.
func (n Namer) IsLive(pod *corev1.Pod, pods []corev1.Pod, remembered []v1alpha1.LiveRevision) bool {
	revision, ok := n.Of(pod)
	return ok && (slices.Contains(remembered, revision) || slices.ContainsFunc(pods, func(other corev1.Pod) bool {
		sibling, _ := n.Of(&other)
		return sibling == revision && other.DeletionTimestamp == nil
	}))
}

// Remember returns the revisions that have pods, then those of before that haven't been superseded.
// A revision is superseded once it is no longer wanted and another of its workload has a ready pod.
func (n Namer) Remember(pods []corev1.Pod, before []v1alpha1.LiveRevision, wanted func(v1alpha1.LiveRevision) bool) []v1alpha1.LiveRevision {
	present, serving := map[v1alpha1.LiveRevision]bool{}, map[string]bool{}
	for i := range pods {
		pod := &pods[i]
		if revision, ok := n.Of(pod); ok && podstate.Active(pod) {
			present[revision] = true
			serving[revision.Workload] = serving[revision.Workload] || podstate.Ready(pod)
		}
	}
	live := slices.SortedFunc(maps.Keys(present), func(a, b v1alpha1.LiveRevision) int {
		return cmp.Or(strings.Compare(a.Workload, b.Workload), strings.Compare(a.ID, b.ID))
	})
	for _, revision := range before {
		if !present[revision] && (!serving[revision.Workload] || wanted(revision)) {
			live = append(live, revision)
		}
	}
	// A stream of Jobs must not push out a service that is scaled to zero.
	slices.SortStableFunc(live, func(a, b v1alpha1.LiveRevision) int { return cmp.Compare(transience(a), transience(b)) })
	return live[:min(len(live), maxRemembered)]
}

func transience(revision v1alpha1.LiveRevision) int {
	if kind, _, _ := strings.Cut(revision.Workload, "/"); kind == "Deployment" || kind == "StatefulSet" {
		return 0
	}
	return 1
}
