package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/spf13/pflag"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard"
	"github.com/usc-scheduler/usc/internal/tracestore"
)

type dashboardOptions struct{ address, gpu string }

func (o *dashboardOptions) bind(flags *pflag.FlagSet) {
	flags.StringVar(&o.address, "dashboard-bind-address", "", "Where to serve the dashboard. Empty, it is off.")
	flags.StringVar(&o.gpu, "gpu-resource", "nvidia.com/gpu", "The extended resource that the dashboard counts as GPUs.")
}

// newTickets signs with a key of the webhook Secret that outlives its certificates. It is nil while the dashboard is off.
func newTickets(mgr ctrl.Manager, opts *options) *dashboard.Tickets {
	if opts.dashboard.address == "" {
		return nil
	}
	key := "ca.key"
	if !opts.rotateCerts {
		key = "tls.key" // An issuer keeps its own key to itself.
	}
	return &dashboard.Tickets{
		Stored: mgr.GetCache(),
		Secret: func() ([]byte, error) { return os.ReadFile(filepath.Join(opts.certDir, key)) },
		Life:   5 * time.Minute, Clock: clock.RealClock{}, Namespace: opts.namespace, Service: opts.name + "-dashboard",
	}
}

// addDashboard serves the dashboard on every replica.
func addDashboard(ctx context.Context, mgr ctrl.Manager, traces *tracestore.Store, opts *options) error {
	if opts.dashboard.address == "" {
		return nil
	}
	if err := nrt.AddToScheme(mgr.GetScheme()); err != nil {
		return err
	}
	handler := dashboard.New(dashboard.Config{
		Cache: mgr.GetCache(), Traces: traces, Tickets: newTickets(mgr, opts), Aliases: opts.aliases, GPU: corev1.ResourceName(opts.dashboard.gpu),
		Review: func(ctx context.Context, review *authorizationv1.SubjectAccessReview) error {
			return mgr.GetClient().Create(ctx, review)
		},
	})
	for _, kind := range []client.Object{
		&v1alpha1.SchedulingContext{}, &v1alpha1.GrayRelease{}, &v1alpha1.UnitMap{}, &v1alpha1.ComputeProfile{}, &v1alpha1.EdgeSite{}, &corev1.Pod{}, &corev1.Node{},
	} {
		if err := handler.Watch(ctx, mgr.GetCache(), kind); err != nil {
			return err
		}
	}
	if err := addTicketSweeper(ctx, mgr, handler.Tickets); err != nil {
		return err
	}

	// The certificate may not be mounted yet, and is rotated. HTTP/2 saves the API server a handshake for each file.
	listener, err := tls.Listen("tcp", opts.dashboard.address, &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(filepath.Join(opts.certDir, "tls.crt"), filepath.Join(opts.certDir, "tls.key"))
		return &pair, err
	}})
	if err != nil {
		return err
	}
	return mgr.Add(&manager.Server{Name: "dashboard", Listener: listener, ShutdownTimeout: new(time.Second), Server: &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, // Streams end as soon as the replica is told to stop.
	}})
}

// addTicketSweeper caches tickets on every replica, and has the leader delete the expired ones.
func addTicketSweeper(ctx context.Context, mgr ctrl.Manager, tickets *dashboard.Tickets) error {
	if _, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.DashboardTicket{}); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := tickets.Sweep(ctx, mgr.GetClient()); err != nil && ctx.Err() == nil {
				mgr.GetLogger().Error(err, "Deleting expired dashboard tickets")
			}
		}, time.Minute)
		return nil
	}))
}
