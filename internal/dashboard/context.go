package dashboard

import (
	"context"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/tracestore"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/view"
)

// Context is a context's page.
type Context struct {
	view.Context
	// Denied holds the right that the user lacks, for each resource that is left out.
	Denied map[string]string `json:"denied"`
	Traces []tracing.Summary `json:"traces"`
}

func (r reader) context(ctx context.Context, query url.Values) (Context, error) {
	key := client.ObjectKey{Namespace: query.Get("namespace"), Name: query.Get("name")}
	if key.Namespace == "" || key.Name == "" {
		return Context{}, refusal(http.StatusBadRequest, metav1.StatusReasonBadRequest, "Give a namespace and a name.")
	}
	if err := r.need(ctx, right{contexts, key.Namespace, key.Name}); err != nil {
		return Context{}, err
	}
	sc, err := lookup.Optional[v1alpha1.SchedulingContext](ctx, r.Cache, key)
	if err != nil {
		return Context{}, err
	}
	if sc == nil {
		return Context{}, refusal(http.StatusNotFound, metav1.StatusReasonNotFound, "There is no SchedulingContext %s.", key)
	}
	objects, denied, err := r.around(ctx, sc)
	if err != nil {
		return Context{}, err
	}
	page := Context{Context: view.OfContext(objects), Denied: denied}
	// An earlier release, where one is asked for.
	for i := range objects.Releases {
		if release := &objects.Releases[i]; release.Name == query.Get("release") {
			page.Release = new(view.OfRelease(release))
		}
	}
	page.Traces, err = r.recent(ctx, sets.New(sc.Namespace), tracestore.Query{Namespace: sc.Namespace, Context: sc.Name, Limit: 8})
	return page, err
}

// around reads what the user may see of a context's other objects.
func (r reader) around(ctx context.Context, sc *v1alpha1.SchedulingContext) (view.Objects, map[string]string, error) {
	o, denied := view.Objects{Context: sc, Aliases: r.Aliases}, map[string]string{}
	for _, part := range []struct {
		used bool
		right
		read func() error
	}{
		{true, right{resource: pods, namespace: sc.Namespace}, func() (err error) { o.Pods, err = lookup.Pods(ctx, r.Cache, sc); return }},
		{true, right{resource: nodes}, func() (err error) { o.Nodes, err = r.nodesOf(ctx, o.Pods); return }},
		{sc.Spec.Traffic != nil, right{resource: releases, namespace: sc.Namespace}, func() (err error) { o.Releases, err = lookup.Releases(ctx, r.Cache, sc); return }},
		{sc.UnitMapName() != "", right{resource: unitMaps, name: sc.UnitMapName()}, func() (err error) {
			o.UnitMap, err = lookup.Optional[v1alpha1.UnitMap](ctx, r.Cache, client.ObjectKey{Name: sc.UnitMapName()})
			return
		}},
		{sc.Spec.ComputeProfile != "", right{resource: profiles, name: sc.Spec.ComputeProfile}, func() (err error) {
			o.Profile, err = lookup.Optional[v1alpha1.ComputeProfile](ctx, r.Cache, client.ObjectKey{Name: sc.Spec.ComputeProfile})
			return
		}},
	} {
		if !part.used {
			continue
		}
		allowed, err := r.may(ctx, part.right)
		if allowed {
			err = part.read()
		} else {
			denied[part.resource.Resource] = part.String()
		}
		if err != nil {
			return o, nil, err
		}
	}
	return o, denied, nil
}

func (r reader) nodesOf(ctx context.Context, pods []corev1.Pod) (map[string]*corev1.Node, error) {
	found := map[string]*corev1.Node{}
	for i := range pods {
		name := pods[i].Spec.NodeName
		if name == "" || found[name] != nil {
			continue
		}
		node := &corev1.Node{}
		if err := r.Cache.Get(ctx, client.ObjectKey{Name: name}, node, client.UnsafeDisableDeepCopy); err == nil {
			found[name] = node
		} else if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return found, nil
}
