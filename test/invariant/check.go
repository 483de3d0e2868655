package invariant

import (
	"fmt"
	"slices"
	"strings"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Report is the judgement of a history.
type Report struct {
	Violations []Violation
	// Failed counts the failed calls by their cause.
	Failed map[Cause]int
	// Inexcusable counts the calls, failed or not, for whose failure there would have been no cause.
	Inexcusable int
}

// checker replays a history.
type checker struct {
	*History
	Report
	now      time.Time
	nodes    map[string]*corev1.Node
	unitMap  *v1alpha1.UnitMap
	services map[string]*service
	patterns map[string]*pattern
	// lapses are the states that USC must end, with when each began. standing are those that may never occur.
	lapses, standing map[finding]time.Time
}

type finding struct {
	invariant int
	what      string
}

// Check judges a history.
func Check(history *History) Report {
	c := &checker{
		History: history, Report: Report{Failed: map[Cause]int{}}, nodes: map[string]*corev1.Node{},
		services: map[string]*service{}, patterns: map[string]*pattern{},
	}
	for _, change := range history.Changes {
		c.now = change.At
		c.checkWriter(change)
		if c.apply(change) {
			c.survey()
		}
	}
	c.now = history.End
	c.endLapses(nil)
	for _, call := range history.Calls {
		c.checkCall(call)
	}
	slices.SortStableFunc(c.Violations, func(a, b Violation) int { return a.At.Compare(b.At) })
	return c.Report
}

func (c *checker) violate(invariant int, format string, args ...any) {
	c.Violations = append(c.Violations, Violation{invariant, c.now, fmt.Sprintf(format, args...)})
}

// apply checks a change by itself, and reports whether it can affect where calls go.
func (c *checker) apply(change Change) bool {
	name, routing := strings.CutSuffix(change.Object.GetName(), "-usc")
	switch object := change.Object.(type) {
	case *corev1.Node:
		c.nodes[name] = object
		return false
	case *v1alpha1.SchedulingContext:
		c.service(name).context = object
		c.checkReasons(name, object.Status.Conditions)
		return false
	case *v1alpha1.UnitMap:
		c.applyUnitMap(object)
		return false
	case *appsv1.ReplicaSet:
		c.applyReplicaSet(object, change.Deleted)
		return false
	case *corev1.Pod:
		c.applyPod(object, change.Deleted)
	case *discoveryv1.EndpointSlice:
		c.service(object.Labels[discoveryv1.LabelServiceName]).applySlice(object, change.Deleted)
	case *v1alpha1.GrayRelease:
		c.applyRelease(object)
	case *istio.DestinationRule:
		if routing {
			c.applySubsets(c.service(name), object, change.Deleted)
		}
	case *istio.VirtualService:
		if routing {
			c.applyRoutes(c.service(name), object, change.Deleted)
		}
	}
	return true
}

// survey checks what depends on several objects.
func (c *checker) survey() {
	lapses, standing := map[finding]time.Time{}, map[finding]time.Time{}
	note := func(into, before map[finding]time.Time) func(int, string, ...any) {
		return func(invariant int, format string, args ...any) {
			f := finding{invariant, fmt.Sprintf(format, args...)}
			if into[f] = before[f]; into[f].IsZero() {
				into[f] = c.now
			}
		}
	}
	lapse, breach := note(lapses, c.lapses), note(standing, c.standing)
	for _, s := range c.services {
		c.surveySubsets(s, lapse)
		for _, r := range s.releases {
			c.surveyRelease(s, r, lapse, breach)
		}
	}
	c.surveyUnits(breach)
	for f := range standing {
		if _, known := c.standing[f]; !known {
			c.violate(f.invariant, "%s", f.what)
		}
	}
	c.endLapses(lapses)
	c.standing = standing
}

// noter records a finding.
type noter func(invariant int, format string, args ...any)

func (c *checker) endLapses(remaining map[finding]time.Time) {
	for f, since := range c.lapses {
		if _, remains := remaining[f]; !remains && c.couldHaveActed(since) {
			c.violate(f.invariant, "%s, for %s", f.what, c.now.Sub(since).Round(time.Millisecond))
		}
	}
	c.lapses = remaining
}

// couldHaveActed reports whether a leader has since run for a whole propagation delay without a break.
func (c *checker) couldHaveActed(since time.Time) bool {
	_, found := c.lastWorked(c.NoController, Span{since, c.now})
	return found
}

// checkWriter watches invariants 7 and 8.
func (c *checker) checkWriter(change Change) {
	object := change.Object
	if c.Rest.holds(c.now) {
		c.violate(8, "%T %s was written at rest", object, object.GetName())
	}
	if !writtenByUSC(object, "") {
		return
	}
	switch object := object.(type) {
	case *istio.VirtualService, *istio.DestinationRule:
		if !strings.Contains(object.GetName(), "-usc") {
			c.violate(8, "USC edited the team's %T %s", object, object.GetName())
		}
	case *corev1.Pod, *appsv1.ReplicaSet:
		if _, joined := object.GetLabels()[v1alpha1.LabelContext]; !joined {
			c.violate(7, "USC edited %T %s, which didn't opt in", object, object.GetName())
		}
	case *appsv1.Deployment:
		if object.Spec.Template.Labels[v1alpha1.LabelContext] == "" {
			c.violate(7, "USC edited Deployment %s, which didn't opt in", object.Name)
		}
	}
}

// writtenByUSC reports whether the API server has USC down as the last writer of a field, or with "" of any.
func writtenByUSC(object client.Object, field string) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "usc-") && strings.Contains(entry.FieldsV1.String(), field)
	})
}

// checkReasons watches invariant 10.
func (c *checker) checkReasons(name string, conditions []metav1.Condition) {
	for _, condition := range conditions {
		if condition.Status != metav1.ConditionTrue && condition.Message == "" {
			c.violate(10, "%s doesn't say why %s is %s", name, condition.Type, condition.Status)
		}
	}
}
