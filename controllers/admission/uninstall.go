package admission

import (
	"context"
	"fmt"
	"net/http"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// registerUninstallCheck refuses the first steps of `helm uninstall` while contexts exist. Without the
// controller, their routes would stay pinned and their Deployments held.
func registerUninstallCheck(mgr ctrl.Manager) {
	mgr.GetWebhookServer().Register("/check-uninstall", &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, _ admission.Request) admission.Response {
		var contexts v1alpha1.SchedulingContextList
		if err := mgr.GetAPIReader().List(ctx, &contexts, client.Limit(1)); err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		if len(contexts.Items) == 0 {
			return admission.Allowed("")
		}
		return admission.Denied(fmt.Sprintf("USC is still used by the contexts that `kubectl get usc -A` lists. First remove the label %s from their workloads' pod templates, "+
			"then run `kubectl delete schedulingcontexts --all --all-namespaces` and let it finish", v1alpha1.LabelContext))
	})})
}
