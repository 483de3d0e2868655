// Package gate runs the Job or HTTP hook that must succeed before a step of a release.
package gate

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/scrape"
)

const (
	defaultTimeout = 10 * time.Minute
	recheck        = time.Second
	// forgetAfter is how long a run is remembered once nobody asks for it.
	forgetAfter = time.Minute
)

// The reasons of results.
const (
	ReasonPending = "GatePending"
	ReasonPassed  = "GatePassed"
	ReasonFailed  = "GateFailed"
)

// State is how far a gate has come.
type State string

// The states.
const (
	Pending State = "Pending"
	Passed  State = "Passed"
	Failed  State = "Failed"
)

// Request names one run of a gate.
type Request struct {
	// Release owns whatever the gate creates.
	Release *v1alpha1.GrayRelease
	// Step is the step that the gate stands before, counted from 1.
	Step int32
	// Gate is that step's gate. A nil gate passes.
	Gate *v1alpha1.Gate
	// Version and TraceID are passed on to the Job or hook.
	Version, TraceID string
}

// Result is a gate's state and why.
type Result struct {
	State           State
	Reason, Message string
	// RecheckIn is when to call Run again while the gate is Pending.
	RecheckIn time.Duration
}

// Runner runs gates.
type Runner struct {
	client client.Client
	live   client.Reader
	http   *http.Client

	mu   sync.Mutex
	runs map[string]*run
}

// run is a gate that is being waited for.
type run struct {
	began, lastAsked time.Time
	// hook is the result of the last call, after which the next is due at nextCall.
	hook     Result
	calling  bool
	nextCall time.Time
}

// NewRunner returns a Runner that writes through c and reads through live, which has no cache.
// c must not wait for a cache to see its writes, as USC may not watch Jobs.
func NewRunner(c client.Client, live client.Reader) *Runner {
	return &Runner{client: c, live: live, http: scrape.NewClient(callTimeout), runs: map[string]*run{}}
}

// Run starts the gate unless it has been started, and reports its state without waiting for it. Call
// it until the gate has passed or failed, and store that. After a restart a Job is found again, and
// a hook is asked again. An error is the API server's, and worth a retry.
func (r *Runner) Run(ctx context.Context, request Request) (Result, error) {
	if request.Gate == nil {
		return Result{State: Passed}, nil
	}
	run := r.runOf(request)
	try := r.callHook
	if request.Gate.Job != nil {
		try = r.runJob
	}
	result, err := try(ctx, request, run)
	if err == nil && result.State == Pending && time.Since(run.began) > request.timeout() {
		return failed("the gate of step %d didn't pass within %s: %s", request.Step, request.timeout(), result.Message), nil
	}
	return result, err
}

func (r *Runner) runOf(request Request) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(r.runs, func(_ string, run *run) bool { return now.Sub(run.lastAsked) > forgetAfter })
	if r.runs[request.id()] == nil {
		r.runs[request.id()] = &run{began: now}
	}
	run := r.runs[request.id()]
	run.lastAsked = now
	return run
}

// id is the same for every attempt at one gate of one release.
func (r Request) id() string { return fmt.Sprintf("%s-%d", r.Release.UID, r.Step) }

func (r Request) timeout() time.Duration {
	if r.Gate.Timeout == nil {
		return defaultTimeout
	}
	return r.Gate.Timeout.Duration
}

func pending(format string, args ...any) Result {
	return Result{State: Pending, Reason: ReasonPending, Message: fmt.Sprintf(format, args...), RecheckIn: recheck}
}

func passed(format string, args ...any) Result {
	return Result{State: Passed, Reason: ReasonPassed, Message: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Result {
	return Result{State: Failed, Reason: ReasonFailed, Message: fmt.Sprintf(format, args...)}
}
