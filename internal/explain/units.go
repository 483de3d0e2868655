package explain

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// UnitMap returns the findings about a map itself, which hold for every context that follows it.
func UnitMap(m *v1alpha1.UnitMap) (findings []Finding) {
	if ready := meta.FindStatusCondition(m.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason != "InForce" {
		findings = append(findings, ofUnitMap(m, *ready))
	}
	for _, health := range m.Status.Health {
		if health.Down && !health.FailedOver {
			findings = append(findings, Finding{
				Severity: Error, Layer: tracing.LayerUnits, Reason: "UnitDown",
				Summary: fmt.Sprintf("Most nodes of unit %s are down, and its users are still there", health.Name),
				Fixes:   []Fix{{"Move them without waiting for the failover", Kubectl("", "usc", "drain", m.Name, health.Name)}},
			})
		}
	}
	for i := range findings {
		if findings[i].Source = "UnitMap/" + m.Name; m.Status.Routing != nil {
			findings[i].TraceID = tracing.Parse(m.Status.Routing.Traceparent).ID()
		}
	}
	Sort(findings)
	return findings
}

func ofUnitMap(m *v1alpha1.UnitMap, ready metav1.Condition) Finding {
	found := of(ready, Info, tracing.LayerUnits, "Users of UnitMap "+m.Name+" are changing unit")
	switch ready.Reason {
	case "Drained":
		found.Summary = "UnitMap " + m.Name + " has a drained unit"
		for _, unit := range m.Spec.Units {
			if unit.DrainPercent > 0 {
				found.Fixes = append(found.Fixes, Fix{"When " + unit.Name + " is fit again, bring its users back", Kubectl("", "usc", "undrain", m.Name, unit.Name)})
			}
		}
	case "FailedOver":
		found.Severity, found.Summary = Warning, "A unit of UnitMap "+m.Name+" has failed over"
		found.Fixes = []Fix{{"Users return once its nodes have been ready for spec.failbackAfter", Kubectl("", "get", "nodes", "-L", "topology.kubernetes.io/region,topology.kubernetes.io/zone")}}
	case "ReceiverNotReady":
		found.Severity, found.Summary = Warning, "A move of users in UnitMap "+m.Name+" waits for pods"
		found.Fixes = []Fix{
			{Text: "Scale or restart the service that the message names: its new pods go to the receiving unit"},
			{"To move the users although their calls may fail, force it", Kubectl("", "patch", "unitmap", m.Name, "--type=merge", "-p", `{"spec":{"force":true}}`)},
		}
	default:
		if ready.Status == metav1.ConditionFalse {
			found.Severity, found.Summary = Warning, "Routes don't follow the spec of UnitMap "+m.Name
			found.Fixes = []Fix{{"Review the map", Kubectl("", "edit", "unitmap", m.Name)}}
		}
		if ready.Reason == "NoRefuge" {
			found.Severity = Error
		}
	}
	return found
}

func (f Facts) units() []Finding {
	if f.UnitMap == nil {
		return nil
	}
	findings := UnitMap(f.UnitMap)
	for _, receiver := range f.UnitMap.Status.Receivers {
		if !receiver.Sufficient && receiver.Context == f.Context.Namespace+"/"+f.Context.Name {
			findings = append(findings, Finding{
				Severity: Warning, Layer: tracing.LayerUnits, Reason: "ReceiverShort",
				Summary: fmt.Sprintf("Unit %s takes more users than its pods here are sized for", receiver.Unit),
				Detail:  fmt.Sprintf("It has a ready capacity of %d, and needs %d", receiver.Capacity, receiver.Needed),
				Fixes:   []Fix{f.verb("See where the pods run, and scale the workload up or restart it: new pods go to "+receiver.Unit, "status")},
			})
		}
	}
	return findings
}

// canDrain reports whether a unit's users would be served where a drain takes them.
func (f Facts) canDrain(name string) bool {
	return f.UnitMap != nil && slices.ContainsFunc(f.UnitMap.Spec.Units, func(unit v1alpha1.Unit) bool {
		return unit.Name == name && unit.DrainPercent < 100 && slices.ContainsFunc(f.Context.Status.Traffic.Units, func(receiver v1alpha1.UnitCapacity) bool {
			return receiver.Name == unit.FailoverTo && receiver.ReadyPods > 0
		})
	})
}
