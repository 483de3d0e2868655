package numa

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Zones returns the zones' numbers in ascending order. They must not be changed.
func (r *Report) Zones() []int { return r.zones }

// Use returns how much of a resource the report has in use and allocatable in the zone at an index of Zones.
func (r *Report) Use(name corev1.ResourceName, zone int) (used, allocatable int64) {
	i := r.index(name)
	if i < 0 {
		return 0, 0
	}
	return r.resources[i].used(zone), r.resources[i].allocatable[zone]
}

// Reserved returns the bytes a second that a pod's annotations reserve in the zone at an index of Zones.
func (r *Report) Reserved(podAnnotations map[string]string, zone int) int64 {
	zones := r.parseZones(strings.ReplaceAll(podAnnotations[v1alpha1.AnnotationNUMAZones], ";", ","))
	if zones&only(zone) == 0 {
		return 0
	}
	rate, _ := parseRate(podAnnotations[v1alpha1.AnnotationPCIeReserved]) // Without one it is 0.
	return rate
}
