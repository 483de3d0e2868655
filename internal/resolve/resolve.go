// Package resolve joins a SchedulingContext with its ComputeProfile and UnitMap, and compiles them
// into the one form that every layer acts on.
package resolve

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/capacity"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/units"
)

// Resolved is a compiled context. It is immutable and safe for concurrent use.
type Resolved struct {
	// Constraints holds the context's constraints, then its profile's.
	Constraints constraint.Set
	// Profile is the zero value if the context names none.
	Profile v1alpha1.ComputeProfileSpec
	// Capacity scores pods by their node.
	Capacity capacity.Scorer
	// Units is nil if the context names no UnitMap.
	Units *units.Table
}

// Error says why a context can't be resolved, in the terms of its Resolved condition.
type Error struct {
	Reason, Message string
}

func (e *Error) Error() string { return e.Message }

// Context resolves sc. Pass nil for a profile or unit map that sc doesn't name, or that doesn't
// exist. Every error is an *Error.
func Context(sc *v1alpha1.SchedulingContext, profile *v1alpha1.ComputeProfile, unitMap *v1alpha1.UnitMap, aliases constraint.Aliases) (*Resolved, error) {
	resolved := &Resolved{}
	if name := sc.Spec.ComputeProfile; name != "" {
		if profile == nil {
			return nil, &Error{"ProfileNotFound", fmt.Sprintf("spec.computeProfile: ComputeProfile %q doesn't exist", name)}
		}
		var errs field.ErrorList
		if resolved, errs = Profile(profile, aliases); len(errs) > 0 {
			return nil, &Error{"InvalidProfile", fmt.Sprintf("ComputeProfile %q: %v", name, errs.ToAggregate())}
		}
	}

	own, errs := constraint.Compile(sc.Spec.Constraints, aliases, field.NewPath("spec", "constraints"))
	if len(errs) > 0 {
		return nil, &Error{"InvalidConstraint", errs.ToAggregate().Error()}
	}
	resolved.Constraints = constraint.Set{
		Required:  slices.Concat(own.Required, resolved.Constraints.Required),
		Preferred: slices.Concat(own.Preferred, resolved.Constraints.Preferred),
		Pod:       slices.Concat(own.Pod, resolved.Constraints.Pod),
	}

	if name := sc.UnitMapName(); name != "" {
		if unitMap == nil {
			return nil, &Error{"UnitMapNotFound", fmt.Sprintf("spec.traffic.unitMap: UnitMap %q doesn't exist", name)}
		}
		var err error
		if resolved.Units, err = units.InForce(unitMap); err != nil {
			return nil, &Error{"InvalidUnitMap", fmt.Sprintf("UnitMap %q: %v", name, err)}
		}
	}
	return resolved, nil
}

// Profile compiles a profile on its own.
func Profile(profile *v1alpha1.ComputeProfile, aliases constraint.Aliases) (*Resolved, field.ErrorList) {
	path := field.NewPath("spec")
	set, errs := constraint.Compile(profile.Spec.Constraints, aliases, path.Child("constraints"))
	for _, rule := range slices.Concat(set.Required, set.Preferred, set.Pod) {
		rule.Profile = profile.Name
	}
	scorer, scorerErrs := capacity.Compile(profile.Spec.Capacity, aliases, path.Child("capacity"))
	return &Resolved{Constraints: set, Profile: profile.Spec, Capacity: scorer}, append(errs, scorerErrs...)
}
