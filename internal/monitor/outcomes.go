package monitor

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/rollout"
)

var endings = []v1alpha1.Phase{v1alpha1.PhasePromoted, v1alpha1.PhaseRolledBack, v1alpha1.PhaseRefused, v1alpha1.PhaseSuperseded}

// Outcomes counts the releases that end while this replica leads.
type Outcomes struct {
	informers cache.Informers
	contexts  client.Reader
	ended     *prometheus.CounterVec
}

// NewOutcomes returns a runnable for the manager, which starts it on the leader.
func NewOutcomes(informers cache.Informers, contexts client.Reader) *Outcomes {
	return &Outcomes{informers: informers, contexts: contexts, ended: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "usc_release_outcomes_total", Help: "A context's releases that have ended, by their phase.",
	}, []string{"namespace", "context", "outcome"})}
}

// Start implements manager.Runnable.
func (o *Outcomes) Start(ctx context.Context) error {
	releases, err := o.informers.GetInformer(ctx, &v1alpha1.GrayRelease{})
	if err != nil {
		return err
	}
	contexts, err := o.informers.GetInformer(ctx, &v1alpha1.SchedulingContext{})
	if err != nil {
		return err
	}
	if _, err = releases.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: o.releaseChanged}); err != nil {
		return err
	}
	_, err = contexts.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: o.contextDeleted})
	return err
}

func (o *Outcomes) releaseChanged(before, after any) { //nolint:forbidigo // client-go's signature
	old, release := before.(*v1alpha1.GrayRelease), after.(*v1alpha1.GrayRelease)
	if !slices.Contains(endings, release.Status.Phase) || slices.Contains(endings, old.Status.Phase) {
		return
	}
	// Without its context, nothing would ever remove the counter.
	key := client.ObjectKey{Namespace: release.Namespace, Name: release.Spec.Context}
	if o.contexts.Get(context.Background(), key, &v1alpha1.SchedulingContext{}) == nil {
		counter := o.ended.WithLabelValues(key.Namespace, key.Name, string(release.Status.Phase))
		counter.(prometheus.ExemplarAdder).AddWithExemplar(1, rollout.Trace(release).Exemplar())
	}
}

func (o *Outcomes) contextDeleted(object any) { //nolint:forbidigo // client-go's signature
	if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
		o.ended.DeletePartialMatch(prometheus.Labels{"namespace": name.Namespace, "context": name.Name})
	}
}

// collect includes the counters that are still 0, as increase() misses a series that begins at 1.
func (o *Outcomes) collect(sc *v1alpha1.SchedulingContext, out chan<- prometheus.Metric) {
	for _, phase := range endings {
		out <- o.ended.WithLabelValues(sc.Namespace, sc.Name, string(phase))
	}
}
