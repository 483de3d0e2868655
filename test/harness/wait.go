package harness

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/usc-scheduler/usc/test/sandbox"
)

// Timeout is generous, so that a busy machine fails no test. Only a failing test waits this long.
const Timeout = 2 * time.Minute

const (
	firstPoll = 20 * time.Millisecond
	maxPoll   = 250 * time.Millisecond
)

// Eventually waits until check returns nil, and else fails with what and the last error.
func (e *Env) Eventually(what string, check func() error) {
	e.T.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := firstPoll; ; pause = min(2*pause, maxPoll) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			e.T.Fatalf("waited %s until %s, but: %v", Timeout, what, err)
		}
		e.pause(pause)
	}
}

// Consistently fails if check returns an error at any time during span.
func (e *Env) Consistently(what string, span time.Duration, check func() error) {
	e.T.Helper()
	for began := time.Now(); ; e.pause(maxPoll) {
		last := time.Since(began) >= span
		if err := check(); err != nil {
			e.T.Fatalf("expected that %s, but after %s: %v", what, time.Since(began).Round(time.Millisecond), err)
		}
		if last {
			return
		}
	}
}

func (e *Env) pause(span time.Duration) {
	e.T.Helper()
	select {
	case <-time.After(span):
	case <-e.T.Context().Done():
		e.T.Fatalf("interrupted")
	}
}

// Equal returns nil if got is want, and else an error for Eventually to report.
func Equal[V comparable](got, want V) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// WaitRolledOut waits until all pods of a Deployment are current and ready.
func (e *Env) WaitRolledOut(name string) {
	e.T.Helper()
	e.Eventually("deployment "+name+" has rolled out", func() error {
		deployment := &appsv1.Deployment{}
		if err := e.TryGet(name, deployment); err != nil {
			return err
		}
		return sandbox.RolledOut(deployment)
	})
}
