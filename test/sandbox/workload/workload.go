// Package workload is what runs in a simulated pod: a gRPC service behind something like an Istio sidecar.
package workload

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/test/sandbox/network"
)

// Every other port of a pod answers gRPC, with any method.
const (
	// SidecarStatsPort serves /stats/prometheus as Envoy does.
	SidecarStatsPort = 15090
	// AppMetricsPort serves the application's own counter, grpc_server_handled_total, at /metrics.
	AppMetricsPort = 9464
)

// FailHeader on a call makes any pod fail it, with the gRPC code whose number it holds.
const FailHeader = "x-sandbox-fail"

// Trailers of every answer.
const (
	PodTrailer     = "x-sandbox-pod"
	NodeTrailer    = "x-sandbox-node"
	VersionTrailer = "x-sandbox-version"
	// InjectedTrailer marks a failure that the pod's annotations asked for.
	InjectedTrailer = "x-sandbox-injected"
)

// Workload answers the calls to one pod.
type Workload struct {
	pod      *corev1.Pod
	trailer  metadata.MD
	behavior atomic.Pointer[Behavior]
	cpu      cpuMeter

	mu sync.Mutex
	up bool
	// life is made at the first connection, since most pods of a large cluster never get one.
	life *life
}

// life lasts until the pod stops or its node goes down. Counters start from zero in each.
type life struct {
	server *grpc.Server
	stats  *stats
	ended  atomic.Bool
}

// New returns a pod's workload, which is down until Run.
func New(pod *corev1.Pod) *Workload {
	return &Workload{pod: pod, trailer: metadata.Pairs(
		PodTrailer, pod.Name, NodeTrailer, pod.Spec.NodeName, VersionTrailer, version(pod))}
}

func version(pod *corev1.Pod) string {
	return cmp.Or(pod.Labels["biz-version"], pod.Labels["app.kubernetes.io/version"], pod.Labels["version"])
}

// Run starts the workload, or changes how it behaves.
func (w *Workload) Run(behavior Behavior) {
	before := w.behavior.Swap(&behavior)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.up = true
	if w.life != nil && behavior.CounterResets > before.CounterResets {
		w.life.stats.requests.Reset()
		w.life.stats.handled.Reset()
	}
}

// Stop refuses new calls at once, and gives those in flight until grace has passed.
func (w *Workload) Stop(grace time.Duration) {
	w.mu.Lock()
	current := w.life
	w.up, w.life = false, nil
	w.mu.Unlock()
	if current == nil {
		return
	}
	current.ended.Store(true)
	defer time.AfterFunc(grace, current.server.Stop).Stop()
	current.server.GracefulStop()
}

// CPU is the cores that the pod used during the last CPUWindow.
func (w *Workload) CPU() float64 { return w.cpu.cores(time.Now()) }

// Dial connects to one of the pod's ports.
func (w *Workload) Dial(_ context.Context, port int) (net.Conn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.up {
		return nil, syscall.ECONNREFUSED
	}
	if w.life == nil {
		w.life = w.begin()
	}
	switch port {
	case SidecarStatsPort:
		return w.life.connectHTTP("/stats/prometheus", w.life.stats.serveSidecar), nil
	case AppMetricsPort:
		return w.life.connectHTTP("/metrics", w.life.stats.serveApp), nil
	default:
		return network.Connect(w.life.server.Serve), nil
	}
}

func (w *Workload) begin() *life {
	counters := newStats(w.pod)
	//nolint:forbidigo // The signature is gRPC's.
	handler := func(_ any, stream grpc.ServerStream) error { return w.serve(stream, counters) }
	return &life{stats: counters, server: grpc.NewServer(grpc.UnknownServiceHandler(handler))}
}

func (l *life) connectHTTP(path string, handler http.HandlerFunc) net.Conn {
	return network.ConnectHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case l.ended.Load():
			panic(http.ErrAbortHandler) // Drops a connection that was kept alive.
		case r.URL.Path != path:
			http.NotFound(w, r)
		default:
			handler(w, r)
		}
	}))
}

func (w *Workload) serve(stream grpc.ServerStream, counters *stats) error {
	began, behavior := time.Now(), w.behavior.Load()
	if err := stream.RecvMsg(&emptypb.Empty{}); err != nil {
		return err
	}
	code := behavior.answer(stream.Context())
	w.cpu.charge(began, behavior.CPUPerCall)
	counters.observe(stream.Context(), code, time.Since(began))

	stream.SetTrailer(w.trailer)
	if code != codes.OK {
		stream.SetTrailer(metadata.Pairs(InjectedTrailer, "true"))
		return status.Errorf(code, "pod %s failed this call, as it was asked to", w.pod.Name)
	}
	return stream.SendMsg(&emptypb.Empty{})
}

func (b *Behavior) answer(ctx context.Context) codes.Code {
	if b.CrashLooping() {
		return codes.Unavailable
	}
	if b.Latency > 0 {
		select {
		case <-time.After(b.Latency):
		case <-ctx.Done():
			return codes.Canceled
		}
	}
	if asked := metadata.ValueFromIncomingContext(ctx, FailHeader); len(asked) > 0 {
		if code, ok := parseCount(asked[0]); ok {
			return codes.Code(code)
		}
	}
	if rand.Float64() < b.ErrorRate {
		return codes.Internal
	}
	return codes.OK
}
