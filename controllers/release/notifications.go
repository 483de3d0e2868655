package release

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/notify"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/status"
)

const (
	maxUnsent = 32
	// staleAfter ends the tries to send a notification.
	staleAfter = time.Hour
	// lastCall is how long the deletion of a release that has just ended waits for its notifications.
	lastCall = 10 * time.Second
)

// noteTurn queues a notification in the status that records a turn, so that no crash can come between the two.
func noteTurn(before, next *v1alpha1.GrayReleaseStatus, now time.Time) {
	tookStep := next.Stage == v1alpha1.StageObserving && before.Stage != v1alpha1.StageObserving
	if next.Phase == before.Phase && !tookStep {
		return
	}
	next.Unsent = append(next.Unsent[max(0, len(next.Unsent)+1-maxUnsent):], v1alpha1.Notification{
		Time: metav1.NewMicroTime(now), Phase: next.Phase, Step: next.Step, Reason: next.Reason, Message: next.Message,
	})
}

// sendingFor returns how much longer a deleted release should stay for its notifications, or 0.
func sendingFor(release *v1alpha1.GrayRelease, now time.Time) time.Duration {
	unsent := release.Status.Unsent
	if release.DeletionTimestamp == nil || len(unsent) == 0 {
		return 0
	}
	return max(0, unsent[len(unsent)-1].Time.Add(lastCall).Sub(now))
}

// Notifier sends what waits in releases' status.unsent, and then takes it off.
type Notifier struct {
	Client  client.Client
	Events  events.EventRecorder
	Webhook *notify.Webhook
}

// Setup adds the controller to a manager.
func (n *Notifier) Setup(mgr ctrl.Manager) error {
	// Other changes of a release must not cut a pause between tries short.
	nextIsDue := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !equality.Semantic.DeepEqual(nextUnsent(e.ObjectOld), nextUnsent(e.ObjectNew))
	}}
	return ctrl.NewControllerManagedBy(mgr).Named("notify").
		WithOptions(controller.Options{
			ReconciliationTimeout: reconcileTimeout,
			RateLimiter:           workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, time.Minute),
		}).
		For(&v1alpha1.GrayRelease{}, builder.WithPredicates(nextIsDue)).
		Complete(n)
}

func nextUnsent(object client.Object) *v1alpha1.Notification {
	if release, ok := object.(*v1alpha1.GrayRelease); ok && release != nil && len(release.Status.Unsent) > 0 {
		return &release.Status.Unsent[0]
	}
	return nil
}

// Reconcile sends a release's oldest notification.
func (n *Notifier) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	release, err := lookup.Optional[v1alpha1.GrayRelease](ctx, n.Client, request.NamespacedName)
	next := nextUnsent(release)
	if err != nil || next == nil {
		return ctrl.Result{}, err
	}
	trace := rollout.Trace(release)
	if time.Since(next.Time.Time) > staleAfter {
		err = fmt.Errorf("%w: it couldn't be sent for %s", notify.ErrFinal, staleAfter)
	} else {
		err = n.Webhook.Post(ctx, notify.EventOf(release, next, trace.ID()))
	}
	switch busy, asksToWait := errors.AsType[notify.BusyError](err); {
	case asksToWait:
		return ctrl.Result{RequeueAfter: min(busy.RetryAfter, staleAfter)}, nil
	case errors.Is(err, notify.ErrFinal):
		log.FromContext(ctx).Error(err, "A notification was dropped", "reason", next.Reason, "trace-id", trace.ID())
		status.Record(n.Events, release, corev1.EventTypeWarning, "NotificationDropped", fmt.Sprintf("%s (%s): %v", next.Phase, next.Reason, err), trace)
	case err != nil:
		return ctrl.Result{}, fmt.Errorf("sending a notification: %w", err)
	}
	// A lock on the whole release would often fail, and send the notification twice.
	remove := fmt.Appendf(nil, `[{"op":"test","path":"/status/unsent/0/time","value":%q},{"op":"remove","path":"/status/unsent/0"}]`,
		next.Time.UTC().Format(metav1.RFC3339Micro))
	return ctrl.Result{}, client.IgnoreNotFound(n.Client.Status().Patch(ctx, release, client.RawPatch(types.JSONPatchType, remove)))
}
