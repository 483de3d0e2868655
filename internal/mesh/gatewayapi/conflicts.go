package gatewayapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/plan"
)

const (
	reasonBypassed = "BypassedByRoute"
	// labelIngressWaypoint on a Service makes Istio's gateways call it through its waypoint.
	labelIngressWaypoint = "istio.io/ingress-use-waypoint"
	// In ambient mode, istiod mentions labelWaypoint in this condition if the parent has no waypoint.
	conditionWaypoints, labelWaypoint = "ResolvedWaypoints", "istio.io/use-waypoint"
)

// onEveryPort reports whether a route of the Service's namespace attaches to it without naming a port.
func (s *state) onEveryPort(object client.Object) bool {
	return object.GetNamespace() == s.owner.Namespace &&
		slices.ContainsFunc(viewOf(object).parentsOn(s.serviceKey()), func(parent gateway.ParentReference) bool { return parent.Port == nil })
}

func (s *state) Rival() (worst *mesh.Conflict) {
	for _, object := range s.others {
		other := viewOf(object)
		routed := slices.ContainsFunc(other.parentsOn(s.serviceKey()), func(parent gateway.ParentReference) bool {
			return parent.Port == nil || slices.Contains(s.service.Ports.HTTP, *parent.Port)
		})
		if !routed {
			continue
		}
		conflict := &mesh.Conflict{Reason: reasonBypassed, Hold: plan.NothingNew, Message: fmt.Sprintf(
			"%s has Service %s as a parent, so the calls that it matches don't get the plan. Remove that parent", mesh.Describe(object), s.service.Name)}
		// One that takes only some calls needs USC's route for the rest, unless Istio can't merge the two.
		conflict.Supplants = other.takesAll && object.GetNamespace() == s.owner.Namespace || s.service.Ports.Several() && s.onEveryPort(object)
		if conflict.Supplants {
			return conflict
		}
		worst = cmp.Or(worst, conflict)
	}
	return worst
}

func (s *state) Conflict(needs mesh.Needs, w mesh.Waits) *mesh.Conflict {
	return cmp.Or(s.Rival(), s.bypass(), s.unaccepted(needs, w))
}

// bypass finds a route that has the Service as a backend. Such calls go straight to its endpoints.
func (s *state) bypass() *mesh.Conflict {
	for _, object := range s.others {
		other := viewOf(object)
		fromMesh := slices.ContainsFunc(other.parents, func(parent gateway.ParentReference) bool { return other.parentService(parent).Name != "" })
		throughMesh := object.GetAnnotations()[v1alpha1.AnnotationThroughMesh] == "true" || !fromMesh && s.service.Object.Labels[labelIngressWaypoint] == "true"
		if len(other.parents) == 0 || len(other.parentsOn(s.serviceKey())) > 0 || throughMesh {
			continue
		}
		return &mesh.Conflict{Reason: reasonBypassed, Hold: plan.NothingNew, Message: fmt.Sprintf(
			"%s sends calls straight to the pods of Service %s. In ambient mode, label the Service `%s: \"true\"`. If those calls do pass through the mesh's routes, annotate the route `%s: \"true\"`",
			mesh.Describe(object), s.service.Name, labelIngressWaypoint, v1alpha1.AnnotationThroughMesh)}
	}
	return nil
}

// unaccepted reads what the mesh says of USC's routes. Acceptance of an earlier generation counts,
// or every write would unsettle Ready.
func (s *state) unaccepted(needs mesh.Needs, w mesh.Waits) (pending *mesh.Conflict) {
	awaiting := &mesh.Conflict{Reason: "AwaitingMesh", Pending: true, Message: fmt.Sprintf(
		"No mesh has accepted the route %s yet. It needs one that takes a Service as a route's parent", s.owner.Key("").Name)}
	if s.written.Anchor == nil {
		return awaiting
	}
	for _, object := range s.written.Routes {
		var conditions []metav1.Condition
		for _, status := range viewOf(object).statuses {
			conditions = append(conditions, status.Conditions...)
		}
		if conflict := objection(object, conditions, needs, w); conflict != nil {
			return conflict
		}
		if !slices.ContainsFunc(conditions, func(c metav1.Condition) bool {
			return c.Type == string(gateway.RouteConditionAccepted) && c.Status == metav1.ConditionTrue
		}) {
			pending = awaiting
		}
	}
	return pending
}

func objection(object client.Object, conditions []metav1.Condition, needs mesh.Needs, w mesh.Waits) *mesh.Conflict {
	for _, c := range conditions {
		decisive := c.Type == string(gateway.RouteConditionAccepted) || c.Type == string(gateway.RouteConditionResolvedRefs)
		switch {
		// The mesh may hear of a route before it hears of a new Service, so only a lasting objection counts.
		case decisive && c.Status == metav1.ConditionFalse && w.Passed(c.LastTransitionTime.Time):
			return &mesh.Conflict{Reason: "RouteNotAccepted", Hold: plan.NothingNew,
				Message: fmt.Sprintf("The mesh set %s=False on %s, with the reason %s: %s", c.Type, mesh.Describe(object), c.Reason, c.Message)}
		case needs.Waypoint && c.Type == conditionWaypoints && strings.Contains(c.Message, labelWaypoint):
			return &mesh.Conflict{Reason: "NoWaypoint", Hold: plan.NothingNew,
				Message: fmt.Sprintf("The pods are in ambient mode, where only a waypoint follows %s. Give the Service or its namespace the label %s", mesh.Describe(object), labelWaypoint)}
		}
	}
	return nil
}
