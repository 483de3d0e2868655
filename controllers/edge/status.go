package edge

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/feed"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get

// A replica writes a site's status at most once in siteGap, and all sites' at this rate.
const (
	siteGap         = time.Second
	writesPerSecond = 25
)

// statusWriter writes the status of the sites that this replica serves, and of those whose replica is gone.
type statusWriter struct {
	client client.Client
	live   client.Reader
	config Config
	feed   *feed.Feed
	queue  atomic.Pointer[workqueue.TypedRateLimitingInterface[ctrl.Request]]

	limiter  *rate.Limiter
	written  *cache.Expiring
	replicas *cache.Expiring
}

func newStatusWriter(mgr ctrl.Manager, config Config) *statusWriter {
	return &statusWriter{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), config: config,
		limiter: rate.NewLimiter(writesPerSecond, writesPerSecond), written: cache.NewExpiring(), replicas: cache.NewExpiring(),
	}
}

func (w *statusWriter) setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("edge").For(&v1alpha1.EdgeSite{}).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			w.queue.Store(&queue)
			return nil
		})).
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).Complete(w)
}

// enqueue may do nothing before the controller starts, as it then visits every site.
func (w *statusWriter) enqueue(site string) {
	if queue := w.queue.Load(); queue != nil {
		(*queue).Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: site}})
	}
}

// Reconcile brings one site's status up to date.
func (w *statusWriter) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	if _, recently := w.written.Get(request.Name); recently {
		return ctrl.Result{RequeueAfter: siteGap / 4}, nil
	}
	site := &v1alpha1.EdgeSite{}
	if err := w.client.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before, standing := site.Status.DeepCopy(), w.feed.Standing(site)
	feed.Record(site, standing, w.config.Replica, time.Now())

	var result ctrl.Result
	if status := &site.Status; status.Replica != w.config.Replica && status.State != "" && status.State != v1alpha1.SiteOffline {
		result.RequeueAfter = upkeep
		if w.gone(ctx, status.Replica) {
			feed.MarkOffline(status, "the replica that served the site is gone", time.Now())
		}
	}
	if !equality.Semantic.DeepEqual(before, &site.Status) {
		if err := w.limiter.Wait(ctx); err != nil {
			return ctrl.Result{}, err
		}
		w.written.Set(site.Name, nil, siteGap)
		if err := w.client.Status().Update(ctx, site); apierrors.IsConflict(err) {
			return ctrl.Result{RequeueAfter: siteGap}, nil
		} else if err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	if standing != nil && standing.State != "" {
		w.feed.Stored(site.Name, standing)
	}
	return result, nil
}

// gone reports whether a replica's pod is known to be deleted. One that only restarts corrects its sites itself.
func (w *statusWriter) gone(ctx context.Context, replica string) bool {
	if gone, known := w.replicas.Get(replica); known {
		return gone == true
	}
	pod := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
	err := w.live.Get(ctx, client.ObjectKey{Namespace: w.config.Namespace, Name: replica}, pod)
	gone := apierrors.IsNotFound(err) || pod.DeletionTimestamp != nil && pod.DeletionTimestamp.Time.Before(time.Now())
	w.replicas.Set(replica, gone, upkeep/2)
	return gone
}
