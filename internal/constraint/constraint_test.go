package constraint

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/seeded"
)

func written(key string, operator v1alpha1.Operator, values ...v1alpha1.Text) v1alpha1.Constraint {
	return v1alpha1.Constraint{Key: key, Operator: operator, Values: values}
}

func mustCompile(t rapid.TB, c v1alpha1.Constraint, aliases Aliases) *Rule {
	t.Helper()
	rule, err := compile(c, aliases, field.NewPath("c"))
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func TestOperators(t *testing.T) {
	const missing = "(missing)"
	for _, test := range []struct {
		constraint   v1alpha1.Constraint
		holds, fails []string
	}{
		{written("k", "In", "b", "a"), []string{"a", "b"}, []string{"c", "", "A", missing}},
		{written("k", "NotIn", "a", "b"), []string{"c", "", missing}, []string{"a", "b"}},
		{written("k", "Equal", "a"), []string{"a"}, []string{"aa", missing}},
		{written("k", "Equal", ""), []string{""}, []string{"a", missing}},
		{written("k", "NotEqual", "a"), []string{"b", missing}, []string{"a"}},
		{written("k", "MatchRegex", `v2\.4\.\d+`), []string{"v2.4.0", "v2.4.17"}, []string{"v2.4.1-rc", "xv2.4.1", "v2x4.1", missing}},
		{written("k", "MatchRegex", `a|b`), []string{"a", "b"}, []string{"ax", "xb"}},
		{written("k", "MatchRegex", `^a$`, `(?i)b`, `c`), []string{"a", "B", "c"}, []string{"C", "ab"}},
		{written("k", "MatchRegex", `\Qa.`), []string{"a."}, []string{"ab"}},
		{written("k", "MatchRegex", `.*`), []string{"", "a"}, []string{missing}},
		{written("k", "Exists"), []string{"", "a"}, []string{missing}},
		{written("k", "DoesNotExist"), []string{missing}, []string{"", "a"}},
		{written("k", "Gt", "8"), []string{"9", "10"}, []string{"8", "7", "many", missing}},
		{written("k", "Lt", "8"), []string{"7", "0"}, []string{"8", "10", "few", "", missing}},
	} {
		rule := mustCompile(t, test.constraint, nil)
		for want, values := range map[bool][]string{true: test.holds, false: test.fails} {
			for _, value := range values {
				labels := map[string]string{"k": value}
				if value == missing {
					labels = nil
				}
				if rule.Matches(labels) != want {
					t.Errorf("%s on %q: want %t", rule, value, want)
				}
			}
		}
	}
}

func TestKeysStandForLabels(t *testing.T) {
	onPod := written("region", "Equal", "x")
	onPod.Scope = v1alpha1.ScopePod
	for _, test := range []struct {
		constraint v1alpha1.Constraint
		aliases    Aliases
		labels     map[string]string
		onPod      bool
	}{
		{written("region", "Equal", "x"), nil, map[string]string{corev1.LabelTopologyRegion: "x", "region": "y"}, false},
		{written("region", "Equal", "x"), Aliases{"region": "example.com/dc"}, map[string]string{"example.com/dc": "x", corev1.LabelTopologyRegion: "y"}, false},
		{written("biz-version", "Equal", "x"), nil, map[string]string{"biz-version": "x", "app.kubernetes.io/version": "y"}, true},
		{written("biz-version", "Equal", "x"), nil, map[string]string{"app.kubernetes.io/version": "x", "version": "y"}, true},
		{written("biz-version", "Equal", "x"), nil, map[string]string{"version": "x"}, true},
		{onPod, nil, map[string]string{"region": "x", corev1.LabelTopologyRegion: "y"}, true},
	} {
		if rule := mustCompile(t, test.constraint, test.aliases); !rule.Matches(test.labels) || rule.OnPod != test.onPod {
			t.Errorf("%s (on pod: %t) with %v: %s", rule, rule.OnPod, test.aliases, rule.Explain(test.labels))
		}
	}
}

func TestBadConstraintsNameTheirFieldAndCause(t *testing.T) {
	preferredVersion := written("biz-version", "Equal", "v1")
	preferredVersion.Preference = 10
	for want, constraint := range map[string]v1alpha1.Constraint{
		`c[0].values: Invalid value: "v2.(": not an RE2 pattern: missing closing )`: written("k", "MatchRegex", "v2.("),
		`not an RE2 pattern: unexpected )`:                                          written("k", "MatchRegex", "a)|(b"),
		`not an RE2 pattern: invalid or unsupported Perl syntax`:                    written("k", "MatchRegex", "(?!a)"),
		`too complex`:           written("k", "MatchRegex", v1alpha1.Text(strings.Repeat("a{1000}", 20))),
		`c[0].values: Too long`: written("k", "MatchRegex", v1alpha1.Text(strings.Repeat("a", 5000))),
		`c[0].values: Required value: In needs value`:       written("k", "In"),
		`Equal takes one value`:                             written("k", "Equal", "a", "b"),
		`c[0].values: Forbidden: Exists takes no value`:     written("k", "Exists", "a"),
		`Gt needs an integer`:                               written("k", "Gt", "8Gi"),
		`list several values under`:                         written("k", "In", "shanghai, beijing"),
		`c[0].key: Invalid value: "my key": not a label`:    written("my key", "Exists"),
		`c[0].operator: Invalid value: "Near": unknown`:     written("k", "Near", "a"),
		`c[0].preference: Forbidden: a pod's labels are th`: preferredVersion,
	} {
		if _, errs := Compile([]v1alpha1.Constraint{constraint}, nil, field.NewPath("c")); len(errs) != 1 || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("want %q, got %v", want, errs)
		}
	}
}

func TestNativeAffinityAgreesWithTheRule(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		value := rapid.SampledFrom([]v1alpha1.Text{"0", "7", "08", "12"})
		c := written("k", rapid.SampledFrom([]v1alpha1.Operator{"In", "NotIn", "Equal", "NotEqual", "Exists", "DoesNotExist", "Gt", "Lt"}).Draw(t, "operator"))
		switch c.Operator {
		case "In", "NotIn":
			c.Values = rapid.SliceOfN(value, 1, 3).Draw(t, "values")
		case "Exists", "DoesNotExist":
		default:
			c.Value = new(value.Draw(t, "value"))
		}
		labels := rapid.MapOf(rapid.SampledFrom([]string{"k", "other"}), rapid.SampledFrom([]string{"", "0", "7", "8", "08", "12", "x"})).Draw(t, "labels")

		rule := mustCompile(t, c, nil)
		term, ok := rule.Native()
		selector, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{term}}}})
		if !ok || err != nil {
			t.Fatalf("%s has no valid term: %v", rule, err)
		}
		if native := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}); native != rule.Matches(labels) {
			t.Fatalf("%s on %v: Kubernetes says %t", rule, labels, native)
		}
	})
}
