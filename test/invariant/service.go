package invariant

import (
	"maps"
	"slices"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const revisionLabel = appsv1.DefaultDeploymentUniqueLabelKey

// service is what is known of one context.
type service struct {
	name    string
	context *v1alpha1.SchedulingContext
	// pods exist now, and everyPod has the last version of all that ever did.
	pods, everyPod map[string]*pod
	// endpoints has the names of each slice's ready pods.
	endpoints map[string][]string

	// tables are all versions of the routes, the oldest first.
	tables []*table
	// meanings has the labels of every subset so far, and declared the present ones.
	meanings map[string]labels.Set
	declared map[string]bool
	// named is when each subset was last in a route.
	named map[string]time.Time

	// releases are by their candidate's revision.
	releases    map[string]*release
	first       string
	replicaSets map[string]*appsv1.ReplicaSet
	users       [buckets]user

	// emptied is when a route named a subset without ready pods, and lost when a pod died without notice. Both are by region.
	emptied, lost map[string]Spans
	emptyNow      map[string]bool
}

type pod struct {
	*corev1.Pod
	region string
	ready  bool
}

func (p *pod) revision() string { return p.Labels[revisionLabel] }

func (c *checker) service(name string) *service {
	if c.services[name] == nil {
		c.services[name] = &service{
			name: name, pods: map[string]*pod{}, everyPod: map[string]*pod{}, endpoints: map[string][]string{}, tables: []*table{{}},
			meanings: map[string]labels.Set{}, named: map[string]time.Time{},
			releases: map[string]*release{}, replicaSets: map[string]*appsv1.ReplicaSet{}, emptied: map[string]Spans{}, lost: map[string]Spans{},
		}
	}
	return c.services[name]
}

func (s *service) table() *table { return s.tables[len(s.tables)-1] }

func (s *service) count(counts func(*pod) bool) (n float64) {
	for _, p := range s.pods {
		if counts(p) {
			n++
		}
	}
	return n
}

// serves reports whether a pod is one that nobody could doubt: ready, an endpoint, and not about to go.
func (s *service) serves(p *pod) bool {
	for _, names := range s.endpoints {
		if slices.Contains(names, p.Name) {
			return p.ready && p.Annotations[v1alpha1.AnnotationDeparting] == ""
		}
	}
	return false
}

// stable reports whether a pod may take any call.
func (s *service) stable(p *pod) bool {
	r := s.releases[p.revision()]
	return r == nil || r.Status.Phase == v1alpha1.PhasePromoted
}

func (s *service) applySlice(slice *discoveryv1.EndpointSlice, deleted bool) {
	delete(s.endpoints, slice.Name)
	for _, endpoint := range slice.Endpoints {
		if !deleted && *endpoint.Conditions.Ready {
			s.endpoints[slice.Name] = append(s.endpoints[slice.Name], endpoint.TargetRef.Name)
		}
	}
}

func (c *checker) applyPod(object *corev1.Pod, deleted bool) {
	s, p := c.service(object.Labels[v1alpha1.LabelContext]), &pod{Pod: object}
	before := s.pods[object.Name]
	if node := c.nodes[object.Spec.NodeName]; node != nil {
		p.region = node.Labels[corev1.LabelTopologyRegion]
		if before == nil || before.Spec.NodeName == "" {
			c.checkBinding(s, object, node)
		}
	}
	p.ready = !deleted && object.DeletionTimestamp == nil && slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if graceful := object.DeletionGracePeriodSeconds != nil && *object.DeletionGracePeriodSeconds > 0; before != nil && before.ready && !p.ready && !graceful {
		s.lost[p.region] = append(s.lost[p.region], Span{c.now, c.now})
	}
	if s.pods[object.Name], s.everyPod[object.Name] = p, p; deleted {
		delete(s.pods, object.Name)
	}
}

// checkBinding watches invariant 6, for the operator In.
func (c *checker) checkBinding(s *service, pod *corev1.Pod, node *corev1.Node) {
	if s.context == nil {
		return
	}
	for _, constraint := range s.context.Spec.Constraints {
		if !slices.Contains(v1alpha1.Strings(constraint.Values), node.Labels[constraint.Key]) {
			c.violate(6, "pod %s was bound to %s, against its constraint on %s", pod.Name, node.Name, constraint.Key)
		}
	}
}

// applySubsets and applyRoutes watch invariant 2.
func (c *checker) applySubsets(s *service, rule *istio.DestinationRule, deleted bool) {
	before := s.declared
	s.declared = map[string]bool{}
	for _, subset := range rule.Spec.Subsets {
		if meaning, known := s.meanings[subset.Name]; known && !maps.Equal(meaning, subset.Labels) {
			c.violate(2, "subset %s of %s changed its meaning", subset.Name, s.name)
		}
		if s.meanings[subset.Name] = subset.Labels; !deleted {
			s.declared[subset.Name] = true
		}
	}
	for name := range before {
		if !s.declared[name] && s.namedWithin(c.Push, c.now, func(subset string) bool { return subset == name }) {
			c.violate(2, "subset %s of %s went while a proxy could still route to it", name, s.name)
		}
	}
}

func (c *checker) applyRoutes(s *service, routes *istio.VirtualService, deleted bool) {
	for _, d := range s.table().destinations() {
		s.named[d.subset] = c.now
	}
	next := &table{since: c.now}
	if !deleted {
		next = c.readTable(s, &routes.Spec)
	}
	s.tables = append(s.tables, next)
	for _, d := range next.destinations() {
		if d.subset != "" && !s.declared[d.subset] {
			c.violate(2, "a route of %s names the undeclared subset %s", s.name, d.subset)
		}
	}
	c.followUsers(s)
}

// namedWithin reports whether a route names such a subset, or lately did.
func (s *service) namedWithin(lately time.Duration, now time.Time, such func(subset string) bool) bool {
	for subset, last := range s.named {
		if such(subset) && now.Sub(last) < lately {
			return true
		}
	}
	return slices.ContainsFunc(s.table().destinations(), func(d destination) bool { return such(d.subset) })
}

// surveySubsets watches invariant 1. Invariants 4 and 5 demand an empty subset where its region has no stable pod.
func (c *checker) surveySubsets(s *service, lapse noter) {
	empty := map[string]bool{}
	for _, d := range s.table().destinations() {
		if s.count(func(p *pod) bool { return p.ready && d.selects(p) }) > 0 {
			continue
		}
		empty[d.region()] = true
		if d.subset != "" && s.count(func(p *pod) bool { return s.serves(p) && s.stable(p) && (d.region() == "" || d.region() == p.region) }) > 0 {
			lapse(1, "a weight of %s pointed at the empty subset %s", s.name, d.subset)
		}
	}
	for region := range s.emptyNow {
		if spans := s.emptied[region]; !empty[region] {
			spans[len(spans)-1].To = c.now
		}
	}
	for region := range empty {
		if !s.emptyNow[region] {
			s.emptied[region] = append(s.emptied[region], Span{c.now, c.End})
		}
	}
	s.emptyNow = empty
}
