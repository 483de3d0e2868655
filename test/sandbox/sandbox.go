// Package sandbox runs a real Kubernetes control plane, istiod and USC's chart on loopback, with simulated nodes.
// docs/sandbox.md describes it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/usc-scheduler/usc/test/sandbox/kubelet"
	"github.com/usc-scheduler/usc/test/sandbox/network"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// The names of the components, which are also the names of their programs in bin/.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	KubeScheduler     = "kube-scheduler"
	Istiod            = "istiod"
	Controller        = "usc-controller"
	Scheduler         = "usc-scheduler"
)

// Where the chart is installed.
const (
	Namespace = "usc-system"
	Release   = "usc"
)

// Starting takes seconds. The limit is for a machine that is busy with other work.
const startTimeout = 5 * time.Minute

// Options adjust a sandbox. The zero value is what `make sandbox` runs.
type Options struct {
	// Dir gets the kubeconfig, logs/ and state/. A relative one is under .sandbox/ in the checkout.
	Dir string
	// Set holds the chart's values, each as for `helm --set`.
	Set []string
	// NoUSC leaves the chart out.
	NoUSC bool
	// Bare is for scheduler benchmarks. Nodes and their pods are only objects, there is no istiod or
	// metrics API, and the controller manager is stopped once USC runs.
	Bare bool
	// RealNodeIP leaves only the control plane, for a real node with that address in this network namespace.
	// The API server listens there too, and reaches pods and Services directly.
	RealNodeIP string
	// Args and Env are added to a component's own, by its name. Later flags win.
	Args, Env map[string][]string
	// NoMesh leaves out istiod and the CRDs of every routing API.
	NoMesh bool
	// Admitters add to the checks that a node makes before it runs a pod.
	Admitters []kubelet.Admitter
	// Progress gets a line for each step of the start.
	Progress io.Writer
}

// Sandbox is a sandbox that this process runs.
type Sandbox struct {
	*Cluster
	// Network connects to simulated addresses, and lets a test answer on one.
	Network *network.Network

	options Options
	group   *process.Group
	log     *slog.Logger
	secrets credentials
	// ctx lasts until Close.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	closers    []io.Closer
	closing    sync.Once
}

// Start returns once USC is ready. ctx bounds only the start: the sandbox runs until Close, or until this process ends.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	cluster, err := locate(options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Cluster: cluster, Network: network.New(), options: options}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.claimDir(); err != nil {
		return err
	}
	began, simulated := time.Now(), s.options.RealNodeIP == ""
	for _, step := range []struct {
		name   string
		run    func(context.Context) error
		wanted bool
	}{
		{"etcd and kube-apiserver", s.startAPIServer, true},
		{"kube-controller-manager and kube-scheduler", s.startControllers, true},
		{"simulated nodes", s.startKubelet, simulated},
		{"istiod", s.startIstiod, simulated && !s.options.Bare && !s.options.NoMesh},
		{"USC, by helm install", s.installChart, simulated && !s.options.NoUSC},
		{"the last checks", s.finish, simulated},
	} {
		if !step.wanted {
			continue
		}
		if s.options.Progress != nil {
			fmt.Fprintf(s.options.Progress, "%5.1fs  starting %s\n", time.Since(began).Seconds(), step.name)
		}
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("starting %s: %w\nThe logs are in %s", step.name, err, s.path("logs"))
		}
	}
	return s.publish()
}

// claimDir locks the directory and clears it of an earlier sandbox.
func (s *Sandbox) claimDir() error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	lock, err := s.lock()
	if err != nil {
		return err
	}
	s.closers = append(s.closers, lock)
	for _, dir := range []string{s.path("state"), s.path("logs")} {
		if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
			return err
		}
	}
	if err := os.WriteFile(s.path(pidFile), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}
	if s.group, err = process.NewGroup(s.path("logs")); err != nil {
		return err
	}
	s.command = s.group.Command
	log, err := os.Create(s.group.LogPath("sandbox"))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, log)
	s.log = slog.New(slog.NewTextHandler(log, nil))
	klog.SetSlogLogger(s.log)
	ctrllog.SetLogger(logr.FromSlogHandler(s.log.Handler()))
	return nil
}

func (s *Sandbox) finish(ctx context.Context) error {
	if s.options.Bare {
		s.Component(ControllerManager).Stop()
		return nil
	}
	return errors.Join(s.waitForIstiod(ctx), s.waitForMetricsAPI(ctx))
}

// Close ends every process and removes the cluster's state. The logs stay.
func (s *Sandbox) Close() { s.closing.Do(s.close) }

func (s *Sandbox) close() {
	s.cancel()
	if s.group != nil {
		s.background.Wait()
		s.group.Close()
		_ = os.RemoveAll(s.path("state"))
		_ = os.Remove(s.Kubeconfig)
	}
	for _, closer := range slices.Backward(s.closers) {
		_ = closer.Close()
	}
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }
