package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/usc-scheduler/usc/test/sandbox"
)

// B is to a benchmark what testing.T is to a test, so harness.New(b, s) works.
type B struct {
	name   string
	ctx    context.Context
	failed atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

// Sandbox starts a sandbox, by default in .sandbox/bench/NAME, that lasts until its Close or the benchmark's end.
func (b *B) Sandbox(options sandbox.Options) *sandbox.Sandbox {
	options.Dir, options.Progress = cmp.Or(options.Dir, "bench/"+b.name), os.Stderr
	s, err := sandbox.Start(b.ctx, options)
	b.Must(err)
	b.Cleanup(s.Close)
	return s
}

// Must ends the benchmark on an error.
func (b *B) Must(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

// Name is the benchmark's name.
func (b *B) Name() string { return b.name }

// Context ends on Ctrl-C, and before the clean-up.
func (b *B) Context() context.Context { return b.ctx }

// Helper is there for the harness.
func (b *B) Helper() {}

// Logf reports progress on standard error.
func (b *B) Logf(format string, args ...any) { log.Printf(format, args...) }

// Fatalf fails the benchmark and ends the calling goroutine.
func (b *B) Fatalf(format string, args ...any) {
	b.failed.Store(true)
	b.Logf(format, args...)
	runtime.Goexit()
}

// Failed reports whether Fatalf was called.
func (b *B) Failed() bool { return b.failed.Load() }

// Cleanup adds a function to call at the end. The last one added is called first.
func (b *B) Cleanup(cleanup func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups = append(b.cleanups, cleanup)
}

// run gives the benchmark and each clean-up a goroutine, which Fatalf may end.
func (b *B) run(benchmark func(*B) []Figure) (figures []Figure) {
	var cancel context.CancelFunc
	b.ctx, cancel = context.WithCancel(b.ctx)
	var running sync.WaitGroup
	running.Go(func() { figures = benchmark(b) })
	running.Wait()
	cancel()
	for _, cleanup := range slices.Backward(b.cleanups) {
		running.Go(cleanup)
		running.Wait()
	}
	return figures
}
