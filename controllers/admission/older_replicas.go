package admission

import (
	"context"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/lookup"
)

// labelSecretPaths is on the controller's pods in every chart after 0.2.0.
const labelSecretPaths = "usc.io/secret-paths"

// olderReplicas knows of an upgrade from chart 0.2.0, or a rollback to it. A call to a secret path may then
// have met a replica that has none, and the webhook at the known path must do the work.
type olderReplicas struct {
	live       client.Reader
	deployment client.ObjectKey
}

// exist also counts those that are about to, as a rollback changes the webhooks right after the Deployment.
func (o olderReplicas) exist(ctx context.Context) (bool, error) {
	deployment, err := lookup.Optional[appsv1.Deployment](ctx, o.live, o.deployment)
	if deployment == nil {
		return false, err
	}
	if deployment.Spec.Template.Labels[labelSecretPaths] == "" {
		return true, nil
	}
	var pods corev1.PodList
	err = o.live.List(ctx, &pods, client.InNamespace(o.deployment.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels))
	return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		lost := pod.DeletionTimestamp != nil && pod.DeletionTimestamp.Time.Before(time.Now()) // It may stay for as long as its node.
		return pod.Labels[labelSecretPaths] == "" && pod.Status.Phase == corev1.PodRunning && !lost
	}), err
}

// choose serves with meanwhile while older replicas exist, and else with usual.
func (o olderReplicas) choose(meanwhile, usual http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch exist, err := o.exist(request.Context()); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case exist:
			meanwhile.ServeHTTP(w, request)
		default:
			usual.ServeHTTP(w, request)
		}
	})
}
