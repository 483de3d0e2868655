package admission

import (
	"context"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// validator adapts a plain function to controller-runtime's interface.
type validator[T client.Object] struct {
	// write checks a create or an update. On a create, old is nil.
	write func(ctx context.Context, old, object T) (admission.Warnings, error)
}

func (v validator[T]) register(mgr ctrl.Manager, kind T) error {
	return ctrl.NewWebhookManagedBy(mgr, kind).WithValidator(v).Complete()
}

func (v validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	var none T
	return v.ValidateUpdate(ctx, none, object)
}

func (v validator[T]) ValidateUpdate(ctx context.Context, old, object T) (admission.Warnings, error) {
	warnings, err := v.write(ctx, old, object)
	countRefusal(ctx, reflect.TypeFor[T]().Elem().Name(), err, "") // The request's kind is whatever its caller wrote.
	return warnings, err
}

func (v validator[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) {
	return nil, nil
}

// invalid refuses an object as the API server would, or returns nil if there are no errors.
func invalid(kind, name string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind(kind).GroupKind(), name, errs)
}
