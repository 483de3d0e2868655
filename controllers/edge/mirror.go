package edge

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/edge/feed"
	"github.com/usc-scheduler/usc/internal/edge/rules"
)

// mirror passes the informers' events on to the feed. It keeps its own pointers to their objects,
// because an informer's store runs ahead of its handlers, and what counts is what the feed has heard.
type mirror struct {
	informers cache.Informers
	live      client.Reader
	aliases   constraint.Aliases
	feed      *feed.Feed
	checks    checks

	mu       sync.Mutex
	contexts objects[*v1alpha1.SchedulingContext]
	profiles objects[*v1alpha1.ComputeProfile]
	unitMaps objects[*v1alpha1.UnitMap]
	sites    objects[*v1alpha1.EdgeSite]
	// deleted holds what has gone since the running check of freshness began. It is nil between checks.
	deleted map[types.UID]bool
}

type objects[T client.Object] map[types.NamespacedName]T

func newMirror(informers cache.Informers, live client.Reader, aliases constraint.Aliases) *mirror {
	return &mirror{
		informers: informers, live: live, aliases: aliases, checks: checks{wanted: make(chan struct{}, 1)},
		contexts: objects[*v1alpha1.SchedulingContext]{}, profiles: objects[*v1alpha1.ComputeProfile]{},
		unitMaps: objects[*v1alpha1.UnitMap]{}, sites: objects[*v1alpha1.EdgeSite]{},
	}
}

// start returns once the feed has heard of everything in the informers.
func (m *mirror) start(ctx context.Context) error {
	go m.runChecks(ctx)
	if err := follow(ctx, m, &v1alpha1.ComputeProfile{}, m.profiles, m.profileChanged); err != nil {
		return err
	}
	if err := follow(ctx, m, &v1alpha1.UnitMap{}, m.unitMaps, m.unitMapChanged); err != nil {
		return err
	}
	if err := follow(ctx, m, &v1alpha1.SchedulingContext{}, m.contexts, m.contextChanged); err != nil {
		return err
	}
	return follow(ctx, m, &v1alpha1.EdgeSite{}, m.sites, m.siteChanged)
}

// follow keeps known up to date, and calls changed under m.mu with the object that was there before, or nil.
func follow[T client.Object](ctx context.Context, m *mirror, kind T, known objects[T], changed func(key types.NamespacedName, before T)) error {
	informer, err := m.informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	hear := func(event any, exists bool) { //nolint:forbidigo // The informer's signature.
		if last, ok := event.(toolscache.DeletedFinalStateUnknown); ok {
			event = last.Obj
		}
		object := event.(T)
		key := client.ObjectKeyFromObject(object)
		m.mu.Lock()
		defer m.mu.Unlock()
		before := known[key]
		if known[key] = object; !exists {
			delete(known, key)
			if m.deleted != nil {
				m.deleted[object.GetUID()] = true
			}
		}
		changed(key, before)
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { hear(object, true) },    //nolint:forbidigo // The informer's signature.
		UpdateFunc: func(_, object any) { hear(object, true) }, //nolint:forbidigo // The informer's signature.
		DeleteFunc: func(object any) { hear(object, false) },   //nolint:forbidigo // The informer's signature.
	})
	if err != nil {
		return err
	}
	toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced)
	return ctx.Err()
}

func (m *mirror) contextChanged(key types.NamespacedName, before *v1alpha1.SchedulingContext) {
	switch sc := m.contexts[key]; {
	case sc == nil:
		m.feed.SetContexts(map[types.NamespacedName]rules.Encoded{key: nil})
	case before == nil || before.UID != sc.UID || before.Generation != sc.Generation:
		m.publish(sc)
	}
}

func (m *mirror) profileChanged(key types.NamespacedName, _ *v1alpha1.ComputeProfile) {
	m.publishNaming(func(sc *v1alpha1.SchedulingContext) bool { return sc.Spec.ComputeProfile == key.Name })
}

func (m *mirror) unitMapChanged(key types.NamespacedName, before *v1alpha1.UnitMap) {
	// Most writes to a map's status are about health and capacity.
	if after := m.unitMaps[key]; before != nil && after != nil && after.Status.Routing != nil && reflect.DeepEqual(before.Status.Routing, after.Status.Routing) {
		return
	}
	m.publishNaming(func(sc *v1alpha1.SchedulingContext) bool { return sc.UnitMapName() == key.Name })
}

func (m *mirror) siteChanged(key types.NamespacedName, _ *v1alpha1.EdgeSite) {
	if site := m.sites[key]; site != nil {
		m.feed.SetSite(site)
	} else {
		m.feed.DeleteSite(key.Name)
	}
}

func (m *mirror) publishNaming(names func(*v1alpha1.SchedulingContext) bool) {
	var naming []*v1alpha1.SchedulingContext
	for _, sc := range m.contexts {
		if names(sc) {
			naming = append(naming, sc)
		}
	}
	m.publish(naming...)
}

func (m *mirror) publish(contexts ...*v1alpha1.SchedulingContext) {
	changes := map[types.NamespacedName]rules.Encoded{}
	for _, sc := range contexts {
		profile, unitMap := m.profiles[types.NamespacedName{Name: sc.Spec.ComputeProfile}], m.unitMaps[types.NamespacedName{Name: sc.UnitMapName()}]
		encoded, err := rules.Encode(sc, profile, unitMap, m.aliases)
		if err != nil { // Sites lose the context, so its pods wait rather than follow outdated rules.
			ctrl.Log.Error(err, "Can't encode a context for edge sites", "namespace", sc.Namespace, "context", sc.Name)
			encoded = nil
		}
		changes[client.ObjectKeyFromObject(sc)] = encoded
	}
	m.feed.SetContexts(changes)
}
