// Package access reaches the dashboard through the API server, as the user of a kubeconfig.
package access

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/usc-scheduler/usc/internal/tracing"
)

const answerTimeout = 30 * time.Second

// Client reads the dashboard's API. It finds USC's namespace by itself, and renews its ticket.
// The dashboard's refusals are API errors, for apierrors.IsNotFound and IsForbidden.
type Client struct{ transport http.RoundTripper }

// NewClient returns a client that acts as the user of config. It makes no request yet.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config = rest.CopyConfig(config)
	config.ContentConfig = rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()}
	api, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	api.Client = cmp.Or(api.Client, http.DefaultClient)
	return &Client{transport: newTransport(api)}, nil
}

// Trace returns the spans of a trace that the user may see. The id may be a whole traceparent.
func (c *Client) Trace(ctx context.Context, id string) (tracing.Trace, error) {
	return Get[tracing.Trace](ctx, c, "trace", url.Values{"id": {id}})
}

// Traces returns the most recent traces, newest first. Namespace and name narrow them to a context's, and may be empty.
func (c *Client) Traces(ctx context.Context, namespace, name string) ([]tracing.Summary, error) {
	return Get[[]tracing.Summary](ctx, c, "traces", url.Values{"namespace": {namespace}, "name": {name}})
}

// Get returns one of the API's views, such as "overview".
func Get[T any](ctx context.Context, c *Client, view string, query url.Values) (T, error) {
	var answer T
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/api/"+view+"?"+query.Encode(), nil)
	if err != nil {
		return answer, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, refusal(response)
	}
	return answer, json.NewDecoder(response.Body).Decode(&answer)
}

func refusal(response *http.Response) error {
	var status metav1.Status
	if err := json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&status); err != nil || status.Message == "" {
		return fmt.Errorf("the dashboard answered %s", response.Status)
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// Refuse answers with a Status, as the API server itself does when it can't reach the dashboard.
func Refuse(w http.ResponseWriter, status metav1.Status) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
