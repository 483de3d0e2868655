package load

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

// Limits on the calls in flight. A paced run that reaches its limit falls behind its rate.
const (
	maxPaced   = 1000
	maxUnpaced = 64
)

// Spec describes calls.
type Spec struct {
	// Rate is calls a second, sent whether or not earlier ones have finished. Zero is as fast as possible.
	Rate float64
	// Headers, if set, gives the headers of the call with this index. It is called concurrently.
	Headers func(index int) map[string]string
	// Method is the gRPC method's path. Pods answer any.
	Method string
}

// Run is calls that are being sent in the background.
type Run struct {
	limiter *rate.Limiter
	stop    context.CancelFunc
	done    chan struct{}

	mu    sync.Mutex
	calls Calls
}

// Send makes n calls and returns when all have finished, or ctx ends.
func (c *Client) Send(ctx context.Context, n int, spec Spec) Calls {
	run := c.start(ctx, n, spec)
	<-run.done
	return run.Stop()
}

// Start sends calls until Stop, or until ctx ends.
func (c *Client) Start(ctx context.Context, spec Spec) *Run { return c.start(ctx, math.MaxInt, spec) }

func (c *Client) start(ctx context.Context, n int, spec Spec) *Run {
	ctx, stop := context.WithCancel(ctx)
	run := &Run{limiter: rate.NewLimiter(rate.Inf, 1), stop: stop, done: make(chan struct{})}
	var inFlight errgroup.Group
	inFlight.SetLimit(maxUnpaced)
	if spec.Rate > 0 {
		// The first call goes at once. After a late timer, up to 50 ms of calls catch up.
		burst := 1 + int(spec.Rate/20)
		run.limiter = rate.NewLimiter(rate.Limit(spec.Rate), burst)
		run.limiter.AllowN(time.Now(), burst-1)
		inFlight.SetLimit(maxPaced)
	}
	go func() {
		defer close(run.done)
		for index := 0; index < n && run.limiter.Wait(ctx) == nil; index++ {
			inFlight.Go(func() error {
				// Stopping must not turn the calls in flight into failures.
				run.record(c.call(context.WithoutCancel(ctx), spec, index))
				return nil
			})
		}
		_ = inFlight.Wait()
	}()
	return run
}

func (r *Run) record(call Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, call)
}

// SetRate changes the calls a second.
func (r *Run) SetRate(perSecond float64) { r.limiter.SetLimit(rate.Limit(perSecond)) }

// Calls returns the calls that have finished so far, in the order of their start.
func (r *Run) Calls() Calls {
	r.mu.Lock()
	calls := slices.Clone(r.calls)
	r.mu.Unlock()
	slices.SortFunc(calls, func(a, b Call) int { return a.Start.Compare(b.Start) })
	return calls
}

// Stop sends no more calls, waits for those in flight, and returns all.
func (r *Run) Stop() Calls {
	r.stop()
	<-r.done
	return r.Calls()
}
