// Package leader makes a lease say when its holder may write, which client-go's election alone doesn't: after a
// pause, that lets a replaced leader act for a whole renewal deadline.
package leader

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
)

const (
	// Duration is how long a standby waits for a renewal. Nothing guards a release meanwhile, so it is short.
	Duration = 6 * time.Second
	// RetryPeriod is the time between renewals.
	RetryPeriod = 500 * time.Millisecond
	// Patience is the renewal deadline to give the election. A leader that can't reach the API server only stops
	// writing, as its exit would take admission down too, and end in a kubelet's back-off.
	Patience = 24 * time.Hour
	// tenure is how long a renewal allows writes. A standby reads renewals in whole seconds, and a write takes time to arrive.
	tenure = Duration - 2*time.Second
)

// ErrNotHeld refuses a write.
var ErrNotHeld = errors.New("this replica's lease has lapsed")

// Lease is an election's lock that knows how recently it was renewed.
type Lease struct {
	resourcelock.Interface
	clock clock.PassiveClock

	// renewed is when the last successful renewal was sent. It is nil before the first.
	renewed atomic.Pointer[time.Time]
	// lost is closed once the lease has been seen in other hands since then.
	lost chan struct{}
	lose func()
}

// New wraps a lock.
func New(lock resourcelock.Interface, clock clock.PassiveClock) *Lease {
	lost := make(chan struct{})
	return &Lease{Interface: lock, clock: clock, lost: lost, lose: sync.OnceFunc(func() { close(lost) })}
}

// Held reports whether no other replica can be leading.
func (l *Lease) Held() bool {
	renewed, now := l.renewed.Load(), l.clock.Now()
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	return renewed != nil && max(now.Sub(*renewed), now.Round(0).Sub(*renewed)) < tenure && !l.isLost()
}

func (l *Lease) isLost() bool {
	select {
	case <-l.lost:
		return true
	default:
		return false
	}
}

// Get implements resourcelock.Interface.
func (l *Lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() && l.renewed.Load() != nil {
		l.lose()
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (l *Lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update implements resourcelock.Interface.
func (l *Lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *Lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, store func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if l.isLost() { // On its way out, the election would release its successor's lease.
		return ErrNotHeld
	}
	if record.HolderIdentity != l.Identity() {
		l.lose()
	}
	record.LeaseDurationSeconds = min(record.LeaseDurationSeconds, int(Duration.Seconds()))
	sent := l.clock.Now()
	err := store(ctx, record)
	if err == nil {
		l.renewed.Store(&sent)
	}
	return err
}

// Start fails once another replica has taken the lease, so that this one restarts as a standby.
func (l *Lease) Start(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-l.lost:
		return errors.New("another replica has taken over as leader")
	}
}

// Fence returns a transport that sends a write only while the lease is held.
func (l *Lease) Fence(next http.RoundTripper) http.RoundTripper { return fence{l, next} }

type fence struct {
	lease *Lease
	next  http.RoundTripper
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !f.lease.Held() {
		return nil, ErrNotHeld
	}
	return f.next.RoundTrip(request)
}
