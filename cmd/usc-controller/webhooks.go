package main

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/controllers/admission"
	"github.com/usc-scheduler/usc/internal/lookup"
)

// addWebhooks serves admission once its certificate is mounted.
func addWebhooks(mgr ctrl.Manager, resolver *lookup.Resolver, opts *options) error {
	own, err := newClient(mgr, mgr.GetHTTPClient(), mgr.GetCache())
	if err != nil {
		return err
	}
	paths, err := admission.NewSecretPaths(mgr, opts.name)
	if err != nil {
		return err
	}
	server := &webhookStarter{
		mgr: mgr,
		config: admission.Config{
			Client: own, Resolver: resolver, SchedulerName: opts.schedulerName, Tickets: newTickets(mgr, opts),
			Paths: paths, Deployment: client.ObjectKey{Namespace: opts.namespace, Name: opts.name + "-controller"},
		},
		certsReady: make(chan struct{}),
	}
	return errors.Join(
		addCertificate(mgr, opts, server.certsReady),
		mgr.Add(server),
		mgr.AddReadyzCheck("admission", server.ready),
		mgr.AddReadyzCheck("webhook-paths", paths.Ready),
	)
}

// webhookStarter delays the webhook server, which can't start without its certificate.
type webhookStarter struct {
	mgr        ctrl.Manager
	config     admission.Config
	certsReady chan struct{}
	registered atomic.Bool
}

func (s *webhookStarter) NeedLeaderElection() bool { return false }

func (s *webhookStarter) Start(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.certsReady:
	}
	defer s.registered.Store(true)
	return admission.Register(s.mgr, s.config)
}

func (s *webhookStarter) ready(request *http.Request) error {
	if !s.registered.Load() {
		return errors.New("waiting for the webhook certificate")
	}
	return s.mgr.GetWebhookServer().StartedChecker()(request)
}
