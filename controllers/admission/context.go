package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/lru"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/serverless"
)

type contextChecks struct {
	client  client.Client
	live    client.Reader
	aliases constraint.Aliases
	sizes   contextSizes
}

func registerContexts(mgr ctrl.Manager, config Config) error {
	checks := contextChecks{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), aliases: config.Resolver.Aliases,
		sizes: contextSizes{cached: mgr.GetCache(), remembered: lru.New(sizesRemembered)},
	}
	return validator[*v1alpha1.SchedulingContext]{write: checks.validate}.register(mgr, &v1alpha1.SchedulingContext{})
}

func (c contextChecks) validate(ctx context.Context, old, sc *v1alpha1.SchedulingContext) (admission.Warnings, error) {
	path := field.NewPath("spec")
	if err := c.sizes.check(ctx, old, sc, path); err != nil {
		return nil, invalid("SchedulingContext", sc.Name, field.ErrorList{err})
	}
	_, errs := constraint.Compile(sc.Spec.Constraints, c.aliases, path.Child("constraints"))
	if sc.Spec.Traffic != nil {
		// The other checks tell of Services, Deployments and UnitMaps.
		if denied := requireRouteAccess(ctx, c.client, path.Child("traffic"), sc.Provider()); len(denied) > 0 {
			return nil, invalid("SchedulingContext", sc.Name, append(errs, denied...))
		}
		errs = slices.Concat(errs,
			keepsHomes(ctx, c.client, old, sc),
			c.notServerless(ctx, sc, path.Child("traffic")),
			c.unclaimed(ctx, sc, lookup.ByService, sc.ServiceName(), path.Child("traffic", "service")),
			fitsProvider(ctx, c.live, sc, releasePlanOf(sc), path.Child("release")),
		)
	}
	if sc.Spec.Release != nil {
		errs = append(errs, c.validateRelease(ctx, sc, path.Child("release"))...)
	}
	if len(errs) > 0 {
		return nil, invalid("SchedulingContext", sc.Name, errs)
	}
	return c.missingReferences(ctx, sc)
}

func releasePlanOf(sc *v1alpha1.SchedulingContext) *v1alpha1.ReleasePlan {
	if sc.Spec.Release == nil {
		return nil
	}
	return &sc.Spec.Release.ReleasePlan
}

// unclaimed refuses a name that another context of the namespace has under the same index.
func (c contextChecks) unclaimed(ctx context.Context, sc *v1alpha1.SchedulingContext, index, name string, path *field.Path) field.ErrorList {
	others, err := lookup.Contexts(ctx, c.client, index, client.ObjectKey{Namespace: sc.Namespace, Name: name})
	if err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	for _, other := range others {
		if other.Name != sc.Name {
			return field.ErrorList{field.Invalid(path, name, fmt.Sprintf("SchedulingContext %q already has this %s", other.Name, index))}
		}
	}
	return nil
}

func (c contextChecks) notServerless(ctx context.Context, sc *v1alpha1.SchedulingContext, path *field.Path) field.ErrorList {
	service, err := lookup.Optional[corev1.Service](ctx, c.live, client.ObjectKey{Namespace: sc.Namespace, Name: sc.ServiceName()})
	switch {
	case err != nil:
		return field.ErrorList{field.InternalError(path, err)}
	case service != nil && serverless.Platform(service) != "":
		return field.ErrorList{field.Forbidden(path, serverless.Objection("Service", service, "spec.traffic"))}
	}
	return nil
}

// missingReferences only warns, as one `kubectl apply` may create the objects in any order.
func (c contextChecks) missingReferences(ctx context.Context, sc *v1alpha1.SchedulingContext) (admission.Warnings, error) {
	profile, profileErr := lookup.Optional[v1alpha1.ComputeProfile](ctx, c.client, client.ObjectKey{Name: sc.Spec.ComputeProfile})
	unitMap, unitMapErr := lookup.Optional[v1alpha1.UnitMap](ctx, c.client, client.ObjectKey{Name: sc.UnitMapName()})
	var warnings admission.Warnings
	if name := sc.Spec.ComputeProfile; name != "" && profile == nil {
		warnings = append(warnings, fmt.Sprintf("spec.computeProfile: pods will wait until ComputeProfile %q exists", name))
	}
	if name := sc.UnitMapName(); name != "" && unitMap == nil {
		warnings = append(warnings, fmt.Sprintf("spec.traffic.unitMap: pods will wait until UnitMap %q exists", name))
	}
	return warnings, errors.Join(profileErr, unitMapErr)
}
