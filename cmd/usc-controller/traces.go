package main

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/usc-scheduler/usc/controllers/traces"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/otlp"
	"github.com/usc-scheduler/usc/internal/tracestore"
)

// addTraces fills the store on every replica, and exports from the leader if there is a collector.
func addTraces(ctx context.Context, mgr ctrl.Manager, store *tracestore.Store, resolver *lookup.Resolver, opts *options) (err error) {
	collector := &traces.Collector{Store: store, Resolver: resolver}
	if opts.otlpEndpoint != "" {
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { ctrl.Log.Error(err, "Spans were not exported") }))
		if collector.Exporter, err = otlp.New(ctx, opts.otlpEndpoint); err != nil {
			return fmt.Errorf("--otlp-endpoint: %w", err)
		}
	}
	return collector.Setup(mgr)
}
