package admission

import (
	"context"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/internal/resolve"
)

var minBandwidth, maxBandwidth = resource.MustParse("1M"), resource.MustParse("100T")

func registerProfiles(mgr ctrl.Manager, config Config) error {
	return validator[*v1alpha1.ComputeProfile]{
		write: func(_ context.Context, _, profile *v1alpha1.ComputeProfile) (admission.Warnings, error) {
			path := field.NewPath("spec")
			_, errs := resolve.Profile(profile, config.Resolver.Aliases)
			errs = append(errs, podspec.ValidateTolerations(profile.Spec.Tolerations, path.Child("tolerations"))...)
			if b := profile.Spec.PCIeBandwidth; b != nil && !b.IsZero() && (b.Cmp(minBandwidth) < 0 || b.Cmp(maxBandwidth) > 0) {
				errs = append(errs, field.Invalid(path.Child("pcieBandwidth"), b.String(), "must be 0, or from 1M to 100T bytes a second, such as 8G"))
			}
			return nil, invalid("ComputeProfile", profile.Name, errs)
		},
	}.register(mgr, &v1alpha1.ComputeProfile{})
}
