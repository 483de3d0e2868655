package constraint

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Limits on one constraint's patterns, which run for every distinct label value.
const (
	maxPatternBytes        = 4096
	maxPatternInstructions = 10000
)

// Set is a list of constraints, compiled and sorted by role.
type Set struct {
	// Required and Preferred are about nodes.
	Required, Preferred Rules
	// Pod rules admit a revision.
	Pod Rules
}

// Compile compiles constraints. Errors name their field below path.
func Compile(constraints []v1alpha1.Constraint, aliases Aliases, path *field.Path) (Set, field.ErrorList) {
	var set Set
	var errs field.ErrorList
	for i, constraint := range constraints {
		rule, err := compile(constraint, aliases, path.Index(i))
		switch {
		case err != nil:
			errs = append(errs, err)
		case rule.OnPod:
			set.Pod = append(set.Pod, rule)
		case rule.Preference > 0:
			set.Preferred = append(set.Preferred, rule)
		default:
			set.Required = append(set.Required, rule)
		}
	}
	return set, errs
}

func compile(c v1alpha1.Constraint, aliases Aliases, path *field.Path) (*Rule, *field.Error) {
	if causes := validation.IsQualifiedName(c.Key); len(causes) > 0 {
		return nil, field.Invalid(path.Child("key"), c.Key, "not a label key: "+causes[0])
	}
	rule := &Rule{Key: c.Key, Label: c.Key, Preference: c.Preference, Field: path.String(), OnPod: onPod(c), operator: c.Operator}
	if !rule.OnPod {
		rule.Label = aliases.Label(c.Key)
	}
	if rule.OnPod && c.Preference > 0 {
		return nil, field.Forbidden(path.Child("preference"), "a pod's labels are the same on every node, so only node constraints can be preferences")
	}

	values, valuesPath := valuesOf(c, path)
	rule.values = slices.Compact(slices.Sorted(slices.Values(values)))
	if err := rule.checkCount(path, valuesPath); err != nil {
		return nil, err
	}
	return rule, rule.compileValues(valuesPath)
}

func onPod(c v1alpha1.Constraint) bool {
	return c.Scope == v1alpha1.ScopePod || c.Scope == "" && c.Key == KeyBizVersion
}

func valuesOf(c v1alpha1.Constraint, path *field.Path) ([]string, *field.Path) {
	if c.Value != nil {
		return append(v1alpha1.Strings(c.Values), string(*c.Value)), path.Child("value")
	}
	return v1alpha1.Strings(c.Values), path.Child("values")
}

func (r *Rule) checkCount(path, valuesPath *field.Path) *field.Error {
	count := len(r.values)
	switch r.operator {
	case v1alpha1.OperatorExists, v1alpha1.OperatorDoesNotExist:
		if count > 0 {
			return field.Forbidden(valuesPath, fmt.Sprintf("%s takes no value", r.operator))
		}
		return nil
	case v1alpha1.OperatorEqual, v1alpha1.OperatorNotEqual, v1alpha1.OperatorGt, v1alpha1.OperatorLt:
		if count > 1 {
			return field.Invalid(valuesPath, r.values, fmt.Sprintf("%s takes one value; In and NotIn take several", r.operator))
		}
	case v1alpha1.OperatorIn, v1alpha1.OperatorNotIn, v1alpha1.OperatorMatchRegex:
	default:
		return field.Invalid(path.Child("operator"), r.operator, "unknown operator")
	}
	if count == 0 {
		return field.Required(valuesPath, fmt.Sprintf("%s needs value or values", r.operator))
	}
	return nil
}

func (r *Rule) compileValues(path *field.Path) *field.Error {
	if r.operator == v1alpha1.OperatorMatchRegex {
		return r.compilePatterns(path)
	}
	if r.operator == v1alpha1.OperatorGt || r.operator == v1alpha1.OperatorLt {
		var err error
		if r.bound, err = strconv.ParseInt(r.values[0], 10, 64); err != nil {
			return field.Invalid(path, r.values[0], fmt.Sprintf("%s needs an integer", r.operator))
		}
		r.values[0] = strconv.FormatInt(r.bound, 10)
		return nil
	}
	for _, value := range r.values {
		if len(validation.IsValidLabelValue(value)) > 0 {
			return field.Invalid(path, value, "no label can have this value: labels hold up to 63 letters, digits, '-', '_' or '.'; list several values under `values`, or use MatchRegex for a pattern")
		}
	}
	return nil
}

func (r *Rule) compilePatterns(path *field.Path) *field.Error {
	if len(strings.Join(r.values, "")) > maxPatternBytes {
		return field.TooLong(path, "", maxPatternBytes)
	}
	// Joined as syntax trees, so that no pattern's text can reach outside the anchors.
	choice := &syntax.Regexp{Op: syntax.OpAlternate}
	for _, pattern := range r.values {
		parsed, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil {
			return field.Invalid(path, pattern, "not an RE2 pattern: "+strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		}
		choice.Sub = append(choice.Sub, parsed)
	}
	whole := &syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{{Op: syntax.OpBeginText}, choice, {Op: syntax.OpEndText}}}
	if program, err := syntax.Compile(whole.Simplify()); err != nil || len(program.Inst) > maxPatternInstructions {
		return field.Invalid(path, r.values, "the pattern is too complex; lower its repeat counts")
	}
	var err error
	if r.pattern, err = regexp.Compile(whole.String()); err != nil {
		return field.Invalid(path, r.values, err.Error())
	}
	return nil
}
