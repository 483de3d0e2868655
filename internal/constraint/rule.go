// Package constraint compiles and evaluates constraints. It is the only place that knows the operators.
package constraint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Rule is a compiled constraint. It is immutable and safe for concurrent use.
type Rule struct {
	// Key is the key as the user wrote it, and Label the label that it stands for.
	Key, Label string
	// OnPod is true if the rule reads a pod's labels, and false for a node's.
	OnPod bool
	// Preference is the weight of a preference, or 0 for a requirement.
	Preference int32
	// Field is the constraint's place in its object, and Profile names that object if it is a ComputeProfile.
	Field, Profile string

	operator v1alpha1.Operator
	values   []string // sorted and distinct
	pattern  *regexp.Regexp
	bound    int64
}

// Value returns the value that the rule reads from labels.
func (r *Rule) Value(labels map[string]string) (value string, present bool) {
	if r.OnPod && r.Key == KeyBizVersion {
		version, label := BizVersion(labels)
		return version, label != ""
	}
	value, present = labels[r.Label]
	return value, present
}

// Matches reports whether labels satisfy the rule.
func (r *Rule) Matches(labels map[string]string) bool {
	return r.MatchesValue(r.Value(labels))
}

// MatchesValue reports whether one value of the rule's label, or its absence, satisfies the rule.
func (r *Rule) MatchesValue(value string, present bool) bool {
	switch r.operator {
	case v1alpha1.OperatorIn, v1alpha1.OperatorEqual:
		return present && r.lists(value)
	case v1alpha1.OperatorNotIn, v1alpha1.OperatorNotEqual:
		return !present || !r.lists(value)
	case v1alpha1.OperatorMatchRegex:
		return present && r.pattern.MatchString(value)
	case v1alpha1.OperatorExists:
		return present
	case v1alpha1.OperatorDoesNotExist:
		return !present
	case v1alpha1.OperatorGt, v1alpha1.OperatorLt:
		number, err := strconv.ParseInt(value, 10, 64)
		return present && err == nil && number != r.bound && (number > r.bound) == (r.operator == v1alpha1.OperatorGt)
	}
	return false
}

func (r *Rule) lists(value string) bool {
	_, found := slices.BinarySearch(r.values, value)
	return found
}

// Native returns the rule as a node affinity term, if one can express it.
func (r *Rule) Native() (corev1.NodeSelectorRequirement, bool) {
	operator := corev1.NodeSelectorOperator(r.operator)
	if r.operator == v1alpha1.OperatorEqual {
		operator = corev1.NodeSelectorOpIn
	}
	if r.operator == v1alpha1.OperatorNotEqual {
		operator = corev1.NodeSelectorOpNotIn
	}
	// Affinity values must be label values, which a negative bound is not.
	expressible := !r.OnPod && r.pattern == nil && r.bound >= 0
	return corev1.NodeSelectorRequirement{Key: r.Label, Operator: operator, Values: slices.Clone(r.values)}, expressible
}

// String shows the rule to people, as in "region In [beijing, shanghai]". Long lists are cut.
func (r *Rule) String() string {
	const shown = 5
	head := r.Key + " " + string(r.operator)
	switch count := len(r.values); {
	case count == 0:
		return head
	case count == 1:
		return head + " " + r.values[0]
	case count > shown:
		return fmt.Sprintf("%s [%s and %d more]", head, strings.Join(r.values[:shown], ", "), count-shown)
	default:
		return head + " [" + strings.Join(r.values, ", ") + "]"
	}
}

// Explain says why labels fail the rule, as in `env is "test", which fails env Equal prod`.
func (r *Rule) Explain(labels map[string]string) string {
	if value, present := r.Value(labels); present {
		return fmt.Sprintf("%s is %q, which fails %s", r.Key, value, r)
	}
	return fmt.Sprintf("%s is not set, which fails %s", r.Key, r)
}

// Rules is a list of rules that must all hold.
type Rules []*Rule

// FirstFailed returns the first rule that labels don't satisfy, or nil.
func (rules Rules) FirstFailed(labels map[string]string) *Rule {
	for _, rule := range rules {
		if !rule.Matches(labels) {
			return rule
		}
	}
	return nil
}
