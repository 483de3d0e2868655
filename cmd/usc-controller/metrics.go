package main

import (
	"errors"
	"net/http"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/monitor"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

var secureMetricsAddress = pflag.String("secure-metrics-bind-address", "127.0.0.1:10443",
	"Where to serve all metrics, those of contexts too, over HTTPS to whoever may get /metrics.")

// addContextMetrics keeps the metrics that name teams' objects off the open port.
func addContextMetrics(mgr ctrl.Manager, resolver *lookup.Resolver) error {
	outcomes := monitor.NewOutcomes(mgr.GetCache(), mgr.GetCache())
	contexts := prometheus.NewRegistry()
	contexts.MustRegister(&monitor.State{Cache: mgr.GetCache(), Resolver: resolver, Outcomes: outcomes, Elected: mgr.Elected()})
	all := promhttp.HandlerFor(prometheus.Gatherers{metrics.Registry, contexts}, promhttp.HandlerOpts{
		EnableOpenMetrics: true, MaxRequestsInFlight: 8,
		// One context's odd status must not silence everyone's alerts.
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: klog.NewStandardLogger("ERROR"),
	})

	server, err := metricsserver.NewServer(metricsserver.Options{
		BindAddress: *secureMetricsAddress, SecureServing: true,
		// The server's own handler knows only the open port's registry, and a filter is the one way to replace it.
		FilterProvider: func(config *rest.Config, httpClient *http.Client) (metricsserver.Filter, error) {
			guard, err := filters.WithAuthenticationAndAuthorization(config, httpClient)
			return func(log logr.Logger, _ http.Handler) (http.Handler, error) { return guard(log, all) }, err
		},
	}, mgr.GetConfig(), mgr.GetHTTPClient())
	if server == nil {
		return err
	}
	return errors.Join(mgr.Add(server), mgr.Add(outcomes))
}
