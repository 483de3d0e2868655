package main

import (
	"context"
	"net/http"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/leader"
	"github.com/usc-scheduler/usc/internal/rewatch"
)

// authority is what the controllers act by: a lease that is held, and a cache that has missed nothing.
type authority struct {
	lease     *leader.Lease
	informers rewatch.Informers
}

func (a *authority) connect(config *rest.Config, opts *options) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, opts.namespace, opts.name+"-controller",
		resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}, config, leader.Duration)
	a.lease = leader.New(lock, clock.RealClock{})
	return err
}

// client returns a controller's client. Without authority its reads wait, so that no retry backs off
// through an outage, and without the lease its writes fail.
func (a *authority) client(mgr ctrl.Manager) (client.Client, error) {
	return newClient(mgr, a.fenced(mgr), heldCache{mgr.GetCache(), a})
}

// uncachedClient is for kinds that a controller writes, but that aren't worth an informer.
func (a *authority) uncachedClient(mgr ctrl.Manager) (client.Client, error) {
	return client.New(mgr.GetConfig(), client.Options{HTTPClient: a.fenced(mgr), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
}

func (a *authority) fenced(mgr ctrl.Manager) *http.Client {
	return &http.Client{Transport: a.lease.Fence(mgr.GetHTTPClient().Transport)}
}

func (a *authority) await(ctx context.Context) error {
	has := func(context.Context) (bool, error) { return a.lease.Held() && a.informers.Current(), nil }
	if ok, _ := has(ctx); ok { // Every read comes here, and a poll allocates.
		return nil
	}
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, false, has)
}

type heldCache struct {
	cache.Cache
	authority *authority
}

func (c heldCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := c.authority.await(ctx); err != nil {
		return err
	}
	return c.Cache.Get(ctx, key, object, options...)
}

func (c heldCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := c.authority.await(ctx); err != nil {
		return err
	}
	return c.Cache.List(ctx, list, options...)
}
