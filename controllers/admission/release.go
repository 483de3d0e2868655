package admission

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/guard"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/serverless"
)

// releaseChecks sees only people's requests: the chart leaves out USC's own.
type releaseChecks struct {
	client client.Client
	live   client.Reader
}

func registerReleases(mgr ctrl.Manager) error {
	return validator[*v1alpha1.GrayRelease]{write: releaseChecks{mgr.GetClient(), mgr.GetAPIReader()}.validate}.register(mgr, &v1alpha1.GrayRelease{})
}

func (c releaseChecks) validate(ctx context.Context, old, release *v1alpha1.GrayRelease) (admission.Warnings, error) {
	path := field.NewPath("spec")
	var errs field.ErrorList
	var oldAction v1alpha1.Action
	if old == nil {
		errs = c.validateNew(ctx, release, path)
	} else {
		oldAction = old.Spec.Action
		fixed := old.Spec
		fixed.Action, fixed.ApprovedStep = release.Spec.Action, release.Spec.ApprovedStep
		if !equality.Semantic.DeepEqual(fixed, release.Spec) {
			errs = append(errs, field.Forbidden(path, "only approvedStep and action can change"))
		}
	}

	if release.Spec.Action != oldAction {
		errs = append(errs, c.validateAction(ctx, release, path.Child("action"))...)
	}
	return nil, invalid("GrayRelease", release.Name, errs)
}

func (c releaseChecks) validateAction(ctx context.Context, release *v1alpha1.GrayRelease, path *field.Path) field.ErrorList {
	siblings, err := lookup.Releases(ctx, c.client, &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: release.Namespace, Name: release.Spec.Context}})
	if err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	if cause := rollout.Futile(release.Spec.Action, release, siblings); cause != "" {
		return field.ErrorList{field.Invalid(path, release.Spec.Action, cause)}
	}
	if release.Spec.Action == v1alpha1.ActionUndo {
		return requireAccess(ctx, c.client, path, patchDeployment(release.Spec.Deployment))
	}
	return nil
}

func (c releaseChecks) validateNew(ctx context.Context, release *v1alpha1.GrayRelease, path *field.Path) field.ErrorList {
	spec := &release.Spec
	if !release.SideBySide() || spec.DeploymentGeneration != 0 || spec.Stable != nil || spec.Candidate.Hash != "" || spec.Candidate.Template != nil {
		return field.ErrorList{field.Forbidden(path, "USC makes a Deployment's GrayReleases when its template changes; for your own, name only candidate.version")}
	}
	// A context that doesn't exist yet has the default provider.
	sc := &v1alpha1.SchedulingContext{}
	if err := c.live.Get(ctx, client.ObjectKey{Namespace: release.Namespace, Name: spec.Context}, sc); client.IgnoreNotFound(err) != nil {
		return field.ErrorList{field.InternalError(path.Child("context"), err)}
	}
	errs := slices.Concat(
		validatePlan(ctx, c.client, &spec.ReleasePlan, path),
		requireRouteAccess(ctx, c.client, path, sc.Provider()),
		fitsProvider(ctx, c.client, sc, &spec.ReleasePlan, path),
	)
	versionPath := path.Child("candidate", "version")
	if spec.Candidate.Version == "" {
		errs = append(errs, field.Required(versionPath, "name the biz-version of the candidate's pods"))
	}
	for _, cause := range validation.IsValidLabelValue(spec.Candidate.Version) {
		errs = append(errs, field.Invalid(versionPath, spec.Candidate.Version, cause))
	}
	return errs
}

// validateRelease checks a context's spec.release.
func (c contextChecks) validateRelease(ctx context.Context, sc *v1alpha1.SchedulingContext, path *field.Path) field.ErrorList {
	name, namePath := sc.DeploymentName(), path.Child("deployment")
	if causes := validation.IsDNS1123Subdomain(name); len(causes) > 0 {
		return field.ErrorList{field.Invalid(namePath, name, causes[0])}
	}
	errs := slices.Concat(
		validatePlan(ctx, c.client, &sc.Spec.Release.ReleasePlan, path),
		c.unclaimed(ctx, sc, lookup.ByDeployment, name, namePath),
		requireAccess(ctx, c.client, path, patchDeployment(name)),
	)
	if err := c.unknownUnit(ctx, sc, path); err != nil {
		errs = append(errs, err)
	}
	deployment, err := lookup.Optional[appsv1.Deployment](ctx, c.live, client.ObjectKey{Namespace: sc.Namespace, Name: name})
	if err != nil {
		return append(errs, field.InternalError(namePath, err))
	}
	if deployment != nil && serverless.Platform(deployment) != "" {
		errs = append(errs, field.Forbidden(path, serverless.Objection("Deployment", deployment, "spec.release")))
	}
	if deployment != nil && recreates(deployment) {
		errs = append(errs, field.Forbidden(path, fmt.Sprintf("Deployment %q: %s", name, rollout.RecreateMessage)))
	}
	return errs
}

// unknownUnit lets the steps pass while their UnitMap doesn't exist. The release checks them again.
func (c contextChecks) unknownUnit(ctx context.Context, sc *v1alpha1.SchedulingContext, path *field.Path) *field.Error {
	plan := &sc.Spec.Release.ReleasePlan
	if sc.UnitMapName() == "" {
		return rollout.UnknownUnit(plan, nil, path)
	}
	unitMap, err := lookup.Optional[v1alpha1.UnitMap](ctx, c.live, client.ObjectKey{Name: sc.UnitMapName()})
	if err != nil {
		return field.InternalError(path, err)
	}
	if unitMap == nil {
		return nil
	}
	var known []string
	for _, unit := range unitMap.Spec.Units {
		known = append(known, unit.Name)
	}
	return rollout.UnknownUnit(plan, known, path)
}

func validatePlan(ctx context.Context, c client.Client, plan *v1alpha1.ReleasePlan, path *field.Path) field.ErrorList {
	return slices.Concat(rollout.Validate(plan, path), guard.Validate(plan, path), requireGuardAccess(ctx, c, plan, path))
}

func patchDeployment(name string) authorizationv1.ResourceAttributes {
	return authorizationv1.ResourceAttributes{Verb: "patch", Group: appsv1.GroupName, Resource: "deployments", Name: name}
}
