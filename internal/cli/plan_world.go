package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/preview"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// effects reads what the changed objects touch, and works out each context's effect.
func (a *app) effects(ctx context.Context, objects []*planned) ([]preview.Effect, error) {
	var changed []rollout.Object
	for _, p := range objects {
		if p.after != nil {
			changed = append(changed, p.after)
		}
	}
	if len(changed) == 0 {
		return nil, nil
	}
	w := &preview.World{Now: time.Now(), Aliases: a.aliases}
	if err := together(
		func() error { return a.readContexts(ctx, w, objects) },
		func() (err error) { w.Nodes, err = a.nodeLabels(ctx); return err },
	); err != nil {
		return nil, err
	}
	for _, p := range objects {
		if m, ok := p.after.(*v1alpha1.UnitMap); ok {
			p.Users = new(preview.MovesOf(m, w.Contexts, w.Now))
		}
		if d, ok := p.before.(*appsv1.Deployment); ok && rollout.ContextOf(d) != "" && p.after.(*appsv1.Deployment).Spec.Template.Labels[v1alpha1.LabelContext] != rollout.ContextOf(d) {
			p.Result += "; its pods would leave context " + rollout.ContextOf(d) + " in a rolling update"
		}
	}

	touched := w.Touched(changed)
	for _, p := range objects {
		if d, ok := p.after.(*appsv1.Deployment); ok && rollout.ContextOf(d) != "" && !slices.ContainsFunc(touched, func(sc *v1alpha1.SchedulingContext) bool {
			return sc.Namespace == d.Namespace && sc.Name == rollout.ContextOf(d)
		}) {
			p.Refusal, p.Result = "its pods name SchedulingContext "+rollout.ContextOf(d)+", which doesn't exist", ""
		}
	}
	touched, err := a.readAround(ctx, w, touched, changed)
	if err != nil {
		return nil, err
	}
	return w.Effects(touched, changed), nil
}

// readContexts reads the contexts that the changed objects can touch: all for a cluster-scoped one,
// its namespace's for a Service, and else only its own.
func (a *app) readContexts(ctx context.Context, w *preview.World, objects []*planned) error {
	namespaces, single := map[string]bool{}, map[client.ObjectKey]bool{}
	for _, p := range objects {
		switch after := p.after.(type) {
		case nil:
		case *v1alpha1.SchedulingContext:
			single[client.ObjectKeyFromObject(after)] = true
		case *appsv1.Deployment:
			single[client.ObjectKey{Namespace: p.Namespace, Name: rollout.ContextOf(after)}] = true
		default:
			namespaces[p.Namespace] = true
		}
	}
	if namespaces[""] {
		var list v1alpha1.SchedulingContextList
		if err := a.client.List(ctx, &list); !apierrors.IsForbidden(err) {
			w.Contexts = list.Items
			return err
		}
		a.warn("you may not read every namespace's contexts, so others may be affected too")
		delete(namespaces, "")
		namespaces[a.namespace] = true
	}
	var queries []source
	for namespace := range namespaces {
		queries = append(queries, source{contextKind, []client.ListOption{client.InNamespace(namespace)}})
	}
	for key := range single {
		if key.Name != "" && !namespaces[key.Namespace] {
			queries = append(queries, byName(contextKind, key.Namespace, key.Name))
		}
	}
	lists, reads := make([]v1alpha1.SchedulingContextList, len(queries)), make([]func() error, len(queries))
	for i, query := range queries {
		reads[i] = func() error { return a.client.List(ctx, &lists[i], query.options...) }
	}
	err := together(reads...)
	for _, list := range lists {
		w.Contexts = append(w.Contexts, list.Items...)
	}
	return err
}

// readAround reads what the touched contexts name and own. It returns those whose profile and map the user may see.
func (a *app) readAround(ctx context.Context, w *preview.World, touched []*v1alpha1.SchedulingContext, changed []rollout.Object) ([]*v1alpha1.SchedulingContext, error) {
	if len(touched) == 0 {
		return nil, nil
	}
	var (
		unitMaps v1alpha1.UnitMapList
		profiles v1alpha1.ComputeProfileList
		hidden   [2]error
	)
	reads := []func() error{
		func() error { hidden[0] = a.client.List(ctx, &unitMaps); return nil },
		func() error { hidden[1] = a.client.List(ctx, &profiles); return nil },
	}
	parts := append(a.parts(ctx, touched), a.releaseParts(ctx, touched, changed)...)
	for _, part := range parts {
		reads = append(reads, part.reads...)
	}
	if err := together(reads...); err != nil {
		return nil, err
	}
	w.UnitMaps, w.Profiles = unitMaps.Items, profiles.Items
	for _, part := range parts {
		w.Pods, w.Releases = append(w.Pods, part.pods.Items...), append(w.Releases, part.releases.Items...)
		w.Deployments, w.Services = append(w.Deployments, part.deployments.Items...), append(w.Services, part.services.Items...)
	}
	if err := cmp.Or(hidden[:]...); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return slices.DeleteFunc(touched, func(sc *v1alpha1.SchedulingContext) bool {
		blind := hidden[0] != nil && sc.UnitMapName() != "" || hidden[1] != nil && sc.Spec.ComputeProfile != ""
		if blind {
			a.warn("you may not list UnitMaps or ComputeProfiles, so the effect on %s/%s isn't shown", sc.Namespace, sc.Name)
		} else if a.aliases == nil && w.Nodes != nil {
			a.doubtAliases(explain.Facts{Context: sc})
		}
		return blind
	}), nil
}

// part is the objects of one namespace, or of all.
type part struct {
	pods        corev1.PodList
	releases    v1alpha1.GrayReleaseList
	deployments appsv1.DeploymentList
	services    corev1.ServiceList
	reads       []func() error
}

const fewNamespaces = 8

// parts reads namespace by namespace, which a tenant may, unless there are many.
func (a *app) parts(ctx context.Context, touched []*v1alpha1.SchedulingContext) (parts []*part) {
	namespaces := map[string]bool{}
	for _, sc := range touched {
		namespaces[sc.Namespace] = true
	}
	if len(namespaces) > fewNamespaces {
		namespaces = map[string]bool{"": true}
	}
	var joined client.ListOption = client.HasLabels{v1alpha1.LabelContext}
	if len(touched) == 1 {
		joined = client.MatchingLabels{v1alpha1.LabelContext: touched[0].Name}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		p, in := &part{}, client.InNamespace(namespace)
		p.reads = []func() error{
			func() error { return a.without("pods", a.client.List(ctx, &p.pods, in, joined)) },
			func() error { return a.client.List(ctx, &p.deployments, in) },
			func() error { return a.client.List(ctx, &p.services, in) },
		}
		parts = append(parts, p)
	}
	return parts
}

// releaseParts leaves out the namespaces where nothing changes and every release is over. Their history is most of the bytes.
func (a *app) releaseParts(ctx context.Context, touched []*v1alpha1.SchedulingContext, changed []rollout.Object) (parts []*part) {
	namespaces := map[string]bool{}
	for _, sc := range touched {
		released := meta.FindStatusCondition(sc.Status.Conditions, v1alpha1.ConditionReleased)
		settled := released != nil && released.Status == metav1.ConditionTrue && sc.Status.Traffic != nil && len(sc.Status.Traffic.Splits) == 0
		if !settled && sc.Spec.Traffic != nil || slices.ContainsFunc(changed, func(o rollout.Object) bool { return o.GetNamespace() == sc.Namespace }) {
			namespaces[sc.Namespace] = true
		}
	}
	if len(namespaces) > fewNamespaces {
		namespaces = map[string]bool{"": true}
	}
	for namespace := range namespaces {
		p := &part{}
		p.reads = []func() error{func() (err error) {
			if len(touched) == 1 {
				p.releases.Items, err = a.releases(ctx, namespace, touched[0].Name)
				return err
			}
			return a.client.List(ctx, &p.releases, client.InNamespace(namespace))
		}}
		parts = append(parts, p)
	}
	return parts
}
