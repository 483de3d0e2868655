package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	eventStream = "text/event-stream"
	// Rights, and kinds that may not be installed, change without an event.
	recheck      = 2 * time.Second
	writeTimeout = 30 * time.Second
)

// broadcast wakes all who wait, however many changes there were.
type broadcast struct {
	mu      sync.Mutex
	changed chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

// Changed tells the open pages that the cache has changed. It never waits for them.
func (s *Server) Changed() {
	s.changes.mu.Lock()
	defer s.changes.mu.Unlock()
	if s.changes.changed != nil {
		close(s.changes.changed)
		s.changes.changed = nil
	}
}

// Watch calls Changed for every change of a kind.
func (s *Server) Watch(ctx context.Context, informers cache.Informers, kind client.Object) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	//nolint:forbidigo // client-go's signatures.
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { s.Changed() }, UpdateFunc: func(_, _ any) { s.Changed() }, DeleteFunc: func(any) { s.Changed() },
	})
	return err
}

// stream sends the event "view" or "problem" whenever the drawing changes, and "clock" to show that
// it is alive. It ends with the ticket.
func (s *Server) stream(ctx context.Context, w http.ResponseWriter, who identity, draw func() ([]byte, error)) {
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // For an nginx before the API server.
	var last []byte
	var beat time.Time
	for ctx.Err() == nil && !s.Tickets.expired(who) {
		cacheChanged, tracesChanged, began := s.changes.next(), s.Traces.Changed(), time.Now()
		event := eventOf(draw())
		rest := s.limits.rest(time.Since(began))

		var news []byte
		if began.Sub(beat) >= recheck {
			beat, news = began, fmt.Appendf(nil, "event: clock\ndata: %d\n\n", s.Tickets.Clock.Now().UnixMilli())
		}
		if !bytes.Equal(event, last) {
			last, news = event, append(news, event...)
		}
		if len(news) > 0 && send(w, news) != nil {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
		select {
		case <-ctx.Done():
		case <-cacheChanged:
		case <-tracesChanged:
		case <-time.After(recheck):
		}
	}
}

func eventOf(view []byte, err error) []byte {
	if err != nil {
		problem, _ := json.Marshal(statusOf(err)) // API types always encode.
		return fmt.Appendf(nil, "event: problem\ndata: %s\n\n", problem)
	}
	return fmt.Appendf(nil, "event: view\ndata: %s\n\n", view)
}

// send gives up on a client that doesn't read.
func send(w http.ResponseWriter, data []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // Every real connection supports it.
	if _, err := w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}
