package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// The headers that tell the dashboard who is calling.
const (
	HeaderTicket = "Usc-Ticket"
	HeaderSecret = "Usc-Ticket-Secret"
)

const maxTries = 5

// HashSecret returns what a ticket knows of its secret.
func HashSecret(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// transport sends requests for the dashboard's own paths through the API server's service proxy, with a ticket.
type transport struct {
	api    *rest.RESTClient
	secret string

	mu      sync.Mutex
	ticket  v1alpha1.DashboardTicketStatus
	renewAt time.Time
}

func newTransport(api *rest.RESTClient) *transport { return &transport{api: api, secret: rand.Text()} }

// RoundTrip takes only the request's path, query and Accept: it carries the user's credentials, so it
// must not reach or do anything else.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	for tries := 1; ; tries++ {
		response, err := t.send(request)
		if err != nil || tries == maxTries {
			return response, err
		}
		switch response.StatusCode {
		case http.StatusUnauthorized: // The signing key has changed, or this machine slept through the ticket's life.
			t.mu.Lock()
			t.renewAt = time.Time{}
			t.mu.Unlock()
		case http.StatusServiceUnavailable: // The API server chose a replica that has just gone.
			time.Sleep(time.Duration(tries) * 50 * time.Millisecond)
		default:
			return response, nil
		}
		_ = response.Body.Close()
	}
}

func (t *transport) send(request *http.Request) (*http.Response, error) {
	ticket, err := t.current(request.Context())
	if err != nil {
		return nil, err
	}
	target := t.api.Get().AbsPath("/api/v1/namespaces", ticket.Namespace, "services", "https:"+ticket.Service+":https", "proxy").URL()
	target = &url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path + path.Clean("/"+request.URL.Path), RawQuery: request.URL.RawQuery}
	out, err := http.NewRequestWithContext(request.Context(), http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	out.Header = http.Header{"Accept": request.Header.Values("Accept"), HeaderTicket: {ticket.Ticket}, HeaderSecret: {t.secret}}
	return cmp.Or(t.api.Client.Transport, http.DefaultTransport).RoundTrip(out)
}

func (t *transport) current(ctx context.Context) (v1alpha1.DashboardTicketStatus, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.renewAt) {
		return t.ticket, nil
	}
	ticket, err := t.request(ctx)
	if err != nil {
		return ticket, err
	}
	t.ticket, t.renewAt = ticket, time.Now().Add(time.Duration(ticket.Seconds)*time.Second/2)
	return ticket, nil
}

func (t *transport) request(ctx context.Context) (v1alpha1.DashboardTicketStatus, error) {
	ticket := v1alpha1.DashboardTicket{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "DashboardTicket"},
		ObjectMeta: metav1.ObjectMeta{Name: "ticket"}, // Admission renames it.
		Spec:       v1alpha1.DashboardTicketSpec{SecretHash: HashSecret(t.secret)},
	}
	body, _ := json.Marshal(ticket) // API types always encode.
	result := t.api.Post().AbsPath("/apis", v1alpha1.GroupVersion.String(), "dashboardtickets").
		SetHeader("Content-Type", "application/json").Body(body).Timeout(answerTimeout).Do(ctx)
	err := result.Error()
	if err == nil {
		body, _ = result.Raw()
		err = json.Unmarshal(body, &ticket)
	}
	switch {
	case apierrors.IsNotFound(err):
		err = errors.New("this cluster has no USC, or one from before the dashboard")
	case apierrors.IsForbidden(err) || err == nil && ticket.Status.Ticket == "":
		err = errors.New("the dashboard is off (the chart's dashboard.enabled), or you aren't among its dashboard.subjects")
	case err != nil && strings.Contains(err.Error(), "failed calling webhook"):
		err = fmt.Errorf("usc-controller isn't answering: %w", err)
	case err != nil:
		err = fmt.Errorf("asking for a dashboard ticket: %w", err)
	}
	return ticket.Status, err
}
