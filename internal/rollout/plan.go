package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	whole          = 1000
	maxAllowLength = 128

	defaultDeadline     = 10 * time.Minute
	defaultHistoryLimit = 10
)

// Steps returns a plan's steps, or the default ones.
func Steps(plan *v1alpha1.ReleasePlan) []v1alpha1.Step {
	if len(plan.Steps) > 0 {
		return plan.Steps
	}
	minute := &metav1.Duration{Duration: time.Minute}
	return []v1alpha1.Step{{Weight: "5", Duration: minute}, {Weight: "25", Duration: minute}, {Weight: "50", Duration: minute}}
}

// Validate checks what the schema can't in the steps and the allow list of the plan at path.
func Validate(plan *v1alpha1.ReleasePlan, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i := range plan.Steps {
		errs = append(errs, validateStep(plan, i, path.Child("steps").Index(i))...)
	}
	for i, allow := range plan.Allow {
		for j, value := range v1alpha1.Strings(allow.Values) {
			if cause := allowValueFault(allow.Source, value); cause != "" {
				errs = append(errs, field.Invalid(path.Child("allow").Index(i).Child("values").Index(j), value, cause))
			}
		}
	}
	if deadline := plan.ProgressDeadline; deadline != nil && deadline.Duration < time.Second {
		errs = append(errs, field.Invalid(path.Child("progressDeadline"), deadline.Duration.String(), "must be at least 1s"))
	}
	return errs
}

func validateStep(plan *v1alpha1.ReleasePlan, index int, path *field.Path) field.ErrorList {
	const notPercent = "must be a percentage from 0 to 100 in steps of 0.1"
	step := plan.Steps[index]
	if _, err := step.Mirror.Permille(); err != nil && step.Mirror != "" {
		return field.ErrorList{field.Invalid(path.Child("mirror"), step.Mirror, notPercent)}
	}
	weight, err := step.Weight.Permille()
	var cause string
	switch {
	case err != nil:
		cause = notPercent
	case weight == 0 && len(plan.Allow) == 0 && permille(step.Mirror) == 0 && !step.Approval:
		cause = "the candidate would get no calls to be judged by; add an allow list, a mirror or `approval: true`"
	case index > 0 && weight < permille(plan.Steps[index-1].Weight) && sets.New(step.Units...).Equal(sets.New(plan.Steps[index-1].Units...)):
		cause = "must not be below the step before, as users would go back to the old version"
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(path.Child("weight"), step.Weight, cause)}
}

func allowValueFault(source v1alpha1.Source, value string) string {
	switch {
	case value == "" || utf8.RuneCountInString(value) > maxAllowLength:
		return fmt.Sprintf("must have 1 to %d characters", maxAllowLength)
	case strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }) || strings.TrimSpace(value) != value:
		return "must have only visible characters, and no space at either end"
	case source.Cookie != "" && strings.Contains(value, ";"):
		return "a cookie's value can't hold a semicolon"
	}
	return ""
}

// UnknownUnit says which step names a unit that isn't among known, or returns nil.
func UnknownUnit(plan *v1alpha1.ReleasePlan, known []string, path *field.Path) *field.Error {
	for i, step := range plan.Steps {
		for j, unit := range step.Units {
			unitPath := path.Child("steps").Index(i).Child("units").Index(j)
			if len(known) == 0 {
				return field.Invalid(unitPath, unit, "the context has no spec.traffic.unitMap")
			}
			if !slices.Contains(known, unit) {
				return field.NotSupported(unitPath, unit, known)
			}
		}
	}
	return nil
}

// permille reads a percentage that Validate has accepted. An omitted one is 0.
func permille(percent v1alpha1.Percent) int32 {
	value, _ := percent.Permille()
	return value
}
