package units

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/timer"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// One service whose routes can't be written must not hold up a region's evacuation for longer than this.
const stragglerPatience = 10 * time.Second

// Facts is what a map's next status depends on.
type Facts struct {
	// Nodes counts each unit's nodes, by the unit's name. Only automatic failover needs it.
	Nodes map[string]Nodes
	// Services are the contexts whose routes follow the map, in a stable order.
	Services []Service
	// Outside names the contexts that have routes, and whose routes don't follow the map.
	Outside []string
	// Delay is the longest that a route may take to reach every proxy.
	Delay time.Duration
}

// Step is a map's next status, without its conditions.
type Step struct {
	Status v1alpha1.UnitMapStatus
	// Ready has no type.
	Ready metav1.Condition
	// RecheckIn is when a wait ends, or 0 if none is running.
	RecheckIn time.Duration
}

type advance struct {
	Facts
	spec   *v1alpha1.UnitMapSpec
	before *v1alpha1.UnitMapStatus
	waits  timer.Waits
	step   Step
}

// Advance takes a map one safe step towards its spec. Users change unit in three: a fence goes up,
// every service's routes refuse those users' writes for its duration, and then the owner changes.
func Advance(unitMap *v1alpha1.UnitMap, facts Facts, now time.Time) Step {
	a := &advance{Facts: facts, spec: &unitMap.Spec, before: &unitMap.Status, waits: timer.At(now)}
	status := &a.step.Status
	status.Health, status.Routing = a.nextHealth(), a.before.Routing
	want, err := wanted(a.spec, status.Health)
	if err != nil {
		a.report(metav1.ConditionFalse, "InvalidSpec", "The last valid assignment stays in force: "+err.Error())
		return a.step
	}
	current, err := InForce(unitMap)
	if err != nil || current.Key != nil && (want.Key == nil || current.Space != want.Space) {
		current = want
	}

	_, moves := moving(current, want)
	status.Receivers = receivers(a.spec, want, moves, a.Services)
	routing := a.route(current, a.reachable(current, want, moves))
	a.number(unitMap, routing)
	status.Routing = routing
	if a.step.Ready.Status == "" {
		a.reportSettled(want)
	}
	a.step.RecheckIn = a.waits.Next
	return a.step
}

// reachable returns the wanted table without the moves that must wait, and reports those.
func (a *advance) reachable(current, want *Table, moves []move) *Table {
	var why string
	free := slices.DeleteFunc(slices.Clone(moves), func(m move) bool {
		source := current.Units[m.from]
		if a.spec.Force || a.evacuating(source.Name) {
			return false
		}
		draining := want.at(source.Location) == None || want.Units[want.at(source.Location)].DrainPercent > 0
		inTheWay := obstacle(source, want.Units[m.to], draining, a.Services)
		why = cmp.Or(why, inTheWay)
		return inTheWay != ""
	})
	if why == "" {
		return want
	}
	a.report(metav1.ConditionFalse, "ReceiverNotReady", "Users stay where they are, as "+why+". Scale or restart it, or set spec.force")
	return interim(current, want, free)
}

// route returns the next assignment on the way to want, and reports a fence.
func (a *advance) route(current, want *Table) *v1alpha1.UnitRouting {
	users, _ := moving(current, want)
	if users.Empty() || len(a.Services) == 0 {
		return want.toRouting()
	}
	routing := interim(current, want, nil).toRouting()
	if !users.Equal(current.Moving) {
		routing.Fence = &v1alpha1.Fence{Buckets: current.Space.Ranges(users.Buckets), Keys: users.Keys, Keyless: users.Keyless, RaisedAt: metav1.NewMicroTime(a.waits.Now)}
		a.waits.Over(a.waits.Now, a.Delay+stragglerPatience)
	} else {
		routing.Fence = a.before.Routing.Fence.DeepCopy()
		if routing.Fence.WrittenAt == nil && (len(a.behind(current.Revision)) == 0 || a.waits.Over(routing.Fence.RaisedAt.Time, a.Delay+stragglerPatience)) {
			routing.Fence.WrittenAt = new(metav1.NewMicroTime(a.waits.Now))
		}
	}
	if at := routing.Fence.WrittenAt; at != nil && a.waits.Over(at.Time, orDefault(a.spec.Fence, a.Delay)) {
		return want.toRouting()
	}
	a.report(metav1.ConditionUnknown, "Fencing", fmt.Sprintf("Writes are refused for %d buckets and %d single keys while they change unit", len(users.Buckets), len(users.Keys)))
	return routing
}

// number gives routing a new revision if routes must change. All steps of one move share a trace.
func (a *advance) number(unitMap *v1alpha1.UnitMap, routing *v1alpha1.UnitRouting) {
	old := a.before.Routing
	if old == nil {
		old = &v1alpha1.UnitRouting{}
	}
	routing.Revision, routing.Traceparent = old.Revision, old.Traceparent
	likeOld := routing.DeepCopy()
	if old.Fence != nil && likeOld.Fence != nil {
		likeOld.Fence.WrittenAt = old.Fence.WrittenAt
	}
	if equality.Semantic.DeepEqual(old, likeOld) {
		return
	}
	routing.Revision++
	if old.Fence == nil || unitMap.Generation != a.before.ObservedGeneration {
		routing.Traceparent = string(tracing.Derive(string(unitMap.UID), fmt.Sprint(routing.Revision)))
	}
}

func (a *advance) reportSettled(want *Table) {
	var drained []string
	for _, unit := range want.Units {
		if unit.DrainPercent > 0 {
			drained = append(drained, fmt.Sprintf("%s is %d%% drained", unit.Name, unit.DrainPercent))
		}
	}
	failedOver := slices.ContainsFunc(a.step.Status.Health, func(h v1alpha1.UnitHealth) bool { return h.FailedOver })
	switch behind := a.behind(a.step.Status.Routing.Revision); {
	case len(behind) > 0:
		a.report(metav1.ConditionUnknown, "Propagating", "Waiting for the routes of "+strings.Join(behind[:min(len(behind), 3)], ", "))
	case a.stranded(want) != "":
		a.report(metav1.ConditionFalse, "NoRefuge", "Users stay in "+a.stranded(want)+", as the unit that would take them is down or drained")
	case len(drained) > 0 && len(a.Outside) > 0:
		a.report(metav1.ConditionFalse, "NotFollowed", strings.Join(drained, "; ")+", but the calls of "+a.Outside[0]+" ignore units; see its Routed condition")
	case failedOver:
		a.report(metav1.ConditionTrue, "FailedOver", strings.Join(drained, "; ")+", after a failover")
	case len(drained) > 0:
		a.report(metav1.ConditionTrue, "Drained", strings.Join(drained, "; "))
	default:
		a.report(metav1.ConditionTrue, "InForce", "Every service's routes follow the spec")
	}
}

// behind returns the contexts whose routes don't follow a revision yet.
func (a *advance) behind(revision int64) []string {
	var contexts []string
	for _, service := range a.Services {
		if service.Revision != revision {
			contexts = append(contexts, service.Context)
		}
	}
	return contexts
}

func (a *advance) report(status metav1.ConditionStatus, reason, message string) {
	a.step.Ready = metav1.Condition{Status: status, Reason: reason, Message: message}
}
