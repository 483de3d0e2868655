package admission

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
)

const (
	// namespaceBytes is one namespace's share of the memory of the controller, and of the scheduler.
	namespaceBytes = 64 << 20
	// A context counts as its spec, this much beside it, and this much for each step of its patterns.
	contextBytes, stepBytes = 8 << 10, 64
	sizesRemembered         = 1 << 15
)

// contextSizes keeps one namespace from taking the time or the memory of all. It lets in
// whatever edit doesn't add to a stored context, as that may be from before a limit.
type contextSizes struct {
	cached     client.Reader
	remembered *lru.Cache
}

// check comes before anything is compiled.
func (s contextSizes) check(ctx context.Context, old, sc *v1alpha1.SchedulingContext, path *field.Path) *field.Error {
	if old == nil || !equality.Semantic.DeepEqual(old.Spec.Constraints, sc.Spec.Constraints) {
		if _, err := constraint.Cost(sc.Spec.Constraints, path.Child("constraints")); err != nil {
			return err
		}
	}
	total := sizeOf(sc)
	if old != nil && total <= sizeOf(old) {
		return nil
	}
	var others v1alpha1.SchedulingContextList
	if err := s.cached.List(ctx, &others, client.InNamespace(sc.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return field.InternalError(path, err)
	}
	for i := range others.Items {
		if other := &others.Items[i]; other.Name != sc.Name {
			total += s.ofStored(other)
		}
	}
	if total > namespaceBytes {
		return field.Forbidden(path, fmt.Sprintf("the contexts of a namespace may take %d MiB, which is about %d small ones; delete or shorten some", namespaceBytes>>20, namespaceBytes/contextBytes/1000*1000))
	}
	return nil
}

func (s contextSizes) ofStored(sc *v1alpha1.SchedulingContext) int {
	key := struct {
		uid        types.UID
		generation int64
	}{sc.UID, sc.Generation}
	size, known := s.remembered.Get(key)
	if !known {
		size = sizeOf(sc)
		s.remembered.Add(key, size)
	}
	return size.(int)
}

func sizeOf(sc *v1alpha1.SchedulingContext) int {
	spec, _ := json.Marshal(sc.Spec)                      // API types always encode.
	steps, _ := constraint.Cost(sc.Spec.Constraints, nil) // Past the limits, it counts up to them.
	return contextBytes + len(spec) + stepBytes*steps
}
