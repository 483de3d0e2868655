package constraint

import (
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func FuzzARuleAgreesWithItsNodeAffinity(f *testing.F) {
	operators := []v1alpha1.Operator{
		v1alpha1.OperatorIn, v1alpha1.OperatorNotIn, v1alpha1.OperatorEqual, v1alpha1.OperatorNotEqual, v1alpha1.OperatorGt, v1alpha1.OperatorLt,
	}
	for operator := range uint8(len(operators)) {
		f.Add("example.com/cores", operator, "8", "16", true)
		f.Add("region", operator, "+08", "8", false)
	}
	f.Fuzz(func(t *testing.T, key string, operator uint8, operand, value string, present bool) {
		c := v1alpha1.Constraint{Key: key, Scope: v1alpha1.ScopeNode, Operator: operators[int(operator)%len(operators)], Value: new(v1alpha1.Text(operand))}
		rule, fault := compile(c, nil, field.NewPath("c"))
		if fault != nil {
			return
		}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}
		if present {
			node.Labels[rule.Label] = value
		}
		if term, ok := rule.Native(); ok {
			selector, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{term}}}})
			if err != nil || selector.Match(node) != rule.Matches(node.Labels) {
				t.Fatalf("%s and %v disagree on %v: %v", rule, term, node.Labels, err)
			}
		}
	})
}

func FuzzPatternsMatchWholeValuesEachOnItsOwn(f *testing.F) {
	f.Add("a|b", "c.*", "ab")
	f.Add("(?i)a", "b", "B")
	f.Add(`\Qa`, "b", "b")
	f.Add("a*?", "(?P<x>b)$", "aaa")
	f.Add("(?P<x>a)", "(?P<x>b)", "b")
	f.Add("a)|(b", "", "a")
	f.Fuzz(func(t *testing.T, first, second, value string) {
		c := v1alpha1.Constraint{Key: "k", Operator: v1alpha1.OperatorMatchRegex, Values: []v1alpha1.Text{v1alpha1.Text(first), v1alpha1.Text(second)}}
		rule, fault := compile(c, nil, field.NewPath("c"))
		if fault != nil {
			return
		}
		want := false
		for _, pattern := range []string{first, second} {
			alone, err := regexp.Compile(pattern)
			if err != nil {
				t.Fatalf("%q was accepted: %v", pattern, err)
			}
			alone.Longest()
			want = want || slices.Equal(alone.FindStringIndex(value), []int{0, len(value)})
		}
		if rule.MatchesValue(value, true) != want {
			t.Fatalf("%q or %q on %q: want %t", first, second, value, want)
		}
	})
}
