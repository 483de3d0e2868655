package standin

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

// labelNoPod is on no pod.
const labelNoPod = "usc.io/no-pod"

// podLabels are the labels in which USC gives a pod its node's place, as a Service sees no others.
var podLabels = map[string]string{corev1.LabelTopologyRegion: v1alpha1.LabelRegion, corev1.LabelTopologyZone: v1alpha1.LabelZone}

// Declare adds the writes that give each of a plan's subsets, and each extra one, a Service like the team's.
func (s *Set) Declare(c *mesh.Changes, team *corev1.Service, next *plan.Plan, now time.Time, extra ...plan.Subset) {
	subsets := slices.Concat(extra, next.Subsets)
	if mayRefuse(next) {
		subsets = append(subsets, plan.Subset{Name: Nobody, Labels: map[string]string{labelNoPod: "true"}})
	}
	unwanted := maps.Clone(s.existing)
	for _, subset := range subsets {
		subset.Since = s.Since(subset.Name, now)
		current := s.existing[s.Name(subset.Name)]
		wanted := s.render(current, team, subset)
		delete(unwanted, wanted.Name)
		if current == nil || !equality.Semantic.DeepEqual(current, wanted) {
			c.Subsets = append(c.Subsets, wanted)
			c.Urgent = c.Urgent || current != nil && !equality.Semantic.DeepEqual(current.Spec, wanted.Spec)
		}
	}
	for _, service := range unwanted {
		c.Deletes = append(c.Deletes, service)
	}
}

// mayRefuse reports whether a plan refuses requests, or may come to, as it tells units or revisions apart.
func mayRefuse(next *plan.Plan) bool {
	return slices.ContainsFunc(next.Routes, func(route plan.Route) bool { return len(route.Destinations) == 0 }) ||
		slices.ContainsFunc(next.Subsets, func(subset plan.Subset) bool { return subset.Labels[v1alpha1.LabelCapacityScore] == "" })
}

// render starts from the current Service, if any, so that it keeps its addresses.
func (s *Set) render(current, team *corev1.Service, subset plan.Subset) *corev1.Service {
	service := &corev1.Service{ObjectMeta: s.owner.Meta(client.ObjectKey{Namespace: s.owner.Namespace, Name: s.Name(subset.Name)})}
	service.Labels[Label], service.Annotations[mesh.AnnotationDeclared] = s.owner.Name, mesh.JSON(subset)
	service.Annotations[mesh.AnnotationService] = team.Name
	team = team.DeepCopy()
	spec := &service.Spec
	if current == nil {
		spec.IPFamilies, spec.IPFamilyPolicy = team.Spec.IPFamilies, team.Spec.IPFamilyPolicy
	} else {
		mesh.Differs(&current.ObjectMeta, &service.ObjectMeta, true)
		service.TypeMeta, *spec, service.Status = current.TypeMeta, *current.Spec.DeepCopy(), *current.Status.DeepCopy()
	}
	copyMeshSettings(service.Labels, team.Labels)
	copyMeshSettings(service.Annotations, team.Annotations)

	spec.Type, spec.Selector, spec.Ports = corev1.ServiceTypeClusterIP, narrow(team.Spec.Selector, subset.Labels), team.Spec.Ports
	for i := range spec.Ports {
		spec.Ports[i].NodePort = 0
	}
	spec.PublishNotReadyAddresses, spec.TrafficDistribution = team.Spec.PublishNotReadyAddresses, team.Spec.TrafficDistribution
	spec.InternalTrafficPolicy = team.Spec.InternalTrafficPolicy
	spec.SessionAffinity, spec.SessionAffinityConfig = team.Spec.SessionAffinity, team.Spec.SessionAffinityConfig
	return service
}

// narrow adds a subset's labels to a selector. Where the two disagree, no pod is in both.
func narrow(selector, subset map[string]string) map[string]string {
	for key, value := range subset {
		if podLabel, ok := podLabels[key]; ok {
			key = podLabel
		}
		if other, ok := selector[key]; ok && other != value {
			key, value = labelNoPod, "true"
		}
		selector[key] = value
	}
	return selector
}

// copyMeshSettings copies the labels or annotations that a mesh reads. Others stay behind, so that
// monitors, DNS and GitOps tools don't take a stand-in for the team's.
func copyMeshSettings(to, from map[string]string) {
	ofMesh := func(key, _ string) bool {
		domain, _, _ := strings.Cut("."+key, "/")
		return strings.HasSuffix(domain, ".istio.io") || strings.HasSuffix(domain, ".linkerd.io") && domain != ".mirror.linkerd.io"
	}
	maps.DeleteFunc(to, ofMesh)
	for key, value := range from {
		if ofMesh(key, value) {
			to[key] = value
		}
	}
}
