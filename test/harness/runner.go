package harness

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Runner is the T of a program that isn't a test: a benchmark, or the demo.
type Runner struct {
	name   string
	ctx    context.Context
	failed atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

// Run calls body and then its clean-ups, and reports whether either failed.
func Run(ctx context.Context, name string, body func(*Runner)) error {
	ctx, cancel := context.WithCancel(ctx)
	r := &Runner{name: name, ctx: ctx}
	// Each part gets a goroutine, which Fatalf may end.
	var running sync.WaitGroup
	running.Go(func() { body(r) })
	running.Wait()
	cancel()
	for _, cleanup := range slices.Backward(r.cleanups) {
		running.Go(cleanup)
		running.Wait()
	}
	if r.Failed() {
		return fmt.Errorf("%s failed", name)
	}
	return nil
}

// Must fails the run on an error.
func (r *Runner) Must(err error) {
	if err != nil {
		r.Fatalf("%v", err)
	}
}

// Name is the name given to Run.
func (r *Runner) Name() string { return r.name }

// Context ends with Run's, and before the clean-ups.
func (r *Runner) Context() context.Context { return r.ctx }

// Helper does nothing.
func (r *Runner) Helper() {}

// Logf writes to standard error.
func (r *Runner) Logf(format string, args ...any) { log.Printf(format, args...) }

// Fatalf fails the run and ends the calling goroutine.
func (r *Runner) Fatalf(format string, args ...any) {
	r.failed.Store(true)
	r.Logf(format, args...)
	runtime.Goexit()
}

// Failed reports whether Fatalf was called.
func (r *Runner) Failed() bool { return r.failed.Load() }

// Cleanup adds a function to call at the end. The last one added is called first.
func (r *Runner) Cleanup(cleanup func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}
