// Package lookup finds a context's related objects in the informer cache, for all controllers alike.
package lookup

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/units"
)

// +kubebuilder:rbac:groups=usc.io,resources=computeprofiles;unitmaps,verbs=get;list;watch

const maxRemembered = 16384

// Resolver resolves contexts, compiling each only when it, its profile or its unit map has changed.
type Resolver struct {
	// Aliases are the installation's remapped constraint keys.
	Aliases constraint.Aliases

	reader     client.Reader
	remembered *lru.Cache
}

type remembered struct {
	inputs   inputs
	resolved *resolve.Resolved
}

type inputs struct {
	generation       int64
	profile, unitMap version
}

// version tells apart the specs of an object, and a UnitMap's assignments. The rest of a status compiles to nothing.
type version struct {
	uid                  types.UID
	generation, revision int64
}

// NewResolver returns a Resolver that reads from the cache.
func NewResolver(cached client.Reader, aliases constraint.Aliases) *Resolver {
	return &Resolver{Aliases: aliases, reader: cached, remembered: lru.New(maxRemembered)}
}

// From returns a Resolver that reads elsewhere, and shares what r has compiled.
func (r *Resolver) From(reader client.Reader) *Resolver {
	return &Resolver{Aliases: r.Aliases, reader: reader, remembered: r.remembered}
}

// ForgetDeleted frees each context that is deleted, so that a namespace holds no more memory than its contexts take.
func (r *Resolver) ForgetDeleted(ctx context.Context, informers cache.Informers) error {
	informer, err := informers.GetInformer(ctx, &v1alpha1.SchedulingContext{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) { //nolint:forbidigo // client-go's signature
		if sc, ok := object.(*v1alpha1.SchedulingContext); ok {
			r.remembered.Remove(sc.UID)
		}
	}})
	return err
}

// Resolve resolves a stored context. A *resolve.Error is a fact about it; other errors are worth a retry.
func (r *Resolver) Resolve(ctx context.Context, sc *v1alpha1.SchedulingContext) (*resolve.Resolved, error) {
	current := inputs{generation: sc.Generation}
	profile, err := Shared[v1alpha1.ComputeProfile](ctx, r.reader, client.ObjectKey{Name: sc.Spec.ComputeProfile})
	if err != nil {
		return nil, err
	}
	if profile != nil {
		current.profile = version{uid: profile.UID, generation: profile.Generation}
	}
	unitMap, err := Shared[v1alpha1.UnitMap](ctx, r.reader, client.ObjectKey{Name: sc.UnitMapName()})
	if err != nil {
		return nil, err
	}
	if unitMap != nil {
		current.unitMap = version{uid: unitMap.UID, generation: unitMap.Generation}
		if routing := unitMap.Status.Routing; routing != nil {
			current.unitMap.revision = routing.Revision
		}
	}

	value, _ := r.remembered.Get(sc.UID)
	if last, ok := value.(remembered); ok && last.inputs == current {
		return last.resolved, nil
	}
	resolved, err := resolve.Context(sc, profile, unitMap, r.Aliases)
	if err == nil {
		resolved.Units = r.sharedTable(current.unitMap, resolved.Units)
		r.remembered.Add(sc.UID, remembered{current, resolved})
	}
	return resolved, err
}

// tableOf is the key of a UnitMap's table among what is remembered.
type tableOf types.UID

// sharedTable lets a map's contexts hold one table between them.
func (r *Resolver) sharedTable(of version, table *units.Table) *units.Table {
	if table == nil {
		return nil
	}
	value, _ := r.remembered.Get(tableOf(of.uid))
	if last, ok := value.(remembered); ok && last.inputs.unitMap == of {
		return last.resolved.Units
	}
	r.remembered.Add(tableOf(of.uid), remembered{inputs{unitMap: of}, &resolve.Resolved{Units: table}})
	return table
}

// Optional reads an object, and returns nil if the name is empty or the object doesn't exist.
func Optional[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey, options ...client.GetOption) (P, error) {
	if key.Name == "" {
		return nil, nil
	}
	object := P(new(T))
	err := reader.Get(ctx, key, object, options...)
	if err == nil {
		return object, nil
	}
	if client.IgnoreNotFound(err) == nil {
		return nil, nil
	}
	return nil, fmt.Errorf("reading %s: %w", key, err)
}

// Shared is Optional without the copy. What the object points to is the cache's own: copy it before changing it.
func Shared[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	return Optional[T, P](ctx, reader, key, client.UnsafeDisableDeepCopy)
}
