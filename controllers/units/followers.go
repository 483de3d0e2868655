package units

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// capacityGather lets one pass over a map's contexts, which may be thousands, serve many changes of their pods.
const capacityGather = time.Second

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// followers wakes a map for what following reads of its contexts.
var followers = handler.Funcs{
	CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { wakeMap(e.Object, q, 0) },
	DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { wakeMap(e.Object, q, 0) },
	UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
		old, sc := e.ObjectOld.(*v1alpha1.SchedulingContext), e.ObjectNew.(*v1alpha1.SchedulingContext)
		switch was, is := old.Status.Traffic, sc.Status.Traffic; {
		case old.UnitMapName() != sc.UnitMapName(), (was == nil) != (is == nil), is != nil && was.UnitRevision != is.UnitRevision:
			wakeMap(old, q, 0)
			wakeMap(sc, q, 0)
		case is != nil && !slices.Equal(was.Units, is.Units):
			wakeMap(sc, q, capacityGather)
		}
	},
}

func wakeMap(sc client.Object, q queue, after time.Duration) {
	if name := sc.(*v1alpha1.SchedulingContext).UnitMapName(); name != "" {
		q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}, after)
	}
}
