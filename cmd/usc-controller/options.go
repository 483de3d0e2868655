package main

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/usc-scheduler/usc/controllers/edge"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/profiling"
	"github.com/usc-scheduler/usc/internal/version"
)

type options struct {
	namespace   string
	name        string
	certDir     string
	rotateCerts bool

	metricsAddress string
	probeAddress   string
	webhookAddress string
	pprofAddress   *string
	shutdownDelay  time.Duration

	aliases       constraint.Aliases
	schedulerName string

	propagationDelay  time.Duration
	meshRootNamespace string
	clusterDomain     string

	drainDelay time.Duration

	edge edge.Config

	otlpEndpoint string

	dashboard dashboardOptions

	prometheusURL  string
	namespaceLabel string
	notifyURLFile  string
	notifyFormat   string
}

// parseOptions reads the command line and sets up logging.
func parseOptions(flags *pflag.FlagSet) *options {
	o := &options{}
	flags.StringVar(&o.namespace, "namespace", "usc-system", "The namespace that USC is installed in.")
	flags.StringVar(&o.name, "name", "usc", "The name of the webhook configurations. NAME-webhook is their Service and Secret.")
	flags.StringVar(&o.certDir, "cert-dir", "/certs", "Where the webhook Secret is mounted.")
	flags.BoolVar(&o.rotateCerts, "rotate-certs", true, "Make and rotate the webhook certificate. Without it, something else must, and keep the CA bundles current.")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", "127.0.0.1:8080", "Where to serve metrics.")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", "127.0.0.1:8081", "Where to serve /healthz and /readyz.")
	flags.StringVar(&o.webhookAddress, "webhook-bind-address", "127.0.0.1:9443", "Where to serve admission.")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay", 0, "How long to keep answering after SIGTERM.")
	o.dashboard.bind(flags)
	flags.StringToStringVar((*map[string]string)(&o.aliases), "label-alias", nil, "Remaps a constraint key to a node label, as in region=example.com/region.")
	flags.StringVar(&o.schedulerName, "scheduler-name", "usc-scheduler", "The scheduler that places the pods of contexts.")
	flags.DurationVar(&o.propagationDelay, "propagation-delay", 12*time.Second, "The longest that a route may take to reach every proxy.")
	flags.StringVar(&o.meshRootNamespace, "mesh-root-namespace", "istio-system", "Istio's root namespace.")
	flags.StringVar(&o.clusterDomain, "cluster-domain", "cluster.local", "The cluster's DNS domain.")
	flags.DurationVar(&o.drainDelay, "drain-delay", 15*time.Second, "How long calls in flight get to finish before a candidate's pods are removed.")
	flags.StringVar(&o.prometheusURL, "prometheus-url", "", "The Prometheus that answers the checks of releases.")
	flags.StringVar(&o.namespaceLabel, "prometheus-namespace-label", "namespace", "The label by which checks are confined to their own namespace's series. Empty lets them read all.")
	flags.StringVar(&o.notifyURLFile, "notify-url-file", "", "A file that holds the URL of the webhook that hears of releases.")
	flags.StringVar(&o.notifyFormat, "notify-format", "json", "The format of its notifications: json or slack.")
	flags.StringVar(&o.otlpEndpoint, "otlp-endpoint", "", "The collector that gets traces over OTLP/gRPC, as http://HOST:PORT or https://HOST:PORT.")
	edgeFlags(flags, &o.edge)
	o.pprofAddress = profiling.Flag(flags)
	version.Flag(flags, "usc-controller")

	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	flags.AddGoFlagSet(flag.CommandLine)
	pflag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))
	klog.SetLogger(ctrl.Log)
	return o
}

func (o *options) validate() error {
	if o.propagationDelay <= 0 {
		return errors.New("--propagation-delay must be positive")
	}
	if err := o.aliases.Validate(); err != nil {
		return fmt.Errorf("--label-alias: %w", err)
	}
	return nil
}
