package admission

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/keyspace"
	"github.com/usc-scheduler/usc/internal/units"
)

func registerUnitMaps(mgr ctrl.Manager) error {
	return validator[*v1alpha1.UnitMap]{write: validateUnitMap}.register(mgr, &v1alpha1.UnitMap{})
}

func validateUnitMap(_ context.Context, old, unitMap *v1alpha1.UnitMap) (admission.Warnings, error) {
	errs := units.Validate(&unitMap.Spec)
	if key := unitMap.Spec.Key; old != nil && old.Spec.Key != nil && (key == nil || keyspace.Of(key.Format) != keyspace.Of(old.Spec.Key.Format)) {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "key"),
			"removing the key or changing its format would move users without a fence; create another UnitMap instead"))
	}
	return nil, invalid("UnitMap", unitMap.Name, errs)
}
