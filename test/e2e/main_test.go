// Package e2e tests USC from outside, on one sandbox that all tests share.
package e2e

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/usc-scheduler/usc/test/edge"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

var shared *sandbox.Sandbox

func TestMain(m *testing.M) {
	var err error
	options := harness.ShortWaits("e2e")
	options.Set = append(options.Set, guardValues...)
	options.Set = append(options.Set, traceValues...)
	options.Set = append(options.Set, edge.Enabled)
	shared, err = sandbox.Start(context.Background(), options)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	serveNotifications()
	code := m.Run()
	if code == 0 && checkAftermath() != nil {
		code = 1
	}
	shared.Close()
	os.Exit(code)
}

// parallel begins a test that runs beside the others, in a namespace of its own.
func parallel(t *testing.T) *harness.Env {
	t.Helper()
	t.Parallel()
	return routedAsNamed(harness.New(t, shared))
}

// serial begins a test that has the sandbox to itself, and so may kill or stop its components.
// It delays all others, so keep it short.
func serial(t *testing.T) *harness.Env {
	t.Helper()
	e := routedAsNamed(harness.New(t, shared))
	t.Cleanup(func() {
		for _, name := range []string{sandbox.Controller, sandbox.Scheduler, sandbox.Istiod} {
			e.Must(shared.Component(name).Start())
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), harness.Timeout)
		defer cancel()
		e.Must(shared.WaitForUSC(ctx))
	})
	return e
}
