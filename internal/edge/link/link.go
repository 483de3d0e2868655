// Package link keeps a site's store in step with the centre, over a link that comes and goes.
package link

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/identity"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// The wait before a dial is random, up to a ceiling that doubles from the first to the last of these.
const (
	firstCeiling = 500 * time.Millisecond
	lastCeiling  = 8 * time.Second
)

// Store is what a site keeps.
type Store interface {
	// Versions lists the contexts that it holds.
	Versions() []uint64
	// Apply returns nil once the update is durable.
	Apply(*wire.Update) error
	// LastDecision returns the id of the newest decision, or 0.
	LastDecision() uint64
	// Decisions returns the oldest decisions, up to an id.
	Decisions(through uint64, limit int) ([]*wire.Decision, error)
	// ForgetDecisions deletes those with after < id ≤ through.
	ForgetDecisions(after, through uint64) error
}

// Link is a site's connection to the centre.
type Link struct {
	// Addresses are tried in turn, from a random one.
	Addresses []string
	// Credentials is called for each dial, so renewed ones need no restart.
	Credentials func() (identity.Site, error)
	// Timeout is how long a silent link takes to count as dead.
	Timeout time.Duration
	Store   Store
	Log     *slog.Logger

	status atomic.Pointer[Status]
	warned time.Time
}

// Status says whether the site is connected and has caught up, or else why not.
type Status struct {
	Online  bool   `json:"online"`
	Problem string `json:"problem,omitempty"`
}

// Status is safe to call while Run runs.
func (l *Link) Status() Status {
	if status := l.status.Load(); status != nil {
		return *status
	}
	return Status{Problem: "not connected yet"}
}

// Run connects and reconnects until ctx ends.
func (l *Link) Run(ctx context.Context) {
	ceiling := firstCeiling
	for turn := rand.IntN(len(l.Addresses)); ; turn++ {
		began := time.Now()
		err := l.sync(ctx, l.Addresses[turn%len(l.Addresses)])
		if ctx.Err() != nil {
			return
		}
		if l.Status().Online && time.Since(began) > lastCeiling {
			ceiling = firstCeiling
		}
		l.setStatus(Status{Problem: explain(err)})
		if !pause(ctx, rand.N(ceiling)) {
			return
		}
		ceiling = min(2*ceiling, lastCeiling)
	}
}

// setStatus logs when the link comes or goes, and why it stays down once a minute.
func (l *Link) setStatus(status Status) {
	switch before := l.status.Swap(&status); {
	case status.Online && (before == nil || !before.Online):
		l.Log.Info("In step with the centre")
		l.warned = time.Time{}
	case !status.Online && time.Since(l.warned) >= time.Minute:
		l.Log.Warn("Deciding by the cache", "cause", status.Problem)
		l.warned = time.Now()
	}
}

// explain puts TLS's alerts in the words of the feed.
func explain(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "tls: bad certificate"):
		return "the centre refuses these credentials: they are revoked or expired, or their EdgeSite is gone"
	case strings.Contains(text, "tls: unrecognized name"):
		return "the centre no longer has the certificate that these credentials pin; issue new ones"
	default:
		return text
	}
}

func pause(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}

// sync runs one connection until it fails.
func (l *Link) sync(ctx context.Context, address string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	site, err := l.Credentials()
	if err != nil {
		return err
	}
	c, err := dial(ctx, address, site.TLS, l.Timeout, &wire.Report{Held: l.Store.Versions()})
	if err != nil {
		return err
	}
	defer c.close()

	backlog := backlog{store: l.Store}
	for {
		update, err := c.receive()
		if err != nil {
			return err
		}
		if err := l.apply(ctx, c, update); err != nil {
			return err
		}
		report := &wire.Report{Stored: update.Sequence}
		if report.Decisions, err = backlog.next(update); err != nil {
			l.Log.Error("Can't report offline decisions", "cause", err)
		}
		if update.Current {
			l.setStatus(Status{Online: true})
		}
		// If the stream has ended, the next receive says why.
		_ = c.send(report)
	}
}

// apply keeps trying, and tells the centre why it hasn't acknowledged the update.
func (l *Link) apply(ctx context.Context, c *call, update *wire.Update) error {
	for wait := firstCeiling; ; wait = min(2*wait, lastCeiling) {
		err := l.Store.Apply(update)
		if err == nil {
			return nil
		}
		problem := fmt.Sprintf("the site can't store an update: %v", err)
		l.setStatus(Status{Problem: problem})
		if c.send(&wire.Report{Problem: problem}) != nil || !pause(ctx, wait) {
			return err
		}
	}
}

// backlog tells one connection's offline decisions from its others. A link is found dead only some
// time after it died, so a decision counts as offline unless the same connection is heard from after it.
type backlog struct {
	store Store
	// through is the last decision from before this connection caught up.
	through           uint64
	caughtUp, waiting bool
	drained           bool
}

// next returns the decisions to send in answer to an update.
func (b *backlog) next(update *wire.Update) ([]*wire.Decision, error) {
	if update.DecisionsStored > 0 {
		if err := b.store.ForgetDecisions(0, update.DecisionsStored); err != nil {
			return nil, err
		}
		b.waiting = false
	}
	switch last := b.store.LastDecision(); {
	case !update.Current:
	case !b.caughtUp:
		b.caughtUp, b.through = true, last
	case last > b.through:
		if err := b.store.ForgetDecisions(b.through, math.MaxInt64); err != nil {
			return nil, err
		}
	}
	if !b.caughtUp || b.waiting || b.drained {
		return nil, nil
	}
	batch, err := b.store.Decisions(b.through, v1alpha1.MaxOfflineDecisions)
	b.waiting, b.drained = len(batch) > 0, len(batch) == 0 && err == nil
	return batch, err
}
