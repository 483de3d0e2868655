package main

import (
	"context"
	"net/http"

	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/controllers/placement"
	"github.com/usc-scheduler/usc/controllers/release"
	"github.com/usc-scheduler/usc/controllers/routing"
	"github.com/usc-scheduler/usc/controllers/units"
	"github.com/usc-scheduler/usc/internal/gate"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/mesh"
	"github.com/usc-scheduler/usc/internal/mesh/gatewayapi"
	"github.com/usc-scheduler/usc/internal/mesh/istio"
	"github.com/usc-scheduler/usc/internal/mesh/smi"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/status"
)

func addControllers(ctx context.Context, mgr ctrl.Manager, authority *authority, resolver *lookup.Resolver, opts *options) error {
	// Each setup gets a client of its own, and a status writer on it.
	setups := map[string]func(client.Client, status.Writer) error{
		"placement": func(c client.Client, w status.Writer) error { return placement.Setup(ctx, mgr, c, w, resolver) },

		"release": func(c client.Client, w status.Writer) error {
			judge, err := addGuard(mgr, opts)
			if err != nil {
				return err
			}
			// Gates don't get c, which would start to cache every Job on creating one.
			jobs, err := authority.uncachedClient(mgr)
			if err != nil {
				return err
			}
			return (&release.Reconciler{
				Client: c, Status: w, Resolver: resolver, Guard: judge, Gates: gate.NewRunner(jobs, mgr.GetAPIReader()), Notifies: opts.notifyURLFile != "",
				Delays: rollout.Delays{Propagation: opts.propagationDelay, Drain: opts.drainDelay},
			}).Setup(ctx, mgr)
		},

		"notify": func(c client.Client, w status.Writer) error { return addNotifier(mgr, c, w.Events, opts) },

		"routing": func(c client.Client, w status.Writer) error {
			return (&routing.Reconciler{
				Client: c, Live: mgr.GetAPIReader(), Status: w, Resolver: resolver, Clock: clock.RealClock{}, Delay: opts.propagationDelay,
				Providers: map[v1alpha1.Provider]mesh.Provider{
					v1alpha1.ProviderIstio:      &istio.Mesh{Client: c, RootNamespace: opts.meshRootNamespace, Domain: opts.clusterDomain},
					v1alpha1.ProviderGatewayAPI: gatewayapi.Mesh{Client: c},
					v1alpha1.ProviderSMI:        smi.Mesh{Client: c},
				},
			}).Setup(ctx, mgr)
		},

		"units": func(c client.Client, w status.Writer) error {
			return (&units.Reconciler{Client: c, Events: w.Events, Clock: clock.RealClock{}, Delay: opts.propagationDelay}).Setup(mgr)
		},
	}
	for name, setup := range setups {
		own, err := authority.client(mgr)
		if err != nil {
			return err
		}
		writer := status.Writer{Client: own, Live: mgr.GetAPIReader(), Events: mgr.GetEventRecorder("usc-" + name), Hurried: name == "routing" || name == "release"}
		if err := setup(own, writer); err != nil {
			return err
		}
	}
	return mgr.Add(authority.lease)
}

// newClient returns a cached client whose reads see its own writes, and wait for no other controller's.
func newClient(mgr ctrl.Manager, httpClient *http.Client, reader cache.Cache) (client.Client, error) {
	return client.New(mgr.GetConfig(), client.Options{
		HTTPClient: httpClient,
		Scheme:     mgr.GetScheme(),
		Mapper:     mgr.GetRESTMapper(),
		Cache:      &client.CacheOptions{Reader: versionsOnly{reader}, EnableReadYourWritesConsistency: new(true)},
	})
}
