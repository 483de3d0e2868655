package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/usc-scheduler/usc/test/sandbox/load"
)

// Connect returns a mesh client of a Service on Port, once it can reach a pod.
func (e *Env) Connect(service string) *load.Client {
	e.T.Helper()
	client, err := e.Mesh.Connect(load.Target{Namespace: e.Namespace, Service: service, Port: Port})
	e.Must(err)
	e.T.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(e.T.Context(), Timeout)
	defer cancel()
	e.Must(client.WaitReady(ctx))
	return client
}

// Load sends calls to a Service in the background, until Stop or the end of the test.
func (e *Env) Load(service string, spec load.Spec) *load.Run {
	e.T.Helper()
	return e.Connect(service).Start(e.T.Context(), spec)
}

// NextCalls waits for n calls that start from now on, and returns them.
func (e *Env) NextCalls(run *load.Run, n int) load.Calls {
	e.T.Helper()
	from := time.Now()
	var calls load.Calls
	e.Eventually(fmt.Sprintf("%d more calls are made", n), func() error {
		calls = run.Calls().Since(from)
		return Equal(min(len(calls), n), n)
	})
	return calls[:n]
}

// NoneLost fails the test if a call failed that no pod was asked to fail, or if there were no calls.
func (e *Env) NoneLost(calls load.Calls) {
	e.T.Helper()
	if lost := calls.Lost(); len(lost) > 0 || len(calls) == 0 {
		e.T.Fatalf("of %d calls, %d were lost: %v", len(calls), len(lost), lost)
	}
}
