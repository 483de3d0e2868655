package invariant

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	networking "istio.io/api/networking/v1alpha3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// fenced stands for the region of a user whose calls are refused.
const fenced = "(fence)"

// table is one version of a Service's routes, read as a proxy would.
type table struct {
	since  time.Time
	routes []*route
	// crowds holds, for some buckets, the part of their users that each route takes.
	crowds []map[*route]float64
}

type route struct {
	matches      []match
	destinations []destination
}

// match has a pattern for each header. The method is one of them.
type match map[string]*pattern

type destination struct {
	subset string
	labels labels.Set
	share  float64
}

// pattern remembers its answers, as most tables repeat the patterns of the one before.
type pattern struct {
	whole   *regexp.Regexp
	answers map[string]bool
}

func (p *pattern) accepts(value string) bool {
	answer, known := p.answers[value]
	if !known {
		answer = value != "" && p.whole.MatchString(value)
		p.answers[value] = answer
	}
	return answer
}

func (c *checker) pattern(text string) *pattern {
	if c.patterns[text] == nil {
		c.patterns[text] = &pattern{regexp.MustCompile("^(?:" + text + ")$"), map[string]bool{}}
	}
	return c.patterns[text]
}

// A release's window reads the three digits before the bucket, so a thousand users of a bucket give its exact share.
var crowds = func() (crowds [][]Caller) {
	for _, bucket := range []int{10, 40, 60, 90} {
		var crowd []Caller
		for user := range 1000 {
			crowd = append(crowd, Caller{User: fmt.Sprintf("1%03d%02d", user, bucket)})
		}
		crowds = append(crowds, crowd)
	}
	return crowds
}()

func (c *checker) readTable(s *service, spec *networking.VirtualService) *table {
	t := &table{since: c.now}
	for _, http := range spec.Http {
		r, total := &route{}, 0.0
		for _, request := range http.Match {
			m := match{}
			for header, value := range request.Headers {
				m[header] = c.pattern(value.GetRegex())
			}
			if request.Method != nil {
				m[":method"] = c.pattern(request.Method.GetRegex())
			}
			r.matches = append(r.matches, m)
		}
		for _, to := range http.Route {
			total += float64(to.Weight)
		}
		for _, to := range http.Route {
			r.destinations = append(r.destinations, destination{to.Destination.Subset, s.meanings[to.Destination.Subset], float64(to.Weight) / total})
		}
		t.routes = append(t.routes, r)
	}
	for _, crowd := range crowds {
		parts := map[*route]float64{}
		for _, caller := range crowd {
			parts[t.pick(caller)] += 1 / float64(len(crowd))
		}
		t.crowds = append(t.crowds, parts)
	}
	return t
}

// pick returns the route of a gRPC call.
func (t *table) pick(caller Caller) *route {
	for _, r := range t.routes {
		if len(r.matches) == 0 || slices.ContainsFunc(r.matches, caller.meets) {
			return r
		}
	}
	return plain
}

var plain = &route{destinations: []destination{{share: 1}}}

func (caller Caller) meets(m match) bool {
	for header, pattern := range m {
		value := ""
		switch {
		case header == ":method":
			value = "POST"
		case header == UserHeader:
			value = caller.User
		case header == TesterHeader && caller.Tester:
			value = Tester
		}
		if !pattern.accepts(value) {
			return false
		}
	}
	return true
}

func (t *table) destinations() (all []destination) {
	for _, r := range t.routes {
		all = append(all, r.destinations...)
	}
	return all
}

// region is empty for a route that keeps to none.
func (r *route) region() string {
	if len(r.destinations) == 0 {
		return fenced
	}
	region := r.destinations[0].region()
	if slices.ContainsFunc(r.destinations, func(d destination) bool { return d.region() != region }) {
		return ""
	}
	return region
}

func (d destination) region() string { return d.labels[corev1.LabelTopologyRegion] }

func (d destination) selects(p *pod) bool {
	for key, value := range d.labels {
		if key == corev1.LabelTopologyRegion && p.region != value || key != corev1.LabelTopologyRegion && p.Labels[key] != value {
			return false
		}
	}
	return true
}

// shareOf returns the part of a route's calls that a revision gets.
func (r *route) shareOf(revision string, s *service) (share float64) {
	for _, d := range r.destinations {
		if named := d.labels[revisionLabel]; named == revision {
			share += d.share
		} else if own := s.count(func(p *pod) bool { return named == "" && p.ready && p.revision() == revision && d.selects(p) }); own > 0 {
			share += d.share * own / s.count(func(p *pod) bool { return p.ready && d.selects(p) })
		}
	}
	return share
}
