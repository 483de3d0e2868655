package admission

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// registerUninstallCheck refuses the first steps of `helm uninstall` while contexts exist. Without the
// controller, their routes would stay pinned and their Deployments held.
func registerUninstallCheck(mgr ctrl.Manager) {
	mgr.GetWebhookServer().Register("/check-uninstall", &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, _ admission.Request) admission.Response {
		var contexts v1alpha1.SchedulingContextList
		if err := mgr.GetAPIReader().List(ctx, &contexts); err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		if len(contexts.Items) == 0 {
			return admission.Allowed("")
		}
		return admission.Denied(fmt.Sprintf("USC is still used by %s. First remove the label %s from their workloads' pod templates, "+
			"then run `kubectl delete schedulingcontexts --all --all-namespaces` and let it finish", nameSome(contexts.Items), v1alpha1.LabelContext))
	})})
}

func nameSome(contexts []v1alpha1.SchedulingContext) string {
	const shown = 5
	var names []string
	for _, sc := range contexts[:min(shown, len(contexts))] {
		names = append(names, sc.Namespace+"/"+sc.Name)
	}
	if len(contexts) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(contexts)-shown))
	}
	return strings.Join(names, ", ")
}
