// Package mismatch counts which required constraints a context's pods fail, and with what values.
package mismatch

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/revision"
)

// The limits of a context's status.
const (
	MaxFailures = 8
	maxValues   = 4
)

// Tally counts pods. Its result doesn't depend on the order in which they come.
type Tally struct {
	context string
	rules   constraint.Set
	namer   revision.Namer

	failing  int32
	failures map[*constraint.Rule]*v1alpha1.ConstraintFailure
	// positions says where a value is in its failure's list.
	positions map[ruleValue]int
	// blocking remembers the rules that leave no node, by node selector.
	blocking map[string]constraint.Rules
}

type ruleValue struct {
	rule  *constraint.Rule
	value string
}

// NewTally returns an empty Tally for the context of that name.
func NewTally(context string, rules constraint.Set, namer revision.Namer) *Tally {
	return &Tally{
		context: context, rules: rules, namer: namer,
		failures: map[*constraint.Rule]*v1alpha1.ConstraintFailure{}, positions: map[ruleValue]int{}, blocking: map[string]constraint.Rules{},
	}
}

// Placed counts a pod that has a node. Node constraints don't apply if nodeLabels lacks that node.
func (t *Tally) Placed(pod *corev1.Pod, nodeLabels map[string]map[string]string) {
	failed := t.test(t.rules.Pod, pod, pod.Labels)
	if node, exists := nodeLabels[pod.Spec.NodeName]; exists {
		failed = t.test(t.rules.Required, pod, node) || failed
	}
	if failed {
		t.failing++
	}
}

// Waiting counts a pod without a node, against the constraints that leave it none of nodes. Those
// nodes' values aren't reported, since a context's author may have no right to read them.
func (t *Tally) Waiting(pod *corev1.Pod, nodes []corev1.Node) {
	failed := t.test(t.rules.Pod, pod, pod.Labels)
	for _, rule := range t.leavingNone(pod.Spec.NodeSelector, nodes) {
		failure := t.failure(rule)
		failure.Pods++
		failure.Unplaced++
		failed = true
	}
	if failed {
		t.failing++
	}
}

// Refused counts pods that don't exist.
func (t *Tally) Refused(refusal Refusal) {
	for _, rule := range t.rules.Pod {
		if !rule.Matches(refusal.Labels) {
			t.count(rule, refusal.Labels, refusal.Workload, refusal.Pods).Refused += refusal.Pods
		}
	}
	if t.rules.Pod.FirstFailed(refusal.Labels) != nil {
		t.failing += refusal.Pods
	}
}

// Result returns how many pods fail any constraint, and the constraints with the most such pods.
func (t *Tally) Result() (failing int32, failures []v1alpha1.ConstraintFailure) {
	for _, failure := range t.failures {
		slices.SortFunc(failure.Values, func(a, b v1alpha1.OffendingValue) int {
			return cmp.Or(cmp.Compare(b.Pods, a.Pods), strings.Compare(shown(a.Value), shown(b.Value)))
		})
		failure.Values = failure.Values[:min(len(failure.Values), maxValues)]
		failures = append(failures, *failure)
	}
	slices.SortFunc(failures, func(a, b v1alpha1.ConstraintFailure) int {
		return cmp.Or(cmp.Compare(b.Pods, a.Pods), strings.Compare(b.Source, a.Source), strings.Compare(a.Field, b.Field))
	})
	return t.failing, failures[:min(len(failures), MaxFailures)]
}

func (t *Tally) test(rules constraint.Rules, pod *corev1.Pod, tested map[string]string) (failed bool) {
	for _, rule := range rules {
		if !rule.Matches(tested) {
			live, _ := t.namer.Of(pod)
			t.count(rule, tested, cmp.Or(live.Workload, "Pod/"+pod.Name), 1)
			failed = true
		}
	}
	return failed
}

func (t *Tally) count(rule *constraint.Rule, tested map[string]string, workload string, pods int32) *v1alpha1.ConstraintFailure {
	failure := t.failure(rule)
	failure.Pods += pods
	offending := v1alpha1.OffendingValue{Pods: pods, Workload: workload}
	if value, present := rule.Value(tested); present {
		offending.Value = &value
	}
	key := ruleValue{rule, shown(offending.Value)}
	i, known := t.positions[key]
	if !known {
		t.positions[key] = len(failure.Values)
		failure.Values = append(failure.Values, offending)
		return failure
	}
	failure.Values[i].Pods += pods
	failure.Values[i].Workload = min(failure.Values[i].Workload, workload)
	return failure
}

func (t *Tally) failure(rule *constraint.Rule) *v1alpha1.ConstraintFailure {
	if t.failures[rule] == nil {
		t.failures[rule] = new(Describe(t.context, rule))
	}
	return t.failures[rule]
}

// Describe returns a context's rule as a failure without pods.
func Describe(context string, rule *constraint.Rule) v1alpha1.ConstraintFailure {
	failure := v1alpha1.ConstraintFailure{Key: rule.Key, Constraint: rule.String(), Source: "SchedulingContext/" + context, Field: rule.Field, Scope: v1alpha1.ScopeNode}
	if rule.Profile != "" {
		failure.Source = "ComputeProfile/" + rule.Profile
	}
	if rule.OnPod {
		failure.Scope = v1alpha1.ScopePod
	}
	return failure
}

// leavingNone narrows the nodes that a pod selects by one rule after another, and returns the rules
// that would leave none. So of two that exclude each other, the later is named.
func (t *Tally) leavingNone(selector labels.Set, nodes []corev1.Node) (blocking constraint.Rules) {
	if len(nodes) == 0 {
		return nil
	}
	if known, ok := t.blocking[selector.String()]; ok {
		return known
	}
	var pool []map[string]string
	selects := labels.SelectorFromValidatedSet(selector)
	for i := range nodes {
		if selects.Matches(labels.Set(nodes[i].Labels)) {
			pool = append(pool, nodes[i].Labels)
		}
	}
	for _, rule := range t.rules.Required {
		if slices.ContainsFunc(pool, rule.Matches) {
			pool = slices.DeleteFunc(pool, func(node map[string]string) bool { return !rule.Matches(node) })
		} else if len(pool) > 0 {
			blocking = append(blocking, rule)
		}
	}
	t.blocking[selector.String()] = blocking
	return blocking
}

// shown tells a missing label from an empty one.
func shown(value *string) string {
	if value == nil {
		return ""
	}
	return "=" + *value
}
