package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/units"
)

// Placement says why a pod is where it is, or why it waits.
type Placement struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	Context   string    `json:"context"`
	Node      string    `json:"node,omitempty"`
	Summary   string    `json:"summary"`
	Facts     []Fact    `json:"facts"`
	Checks    []Check   `json:"constraints"`
	Findings  []Finding `json:"items"`
}

// Fact is one thing that USC decided for a pod.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Pod explains one of the context's pods. A placed pod needs only its own node among nodes.
func (f Facts) Pod(pod *corev1.Pod, nodes Nodes) Placement {
	p := Placement{Namespace: pod.Namespace, Pod: pod.Name, Context: f.Context.Name, Node: pod.Spec.NodeName, Facts: f.stamps(pod), Checks: []Check{}}
	if p.Node == "" {
		p.Summary, p.Checks = "waits for a node", f.narrow(nodes)
	} else {
		p.Summary, p.Checks = state(pod)+" on node "+p.Node, f.onNode(nodes[p.Node])
	}
	for i := range p.Checks {
		if check := &p.Checks[i]; check.OnPod {
			check.read(pod.Labels)
		}
	}
	if p.Node == "" {
		p.Findings = f.whyWaiting(pod, p.Checks)
	} else {
		p.Findings = f.mismatches(p.Checks)
	}
	for i := range p.Findings {
		p.Findings[i].Namespace, p.Findings[i].Context = pod.Namespace, f.Context.Name
	}
	return p
}

func state(pod *corev1.Pod) string {
	switch {
	case podstate.Finished(pod):
		return "has finished"
	case !podstate.Active(pod):
		return "is terminating"
	case podstate.Ready(pod):
		return "is ready"
	}
	return "is not ready"
}

func (f Facts) stamps(pod *corev1.Pod) []Fact {
	var strategy string
	if f.Profile != nil {
		strategy = fmt.Sprintf("%s, which chooses among the best nodes by %s", f.Profile.Name, cmp.Or(f.Profile.Spec.Strategy, v1alpha1.StrategySpread))
	}
	return slices.DeleteFunc([]Fact{
		{"Profile", strategy},
		{"Scheduler", pod.Spec.SchedulerName},
		{"Unit", pod.Labels[v1alpha1.LabelUnit]},
		{"Capacity score", pod.Labels[v1alpha1.LabelCapacityScore]},
		{"NUMA zones", pod.Annotations[v1alpha1.AnnotationNUMAZones]},
		{"PCIe reserved", pod.Annotations[v1alpha1.AnnotationPCIeReserved]},
		{"Trace-id", tracing.Of(pod).ID()},
	}, func(fact Fact) bool { return fact.Value == "" })
}

// read has the check test one pod's or node's labels.
func (c *Check) read(labels map[string]string) {
	value, present := c.stated.Value(labels)
	c.Holds, c.Result = new(c.stated.MatchesValue(value, present)), c.stated.Label+" is not set"
	if present {
		c.commonest, c.Result = &value, fmt.Sprintf("%s is %q", c.stated.Label, value)
	}
}

func (f Facts) onNode(labels map[string]string) []Check {
	checks := []Check{}
	for _, s := range f.Constraints() {
		check := checkOf(s)
		if !s.OnPod && labels != nil {
			check.read(labels)
		}
		checks = append(checks, check)
	}
	table, check := f.unitCheck()
	if table == nil {
		return checks
	}
	if unit := table.OfNode(labels); unit != units.None {
		check.Holds = new(table.TakesPods(labels))
		check.Result = fmt.Sprintf("the node is in %s, which carries %s of the traffic", table.Units[unit].Name, percent(table.Units[unit].Share, units.WholeShare))
	} else if labels != nil {
		check.Holds, check.Result = new(false), "the node is in no unit"
	}
	return append(checks, check)
}

func (c Check) failed() bool { return c.Holds != nil && !*c.Holds && c.Preference == 0 }

func (c Check) finding(severity Severity, reason, summary string) Finding {
	return Finding{
		Severity: severity, Layer: tracing.LayerPlacement, Reason: reason, Summary: summary,
		Constraint: c.Constraint, Source: c.Source, Field: c.stated.Field, Fixes: []Fix{c.stated.Allow(c.commonest)},
	}
}

func (f Facts) mismatches(checks []Check) (findings []Finding) {
	for _, check := range checks {
		if check.failed() && check.stated != nil {
			findings = append(findings, check.finding(Warning, "PodsMismatched", "The pod keeps running, but "+check.Result))
		}
	}
	return findings
}

func (f Facts) whyWaiting(pod *corev1.Pod, checks []Check) []Finding {
	if unresolved := f.unresolved(); unresolved != nil {
		return unresolved
	}
	verdict := podstate.Condition(pod, corev1.PodScheduled)
	found := Finding{Severity: Error, Layer: tracing.LayerPlacement, Reason: "Unschedulable"}
	switch last := slices.IndexFunc(checks, func(c Check) bool { return c.failed() && !c.OnPod }); {
	case len(pod.Spec.SchedulingGates) > 0:
		found.Severity, found.Reason, found.Summary = Info, "SchedulingGated", "The scheduling gate "+pod.Spec.SchedulingGates[0].Name+" holds the pod back"
	case last >= 0 && checks[last].stated != nil:
		check := checks[last]
		found = check.finding(Error, "Unschedulable", "No node is left after the constraint on "+check.stated.Key)
		found.Fixes = append(found.Fixes, Fix{"Add a node that meets it, or label one", Kubectl("", "get", "nodes", "-L", check.stated.Label)})
	case last >= 0:
		found.Summary = "No node that meets the constraints is in a unit that takes pods"
		found.Fixes = []Fix{{"Add one there, or change the units", Kubectl("", "edit", "unitmap", f.UnitMap.Name)}}
	case verdict.Message == "":
		found.Reason, found.Summary = "WaitingForScheduler", "The scheduler "+pod.Spec.SchedulerName+" hasn't answered yet"
		found.Fixes = []Fix{doctor("If this lasts, see that it runs")}
	case f.outdated(pod):
		found.Summary = "The pod has the node affinity of older constraints"
		found.Fixes = []Fix{f.fix("Delete it, and create it again", "delete", "pod", pod.Name)}
	default:
		found.Summary, found.Fixes = "No node that the context allows can take the pod", []Fix{{Text: remedy(verdict.Message)}}
	}
	found.Detail = verdict.Message
	return []Finding{found}
}

func (f Facts) outdated(pod *corev1.Pod) bool {
	resolved, err := resolve.Context(f.Context, f.Profile, f.UnitMap, f.Aliases)
	copied := pod.Annotations[v1alpha1.AnnotationAffinity]
	return err == nil && f.Aliases != nil && copied != "" && copied != podspec.AffinityOf(resolved).Digest()
}

func remedy(verdict string) string {
	switch {
	case strings.Contains(verdict, "Insufficient") || strings.Contains(verdict, "Too many pods"):
		return "Lower the pod's requests, or add room on nodes that meet the constraints"
	case strings.Contains(verdict, "taint"):
		return "Tolerate the taint, in the pod template or the context's ComputeProfile"
	}
	return "Change what the scheduler's message names"
}
