package explain

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// MissingContext returns the finding about a ReplicaSet whose pods name a context that doesn't exist,
// which no status can report. There is none if it wants no pods.
func MissingContext(set *appsv1.ReplicaSet) []Finding {
	name, wanted := set.Spec.Template.Labels[v1alpha1.LabelContext], ptr.Deref(set.Spec.Replicas, 1)
	if name == "" || wanted == 0 || set.DeletionTimestamp != nil {
		return nil
	}
	workload := "ReplicaSet/" + set.Name
	if owner := metav1.GetControllerOf(set); owner != nil {
		workload = owner.Kind + "/" + owner.Name
	}
	found := Finding{
		Severity: Warning, Layer: tracing.LayerPlacement, Namespace: set.Namespace, Context: name, Reason: "ContextNotFound",
		Summary: "The pods of " + workload + " name a context that doesn't exist",
		Detail:  "They keep running, but admission refuses any new one",
		Fixes: []Fix{
			{"Create the context in this namespace, or see which exist", Kubectl("", "usc", "status", "-A")},
			{"Correct the label " + v1alpha1.LabelContext + " in the pod template, or remove it", Kubectl(set.Namespace, "edit", strings.ToLower(workload))},
		},
	}
	if lacking := wanted - set.Status.Replicas; lacking > 0 {
		found.Severity, found.Pods, found.Detail = Error, lacking, "Admission refuses to create "+Count(lacking, "pod")
	}
	return []Finding{found}
}
