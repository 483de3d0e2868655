// Package guard watches the candidates of running releases, and judges them.
package guard

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/scrape"
	"github.com/usc-scheduler/usc/internal/verdict"
)

const (
	// fullSpeedReleases can be read at verdict.Interval. More share the same number of readings a second.
	fullSpeedReleases = 16
	maxReadings       = 1024
)

// The reasons of evidence, beside those of package verdict.
const (
	ReasonNoReadyPods  = "NoReadyPods"
	ReasonUnreadable   = "CountersUnreadable"
	ReasonCheckFailed  = "CheckFailed"
	ReasonCheckWaiting = "CheckWaiting"
)

// Target is a release as it stands now. The guard copies what it needs.
type Target struct {
	// Release gives the key, the UID, the guard's limits and the checks.
	Release *v1alpha1.GrayRelease
	// Step is the step whose traffic the candidate has, or 0 before the first. Evidence for a Pass
	// starts afresh with each step; evidence for a Fail carries over.
	Step int32
	// Share is the part of the traffic, from 0 to 1, that the steps give the candidate now.
	Share float64
	// UsualRetries says that the mesh is known to retry only what Istio does by default.
	UsualRetries bool
	// Service is the Service's name, for checks.
	Service string
	// Candidate and Stable are all pods of each side, ready or not.
	Candidate, Stable []*corev1.Pod
}

// Guard is a manager Runnable that runs on the leader. It keeps nothing across restarts: a new
// leader gathers its evidence anew, so a Fail must be stored by whoever acts on it.
type Guard struct {
	scraper    *scrape.Scraper
	prometheus *prometheus
	changes    chan event.GenericEvent
	// slots bounds the readings in flight over all releases.
	slots chan struct{}

	// ctx is the parent of all watches, which may begin before Start does.
	ctx     context.Context
	stop    context.CancelFunc
	mu      sync.Mutex
	watches map[client.ObjectKey]*watch
}

// Options configure a Guard.
type Options struct {
	// PrometheusURL is where checks are sent. Without it, a release that has checks waits.
	PrometheusURL string
	// NamespaceLabel holds a series' namespace there. Checks see only their own namespace's series, or all if this is empty.
	NamespaceLabel string
}

// New returns a Guard, to be added to a manager.
func New(options Options) (*Guard, error) {
	prometheus, err := newPrometheus(options.PrometheusURL, options.NamespaceLabel)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Guard{
		scraper: scrape.New(), prometheus: prometheus, changes: make(chan event.GenericEvent), slots: make(chan struct{}, maxReadings),
		ctx: ctx, stop: stop, watches: map[client.ObjectKey]*watch{},
	}, nil
}

// Start runs until ctx ends, and then ends all watches.
func (g *Guard) Start(ctx context.Context) error {
	<-ctx.Done()
	g.stop()
	return nil
}

// Source wakes a controller the moment that a release's evidence changes. The event's object is the
// GrayRelease as given to Watch. Only one controller may use it.
func (g *Guard) Source(h handler.EventHandler) source.Source { return source.Channel(g.changes, h) }

// Watch starts or updates the watch on a release, and returns the evidence for the target's step
// without blocking. Call it on every reconcile from when candidate pods exist, also while paused, as
// restarts and late faults count too. A Fail stays until Forget or a new UID. Between changes of
// verdict or reason the evidence changes only every few seconds, and the curve only with it, so both can
// be copied into the status.
func (g *Guard) Watch(target Target) (v1alpha1.Evidence, []v1alpha1.CurvePoint) {
	target.Release = target.Release.DeepCopy()
	target.Candidate, target.Stable = essentials(target.Candidate), essentials(target.Stable)
	key := client.ObjectKeyFromObject(target.Release)

	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.watches[key]
	if w != nil && w.isOf(target.Release) {
		return w.update(target)
	}
	if w != nil {
		w.stop()
	}
	ctx, stop := context.WithCancel(g.ctx)
	w = newWatch(g, target, stop)
	g.watches[key] = w
	evidence, curve := w.update(target)
	go w.run(ctx)
	return evidence, curve
}

// Forget ends the watch on a GrayRelease that is over or gone, if there is one.
func (g *Guard) Forget(release client.ObjectKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w := g.watches[release]; w != nil {
		w.stop()
		delete(g.watches, release)
	}
}

// interval is the time between a release's rounds, which grows when many releases have traffic at once.
func (g *Guard) interval() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	active := 0
	for _, w := range g.watches {
		if !w.idle() {
			active++
		}
	}
	return max(verdict.Interval, verdict.Interval*time.Duration(active)/fullSpeedReleases)
}

// essentials copies the parts of pods that the guard reads, in the order of their names.
func essentials(pods []*corev1.Pod) []*corev1.Pod {
	copies := make([]*corev1.Pod, len(pods))
	for i, pod := range pods {
		copies[i] = &corev1.Pod{Status: *pod.Status.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
			Name: pod.Name, UID: pod.UID, DeletionTimestamp: pod.DeletionTimestamp.DeepCopy(),
			Labels: map[string]string{v1alpha1.LabelUnit: pod.Labels[v1alpha1.LabelUnit]},
		}}
	}
	slices.SortFunc(copies, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return copies
}
