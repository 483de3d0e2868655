package admission

import (
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh/gatewayapi"
	"github.com/usc-scheduler/usc/internal/mesh/smi"
	"github.com/usc-scheduler/usc/internal/plan"
	"github.com/usc-scheduler/usc/internal/units"
)

// providers holds what each provider creates on a context's behalf, and its limits, if any.
var providers = map[v1alpha1.Provider]struct {
	creates []string
	fits    func(*plan.Plan) *plan.Limit
}{
	v1alpha1.ProviderIstio:      {creates: []string{"virtualservices.networking.istio.io"}},
	v1alpha1.ProviderGatewayAPI: {[]string{"httproutes.gateway.networking.k8s.io", "grpcroutes.gateway.networking.k8s.io", "services"}, gatewayapi.Fits},
	v1alpha1.ProviderSMI:        {[]string{"trafficsplits.split.smi-spec.io", "services"}, smi.Fits},
}

// requireRouteAccess refuses the field at path unless the user could write a provider's objects.
func requireRouteAccess(ctx context.Context, c client.Client, path *field.Path, provider v1alpha1.Provider) (errs field.ErrorList) {
	for _, name := range providers[provider].creates {
		resource := schema.ParseGroupResource(name)
		errs = append(errs, requireAccess(ctx, c, path, authorizationv1.ResourceAttributes{Verb: "create", Group: resource.Group, Resource: resource.Resource})...)
	}
	return errs
}

// fitsProvider refuses a context's map, and the release plan at path, if its provider can't express
// them. A map that doesn't exist yet is checked once it does.
func fitsProvider(ctx context.Context, reader client.Reader, sc *v1alpha1.SchedulingContext, release *v1alpha1.ReleasePlan, path *field.Path) field.ErrorList {
	provider, mapPath := sc.Provider(), field.NewPath("spec", "traffic", "unitMap")
	if providers[provider].fits == nil {
		return nil
	}
	unitMap, err := lookup.Optional[v1alpha1.UnitMap](ctx, reader, client.ObjectKey{Name: sc.UnitMapName()})
	if err != nil {
		return field.ErrorList{field.InternalError(mapPath, err)}
	}
	table := undrained(unitMap)
	if cause := unitsExceed(provider, table); cause != "" {
		return field.ErrorList{field.Invalid(mapPath, sc.UnitMapName(), cause)}
	}
	if release == nil {
		return nil
	}
	if provider == v1alpha1.ProviderSMI {
		return onlyWeights(release, path)
	}
	if limit := providers[provider].fits(new(plan.Foresee(table, release, 1))); limit != nil {
		return field.ErrorList{field.Forbidden(path, fmt.Sprintf("the provider %s can't route this release: %s. Leave out the mirror or some allow lists, or use the provider Istio", provider, limit.Message))}
	}
	return nil
}

func onlyWeights(release *v1alpha1.ReleasePlan, path *field.Path) (errs field.ErrorList) {
	refuse := func(set bool, path *field.Path) {
		if set {
			errs = append(errs, field.Forbidden(path, "the provider SMI has only weights; remove this field, or use the provider GatewayAPI or Istio"))
		}
	}
	refuse(release.Key != nil, path.Child("key"))
	refuse(len(release.Allow) > 0, path.Child("allow"))
	for i, step := range release.Steps {
		refuse(step.Mirror != "", path.Child("steps").Index(i).Child("mirror"))
	}
	return errs
}

// undrained returns a map's table without its drains, so that no drain is ever refused for a provider's sake.
// It is nil for a map that is missing or invalid.
func undrained(unitMap *v1alpha1.UnitMap) *units.Table {
	if unitMap == nil {
		return nil
	}
	spec := unitMap.Spec.DeepCopy()
	for i := range spec.Units {
		spec.Units[i].DrainPercent = 0
	}
	table, err := units.InForce(&v1alpha1.UnitMap{Spec: *spec})
	if err != nil {
		return nil
	}
	return table
}

// unitsExceed says why a provider can't follow a table and have room for a fence, or returns "".
func unitsExceed(provider v1alpha1.Provider, table *units.Table) string {
	if fits := providers[provider].fits; fits != nil && table != nil {
		if limit := fits(new(plan.Foresee(plan.Fenced(table), nil, 1))); limit != nil {
			return fmt.Sprintf("the provider %s can't route this map with room for a fence: %s", provider, limit.Message)
		}
	}
	return ""
}

// fitsFollowers refuses an edit that takes a map past the limits of a context that names it. A new map
// is let in, as anyone can name one that doesn't exist; such a context says why it ignores the map.
func fitsFollowers(ctx context.Context, reader client.Reader, old, unitMap *v1alpha1.UnitMap) field.ErrorList {
	path := field.NewPath("spec", "units")
	contexts, err := lookup.Contexts(ctx, reader, lookup.ByUnitMap, client.ObjectKeyFromObject(unitMap))
	if err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	for provider := range providers {
		if !slices.ContainsFunc(contexts, func(sc v1alpha1.SchedulingContext) bool { return sc.Provider() == provider }) {
			continue
		}
		if cause := unitsExceed(provider, undrained(unitMap)); cause != "" && old != nil && unitsExceed(provider, undrained(old)) == "" {
			return field.ErrorList{field.Forbidden(path, fmt.Sprintf(
				"%s. A context that follows the map has that provider: see `kubectl get usc -A --field-selector spec.traffic.provider=%s`", cause, provider))}
		}
	}
	return nil
}
