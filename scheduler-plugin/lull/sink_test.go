package lull_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"

	"github.com/usc-scheduler/usc/scheduler-plugin/lull"
)

type server struct {
	events.EventSink
	written atomic.Int64
}

func (s *server) Create(_ context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.written.Add(1)
	return event, nil
}

func TestScheduledEventsGiveWayToBindingsForABoundedTime(t *testing.T) {
	const recorded = 100
	for _, c := range []struct {
		name, reason string
		bound        bool
		after        time.Duration
		want         int64
	}{
		{name: "a failure goes at once", reason: "FailedScheduling", want: recorded},
		{name: "held during a binding", reason: "Scheduled", after: lull.MaxDelay / 2},
		{name: "written after it", reason: "Scheduled", bound: true, after: lull.MaxDelay / 2, want: recorded},
		{name: "written if bindings never stop", reason: "Scheduled", after: lull.MaxDelay + time.Second, want: recorded},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api := &server{}
				sink := lull.NewSink(api)
				done := sink.Binding()
				for range recorded {
					go func() {
						_, _ = sink.Create(t.Context(), &eventsv1.Event{Reason: c.reason, EventTime: metav1.NowMicro()})
					}()
				}
				synctest.Wait()
				if c.bound {
					done()
				}
				<-time.After(c.after) // The clock is fake.
				if got := api.written.Load(); got != c.want {
					t.Errorf("%d Events were written, want %d", got, c.want)
				}
			})
		})
	}
}
