package preview

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/rollout"
)

// World is a cluster before a change, as far as the change touches it.
type World struct {
	Contexts    []v1alpha1.SchedulingContext
	UnitMaps    []v1alpha1.UnitMap
	Profiles    []v1alpha1.ComputeProfile
	Deployments []appsv1.Deployment
	Services    []corev1.Service
	Releases    []v1alpha1.GrayRelease
	Pods        []corev1.Pod
	// Nodes is nil if they can't be seen.
	Nodes   map[string]map[string]string
	Aliases constraint.Aliases
	Now     time.Time
}

type key struct{ namespace, name string }

func keyOf(object metav1.Object) key { return key{object.GetNamespace(), object.GetName()} }

// index finds objects of one kind by their name, with those among changed in their place.
func index[T any, P interface {
	*T
	metav1.Object
}](objects []T, changed []rollout.Object) map[key]P {
	all := map[key]P{}
	for i := range objects {
		all[keyOf(P(&objects[i]))] = &objects[i]
	}
	for _, object := range changed {
		if own, ok := object.(P); ok {
			all[keyOf(own)] = own
		}
	}
	return all
}

// byContext groups objects, in their order, by the context that they belong to.
func byContext[T any](objects []T, contextOf func(*T) key) map[key][]T {
	groups := map[key][]T{}
	for i := range objects {
		of := contextOf(&objects[i])
		groups[of] = append(groups[of], objects[i])
	}
	return groups
}

func deploymentContext(d *appsv1.Deployment) key { return key{d.Namespace, rollout.ContextOf(d)} }

// Touched returns the contexts, as they would be, that changed objects are, or belong to, or are named by.
// It needs only w.Contexts.
func (w *World) Touched(changed []rollout.Object) (touched []*v1alpha1.SchedulingContext) {
	own, unitMaps := index[v1alpha1.SchedulingContext](nil, changed), index[v1alpha1.UnitMap](nil, changed)
	profiles, services := index[v1alpha1.ComputeProfile](nil, changed), index[corev1.Service](nil, changed)
	joined := map[key]bool{}
	for _, d := range index[appsv1.Deployment](nil, changed) {
		joined[deploymentContext(d)] = true
	}
	for id, sc := range index(w.Contexts, changed) {
		if own[id] != nil || joined[id] || unitMaps[key{name: sc.UnitMapName()}] != nil || profiles[key{name: sc.Spec.ComputeProfile}] != nil || services[key{sc.Namespace, sc.ServiceName()}] != nil {
			touched = append(touched, sc)
		}
	}
	slices.SortFunc(touched, func(a, b *v1alpha1.SchedulingContext) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return touched
}

// states returns a way to find each context's state with some objects changed.
func (w *World) states(changed []rollout.Object) func(key) State {
	contexts, unitMaps, profiles, services := index(w.Contexts, changed), index(w.UnitMaps, changed), index(w.Profiles, changed), index(w.Services, changed)
	var all []appsv1.Deployment
	for _, d := range slices.SortedFunc(maps.Values(index(w.Deployments, changed)), func(a, b *appsv1.Deployment) int { return cmp.Compare(a.Name, b.Name) }) {
		all = append(all, *d)
	}
	deployments := byContext(all, deploymentContext)
	return func(id key) State {
		s := State{Context: contexts[id], Deployments: deployments[id]}
		if s.Context != nil {
			s.UnitMap, s.Profile = unitMaps[key{name: s.Context.UnitMapName()}], profiles[key{name: s.Context.Spec.ComputeProfile}]
			if service := services[key{id.namespace, s.Context.ServiceName()}]; service != nil {
				s.Selector = service.Spec.Selector
			}
		}
		return s
	}
}

// Effects works out what applying the changed objects, in their order, does to each touched context.
func (w *World) Effects(touched []*v1alpha1.SchedulingContext, changed []rollout.Object) (effects []Effect) {
	w.readmit(changed)
	slices.SortFunc(w.Releases, rollout.OldestFirst)
	before, after := w.states(nil), w.states(changed)
	pods := byContext(w.Pods, func(pod *corev1.Pod) key { return key{pod.Namespace, pod.Labels[v1alpha1.LabelContext]} })
	releases := byContext(w.Releases, func(r *v1alpha1.GrayRelease) key { return key{r.Namespace, r.Spec.Context} })
	for _, sc := range touched {
		id := keyOf(sc)
		change := Change{Before: before(id), After: after(id), Aliases: w.Aliases, Service: Service{Pods: pods[id], Releases: releases[id], Nodes: w.Nodes, Now: w.Now}}
		effects = append(effects, change.Effect())
	}
	return effects
}

// readmit corrects the hold of a Deployment that comes after its changed context, as a dry run saw the stored one.
func (w *World) readmit(changed []rollout.Object) {
	stored := index(w.Deployments, nil)
	for i, object := range changed {
		d, ok := object.(*appsv1.Deployment)
		if !ok || stored[keyOf(d)] == nil {
			continue
		}
		old := stored[keyOf(d)]
		if sc := index[v1alpha1.SchedulingContext](nil, changed[:i])[deploymentContext(old)]; sc != nil {
			d.Spec.Paused = d.Spec.Paused && (old.Spec.Paused || !rollout.Held(d))
			rollout.Admit(old, d, rollout.Governs(sc, d.Name))
		}
	}
}
