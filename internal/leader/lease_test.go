package leader_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"

	"github.com/usc-scheduler/usc/internal/leader"
)

// replica runs client-go's election against a record in memory.
type replica struct {
	resourcelock.Interface
	name   string
	stored *atomic.Pointer[resourcelock.LeaderElectionRecord]
	read   *resourcelock.LeaderElectionRecord
	cutOff atomic.Bool

	lease *leader.Lease
	stop  func()
	ended chan error
}

var errCutOff = errors.New("connection refused")

func (r *replica) Identity() string { return r.name }
func (r *replica) Describe() string { return "lease" }
func (*replica) RecordEvent(string) {}

func (r *replica) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if r.cutOff.Load() {
		return nil, nil, errCutOff
	}
	r.read = r.stored.Load()
	return r.read, []byte(r.read.HolderIdentity + r.read.RenewTime.Format(time.RFC3339)), nil
}

func (r *replica) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	if r.cutOff.Load() {
		return errCutOff
	}
	if !r.stored.CompareAndSwap(r.read, &record) {
		return apierrors.NewConflict(coordinationv1.Resource("leases"), "lease", nil)
	}
	r.read = &record
	return nil
}

func (r *replica) RoundTrip(*http.Request) (*http.Response, error) { return &http.Response{}, nil }

func (r *replica) mayWrite() bool {
	_, err := r.lease.Fence(r).RoundTrip(&http.Request{Method: http.MethodPut})
	return err == nil
}

// elect returns a leader and a standby.
func elect(t *testing.T) (first, second *replica) {
	stored := &atomic.Pointer[resourcelock.LeaderElectionRecord]{}
	stored.Store(&resourcelock.LeaderElectionRecord{})
	start := func(name string) *replica {
		r := &replica{name: name, stored: stored, ended: make(chan error, 1)}
		r.lease = leader.New(r, clock.RealClock{})
		ctx, cancel := context.WithCancel(t.Context())
		r.stop = func() { cancel(); synctest.Wait() }
		go leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: r.lease, LeaseDuration: 2 * leader.Patience, RenewDeadline: leader.Patience, RetryPeriod: leader.RetryPeriod, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(ctx context.Context) { r.ended <- r.lease.Start(ctx) }, OnStoppedLeading: func() {}},
		})
		time.Sleep(time.Second)
		return r
	}
	first, second = start("first"), start("second")
	if !first.mayWrite() || second.mayWrite() {
		t.Fatal("the first replica should lead alone")
	}
	return first, second
}

func TestLeaderStopsWritingBeforeItsSuccessorBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, successor := elect(t)
		old.cutOff.Store(true)
		began := time.Now()
		var lastWrite time.Time
		for ; !successor.mayWrite() && time.Since(began) < 10*time.Second; time.Sleep(10 * time.Millisecond) {
			if old.mayWrite() {
				lastWrite = time.Now()
			}
		}
		if !successor.mayWrite() || time.Since(lastWrite) < time.Second {
			t.Fatalf("after %s the successor may write: %t, and the old leader could %s ago", time.Since(began), successor.mayWrite(), time.Since(lastWrite))
		}

		old.cutOff.Store(false)
		if err := <-old.ended; err == nil || old.mayWrite() {
			t.Errorf("the old leader goes on: %v", err)
		}
		old.stop()
		if holder := old.stored.Load().HolderIdentity; holder != successor.name {
			t.Errorf("the old leader's exit left the lease with %q", holder)
		}
	})
}

func TestLeaderOutlastsAnOutageOfTheAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		only, standby := elect(t)
		standby.stop()
		only.cutOff.Store(true)
		time.Sleep(10 * time.Minute)
		if only.mayWrite() || len(only.ended) > 0 {
			t.Fatal("it should wait without writing")
		}
		only.cutOff.Store(false)
		if time.Sleep(time.Second); !only.mayWrite() {
			t.Error("it should lead again")
		}
	})
}

func TestStoppedLeaderHandsOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, successor := elect(t)
		old.stop()
		if time.Sleep(3 * leader.RetryPeriod); old.mayWrite() || !successor.mayWrite() {
			t.Errorf("the old leader may write: %t, and its successor: %t", old.mayWrite(), successor.mayWrite())
		}
	})
}
