package admission

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// requireGuardAccess refuses the gates, counters and checks in the plan at path that its writer could not run
// or read by hand. It is for people's requests: USC itself has no right to the proxy subresources.
func requireGuardAccess(ctx context.Context, c client.Client, plan *v1alpha1.ReleasePlan, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	need := func(path *field.Path, access authorizationv1.ResourceAttributes) {
		errs = append(errs, requireAccess(ctx, c, path, access)...)
	}
	if plan.Guard != nil && plan.Guard.Counters != nil {
		need(path.Child("guard", "counters"), authorizationv1.ResourceAttributes{Verb: "get", Resource: "pods", Subresource: "proxy"})
	}
	if len(plan.Checks) > 0 { // Their results show any of the namespace's series.
		need(path.Child("checks"), authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods"})
	}
	for i, step := range plan.Steps {
		path := path.Child("steps").Index(i).Child("gate")
		switch gate := step.Gate; {
		case gate == nil:
		case gate.Job != nil:
			need(path.Child("job"), authorizationv1.ResourceAttributes{Verb: "get", Group: "batch", Resource: "cronjobs", Name: gate.Job.CronJob})
			need(path.Child("job"), authorizationv1.ResourceAttributes{Verb: "create", Group: "batch", Resource: "jobs"})
		case gate.HTTP != nil:
			need(path.Child("http"), authorizationv1.ResourceAttributes{Verb: "create", Resource: "services", Subresource: "proxy", Name: gate.HTTP.Service})
		}
	}
	return errs
}
