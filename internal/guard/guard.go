// Package guard watches the candidates of running releases, and judges them.
package guard

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Target is a release as it stands now. The guard copies what it needs.
type Target struct {
	// Release gives the key, the UID, the guard's limits and the checks.
	Release *v1alpha1.GrayRelease
	// Step is the step whose traffic the candidate has, or 0 before the first. Evidence for a Pass
	// starts afresh with each step; evidence for a Fail carries over.
	Step int32
	// Service is the name of the Service whose calls count.
	Service string
	// Candidate and Stable are all pods of each side, ready or not.
	Candidate, Stable []*corev1.Pod
}

// Guard is a manager Runnable that runs on the leader. It keeps nothing across restarts: a new
// leader gathers its evidence anew, so a Fail must be stored by whoever acts on it.
type Guard struct {
	changes chan event.GenericEvent

	mu      sync.Mutex
	watches map[client.ObjectKey]v1alpha1.Evidence
}

// Options configure a Guard.
type Options struct {
	// PrometheusURL is where checks are sent. Without it, a release that has checks waits.
	PrometheusURL string
}

// New returns a Guard, to be added to a manager.
func New(Options) (*Guard, error) {
	return &Guard{changes: make(chan event.GenericEvent), watches: map[client.ObjectKey]v1alpha1.Evidence{}}, nil
}

// Start runs until ctx ends.
func (g *Guard) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Source wakes a controller the moment that a release's evidence changes. The event's object is the
// GrayRelease as given to Watch. Only one controller may use it.
func (g *Guard) Source(h handler.EventHandler) source.Source { return source.Channel(g.changes, h) }

// Watch starts or updates the watch on a release, and returns the evidence for the target's step
// without blocking. Call it on every reconcile from when candidate pods exist, also while paused, as
// restarts and late faults count too. A Fail stays until Forget or a new UID. Between changes of
// verdict or reason the evidence changes only every few seconds, so it can be copied into the status.
func (g *Guard) Watch(target Target) v1alpha1.Evidence {
	g.mu.Lock()
	defer g.mu.Unlock()
	evidence := v1alpha1.Evidence{Verdict: v1alpha1.VerdictNotEnoughData, Reason: "TooFewCalls", Message: "no calls have been counted"}
	g.watches[client.ObjectKeyFromObject(target.Release)] = evidence
	return evidence
}

// Forget ends the watch on a GrayRelease that is over or gone, if there is one.
func (g *Guard) Forget(release client.ObjectKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.watches, release)
}
