package guard

import (
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const minCheckInterval = time.Second

// Validate checks what the schema can't in the guard, checks and gates of the plan at path.
func Validate(plan *v1alpha1.ReleasePlan, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if plan.Guard != nil {
		errs = validateGuard(plan.Guard, path.Child("guard"))
	}
	for i, check := range plan.Checks {
		errs = append(errs, validateCheck(check, path.Child("checks").Index(i))...)
	}
	for i, step := range plan.Steps {
		if step.Gate != nil && step.Gate.Timeout != nil && step.Gate.Timeout.Duration < time.Second {
			errs = append(errs, field.Invalid(path.Child("steps").Index(i).Child("gate", "timeout"), step.Gate.Timeout.Duration.String(), "must be at least 1s"))
		}
	}
	return errs
}

func validateGuard(guard *v1alpha1.Guard, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	positive := func(name string, rate v1alpha1.Rate) {
		if value, err := rate.Fraction(); rate != "" && (err != nil || value <= 0) {
			errs = append(errs, field.Invalid(path.Child(name), rate, "must be above 0%, as no number of calls can show a rate of zero"))
		}
	}
	positive("maxErrorRateIncrease", guard.MaxErrorRateIncrease)
	positive("maxErrorRate", guard.MaxErrorRate)
	if ratio, err := guard.MaxLatencyRatio.Float(); guard.MaxLatencyRatio != "" && (err != nil || ratio <= 1) {
		errs = append(errs, field.Invalid(path.Child("maxLatencyRatio"), guard.MaxLatencyRatio, "must be a number above 1, such as 1.5"))
	}
	if guard.Counters == nil {
		return errs
	}
	if _, err := regexp.Compile(guard.Counters.ErrorPattern); err != nil {
		errs = append(errs, field.Invalid(path.Child("counters", "errorPattern"), guard.Counters.ErrorPattern, err.Error()))
	}
	if guard.MaxLatencyRatio != "" && guard.Counters.LatencyMetric == "" {
		errs = append(errs, field.Required(path.Child("counters", "latencyMetric"), "maxLatencyRatio needs a histogram"))
	}
	return errs
}

func validateCheck(check v1alpha1.Check, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	low, lowErr := check.Min.Float()
	high, highErr := check.Max.Float()
	switch {
	case check.Min == "" && check.Max == "":
		errs = append(errs, field.Required(path.Child("max"), "a check needs min, max or both"))
	case check.Min != "" && lowErr != nil:
		errs = append(errs, field.Invalid(path.Child("min"), check.Min, "must be a number"))
	case check.Max != "" && highErr != nil:
		errs = append(errs, field.Invalid(path.Child("max"), check.Max, "must be a number"))
	case lowErr == nil && highErr == nil && low > high:
		errs = append(errs, field.Invalid(path.Child("min"), check.Min, "must not be above max"))
	}
	if check.Interval != nil && check.Interval.Duration < minCheckInterval {
		errs = append(errs, field.Invalid(path.Child("interval"), check.Interval.Duration.String(), "must be at least "+minCheckInterval.String()))
	}
	return errs
}
