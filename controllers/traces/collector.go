// Package traces turns every replica's informer events into spans. The leader also times and exports them.
package traces

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/otlp"
	"github.com/usc-scheduler/usc/internal/spans"
	"github.com/usc-scheduler/usc/internal/tracestore"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=list;watch

var durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{
	Name:    "usc_decision_duration_seconds",
	Help:    "How long each step of a decision took. Only the leader counts.",
	Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800},
}, []string{"layer", "step"})

// Collector fills a store. It writes nothing to the cluster, and no decision waits for it.
type Collector struct {
	Store    *tracestore.Store
	Resolver *lookup.Resolver
	// Exporter may be nil.
	Exporter *otlp.Exporter

	cache    cache.Cache
	refusals *toolscache.Reflector
	elected  <-chan struct{}
	cluster  spans.Cluster
	// mu lets each change see the spans of all before it.
	mu sync.Mutex
}

// Setup runs the collector on every replica.
func (c *Collector) Setup(mgr ctrl.Manager) error {
	c.cache, c.elected = mgr.GetCache(), mgr.Elected()
	core, err := coreclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	c.refusals = watchRefusals(core, c.collect)
	return errors.Join(metrics.Registry.Register(durations), mgr.Add(c))
}

// NeedLeaderElection is false, so that any replica can answer.
func (c *Collector) NeedLeaderElection() bool { return false }

// Start rebuilds spans from the objects that exist, and follows their changes until ctx ends.
func (c *Collector) Start(ctx context.Context) error {
	c.cluster = cluster{c.Store, ctx, c.cache, c.Resolver}
	err := errors.Join(
		follow(ctx, c, &v1alpha1.SchedulingContext{}, (*spans.Change).Context),
		follow(ctx, c, &v1alpha1.GrayRelease{}, (*spans.Change).Release),
		follow(ctx, c, &v1alpha1.UnitMap{}, (*spans.Change).UnitMap),
		follow(ctx, c, &v1alpha1.EdgeSite{}, (*spans.Change).EdgeSite),
		follow(ctx, c, &autoscalingv2.HorizontalPodAutoscaler{}, (*spans.Change).Autoscaler),
		follow(ctx, c, &appsv1.ReplicaSet{}, (*spans.Change).ReplicaSet),
		follow(ctx, c, &corev1.Pod{}, (*spans.Change).Pod),
	)
	if err != nil && ctx.Err() == nil {
		return err
	}
	c.refusals.RunWithContext(ctx)
	if c.Exporter != nil {
		if err := c.Exporter.Close(); err != nil {
			ctrl.Log.Error(err, "The last spans were not exported")
		}
	}
	return nil
}

func follow[T client.Object](ctx context.Context, c *Collector, kind T, derive func(change *spans.Change, old, object T)) error {
	informer, err := c.cache.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	var none T
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, initial bool) { //nolint:forbidigo // client-go's signature
			c.collect(initial, func(change *spans.Change) { derive(change, none, object.(T)) })
		},
		UpdateFunc: func(before, after any) { //nolint:forbidigo // client-go's signature
			old, object := before.(T), after.(T)
			if old.GetUID() != object.GetUID() { // It was replaced while the watch was down.
				old = none
			}
			c.collect(false, func(change *spans.Change) { derive(change, old, object) })
		},
	})
	return err
}

func (c *Collector) collect(rebuilding bool, derive func(*spans.Change)) {
	change := spans.Change{Cluster: c.cluster, Now: time.Now(), Rebuilding: rebuilding}
	c.mu.Lock()
	defer c.mu.Unlock()
	derive(&change)
	for _, found := range change.Found {
		// Whoever led when a rebuilt span ended has published it.
		if c.Store.Add(found.TraceID, found.Span) && !rebuilding && c.leads() {
			c.publish(found)
		}
	}
}

func (c *Collector) leads() bool {
	select {
	case <-c.elected:
		return true
	default:
		return false
	}
}

func (c *Collector) publish(found spans.Found) {
	if found.Step != "" {
		durations.WithLabelValues(string(found.Layer), found.Step).(prometheus.ExemplarObserver).
			ObserveWithExemplar(found.End.Sub(found.Start).Seconds(), prometheus.Labels{"trace_id": found.TraceID})
	}
	if c.Exporter != nil {
		c.Exporter.Export(found.TraceID, found.Span)
	}
}
