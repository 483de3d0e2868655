package plan

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Request is a call, by its headers, in lower case, and its cookies.
type Request struct {
	Values map[v1alpha1.Source]string
	// Read is true for GET and HEAD.
	Read bool
}

// Follow returns the route that a proxy takes for a request.
func (p *Plan) Follow(request Request) Route {
	meets := func(match Match) bool {
		return (request.Read || !match.Reads) && !slices.ContainsFunc(match.Conditions, func(c Condition) bool {
			value, present := request.Values[c.Source]
			return !present || !regexp.MustCompile("^(?:"+c.Pattern+")$").MatchString(value)
		})
	}
	for _, route := range p.Routes {
		if len(route.Matches) == 0 || slices.ContainsFunc(route.Matches, meets) {
			return route
		}
	}
	return Route{}
}

// Chances returns the chance of each pod to get a call on a route. They add up to less than 1 if calls fail.
func (p *Plan) Chances(route Route, pods []Pod) []float64 {
	chances, total := make([]float64, len(pods)), 0.0
	for _, destination := range route.Destinations {
		total += float64(destination.Weight)
	}
	alike := map[selector][]int{}
	for i, pod := range pods {
		if own := (selector{pod.Place, pod.Revision, pod.Labelled}); pod.Ready {
			alike[own] = append(alike[own], i)
		}
	}
	for _, destination := range route.Destinations {
		var members []int
		subset := labels.SelectorFromValidatedSet(p.selection(destination.Subset))
		for own, indexes := range alike {
			if subset.Matches(labels.Set(own.labels())) {
				members = append(members, indexes...)
			}
		}
		for _, i := range members {
			chances[i] += float64(destination.Weight) / total / float64(len(members))
		}
	}
	return chances
}

// selection returns the labels that a subset selects by. The whole Service has none.
func (p *Plan) selection(subset string) map[string]string {
	if i := slices.IndexFunc(p.Subsets, func(s Subset) bool { return s.Name == subset }); i >= 0 {
		return p.Subsets[i].Labels
	}
	return nil
}
