package schedulerplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/rewatch"
)

const pendingByContext = "usc.io/pending-by-context"

// Contexts is the cache of resolved contexts that all of a scheduler's USC plugins share. When a
// context, its profile or its UnitMap changes, it activates that context's pending pods, whichever
// plugin refused them. The zero value is ready for Factory, and answers once the scheduler runs.
type Contexts struct {
	aliases                      constraint.Aliases
	contexts, profiles, unitMaps cache.Store
	pods                         cache.Indexer
	activate                     func(map[string]*corev1.Pod)

	mu       sync.Mutex
	compiled map[string]compiled
}

// sources are an informer's objects, which are replaced and never changed.
type sources struct {
	context *v1alpha1.SchedulingContext
	profile *v1alpha1.ComputeProfile
	unitMap *v1alpha1.UnitMap
}

type compiled struct {
	from     sources
	resolved *resolve.Resolved
	err      error
}

// contextKey returns the NAMESPACE/NAME of a pod's context, or nothing if it has none.
func contextKey(pod *corev1.Pod) string {
	if name, joined := pod.Labels[v1alpha1.LabelContext]; joined {
		return pod.Namespace + "/" + name
	}
	return ""
}

// Of returns a pod's context, or nil if it has none. An error says why the pod must wait.
// Within a scheduling cycle use ContextOf, so that all plugins see the same version.
func (c *Contexts) Of(pod *corev1.Pod) (*resolve.Resolved, error) {
	key := contextKey(pod)
	if key == "" {
		return nil, nil
	}
	return c.named(key)
}

func (c *Contexts) named(key string) (*resolve.Resolved, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sc := stored[v1alpha1.SchedulingContext](c.contexts, key)
	if sc == nil {
		delete(c.compiled, key)
		return nil, fmt.Errorf("SchedulingContext %q doesn't exist", key)
	}
	from := sources{sc, stored[v1alpha1.ComputeProfile](c.profiles, sc.Spec.ComputeProfile), stored[v1alpha1.UnitMap](c.unitMaps, sc.UnitMapName())}
	last := c.compiled[key]
	if last.from.profile != from.profile || last.from.unitMap != from.unitMap || !sameSpec(last.from.context, sc) {
		last = compiled{from: from}
		if last.resolved, last.err = resolve.Context(sc, from.profile, from.unitMap, c.aliases); last.err != nil {
			last.err = fmt.Errorf("SchedulingContext %q: %w", key, last.err)
		}
		c.compiled[key] = last
	}
	return last.resolved, last.err
}

func sameSpec(before, after *v1alpha1.SchedulingContext) bool {
	return before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation
}

func stored[T any](store cache.Store, key string) *T {
	item, _, _ := store.GetByKey(key) // An informer's store never fails.
	object, _ := item.(*T)
	return object
}

func (c *Contexts) activatePods(key string) {
	items, _ := c.pods.ByIndex(pendingByContext, key) // The index exists.
	pending := make(map[string]*corev1.Pod, len(items))
	for _, item := range items {
		if pod, ok := item.(*corev1.Pod); ok {
			pending[string(pod.UID)] = pod
		}
	}
	if len(pending) > 0 {
		c.activate(pending)
	}
}

func (c *Contexts) contextChanged(before, after *v1alpha1.SchedulingContext) {
	if after == nil {
		c.mu.Lock()
		delete(c.compiled, cache.MetaObjectToName(before).String())
		c.mu.Unlock()
		after, before = before, nil
	}
	if !sameSpec(before, after) {
		c.activatePods(cache.MetaObjectToName(after).String())
	}
}

// activateNaming retries the pending pods of the contexts that name a changed object.
func (c *Contexts) activateNaming(names func(*v1alpha1.SchedulingContext) bool) {
	for _, key := range c.pods.ListIndexFuncValues(pendingByContext) {
		if sc := stored[v1alpha1.SchedulingContext](c.contexts, key); sc != nil && names(sc) {
			c.activatePods(key)
		}
	}
}

// connect puts the informers in the scheduler's own factory, so that no pod is tried before they have synced.
func (c *Contexts) connect(ctx context.Context, h fwk.Handle, aliases constraint.Aliases) error {
	if c.compiled != nil {
		if !maps.Equal(c.aliases, aliases) {
			return errors.New("args.labelAliases: must be the same in every profile")
		}
		return nil
	}
	client, err := newClient(h.KubeConfig())
	if err != nil {
		return fmt.Errorf("making a client for %s: %w", v1alpha1.GroupVersion, err)
	}
	informer := func(resource string, kind runtime.Object) cache.SharedIndexInformer {
		return h.SharedInformerFactory().InformerFor(kind, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
			return new(rewatch.Informers).New(cache.NewListWatchFromClient(client, resource, corev1.NamespaceAll, fields.Everything()), kind, 0, nil)
		})
	}
	contexts := informer("schedulingcontexts", &v1alpha1.SchedulingContext{})
	profiles := informer("computeprofiles", &v1alpha1.ComputeProfile{})
	unitMaps := informer("unitmaps", &v1alpha1.UnitMap{})
	pods := h.SharedInformerFactory().Core().V1().Pods().Informer()

	c.aliases, c.compiled = aliases, map[string]compiled{}
	c.contexts, c.profiles, c.unitMaps, c.pods = contexts.GetStore(), profiles.GetStore(), unitMaps.GetStore(), pods.GetIndexer()
	c.activate = func(pods map[string]*corev1.Pod) { h.Activate(klog.FromContext(ctx), pods) }
	return errors.Join(
		indexPending(pods),
		onChange(contexts, c.contextChanged),
		onChange(profiles, c.profileChanged),
		onChange(unitMaps, c.unitMapChanged),
	)
}

func (c *Contexts) profileChanged(before, after *v1alpha1.ComputeProfile) {
	name := cmp.Or(after, before).Name
	c.activateNaming(func(sc *v1alpha1.SchedulingContext) bool { return sc.Spec.ComputeProfile == name })
}

func (c *Contexts) unitMapChanged(before, after *v1alpha1.UnitMap) {
	name := cmp.Or(after, before).Name
	c.activateNaming(func(sc *v1alpha1.SchedulingContext) bool { return sc.UnitMapName() == name })
}

func newClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         &v1alpha1.GroupVersion,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	return rest.RESTClientFor(config)
}
