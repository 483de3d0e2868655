package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/preview"
	"github.com/usc-scheduler/usc/internal/rollout"
)

func (a *app) statusWait(ctx context.Context, s subject, w waitFlags) error {
	waiter := preview.Waiter{OneDeployment: s.kind == deploymentKind}
	if s.release != nil {
		waiter.Release = s.release.Name
	}
	sources := []source{
		byName(contextKind, a.namespace, s.context), {deploymentKind, []client.ListOption{a.scope()}},
		{releaseKind, []client.ListOption{a.scope(), client.MatchingLabels{v1alpha1.LabelContext: s.context}}},
	}
	err := a.await(ctx, w, sources, func(ctx context.Context) (preview.Progress, error) {
		snapshot, err := a.snapshot(ctx, s)
		if err != nil {
			return preview.Progress{}, err
		}
		return waiter.Look(snapshot), nil
	})
	_, answered := errors.AsType[exitCode](err)
	if answered {
		err = fmt.Errorf("%w\nFor causes and fixes: %s", err, a.kubectl("usc", "explain", s.context))
	}
	if a.format != "" && (err == nil || answered) {
		return cmp.Or(err, a.statusTree(ctx, s.context))
	}
	return err
}

func (a *app) snapshot(ctx context.Context, of subject) (s preview.Snapshot, err error) {
	if s.Context, err = a.context(ctx, of.context); err != nil {
		return s, err
	}
	deployment := s.Context.DeploymentName()
	if of.kind == deploymentKind {
		deployment = of.name
	}
	err = together(
		func() error { return a.references(ctx, &s.Facts) },
		func() (err error) {
			if of.release == nil {
				err = a.readWorkloads(ctx, &s, deployment)
			}
			// Only now, so that a release that a hold names is there to be read.
			if err == nil && s.Context.Spec.Traffic != nil || of.release != nil {
				s.Releases, err = a.releases(ctx, a.namespace, of.context)
			}
			return err
		},
	)
	s.Now = time.Now()
	return s, err
}

// readWorkloads reads the one Deployment, or without a name every workload of the context.
func (a *app) readWorkloads(ctx context.Context, s *preview.Snapshot, deployment string) error {
	name := s.Context.Name
	if deployment != "" {
		var d appsv1.Deployment
		if err := a.get(ctx, deployment, &d); err != nil {
			return err
		}
		if s.Deployments = []appsv1.Deployment{d}; rollout.ContextOf(&d) != name {
			return a.notJoined(target{kind: deploymentKind, name: deployment})
		}
		return nil
	}
	var (
		deployments  appsv1.DeploymentList
		statefulSets appsv1.StatefulSetList
		daemonSets   appsv1.DaemonSetList
	)
	err := together(
		func() error { return a.client.List(ctx, &deployments, a.scope()) },
		func() error { return a.without("StatefulSets", a.client.List(ctx, &statefulSets, a.scope())) },
		func() error { return a.without("DaemonSets", a.client.List(ctx, &daemonSets, a.scope())) },
	)
	s.Deployments = slices.DeleteFunc(deployments.Items, func(d appsv1.Deployment) bool { return rollout.ContextOf(&d) != name })
	s.StatefulSets = slices.DeleteFunc(statefulSets.Items, func(set appsv1.StatefulSet) bool { return set.Spec.Template.Labels[v1alpha1.LabelContext] != name })
	s.DaemonSets = slices.DeleteFunc(daemonSets.Items, func(set appsv1.DaemonSet) bool { return set.Spec.Template.Labels[v1alpha1.LabelContext] != name })
	return err
}
