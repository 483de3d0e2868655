package podstate

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// departureLapse ends the notice of a deletion that something else then refused.
const departureLapse = 5 * time.Second

// Departure returns when a pod's deletion was announced, and until when that notice holds. Both are
// zero if there is none that holds now.
func Departure(pod *corev1.Pod, now time.Time) (announced, lapses time.Time) {
	announced, err := time.Parse(time.RFC3339Nano, pod.Annotations[v1alpha1.AnnotationDeparting])
	if err != nil || now.Sub(announced).Abs() >= departureLapse {
		return time.Time{}, time.Time{}
	}
	return announced, announced.Add(departureLapse)
}
