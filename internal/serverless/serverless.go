// Package serverless recognises what OpenFunction and Knative run. They scale from zero by standing
// in the path of calls, so USC places their pods and leaves routes and releases to them.
package serverless

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Platform names the platform that controls an object, or returns "".
func Platform(object metav1.Object) string {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return ""
	}
	switch group, _, _ := strings.Cut(owner.APIVersion, "/"); group {
	case "core.openfunction.io":
		return "OpenFunction"
	case "serving.knative.dev", "networking.internal.knative.dev":
		return "Knative"
	}
	return ""
}

// Objection says why a section of a context can't apply to an object that has a Platform.
func Objection(kind string, object metav1.Object, section string) string {
	return fmt.Sprintf("%s %q belongs to %s, which routes and releases it itself; remove %s, and the pods are still placed", kind, object.GetName(), Platform(object), section)
}

// IsFunctionPod reports whether labels are those of a Function's pod, or of its Dapr proxy.
func IsFunctionPod(labels map[string]string) bool {
	return labels["openfunction.io/serving"] != "" || labels["openfunction.io/proxy"] != ""
}
