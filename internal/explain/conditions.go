package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

var (
	cited = regexp.MustCompile(`\(trace-id ([0-9a-f]{32})\)`)
	// ConstraintsMet has one reason, and its message holds every cause.
	waitingPods = regexp.MustCompile(`\d+ of \d+ pods (can't be placed|have had no answer from the scheduler [^,]+), such as ([-a-z0-9.]*[a-z0-9])`)
)

func citedTrace(message string) string {
	if match := cited.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}

// condition returns the zero value for one that is absent.
func (f Facts) condition(conditionType string) metav1.Condition {
	if found := meta.FindStatusCondition(f.Context.Status.Conditions, conditionType); found != nil {
		return *found
	}
	return metav1.Condition{}
}

func of(condition metav1.Condition, severity Severity, layer tracing.Layer, summary string, fixes ...Fix) Finding {
	return Finding{Severity: severity, Layer: layer, Reason: condition.Reason, Summary: summary, Detail: condition.Message, Fixes: fixes, TraceID: citedTrace(condition.Message)}
}

func (f Facts) unobserved() []Finding {
	if f.Context.Status.ObservedGeneration == f.Context.Generation {
		return nil
	}
	return []Finding{{
		Severity: Info, Layer: tracing.LayerCause, Reason: "Reconciling", Summary: "USC hasn't acted on the latest change yet",
		Fixes: []Fix{doctor("If this lasts, see that the controller runs")},
	}}
}

func (f Facts) unresolved() []Finding {
	resolved := f.condition(v1alpha1.ConditionResolved)
	if resolved.Status != metav1.ConditionFalse {
		return nil
	}
	fixes := []Fix{f.edit("Correct the context")}
	switch resolved.Reason {
	case "ProfileNotFound":
		fixes = []Fix{{"Create the profile, or see which exist", Kubectl("", "get", "computeprofiles")}, f.edit("Name another in spec.computeProfile")}
	case "UnitMapNotFound":
		fixes = []Fix{{"Create the map, or see which exist", Kubectl("", "get", "unitmaps")}, f.edit("Name another in spec.traffic.unitMap")}
	case "InvalidProfile":
		fixes = []Fix{{"Correct the profile", Kubectl("", "edit", "computeprofile", f.Context.Spec.ComputeProfile)}}
	case "InvalidUnitMap":
		fixes = []Fix{{"Correct the map", Kubectl("", "edit", "unitmap", f.Context.UnitMapName())}}
	}
	return []Finding{of(resolved, Error, tracing.LayerPlacement, "New pods wait, as the context can't be resolved", fixes...)}
}

// unplaced covers what ConstraintsMet reports beyond status.placement.failures.
func (f Facts) unplaced(listed []Finding) (findings []Finding) {
	met, placement := f.condition(v1alpha1.ConditionConstraintsMet), f.Context.Status.Placement
	if met.Status != metav1.ConditionFalse || placement == nil {
		return nil
	}
	blocked := slices.ContainsFunc(placement.Failures, func(failure v1alpha1.ConstraintFailure) bool { return failure.Unplaced >= max(placement.Unplaced, 1) })
	if match := waitingPods.FindStringSubmatchIndex(met.Message); match != nil && !blocked {
		pod, waiting := met.Message[match[4]:match[5]], met
		waiting.Reason, waiting.Message = "Unschedulable", met.Message[match[0]:]
		fix := f.explainPod(pod)
		if strings.HasPrefix(met.Message[match[2]:], "have") {
			waiting.Reason, fix = "WaitingForScheduler", doctor("See that the scheduler runs")
		}
		found := of(waiting, Error, tracing.LayerPlacement, fmt.Sprintf("%d of %d pods wait for a node", placement.Unplaced, placement.Pods), fix)
		found.Pods = placement.Unplaced
		findings = append(findings, found)
	}
	switch {
	case slices.ContainsFunc(slices.Concat(listed, findings), func(found Finding) bool { return found.Reason == met.Reason }):
	case met.Reason == "PodsMismatched":
		found := of(met, Warning, tracing.LayerPlacement, fmt.Sprintf("%d of %d pods no longer match", placement.Mismatched, placement.Pods),
			Fix{Text: "Correct the labels that the message names, or replace the pods"})
		found.Pods = placement.Mismatched
		findings = append(findings, found)
	default:
		found := of(met, Error, tracing.LayerPlacement, "Pods that workloads want don't start",
			f.fix("See what their controllers say", "get", "events", "--field-selector=type=Warning"))
		found.Pods = placement.Refused
		findings = append(findings, found)
	}
	return findings
}

func (f Facts) traffic() []Finding {
	routed := f.condition(v1alpha1.ConditionRouted)
	var found Finding
	switch {
	case routed.Status == "" || routed.Reason == "UnitMapNotInForce" && len(f.unresolved()) > 0:
		return nil
	case routed.Status == metav1.ConditionUnknown:
		found = of(routed, Info, tracing.LayerTraffic, "Routes are changing")
	case routed.Reason == "UnitWithoutPods":
		found = f.unitWithoutPods(routed)
	case routed.Status == metav1.ConditionFalse:
		found = of(routed, Error, tracing.LayerTraffic, "Callers don't get the planned routes, and no release starts", f.routeFixes(routed.Reason)...)
	case routed.Reason == "CapacityIgnored":
		found = of(routed, Warning, tracing.LayerTraffic, "Load doesn't follow capacity", f.routeFixes(routed.Reason)...)
	case routed.Reason == "HTTPPortsOnly":
		found = of(routed, Info, tracing.LayerTraffic, "Some ports aren't routed")
	default:
		return nil
	}
	if traffic := f.Context.Status.Traffic; traffic != nil && found.TraceID == "" {
		found.TraceID = tracing.Parse(traffic.Traceparent).ID()
	}
	return []Finding{found}
}

func (f Facts) unitWithoutPods(routed metav1.Condition) Finding {
	found := of(routed, Warning, tracing.LayerUnits, "Calls ignore units until each has a ready pod", f.verb("See where the pods run, and scale the workload up or restart it", "status"))
	if routed.Status == metav1.ConditionFalse || f.Context.Status.Traffic == nil {
		return found
	}
	found.Severity, found.Summary = Error, "Calls fail for the users of a unit without ready pods"
	for _, unit := range f.Context.Status.Traffic.Units {
		if unit.ReadyPods == 0 && f.canDrain(unit.Name) {
			found.Fixes = append(found.Fixes, Fix{"Move the users of " + unit.Name + " away, for every service of the map", Kubectl("", "usc", "drain", f.Context.UnitMapName(), unit.Name)})
		}
	}
	return found
}

func (f Facts) routeFixes(reason string) []Fix {
	switch service := f.Context.ServiceName(); reason {
	case "MeshNotInstalled":
		return []Fix{doctor("Install the mesh, and check it"), f.edit("For placement alone, remove spec.traffic and spec.release")}
	case "ServiceNotFound":
		return []Fix{f.fix("Create the Service, or see which exist", "get", "services"), f.edit("Name another in spec.traffic.service")}
	case "ServiceNotRoutable":
		return []Fix{f.fix("Change the Service", "edit", "service", service)}
	case "ServiceTaken", "ServiceManaged":
		return []Fix{f.edit("Remove spec.traffic, or name another Service")}
	case "EndpointsNotOptedIn":
		return []Fix{f.fix("Find the pods behind the Service without the label, and put it on their template", "get", "pods", "-L", v1alpha1.LabelContext)}
	case "BypassedByVirtualService":
		return []Fix{{"Find the VirtualService, and change it as the message says", Kubectl("", "get", "virtualservices", "-A")}}
	case "BypassedByRoute", "RouteNotAccepted":
		return []Fix{{"Find the route, and do as the message says", Kubectl("", "get", "httproutes,grpcroutes", "-A")}}
	case "BypassedByTrafficSplit":
		return []Fix{f.fix("Find the other TrafficSplit, and delete it", "get", "trafficsplits")}
	case "PlanTooLarge", "NotExpressible", "CapacityIgnored":
		return []Fix{f.edit("Ask for less, or set spec.traffic.provider to Istio")}
	case "HiddenByDestinationRule", "PolicyNotRepeated":
		return []Fix{{"Find the DestinationRule, and change it as the message says", Kubectl("", "get", "destinationrules", "-A")}}
	case "WriteRefused":
		return []Fix{doctor("Check the installation")}
	}
	return []Fix{{Text: "Change what the message names; USC then goes on by itself"}}
}
