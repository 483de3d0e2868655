package constraint

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func timesOver(times int, operator v1alpha1.Operator, value string) []v1alpha1.Constraint {
	return slices.Repeat([]v1alpha1.Constraint{{Key: "k", Operator: operator, Value: new(v1alpha1.Text(value))}}, times)
}

func TestCostIsAtLeastWhatAPatternCompilesTo(t *testing.T) {
	for _, pattern := range []string{`v\d+\.\d+`, `(a|bc|)*`, `[^-]{1,63}`, `(?:.?){90}`, `((ab){2,5}c{3,}){0,7}`, `(?i)gpu-(a|h)100`, `(?:a*){0,}`, `(?:){9}`} {
		parsed, _ := syntax.Parse(pattern, syntax.Perl)
		program, _ := syntax.Compile(parsed.Simplify())
		const failAndMatch = 2
		if steps, err := Cost(timesOver(1, v1alpha1.OperatorMatchRegex, pattern), nil); err != nil || steps < len(program.Inst)-failAndMatch {
			t.Errorf("%s costs %d and has %d instructions: %v", pattern, steps, len(program.Inst), err)
		}
	}
}

func TestCostRefusesConstraintsThatAreTooMuchTogether(t *testing.T) {
	for want, constraints := range map[string][]v1alpha1.Constraint{
		"c[2].value: Forbidden: a context's patterns may have 2000 steps":    timesOver(64, v1alpha1.OperatorMatchRegex, `a{900}`),
		"c[39].value: Forbidden: a context's patterns may have 2000 steps":   timesOver(64, v1alpha1.OperatorMatchRegex, `\D`),
		"c[1].value: Forbidden: a context's constraints may have 4096 bytes": timesOver(2, v1alpha1.OperatorMatchRegex, "["+strings.Repeat("a", 3000)+"]"),
		"c[1].value: Forbidden: a context's constraints may have 65536":      timesOver(2, v1alpha1.OperatorIn, strings.Repeat("a", 40000)),
		"c[0].value: Forbidden: a context's patterns may take 10000 tries":   timesOver(1, v1alpha1.OperatorMatchRegex, `(?:.?){900}`),
		"c[39].value: Forbidden: a context's patterns may take 10000 tries":  timesOver(64, v1alpha1.OperatorMatchRegex, `.*[a-z]a`),
		"only ASCII": timesOver(1, v1alpha1.OperatorMatchRegex, `(?i)\pL`),
	} {
		if _, err := Cost(constraints, field.NewPath("c")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCostAcceptsLongPatternsThatRunQuickly(t *testing.T) {
	var names []string
	for i := range 100 {
		names = append(names, fmt.Sprintf("%x-gpu", i*7919))
	}
	for _, c := range []v1alpha1.Constraint{
		{Key: "node-id", Values: []v1alpha1.Text{v1alpha1.Text(strings.Join(names, "|"))}},
		{Key: "node-id", Values: []v1alpha1.Text{v1alpha1.Text(".*-(" + strings.Join(names[:40], "|") + ")")}},
		{Key: "node-id", Values: []v1alpha1.Text{`[a-z]{1,63}-[a-z0-9]{1,63}`, `ip(-\d{1,3}){4}\.ec2\.internal`, `.*[AH]100.*`}},
		{Key: KeyBizVersion, Values: []v1alpha1.Text{`(?:.?){900}`}},
	} {
		c.Operator = v1alpha1.OperatorMatchRegex
		if _, err := Cost([]v1alpha1.Constraint{c}, nil); err != nil {
			t.Errorf("%s: %v", c.Values, err)
		}
	}
}
