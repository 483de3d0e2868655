package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/serverless"
)

// deploymentHolder keeps a Deployment paused while its template awaits a release. It reads past the
// cache, as a template that slipped through couldn't be called back.
type deploymentHolder struct{ live client.Reader }

func registerDeployments(mgr ctrl.Manager) error {
	holder := deploymentHolder{live: mgr.GetAPIReader()}
	mgr.GetWebhookServer().Register(escapesPath, &admission.Webhook{Handler: holder.escapes(mgr.GetScheme())})
	return ctrl.NewWebhookManagedBy(mgr, &appsv1.Deployment{}).WithDefaulter(holder).Complete()
}

// escapesPath is the one at which replicas of chart 0.2.0 allow any request, so an upgrade from it refuses no Deployment.
const escapesPath = "/hold-departure"

// escapes serves refuseEscape. It allows all else, as the webhooks of chart 0.2.0 send pods' deletions and evictions to its path.
func (h deploymentHolder) escapes(scheme *runtime.Scheme) admission.HandlerFunc {
	check := admission.WithValidator[*appsv1.Deployment](scheme, validator[*appsv1.Deployment]{write: h.refuseEscape})
	return func(ctx context.Context, request admission.Request) admission.Response {
		if request.Resource.Resource != "deployments" {
			return admission.Allowed("")
		}
		return check.Handler.Handle(ctx, request)
	}
}

func (h deploymentHolder) Default(ctx context.Context, deployment *appsv1.Deployment) error {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return err
	}
	if request.SubResource == "status" {
		rollout.ShowFailure(deployment, time.Now())
		return nil
	}
	old := &appsv1.Deployment{}
	if len(request.OldObject.Raw) > 0 {
		if err := json.Unmarshal(request.OldObject.Raw, old); err != nil {
			return err
		}
	}
	if err := h.refuseRecreate(ctx, request.Namespace, old, deployment); err != nil {
		return err
	}
	// A new Deployment has nothing to hold, unless it is a held one that is restored or replaced.
	if old.UID == "" {
		deployment.Spec.Paused = deployment.Spec.Paused || rollout.Held(deployment)
		return nil
	}
	if err := h.refuseUnknownFields(ctx, request, old, deployment); err != nil || rollout.Untouched(old, deployment) {
		return err
	}

	governed, err := h.holds(ctx, old, deployment)
	if err != nil {
		return err
	}
	rollout.Admit(old, deployment, governed)
	return nil
}

// holds reports whether an update falls under a context's release.
func (h deploymentHolder) holds(ctx context.Context, old, deployment *appsv1.Deployment) (bool, error) {
	if !rollout.Held(old) && !rollout.NeedsHold(old, deployment) {
		return false, nil
	}
	if governed, err := h.governed(ctx, old.Namespace, old); err != nil || !governed || rollout.Held(old) {
		return governed, err
	}
	return h.hasJoined(ctx, old)
}

// refuseEscape sees an update as it will be stored. Another webhook can change it after Default's last call.
func (h deploymentHolder) refuseEscape(ctx context.Context, old, deployment *appsv1.Deployment) (admission.Warnings, error) {
	if old == nil || !rollout.Escapes(old, deployment) {
		return nil, nil
	}
	if governed, err := h.holds(ctx, old, deployment); err != nil || !governed {
		return nil, err
	}
	// Clients try again after a conflict, which helps if it was the context that changed meanwhile.
	return nil, apierrors.NewConflict(appsv1.Resource("deployments"), deployment.Name, errors.New(
		"spec.template would go live without its release, as another mutating webhook changed the update after USC's; apply it again, or put that change in the manifest"))
}

func (h deploymentHolder) governed(ctx context.Context, namespace string, deployment *appsv1.Deployment) (bool, error) {
	sc, err := lookup.Optional[v1alpha1.SchedulingContext](ctx, h.live, client.ObjectKey{Namespace: namespace, Name: rollout.ContextOf(deployment)})
	return rollout.Governs(sc, deployment.Name) && serverless.Platform(deployment) == "", err
}

// hasJoined reports whether a Deployment has a revision, and runs none from before it joined its
// context. Holding it any sooner would stop the rollout that the routes wait for.
func (h deploymentHolder) hasJoined(ctx context.Context, deployment *appsv1.Deployment) (bool, error) {
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil {
		return false, err
	}
	var sets appsv1.ReplicaSetList
	if err := h.live.List(ctx, &sets, client.InNamespace(deployment.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return false, fmt.Errorf("listing ReplicaSets: %w", err)
	}
	owned := slices.DeleteFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return !metav1.IsControlledBy(&set, deployment) })
	return len(owned) > 0 && !slices.ContainsFunc(owned, func(set appsv1.ReplicaSet) bool {
		return *set.Spec.Replicas > 0 && set.Spec.Template.Labels[v1alpha1.LabelContext] != rollout.ContextOf(deployment)
	}), nil
}

func (h deploymentHolder) refuseRecreate(ctx context.Context, namespace string, old, deployment *appsv1.Deployment) error {
	if !recreates(deployment) || (recreates(old) && rollout.ContextOf(old) == rollout.ContextOf(deployment)) {
		return nil
	}
	return h.refuseIfGoverned(ctx, namespace, deployment, field.Forbidden(field.NewPath("spec", "strategy", "type"), rollout.RecreateMessage))
}

func (h deploymentHolder) refuseIfGoverned(ctx context.Context, namespace string, deployment *appsv1.Deployment, cause *field.Error) error {
	if governed, err := h.governed(ctx, namespace, deployment); err != nil || !governed {
		return err
	}
	return apierrors.NewInvalid(appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind(), deployment.Name, field.ErrorList{cause})
}

func recreates(deployment *appsv1.Deployment) bool {
	return deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}
