package plan

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/capacity"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/units"
)

// PodOf describes a pod, but for its readiness. Without a scorer it keeps the score in its label.
func PodOf(pod *corev1.Pod, nodeLabels map[string]string, scorer *capacity.Scorer) Pod {
	described := Pod{Place: units.Locate(nodeLabels)}
	described.Version, _ = constraint.BizVersion(pod.Labels)
	if text, ok := pod.Labels[v1alpha1.LabelCapacityScore]; ok {
		described.Labelled, _ = capacity.ParseScore(text) // A malformed one matches no subset, like none.
	}
	described.Score = cmp.Or(described.Labelled, capacity.DefaultScore)
	if scorer != nil && (nodeLabels != nil || described.Labelled == 0) {
		described.Score = scorer.Score(pod.Annotations, nodeLabels)
	}
	for _, key := range []string{appsv1.ControllerRevisionHashLabelKey, RevisionKey} {
		if value := pod.Labels[key]; value != "" {
			described.Revision = Label{Key: key, Value: value}
		}
	}
	return described
}

// SplitsOf returns what releases ask of the routes, in their order.
func SplitsOf(releases []v1alpha1.GrayRelease) (splits []Split) {
	for i := range releases {
		release := &releases[i]
		if release.Status.Split == nil {
			continue
		}
		split := Split{Split: *release.Status.Split, Release: release.Name, UID: string(release.UID), Key: release.Spec.Key, Allow: release.Spec.Allow}
		if release.Aborted() {
			split.Mode = v1alpha1.SplitWithdrawn
		}
		splits = append(splits, split)
	}
	return splits
}
