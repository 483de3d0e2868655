package placement

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	// unanswered is how the API server says that no replica took its call.
	unanswered = `failed calling webhook "pods.usc.io"`
	// A new leader's Service may not have a ready replica yet, so it tries for a while.
	wakePeriod, wakeFor = 5 * time.Second, time.Minute
	// byUnanswered indexes the few ReplicaSets to wake, as listing all would decode each one's template.
	byUnanswered = "unanswered"
)

// waker touches the ReplicaSets that couldn't make pods while admission was down. Their own next
// try may be as far off as the outage was long.
type waker struct{ client client.Client }

// Start runs when a replica becomes the leader.
func (w waker) Start(ctx context.Context) error {
	_ = wait.PollUntilContextTimeout(ctx, wakePeriod, wakeFor, true, func(ctx context.Context) (bool, error) {
		if err := w.wake(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Waking the ReplicaSets that found admission down")
		}
		return false, nil
	})
	return nil
}

func (w waker) wake(ctx context.Context) error {
	var sets appsv1.ReplicaSetList
	err := w.client.List(ctx, &sets, client.MatchingFields{byUnanswered: unanswered}, client.UnsafeDisableDeepCopy)
	for i := range sets.Items {
		err = errors.Join(err, touch(ctx, w.client, &sets.Items[i], time.Now().UTC().Format(time.RFC3339)))
	}
	return err
}

func unansweredKeys(set client.Object) []string {
	if slices.ContainsFunc(set.(*appsv1.ReplicaSet).Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return strings.Contains(c.Message, unanswered) }) {
		return []string{unanswered}
	}
	return nil
}

// touch makes a ReplicaSet try again at once, if why is new to it.
func touch(ctx context.Context, c client.Writer, set *appsv1.ReplicaSet, why string) error {
	touched := set.DeepCopy()
	metav1.SetMetaDataAnnotation(&touched.ObjectMeta, v1alpha1.AnnotationRetried, why)
	return client.IgnoreNotFound(c.Patch(ctx, touched, client.MergeFrom(set)))
}
