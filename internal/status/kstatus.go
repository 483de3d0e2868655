package status

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// SetReady sets Ready, and beside it the condition that kstatus, and so Flux and Helm, read: Stalled
// if there is a cause for it, and else Reconciling unless all is well.
func SetReady(conditions *[]metav1.Condition, generation int64, ready metav1.Condition, stalledBy *metav1.Condition) {
	ready.Type, ready.ObservedGeneration = v1alpha1.ConditionReady, generation
	meta.SetStatusCondition(conditions, ready)
	abnormal := func(conditionType string, holds bool, cause *metav1.Condition) {
		if !holds {
			meta.RemoveStatusCondition(conditions, conditionType)
			return
		}
		condition := True(conditionType, cause.Reason, cause.Message)
		condition.ObservedGeneration = generation
		meta.SetStatusCondition(conditions, condition)
	}
	abnormal(v1alpha1.ConditionStalled, stalledBy != nil, stalledBy)
	abnormal(v1alpha1.ConditionReconciling, stalledBy == nil && ready.Status != metav1.ConditionTrue, &ready)
}

// StalledBy returns a copy of the first false condition that only a person can clear, or nil.
func StalledBy(conditions ...metav1.Condition) *metav1.Condition {
	for _, condition := range conditions {
		if condition.Status == metav1.ConditionFalse && needsPerson(condition) {
			return &condition
		}
	}
	return nil
}

// needsPerson leaves out all that can be seen while a set of manifests is half applied, as Stalled fails a pipeline at once.
func needsPerson(condition metav1.Condition) bool {
	switch condition.Reason {
	case "InvalidConstraint", "InvalidProfile", "InvalidUnitMap", "InvalidSpec", "ServiceNotRoutable", "ServiceManaged":
		return true
	case "DeploymentNotFound", "WriteFailed":
		return false
	}
	return condition.Type == v1alpha1.ConditionReleased
}
