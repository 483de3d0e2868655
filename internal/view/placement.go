package view

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/capacity"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// maxPods bounds a picture. Pods in trouble are the last to be left out.
const maxPods = 3000

// Placement is where a context's pods run.
type Placement struct {
	Condition Condition `json:"condition"`
	Profile   string    `json:"profile,omitempty"`
	Counts
	// Ready counts the pods that were given and are ready.
	Ready       int          `json:"ready"`
	Constraints []Constraint `json:"constraints,omitempty"`
	// Nodes are ordered by unit and name.
	Nodes   []Node `json:"nodes,omitempty"`
	Waiting []Pod  `json:"waiting,omitempty"`
	// Omitted counts the pods past the limit of one picture.
	Omitted int `json:"omitted,omitempty"`
}

// Counts repeats the counts of a context's status.
type Counts struct {
	Pods       int32 `json:"pods"`
	Unplaced   int32 `json:"unplaced"`
	Mismatched int32 `json:"mismatched"`
	Refused    int32 `json:"refused"`
	// Failing counts the pods that fail a constraint, whether they run, wait or are refused.
	Failing int32 `json:"failing"`
}

// Constraint is one constraint, and the pods that fail it.
type Constraint struct {
	Text       string `json:"text"`
	OnPod      bool   `json:"onPod,omitempty"`
	Preference int32  `json:"preference,omitempty"`
	Failing    int32  `json:"failing,omitempty"`
	// Values are the commonest that fail it.
	Values []v1alpha1.OffendingValue `json:"values,omitempty"`
}

// Node is a node with the context's pods on it.
type Node struct {
	Name string `json:"name"`
	Unit string `json:"unit,omitempty"`
	// Region, Type and Down are known only if the Node was given.
	Region string `json:"region,omitempty"`
	Type   string `json:"type,omitempty"`
	Down   bool   `json:"down,omitempty"`
	Pods   []Pod  `json:"pods"`
}

// PodState is how far a pod has come.
type PodState string

// The states of a pod.
const (
	PodWaiting PodState = "Waiting"
	PodUnready PodState = "Unready"
	PodReady   PodState = "Ready"
	PodLeaving PodState = "Leaving"
)

// Pod is a pod that hasn't finished.
type Pod struct {
	Name      string   `json:"name"`
	State     PodState `json:"state"`
	Version   string   `json:"version,omitempty"`
	Candidate bool     `json:"candidate,omitempty"`
	Score     int32    `json:"score,omitempty"`
	// Why says what a pod waits for, and Mismatch which constraint it fails.
	Why      string `json:"why,omitempty"`
	Mismatch string `json:"mismatch,omitempty"`
	TraceID  string `json:"traceId,omitempty"`

	node, unit string
}

func counts(sc *v1alpha1.SchedulingContext) Counts {
	status := cmp.Or(sc.Status.Placement, &v1alpha1.PlacementStatus{})
	var waiting int32
	for _, failure := range status.Failures {
		waiting = max(waiting, failure.Unplaced) // The same pods wait for each.
	}
	return Counts{Pods: status.Pods, Unplaced: status.Unplaced, Mismatched: status.Mismatched, Refused: status.Refused, Failing: status.Mismatched + status.Refused + waiting}
}

func placement(objects Objects, candidates map[string]string) Placement {
	sc, rules := objects.Context, rulesOf(objects)
	picture := Placement{
		Condition: condition(sc.Status.Conditions, v1alpha1.ConditionConstraintsMet), Profile: sc.Spec.ComputeProfile,
		Counts: counts(sc), Constraints: constraints(sc, rules),
	}
	if len(objects.Pods) > 0 {
		picture.Pods = 0 // The status may be behind the pods that are drawn.
	}
	pods := make([]Pod, 0, len(objects.Pods))
	for i := range objects.Pods {
		if pod := &objects.Pods[i]; !podstate.Finished(pod) {
			drawn := drawPod(pod, objects.Nodes[pod.Spec.NodeName], rules)
			drawn.Candidate = candidates[pod.Name] != ""
			if drawn.State != PodLeaving {
				picture.Pods++
			}
			if drawn.State == PodReady {
				picture.Ready++
			}
			pods = append(pods, drawn)
		}
	}
	slices.SortFunc(pods, func(a, b Pod) int { return cmp.Or(a.calm()-b.calm(), cmp.Compare(a.Name, b.Name)) })
	picture.Omitted = max(len(pods)-maxPods, 0)
	picture.Nodes, picture.Waiting = byNode(pods[:len(pods)-picture.Omitted], objects)
	return picture
}

// calm orders pods by how little there is to see about them.
func (p *Pod) calm() int {
	switch {
	case p.Mismatch != "" || p.State != PodReady:
		return 0
	case p.Candidate:
		return 1
	default:
		return 2
	}
}

// rulesOf leaves out constraints that don't compile, which the Resolved condition reports.
func rulesOf(objects Objects) constraint.Set {
	stated := objects.Context.Spec.Constraints
	if objects.Profile != nil {
		stated = slices.Concat(stated, objects.Profile.Spec.Constraints)
	}
	rules, _ := constraint.Compile(stated, objects.Aliases, field.NewPath("constraints"))
	return rules
}

func constraints(sc *v1alpha1.SchedulingContext, rules constraint.Set) (drawn []Constraint) {
	for _, rule := range slices.Concat(rules.Required, rules.Pod, rules.Preferred) {
		drawn = append(drawn, Constraint{Text: rule.String(), OnPod: rule.OnPod, Preference: rule.Preference})
	}
	for _, failure := range cmp.Or(sc.Status.Placement, &v1alpha1.PlacementStatus{}).Failures {
		i := slices.IndexFunc(drawn, func(c Constraint) bool { return c.Text == failure.Constraint && c.Preference == 0 })
		if i < 0 {
			i, drawn = len(drawn), append(drawn, Constraint{Text: failure.Constraint, OnPod: failure.Scope == v1alpha1.ScopePod})
		}
		drawn[i].Failing, drawn[i].Values = failure.Pods, failure.Values
	}
	return drawn
}

func drawPod(pod *corev1.Pod, node *corev1.Node, rules constraint.Set) Pod {
	drawn := Pod{Name: pod.Name, TraceID: tracing.Of(pod).ID(), node: pod.Spec.NodeName, unit: pod.Labels[v1alpha1.LabelUnit]}
	drawn.Version, _ = constraint.BizVersion(pod.Labels)
	drawn.Score, _ = capacity.ParseScore(pod.Labels[v1alpha1.LabelCapacityScore]) // 0 until it is placed.
	switch {
	case !podstate.Active(pod):
		drawn.State = PodLeaving
	case pod.Spec.NodeName == "":
		drawn.State, drawn.Why = PodWaiting, podstate.Condition(pod, corev1.PodScheduled).Message
	case podstate.Ready(pod):
		drawn.State = PodReady
	default:
		drawn.State, drawn.Why = PodUnready, whyUnready(pod)
	}
	if failed := rules.Pod.FirstFailed(pod.Labels); failed != nil {
		drawn.Mismatch = failed.Explain(pod.Labels)
	} else if node != nil {
		if failed := rules.Required.FirstFailed(node.Labels); failed != nil {
			drawn.Mismatch = "its node's " + failed.Explain(node.Labels)
		}
	}
	return drawn
}

func whyUnready(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return container.Name + ": " + waiting.Reason
		}
	}
	return podstate.Condition(pod, corev1.PodReady).Message
}

func byNode(pods []Pod, objects Objects) (nodes []Node, waiting []Pod) {
	// By name, so that a pod keeps its place in the drawing when its state changes.
	slices.SortFunc(pods, func(a, b Pod) int { return cmp.Compare(a.Name, b.Name) })
	named := map[string]Node{}
	for _, pod := range pods {
		if pod.node == "" {
			waiting = append(waiting, pod)
			continue
		}
		node, known := named[pod.node]
		if object := objects.Nodes[pod.node]; !known && object != nil {
			node.Region, node.Type = object.Labels[objects.Aliases.Label("region")], object.Labels[objects.Aliases.Label("instance-type")]
			node.Down = down(object)
		}
		node.Name, node.Unit, node.Pods = pod.node, cmp.Or(node.Unit, pod.unit), append(node.Pods, pod)
		named[pod.node] = node
	}
	return slices.SortedFunc(maps.Values(named), func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Name, b.Name))
	}), waiting
}

func down(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}
