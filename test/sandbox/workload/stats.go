package workload

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Envoy merges its histograms only this often, while its counters are always current.
const histogramFlush = 5 * time.Second

// The buckets of an Istio sidecar, in milliseconds.
var durationBuckets = []float64{
	0.5, 1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000, 300000, 600000, 1800000, 3600000,
}

// stats are the counters of a pod's sidecar and of its application.
type stats struct {
	requests, handled         *prometheus.CounterVec
	durations                 *prometheus.HistogramVec
	counters, histograms, app *prometheus.Registry

	mu        sync.Mutex
	flushed   []*dto.MetricFamily
	flushedAt time.Time
}

func newStats(pod *corev1.Pod) *stats {
	fixed := sidecarLabels(pod)
	varying := []string{"destination_service", "destination_service_name", "response_code", "grpc_response_status"}
	s := &stats{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "istio_requests_total", ConstLabels: fixed}, varying),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "istio_request_duration_milliseconds", ConstLabels: fixed, Buckets: durationBuckets,
		}, varying),
		handled:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: "grpc_server_handled_total"}, []string{"grpc_code"}),
		counters: prometheus.NewRegistry(), histograms: prometheus.NewRegistry(), app: prometheus.NewRegistry(),
	}
	s.counters.MustRegister(s.requests)
	s.histograms.MustRegister(s.durations)
	s.app.MustRegister(s.handled)
	return s
}

func sidecarLabels(pod *corev1.Pod) prometheus.Labels {
	owner := strings.TrimSuffix(pod.GenerateName, "-")
	owner = cmp.Or(strings.TrimSuffix(owner, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]), pod.Name)
	app := cmp.Or(pod.Labels["app.kubernetes.io/name"], pod.Labels["app"])
	revision := cmp.Or(pod.Labels["app.kubernetes.io/version"], pod.Labels["version"])
	return prometheus.Labels{
		"reporter":                       "destination",
		"source_workload":                "load",
		"source_workload_namespace":      pod.Namespace,
		"destination_workload":           owner,
		"destination_workload_namespace": pod.Namespace,
		"destination_service_namespace":  pod.Namespace,
		"destination_app":                cmp.Or(app, "unknown"),
		"destination_version":            cmp.Or(revision, "unknown"),
		"destination_canonical_service":  cmp.Or(app, owner),
		"destination_canonical_revision": cmp.Or(revision, "latest"),
		"request_protocol":               "grpc",
		"response_flags":                 "-",
		"connection_security_policy":     "none",
	}
}

func (s *stats) observe(ctx context.Context, code codes.Code, took time.Duration) {
	service, _, _ := strings.Cut(strings.Join(metadata.ValueFromIncomingContext(ctx, ":authority"), ""), ":")
	name, _, _ := strings.Cut(service, ".")
	httpCode, grpcStatus := "200", strconv.Itoa(int(code))
	if code == codes.Canceled { // The caller reset the stream.
		httpCode, grpcStatus = "0", ""
	}
	s.requests.WithLabelValues(service, name, httpCode, grpcStatus).Inc()
	s.durations.WithLabelValues(service, name, httpCode, grpcStatus).Observe(took.Seconds() * 1000)
	s.handled.WithLabelValues(code.String()).Inc()
}

func (s *stats) serveSidecar(w http.ResponseWriter, r *http.Request) {
	filter, err := regexp.Compile(r.URL.Query().Get("filter"))
	if err != nil {
		http.Error(w, "Invalid re2 regex", http.StatusBadRequest)
		return
	}
	families := append(gather(s.counters), s.flushedHistograms()...)
	write(w, slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return !filter.MatchString(f.GetName()) }))
}

func (s *stats) serveApp(w http.ResponseWriter, _ *http.Request) { write(w, gather(s.app)) }

func (s *stats) flushedHistograms() []*dto.MetricFamily {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.flushedAt) >= histogramFlush {
		s.flushed, s.flushedAt = gather(s.histograms), time.Now()
	}
	return s.flushed
}

func gather(registry *prometheus.Registry) []*dto.MetricFamily {
	families, _ := registry.Gather() // Only inconsistent collectors fail.
	for _, family := range families {
		family.Help = nil // Envoy writes none.
	}
	return families
}

func write(w http.ResponseWriter, families []*dto.MetricFamily) {
	w.Header().Set("Content-Type", "text/plain; charset=UTF-8")
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return
		}
	}
}
