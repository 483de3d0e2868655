package podspec

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/units"
)

// Registration returns the labels and annotations that a node gives to a pod.
func Registration(pod *corev1.Pod, nodeName string, nodeLabels map[string]string, resolved *resolve.Resolved, aliases constraint.Aliases) (labels, annotations map[string]string) {
	labels = map[string]string{v1alpha1.LabelCapacityScore: strconv.Itoa(int(resolved.Capacity.Score(pod.Annotations, nodeLabels)))}
	if table := resolved.Units; table != nil {
		place := units.Locate(nodeLabels)
		for key, value := range map[string]string{v1alpha1.LabelRegion: place.Region, v1alpha1.LabelZone: place.Zone} {
			if value != "" {
				labels[key] = value
			}
		}
		if unit := table.OfNode(nodeLabels); unit != units.None {
			labels[v1alpha1.LabelUnit] = table.Units[unit].Name
		}
	}
	return labels, map[string]string{
		v1alpha1.AnnotationNodeID:      cmp.Or(nodeLabels[aliases.Label(constraint.KeyNodeID)], nodeName),
		v1alpha1.AnnotationTraceparent: string(cmp.Or(tracing.Of(pod), tracing.Derive(string(pod.UID)))),
	}
}
