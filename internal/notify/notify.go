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

	"github.com/usc-scheduler/usc/internal/scrape"
)

// ErrFinal marks a failure after which another try would be of no use.
var ErrFinal = errors.New("not delivered")

// BusyError is an answer that says when to try again.
type BusyError struct{ RetryAfter time.Duration }

func (e BusyError) Error() string { return "the webhook asks to wait for " + e.RetryAfter.String() }

// Webhook is where events go.
type Webhook struct {
	urlFile string
	encode  func(Event) ([]byte, error)
	client  *http.Client
}

// New returns a Webhook that takes the format json or slack at the URL in a file. The URL is a
// secret, so no error holds it.
func New(urlFile, format string) (*Webhook, error) {
	encode, known := formats[format]
	if !known {
		return nil, fmt.Errorf("the format %q is neither json nor slack", format)
	}
	w := &Webhook{urlFile: urlFile, encode: encode, client: scrape.NewClient(10 * time.Second)}
	_, err := w.address()
	return w, err
}

// address reads the file anew, so that a changed Secret needs no restart.
func (w *Webhook) address() (string, error) {
	content, err := os.ReadFile(w.urlFile)
	if err != nil {
		return "", err
	}
	address := strings.TrimSpace(string(content))
	if !scrape.IsHTTP(address) {
		return "", fmt.Errorf("%s doesn't hold an http or https URL", w.urlFile)
	}
	return address, nil
}

// Post tries once to deliver an event.
func (w *Webhook) Post(ctx context.Context, event Event) error {
	address, addressErr := w.address()
	body, err := w.encode(event)
	if err := errors.Join(addressErr, err); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // The outer error quotes the URL.
	}
	defer response.Body.Close()
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return nil
	case code != http.StatusTooManyRequests && code < http.StatusInternalServerError:
		return fmt.Errorf("%w: the webhook answered %d", ErrFinal, code)
	case seconds > 0:
		return BusyError{time.Duration(seconds) * time.Second}
	default:
		return fmt.Errorf("the webhook answered %d", code)
	}
}
