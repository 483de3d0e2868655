package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/leader"
	"github.com/usc-scheduler/usc/internal/mesh/smi"
)

func newManager(stopping context.Context, opts *options, authority *authority) (ctrl.Manager, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, err
	}
	config.DisableCompression = true // Within a cluster it costs both ends more than it saves.
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), istio.AddToScheme(scheme), gateway.Install(scheme), smi.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	host, portText, splitErr := net.SplitHostPort(opts.webhookAddress)
	port, portErr := strconv.Atoi(portText)
	if err := errors.Join(splitErr, portErr); err != nil {
		return nil, fmt.Errorf("--webhook-bind-address: %w", err)
	}
	caching, err := cacheOptions(config, &authority.informers)
	if err != nil {
		return nil, err
	}
	if err := authority.connect(config, opts); err != nil {
		return nil, err
	}

	return ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Metrics:                metricsserver.Options{BindAddress: opts.metricsAddress},
		HealthProbeBindAddress: opts.probeAddress,
		WebhookServer:          drainingServer{webhook.NewServer(webhook.Options{Host: host, Port: port, CertDir: opts.certDir}), stopping},
		Cache:                  caching,

		LeaderElection:                      true,
		LeaderElectionID:                    opts.name + "-controller",
		LeaderElectionResourceLockInterface: authority.lease,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       new(2 * leader.Patience), // It must exceed the deadline. The lock stores its own.
		RenewDeadline:                       new(leader.Patience),
		RetryPeriod:                         new(leader.RetryPeriod),
	})
}
