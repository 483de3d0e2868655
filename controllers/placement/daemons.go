package placement

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// strayDaemons finds a DaemonSet that makes pods for nodes outside the context. Its controller reads
// only the template, which USC never rewrites.
func (f *facts) strayDaemons() []finding {
	outside := sets.New[string]()
	for i := range f.nodes {
		if f.resolved.Constraints.Required.FirstFailed(f.nodes[i].Labels) != nil {
			outside.Insert(f.nodes[i].Name)
		}
	}
	for _, pod := range f.stuck() {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" && outside.Has(pinnedNode(pod)) {
			return []finding{{message: fmt.Sprintf("DaemonSet %s makes pods for nodes outside the context, such as %s. They never run, and hold up its "+
				"rolling updates: give its template a nodeSelector or node affinity that leaves those nodes out", owner.Name, pinnedNode(pod))}}
		}
	}
	return nil
}

// pinnedNode returns the node that a DaemonSet made a pod for.
func pinnedNode(pod *corev1.Pod) string {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchFields) == 1 && len(term.MatchFields[0].Values) == 1 {
				return term.MatchFields[0].Values[0]
			}
		}
	}
	return ""
}
