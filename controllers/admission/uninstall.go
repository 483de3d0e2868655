package admission

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// registerUninstallCheck refuses the chart's pre-delete hook while contexts exist. Without the
// controller, their routes would stay pinned and their Deployments held.
func registerUninstallCheck(mgr ctrl.Manager) error {
	return validator[*corev1.ConfigMap]{
		write: func(ctx context.Context, _, _ *corev1.ConfigMap) (admission.Warnings, error) {
			var contexts v1alpha1.SchedulingContextList
			if err := mgr.GetAPIReader().List(ctx, &contexts); err != nil || len(contexts.Items) == 0 {
				return nil, err
			}
			return nil, fmt.Errorf("USC is still used by %s. First remove the label %s from their workloads' pod templates, "+
				"then run `kubectl delete schedulingcontexts --all --all-namespaces` and let it finish", nameSome(contexts.Items), v1alpha1.LabelContext)
		},
	}.register(mgr, &corev1.ConfigMap{})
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
