package admission

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/keyspace"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/units"
)

type unitMapChecks struct {
	client client.Client
}

func registerUnitMaps(mgr ctrl.Manager) error {
	return validator[*v1alpha1.UnitMap]{write: unitMapChecks{mgr.GetClient()}.validate}.register(mgr, &v1alpha1.UnitMap{})
}

func (c unitMapChecks) validate(ctx context.Context, old, unitMap *v1alpha1.UnitMap) (admission.Warnings, error) {
	errs := append(units.Validate(&unitMap.Spec), fitsFollowers(ctx, c.client, old, unitMap)...)
	// A map has a finalizer while contexts name it.
	if old != nil && old.Spec.Key != nil && len(old.Finalizers) > 0 && !reflect.DeepEqual(keyspace.Canonical(old.Spec.Key), keyspace.Canonical(unitMap.Spec.Key)) {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "key"),
			"changing the key of a map in use would move users without a fence; create another UnitMap, and move each context to it once its callers send the new key"))
	}
	return nil, invalid("UnitMap", unitMap.Name, errs)
}

// keepsHomes refuses a context's change from one map to another that would move users, as no fence spans two maps.
func keepsHomes(ctx context.Context, reader client.Reader, old, sc *v1alpha1.SchedulingContext) field.ErrorList {
	if old == nil || old.UnitMapName() == sc.UnitMapName() || sc.UnitMapName() == "" || old.Status.Traffic == nil || old.Status.Traffic.UnitRevision == 0 {
		return nil
	}
	inForce := func(name string) (*units.Table, error) {
		unitMap, err := lookup.Optional[v1alpha1.UnitMap](ctx, reader, client.ObjectKey{Name: name})
		if unitMap == nil {
			return nil, errors.Join(err, fmt.Errorf("UnitMap %q doesn't exist", name))
		}
		return units.InForce(unitMap)
	}
	from, fromErr := inForce(old.UnitMapName())
	to, err := inForce(sc.UnitMapName())
	if err == nil && fromErr == nil && !units.SameHomes(from, to) {
		err = fmt.Errorf("users would change unit without a fence; first give both maps the same assignment, by editing %q", old.UnitMapName())
	}
	if err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec", "traffic", "unitMap"), sc.UnitMapName(), err.Error())}
	}
	return nil
}
