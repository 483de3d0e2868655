// Package notify posts the turns of releases to a webhook.
package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/usc-scheduler/usc/internal/scrape"
)

const (
	queueLength = 256
	attempts    = 5
	maxWait     = 30 * time.Second
	// lastCall is how long a stopping leader goes on delivering.
	lastCall = 3 * time.Second
)

// Notifier is a manager Runnable that delivers events in order.
type Notifier struct {
	urlFile   string
	encode    func(Event) ([]byte, error)
	client    *http.Client
	queue     chan Event
	firstWait time.Duration
}

// New returns a Notifier that posts in the format json or slack to the URL in a file, or posts nothing
// if none is named. The URL is a secret, so no error or log line holds it.
func New(urlFile, format string) (*Notifier, error) {
	encode, known := formats[format]
	if !known {
		return nil, fmt.Errorf("the format %q is neither json nor slack", format)
	}
	n := &Notifier{
		urlFile: urlFile, encode: encode, queue: make(chan Event, queueLength), firstWait: time.Second,
		client: scrape.NewClient(10 * time.Second),
	}
	if urlFile == "" {
		return n, nil
	}
	_, err := n.address()
	return n, err
}

// address reads the file anew, so that a changed Secret needs no restart.
func (n *Notifier) address() (string, error) {
	content, err := os.ReadFile(n.urlFile)
	if err != nil {
		return "", err
	}
	address := strings.TrimSpace(string(content))
	if !scrape.IsHTTP(address) {
		return "", fmt.Errorf("%s doesn't hold an http or https URL", n.urlFile)
	}
	return address, nil
}

// Send queues an event and never blocks. Call it once for each turn, after the status that records
// the turn has been written. When the queue is full, the event is logged and dropped.
func (n *Notifier) Send(event Event) {
	if n.urlFile == "" {
		return
	}
	event.Time = time.Now().UTC()
	select {
	case n.queue <- event:
	default:
		logLost(event, errors.New("the queue is full"))
	}
}

// Start delivers events until ctx ends, and then those that still wait, for up to lastCall.
func (n *Notifier) Start(ctx context.Context) error {
	delivering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	context.AfterFunc(ctx, func() { time.AfterFunc(lastCall, giveUp) })
	for ctx.Err() == nil || len(n.queue) > 0 {
		select {
		case <-ctx.Done():
		case event := <-n.queue:
			if err := n.deliver(delivering, event); err != nil {
				logLost(event, err)
			}
		}
	}
	return nil
}

func logLost(event Event, err error) {
	log.Log.Error(err, "A notification was lost", "namespace", event.Namespace, "release", event.Release, "reason", event.Reason, "trace-id", event.TraceID)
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
	address, err := n.address()
	if err != nil {
		return backoff, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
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
	err = fmt.Errorf("the webhook answered %d", response.StatusCode)
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode < http.StatusInternalServerError {
		return 0, err
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return max(backoff, time.Duration(seconds)*time.Second), err
}
