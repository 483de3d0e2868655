// Command usc-controller runs USC's admission webhooks on every replica, and its controllers on the leader.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/usc-scheduler/usc/internal/lookup"
)

func main() {
	opts := parseOptions(pflag.CommandLine)
	if err := run(ctrl.SetupSignalHandler(), opts); err != nil {
		ctrl.Log.Error(err, "Stopped")
		os.Exit(1)
	}
}

func run(ctx context.Context, opts *options) error {
	if err := opts.validate(); err != nil {
		return err
	}
	mgr, err := newManager(opts)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	if err := lookup.AddIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("indexing the cache: %w", err)
	}
	resolver := lookup.NewResolver(mgr.GetCache(), opts.aliases)
	if err := addWebhooks(mgr, resolver, opts); err != nil {
		return fmt.Errorf("setting up admission: %w", err)
	}
	if err := addControllers(ctx, mgr, resolver, opts); err != nil {
		return fmt.Errorf("setting up controllers: %w", err)
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
