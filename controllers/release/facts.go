package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/rollout"
)

func (r *Reconciler) facts(ctx context.Context, key client.ObjectKey) (*rollout.Facts, error) {
	sc, err := lookup.Shared[v1alpha1.SchedulingContext](ctx, r.Client, key)
	if err != nil {
		return nil, err
	}
	facts := &rollout.Facts{Now: time.Now(), Delays: r.Delays, Name: key.Name, Context: sc}
	named := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if facts.Releases, err = lookup.Releases(ctx, r.Client, named); err != nil {
		return nil, err
	}
	slices.SortFunc(facts.Releases, rollout.OldestFirst)

	var deployments appsv1.DeploymentList
	if err := r.Client.List(ctx, &deployments, client.InNamespace(key.Namespace), client.MatchingFields{lookup.ByContext: key.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing Deployments: %w", err)
	}
	facts.Deployments = deployments.Items
	if facts.ReplicaSets, err = lookup.ReplicaSets(ctx, r.Client, named); err != nil {
		return nil, err
	}
	if sc != nil {
		var unresolved *resolve.Error
		if facts.Resolved, err = r.Resolver.Resolve(ctx, sc); err != nil && !errors.As(err, &unresolved) {
			return nil, err
		}
	}

	if !slices.ContainsFunc(facts.Releases, underWay) {
		return facts, nil
	}
	if err := r.restoreTemplates(ctx, facts.Releases); err != nil {
		return nil, err
	}
	if facts.Pods, err = lookup.Pods(ctx, r.Client, named, client.DisableReadYourWritesConsistency); err != nil {
		return nil, err
	}
	facts.ScalesOnMemory, err = r.scalesOnMemory(ctx, sc)
	return facts, err
}

// restoreTemplates reads what the cache drops of the last promotion, if a release is to begin: going back a version takes no steps.
func (r *Reconciler) restoreTemplates(ctx context.Context, releases []v1alpha1.GrayRelease) error {
	beginning := sets.New[string]()
	for i := range releases {
		if release := &releases[i]; !release.SideBySide() && cmp.Or(release.Status.Stage, v1alpha1.StagePending) == v1alpha1.StagePending {
			beginning.Insert(release.Spec.Deployment)
		}
	}
	for i := range slices.Backward(releases) {
		release := &releases[i]
		if release.Status.Phase != v1alpha1.PhasePromoted || !beginning.Has(release.Spec.Deployment) {
			continue
		}
		beginning.Delete(release.Spec.Deployment)
		whole, err := lookup.Optional[v1alpha1.GrayRelease](ctx, r.Status.Live, client.ObjectKeyFromObject(release))
		if err != nil {
			return err
		} else if whole != nil && whole.UID == release.UID {
			release.Spec.Candidate, release.Spec.Stable = whole.Spec.Candidate, whole.Spec.Stable
		}
	}
	return nil
}

func (r *Reconciler) scalesOnMemory(ctx context.Context, sc *v1alpha1.SchedulingContext) (bool, error) {
	if sc == nil {
		return false, nil
	}
	var autoscalers autoscalingv2.HorizontalPodAutoscalerList
	if err := r.Client.List(ctx, &autoscalers, client.InNamespace(sc.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("listing autoscalers: %w", err)
	}
	return slices.ContainsFunc(autoscalers.Items, func(autoscaler autoscalingv2.HorizontalPodAutoscaler) bool {
		target := autoscaler.Spec.ScaleTargetRef
		return target.Kind == "Deployment" && target.Name == sc.DeploymentName() && slices.ContainsFunc(autoscaler.Spec.Metrics, isMemory)
	}), nil
}

func isMemory(metric autoscalingv2.MetricSpec) bool {
	return (metric.Resource != nil && metric.Resource.Name == corev1.ResourceMemory) ||
		(metric.ContainerResource != nil && metric.ContainerResource.Name == corev1.ResourceMemory)
}
