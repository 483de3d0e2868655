// Command usc-slim keeps an edge site's copy of the centre's rules, and schedules by it with or without a link.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/usc-scheduler/usc/internal/edge/cache"
	"github.com/usc-scheduler/usc/internal/edge/identity"
	"github.com/usc-scheduler/usc/internal/edge/link"
	"github.com/usc-scheduler/usc/internal/edge/site"
	"github.com/usc-scheduler/usc/internal/profiling"
	"github.com/usc-scheduler/usc/internal/version"
)

type options struct {
	centre, credentials, cache, listen string
	kubeAPI, kubeCredentials           string
	linkTimeout                        time.Duration
	pprof                              *string
}

func main() {
	var o options
	pflag.StringVar(&o.centre, "centre", "", "The centre's edge feed, as HOST:PORT. Several, with commas between them, are tried in turn.")
	pflag.StringVar(&o.credentials, "credentials", "/etc/usc-slim/credentials.pem", "The file that 'kubectl usc edge credentials' made.")
	pflag.StringVar(&o.cache, "cache", "/var/lib/usc-slim/cache.db", "The SQLite file that keeps the rules.")
	pflag.StringVar(&o.listen, "listen", "127.0.0.1:8470", "Where to serve the scheduler's extender, the local API and metrics.")
	pflag.StringVar(&o.kubeAPI, "kube-api", "", "The URL of the site's own API server, from which the extender reads node labels. In a pod, give in-cluster.")
	pflag.StringVar(&o.kubeCredentials, "kube-credentials", "/var/run/secrets/kubernetes.io/serviceaccount", "The directory with the files token and ca.crt for --kube-api.")
	pflag.DurationVar(&o.linkTimeout, "link-timeout", 25*time.Second, "How long a silent link takes to count as dead.")
	o.pprof = profiling.Flag(pflag.CommandLine)
	version.Flag(pflag.CommandLine, "usc-slim")
	pflag.Parse()

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25) // The live heap is tiny, and Go's default lets garbage grow to 4 MB.
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, log)
	stop()
	if err != nil {
		log.Error("Stopped", "cause", err)
		os.Exit(1)
	}
}

func (o options) addresses() []string { return strings.Split(o.centre, ",") }

func (o options) validate() error {
	for _, address := range o.addresses() {
		if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" || strings.ContainsAny(address, "/ ") {
			return fmt.Errorf("--centre: %q is not HOST:PORT", address)
		}
	}
	if o.linkTimeout < time.Second {
		return errors.New("--link-timeout must be at least 1s")
	}
	if pflag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", pflag.Arg(0))
	}
	return nil
}

func (o options) identity() (identity.Site, error) {
	file, err := os.ReadFile(o.credentials)
	if err != nil {
		return identity.Site{}, err
	}
	return identity.Parse(file)
}

func run(ctx context.Context, o options, log *slog.Logger) error {
	if err := o.validate(); err != nil {
		return err
	}
	if err := profiling.Start(ctx, *o.pprof); err != nil {
		return err
	}
	me, err := o.identity()
	if err != nil {
		return fmt.Errorf("--credentials: %w", err)
	}
	agent := &site.Site{Name: me.Name, Now: time.Now, Log: log}
	if o.kubeAPI != "" {
		if agent.Nodes, err = site.NewNodeSource(o.kubeAPI, o.kubeCredentials); err != nil {
			return fmt.Errorf("--kube-api and --kube-credentials: %w", err)
		}
	}
	if agent.Cache, err = cache.Open(o.cache, time.Now, log); err != nil {
		return err
	}
	defer agent.Cache.Close()
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	log.Info("Serving", "site", me.Name, "address", listener.Addr(), "contexts", len(agent.Cache.Rules().Contexts))

	toCentre := &link.Link{Addresses: o.addresses(), Credentials: o.identity, Timeout: o.linkTimeout, Store: agent.Cache, Log: log}
	agent.Link = toCentre.Status
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { toCentre.Run(ctx) })

	server := &http.Server{Handler: agent.Handler(), ReadTimeout: 10 * time.Second, WriteTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
