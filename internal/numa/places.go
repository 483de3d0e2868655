package numa

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Corrections returns the zones to write on each pod that this scheduler bound and whose annotation
// is outdated, as the next scheduler will believe it.
func (n *Node) Corrections() (due map[types.UID]string) {
	for _, r := range n.records {
		if r.predicted == "" || r.gone() || !r.observed {
			continue
		}
		zones := r.predicted
		if r.usage.strayed {
			zones = n.report.formatPlaces(r.usage)
		}
		if zones != r.annotated {
			if due == nil {
				due = map[types.UID]string{}
			}
			due[r.uid] = zones
		}
	}
	return due
}

// annotatedZones returns false for a pod without a context. Admission removes the scheduler's
// annotations only from the others, so this one's author may have set them.
func annotatedZones(pod *corev1.Pod) (zones string, joined bool) {
	_, joined = pod.Labels[v1alpha1.LabelContext]
	return pod.Annotations[v1alpha1.AnnotationNUMAZones], joined
}

func (r *Report) annotatedUsage(pod *record) usage {
	return r.somewhere(pod.needs, r.parsePlaces(pod.annotated, len(pod.steps)))
}

// formatPlaces gives the zones of each container, as in "0;1;0,1", or just once if they are the same.
func (r *Report) formatPlaces(u usage) string {
	if !slices.ContainsFunc(u.places, func(zones zoneSet) bool { return zones != u.places[0] }) {
		return r.formatZones(u.zones())
	}
	var words []string
	for _, zones := range u.places {
		words = append(words, r.formatZones(zones))
	}
	return strings.Join(words, ";")
}

// parsePlaces allows every container all the named zones, unless the text has a part for each.
func (r *Report) parsePlaces(text string, containers int) (places []zoneSet) {
	for word := range strings.SplitSeq(text, ";") {
		places = append(places, r.parseZones(word))
	}
	if len(places) != containers {
		return slices.Repeat([]zoneSet{union(places)}, containers)
	}
	return places
}

func (r *Report) formatZones(zones zoneSet) string {
	var numbers []string
	for z := range zones.each() {
		numbers = append(numbers, strconv.Itoa(r.zones[z]))
	}
	return strings.Join(numbers, ",")
}

// parseZones returns all zones for a text that doesn't name some of them.
func (r *Report) parseZones(text string) (zones zoneSet) {
	for word := range strings.SplitSeq(text, ",") {
		number, err := strconv.Atoi(word)
		z := slices.Index(r.zones, number)
		if err != nil || z < 0 {
			return r.allZones()
		}
		zones |= only(z)
	}
	return zones
}
