// Package notify posts the turns of releases to a webhook.
package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	queueLength = 256
	attempts    = 5
	maxWait     = 30 * time.Second
)

// Notifier is a manager Runnable that delivers events in order.
type Notifier struct {
	url       string
	encode    func(Event) ([]byte, error)
	client    *http.Client
	queue     chan Event
	firstWait time.Duration
}

// New returns a Notifier that posts in the format json or slack. With no address it posts nothing.
// The address is a secret, so no error or log line holds it.
func New(address, format string) (*Notifier, error) {
	encode, known := formats[format]
	if !known {
		return nil, fmt.Errorf("the format %q is neither json nor slack", format)
	}
	address = strings.TrimSpace(address) // A Secret made from a file ends in a newline.
	if parsed, err := url.Parse(address); address != "" && (err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https")) {
		return nil, errors.New("the webhook's address is not an http or https URL")
	}
	return &Notifier{
		url: address, encode: encode, queue: make(chan Event, queueLength), firstWait: time.Second,
		client: &http.Client{
			Timeout:       10 * time.Second,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Send queues an event and never blocks. Call it once for each turn, after the status that records
// the turn has been written. When the queue is full, the event is logged and dropped.
func (n *Notifier) Send(event Event) {
	if n.url == "" {
		return
	}
	event.Time = time.Now().UTC()
	select {
	case n.queue <- event:
	default:
		logLost(event, errors.New("the queue is full"))
	}
}

// Start delivers events until ctx ends.
func (n *Notifier) Start(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-n.queue:
			if err := n.deliver(ctx, event); err != nil {
				logLost(event, err)
			}
		}
	}
}

func logLost(event Event, err error) {
	log.Log.Error(err, "A notification was lost", "namespace", event.Namespace, "release", event.Release, "reason", event.Reason, "traceID", event.TraceID)
}

func (n *Notifier) deliver(ctx context.Context, event Event) error {
	body, err := n.encode(event)
	if err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		retryIn, err := n.post(ctx, body, n.firstWait<<attempt)
		if retryIn == 0 || attempt == attempts-1 {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(min(retryIn, maxWait)):
		}
	}
}

// post returns how long to wait before trying again, or 0 if that would be of no use.
func (n *Notifier) post(ctx context.Context, body []byte, backoff time.Duration) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.client.Do(request)
	if err != nil {
		return backoff, errors.Unwrap(err) // The outer error quotes the URL.
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return 0, nil
	}
	err = fmt.Errorf("the webhook answered %s", response.Status)
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode < http.StatusInternalServerError {
		return 0, err
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return max(backoff, time.Duration(seconds)*time.Second), err
}
