package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/rollout"
)

const maxRequests = 16

// together runs reads side by side, and returns the error of the first in order that fails.
func together(reads ...func() error) error {
	errs, slots := make([]error, len(reads)), make(chan struct{}, maxRequests)
	var group sync.WaitGroup
	for i, read := range reads {
		slots <- struct{}{}
		group.Go(func() {
			errs[i] = read()
			<-slots
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

func (a *app) get(ctx context.Context, name string, object client.Object) error {
	return a.client.Get(ctx, client.ObjectKey{Namespace: a.namespace, Name: name}, object)
}

// scope is the namespace, or all with -A.
func (a *app) scope() client.InNamespace {
	if a.allNamespaces {
		return ""
	}
	return client.InNamespace(a.namespace)
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// without lets a verb go on without what the user may not see, and says so.
func (a *app) without(what string, err error) error {
	if apierrors.IsForbidden(err) {
		a.warn("you may not read %s, so this answer does without", what)
		return nil
	}
	return err
}

// optional reads an object, or returns nil if it has no name, doesn't exist or may not be seen.
func optional[T any, P interface {
	*T
	client.Object
}](ctx context.Context, a *app, kind, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(T))
	if err := a.get(ctx, name, object); err != nil {
		return nil, a.without(fmt.Sprintf("%s %q", kind, name), client.IgnoreNotFound(err))
	}
	return object, nil
}

// references reads a context's UnitMap and profile into f.
func (a *app) references(ctx context.Context, f *explain.Facts) error {
	return together(
		func() (err error) {
			f.UnitMap, err = optional[v1alpha1.UnitMap](ctx, a, "UnitMap", f.Context.UnitMapName())
			return err
		},
		func() (err error) {
			f.Profile, err = optional[v1alpha1.ComputeProfile](ctx, a, "ComputeProfile", f.Context.Spec.ComputeProfile)
			return err
		},
	)
}

// releaseReads returns the read of f's release, or none at rest: those releases say nothing, and are most of the bytes.
func (a *app) releaseReads(ctx context.Context, f *explain.Facts) []func() error {
	sc, summary := f.Context, f.Context.Status.Release
	if summary == nil || summary.Phase == v1alpha1.PhasePromoted && meta.IsStatusConditionTrue(sc.Status.Conditions, v1alpha1.ConditionReleased) {
		return nil
	}
	return []func() error{func() error {
		f.Release = &v1alpha1.GrayRelease{}
		return a.without("GrayReleases", client.IgnoreNotFound(a.client.Get(ctx, client.ObjectKey{Namespace: sc.Namespace, Name: summary.Name}, f.Release)))
	}}
}

// releases returns a context's GrayReleases, oldest first. USC labels those that it makes, which
// spares reading every other context's.
func (a *app) releases(ctx context.Context, namespace, name string) ([]v1alpha1.GrayRelease, error) {
	var made, own v1alpha1.GrayReleaseList
	err := together(
		func() error {
			return a.client.List(ctx, &made, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelContext: name})
		},
		func() error {
			return a.client.List(ctx, &own, &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{LabelSelector: "!" + v1alpha1.LabelContext}})
		},
	)
	all := slices.DeleteFunc(append(made.Items, own.Items...), func(r v1alpha1.GrayRelease) bool { return r.Spec.Context != name })
	slices.SortFunc(all, rollout.OldestFirst)
	return all, err
}

func (a *app) pods(ctx context.Context, namespace, name string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := a.client.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelContext: name})
	return list.Items, err
}

// nodeLabels returns every node's labels by its name, or nil if the user may not list nodes.
func (a *app) nodeLabels(ctx context.Context) (map[string]map[string]string, error) {
	list := metadataOf(nodeKind)
	if err := a.client.List(ctx, list); err != nil {
		return nil, a.without("nodes", err)
	}
	nodes := make(map[string]map[string]string, len(list.Items))
	for _, node := range list.Items {
		nodes[node.Name] = node.Labels
	}
	return nodes, nil
}

const (
	defaultHome    = "usc-system"
	controllerName = "usc-controller"
)

// controller finds USC's controller, whose arguments are the chart's values. It is nil if there is none.
func (a *app) controller(ctx context.Context) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{}
	if err := a.client.Get(ctx, client.ObjectKey{Namespace: defaultHome, Name: controllerName}, d); err == nil {
		return d, nil
	}
	var list appsv1.DeploymentList
	err := a.client.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/name": "usc"}, client.MatchingFields{"metadata.name": controllerName})
	if len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// arguments returns the values that a Deployment's program is given for a flag.
func arguments(d *appsv1.Deployment, flag string) (values []string) {
	for _, container := range d.Spec.Template.Spec.Containers {
		for _, arg := range container.Args {
			if value, given := strings.CutPrefix(arg, "--"+flag+"="); given {
				values = append(values, value)
			}
		}
	}
	return values
}

func (a *app) addAliases(command *cobra.Command) {
	command.Flags().StringToStringVar((*map[string]string)(&a.aliases), "label-alias", nil, "The chart's labelAliases, as region=LABEL, for those who may not read them from USC's Deployment")
}

// readAliases leaves a.aliases nil if they can't be known. They come from the controller's Deployment,
// so it also warns if nothing keeps the statuses current.
func (a *app) readAliases(ctx context.Context) error {
	if a.aliases != nil {
		return a.aliases.Validate()
	}
	d, err := a.controller(ctx)
	if err == nil && (d == nil || d.Status.ReadyReplicas == 0) {
		a.warn("%s has no ready replica, so this answer may be out of date, and no pod of a context can be created. See: %s", controllerName, a.pasteable("kubectl usc doctor"))
	}
	if d != nil {
		a.aliases = constraint.Aliases{}
		for _, alias := range arguments(d, "label-alias") {
			key, label, _ := strings.Cut(alias, "=")
			a.aliases[key] = label
		}
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// doubtAliases warns if an answer rests on a guess at which label a short key stands for.
func (a *app) doubtAliases(f explain.Facts) {
	for _, s := range f.Constraints() {
		if a.aliases == nil && s.Key != s.Label {
			a.warn("you may not read the chart's labelAliases, so %s is taken for %s; --label-alias changes that", s.Key, s.Label)
		}
	}
}
