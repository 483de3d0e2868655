// Package lull writes the scheduler's Scheduled Events in the lulls between bindings. An Event costs
// the API server nearly as much as its binding, and no pod waits for it.
package lull

import (
	"context"
	"sync/atomic"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
)

const (
	// MaxDelay is how long an Event gives way. It bounds the backlog of a burst that doesn't end.
	MaxDelay = 5 * time.Second
	// maxWrites keeps the backlog from delaying the next binding once it is let go.
	maxWrites = 32
	recheck   = 10 * time.Millisecond
)

// Sink holds Scheduled Events back while a binding is under way, and passes on all others.
type Sink struct {
	events.EventSink
	bindings atomic.Int64
	writes   chan struct{}
}

// NewSink wraps the sink that writes to the API server.
func NewSink(sink events.EventSink) *Sink {
	return &Sink{EventSink: sink, writes: make(chan struct{}, maxWrites)}
}

// Binding counts a binding as under way until done is called.
func (s *Sink) Binding() (done func()) {
	s.bindings.Add(1)
	return func() { s.bindings.Add(-1) }
}

// Create writes an Event, which keeps the time at which it was recorded.
func (s *Sink) Create(ctx context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	if event.Reason != "Scheduled" {
		return s.EventSink.Create(ctx, event)
	}
	select {
	case s.writes <- struct{}{}:
		defer func() { <-s.writes }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := wait.PollUntilContextCancel(ctx, recheck, true, func(context.Context) (bool, error) {
		return s.bindings.Load() == 0 || time.Since(event.EventTime.Time) >= MaxDelay, nil
	}); err != nil {
		return nil, err
	}
	return s.EventSink.Create(ctx, event)
}
