package status

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/usc-scheduler/usc/internal/tracing"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// An Event's note holds 1,024 bytes, and the trace-id must fit behind the message.
const maxEventMessage = 950

// True returns a condition that holds.
func True(conditionType, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// False returns a condition that fails until somebody or something acts.
func False(conditionType, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

// Unknown returns a condition that USC is still working towards.
func Unknown(conditionType, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reason, Message: message}
}

// RecordChange records an Event if condition differs in status or reason from its like in before.
func RecordChange(recorder events.EventRecorder, object runtime.Object, before []metav1.Condition, condition metav1.Condition, trace tracing.Parent) {
	if old := meta.FindStatusCondition(before, condition.Type); old != nil && old.Status == condition.Status && old.Reason == condition.Reason {
		return
	}
	eventType := corev1.EventTypeNormal
	if condition.Status == metav1.ConditionFalse {
		eventType = corev1.EventTypeWarning
	}
	Record(recorder, object, eventType, condition.Reason, condition.Message, trace)
}

// Record records an Event that cites its trace.
func Record(recorder events.EventRecorder, object runtime.Object, eventType, reason, message string, trace tracing.Parent) {
	if len(message) > maxEventMessage {
		message = strings.ToValidUTF8(message[:maxEventMessage], "") + "…"
	}
	// The recorder folds Events that differ only in their note, so the trace goes into the action too.
	recorder.Eventf(object, nil, eventType, reason, trace.Cite(reason), "%s", trace.Cite(message))
}
