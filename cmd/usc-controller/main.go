// Command usc-controller runs USC's admission webhooks on every replica, and its controllers on the leader.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/profiling"
	"github.com/usc-scheduler/usc/internal/tracestore"
)

func main() {
	opts := parseOptions(pflag.CommandLine)
	if err := run(ctrl.SetupSignalHandler(), opts); err != nil {
		ctrl.Log.Error(err, "Stopped")
		os.Exit(1)
	}
}

func run(stopping context.Context, opts *options) error {
	ctx := linger(stopping, opts.shutdownDelay)
	if err := opts.validate(); err != nil {
		return err
	}
	if err := profiling.Start(ctx, *opts.pprofAddress); err != nil {
		return err
	}
	go boundHeap(ctx)
	authority := &authority{}
	mgr, err := newManager(stopping, opts, authority)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	if err := awaitKinds(ctx, mgr.GetRESTMapper()); err != nil {
		return fmt.Errorf("waiting for USC's CRDs: %w", err)
	}
	if err := lookup.AddIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("indexing the cache: %w", err)
	}
	resolver := lookup.NewResolver(mgr.GetCache(), opts.aliases)
	if err := resolver.ForgetDeleted(ctx, mgr.GetCache()); err != nil {
		return fmt.Errorf("watching contexts: %w", err)
	}
	if err := addWebhooks(mgr, resolver, opts); err != nil {
		return fmt.Errorf("setting up admission: %w", err)
	}
	if err := addControllers(ctx, mgr, authority, resolver, opts); err != nil {
		return fmt.Errorf("setting up controllers: %w", err)
	}
	traces := tracestore.New(tracestore.Limits{})
	if err := addTraces(ctx, mgr, traces, resolver, opts); err != nil {
		return fmt.Errorf("setting up traces: %w", err)
	}
	if err := addContextMetrics(mgr, resolver); err != nil {
		return fmt.Errorf("setting up metrics: %w", err)
	}
	if err := addDashboard(ctx, mgr, traces, opts); err != nil {
		return fmt.Errorf("setting up the dashboard: %w", err)
	}
	if err := addEdge(mgr, opts); err != nil {
		return fmt.Errorf("setting up the edge feed: %w", err)
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// awaitKinds outwaits a busy API server, as Helm creates the CRDs together with this program's pods.
func awaitKinds(ctx context.Context, mapper meta.RESTMapper) error {
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		for _, kind := range []string{"SchedulingContext", "UnitMap", "ComputeProfile", "GrayRelease", "EdgeSite", "DashboardTicket"} {
			if _, err := mapper.RESTMapping(v1alpha1.GroupVersion.WithKind(kind).GroupKind(), v1alpha1.GroupVersion.Version); meta.IsNoMatchError(err) {
				return false, nil
			} else if err != nil {
				return false, err
			}
		}
		return true, nil
	})
}
