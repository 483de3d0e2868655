package access

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const service = "/api/v1/namespaces/usc/services/https:usc-dashboard:https/proxy"

// apiServer issues numbered tickets, takes only the latest, and echoes what reached it.
type apiServer struct{ issued atomic.Int64 }

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodPost && r.URL.RequestURI() == "/apis/usc.io/v1alpha1/dashboardtickets?timeout=30s":
		_ = json.NewEncoder(w).Encode(v1alpha1.DashboardTicket{Status: v1alpha1.DashboardTicketStatus{
			Ticket: fmt.Sprint(s.issued.Add(1)), Seconds: 3600, Namespace: "usc", Service: "usc-dashboard",
		}})
	case r.Header.Get(HeaderTicket) != fmt.Sprint(s.issued.Load()):
		Refuse(w, apierrors.NewUnauthorized("stale").ErrStatus)
	default:
		_ = json.NewEncoder(w).Encode(echo{r.URL.RequestURI(), r.Header.Get("Authorization"), r.Header.Get("Impersonate-User")})
	}
}

type echo struct{ URI, Authorization, Impersonate string }

func clientOf(t *testing.T, handler http.Handler) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := NewClient(&rest.Config{Host: server.URL, BearerToken: "ana"})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestATicketIsReusedUntilItIsRefused(t *testing.T) {
	api := &apiServer{}
	c := clientOf(t, api)
	for _, want := range []int64{1, 1, 3} {
		if want == 3 {
			api.issued.Add(1)
		}
		if _, err := Get[echo](t.Context(), c, "session", nil); err != nil || api.issued.Load() != want {
			t.Fatalf("got %v with ticket %d, want ticket %d", err, api.issued.Load(), want)
		}
	}
}

func TestAMissingOrClosedDashboardIsNamedAsSuch(t *testing.T) {
	for want, refusal := range map[string]*apierrors.StatusError{
		"has no USC":        apierrors.NewNotFound(schema.GroupResource{}, ""),
		"dashboard.enabled": apierrors.NewForbidden(schema.GroupResource{}, "", nil),
		"isn't answering":   apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q", "dashboardtickets.usc.io")),
	} {
		refusal.ErrStatus.Kind, refusal.ErrStatus.APIVersion = "Status", "v1"
		c := clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { Refuse(w, refusal.ErrStatus) }))
		if _, err := c.Listen(t.Context(), 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheProxyLendsCredentialsOnlyToItsAddressAndOnlyForTheDashboard(t *testing.T) {
	proxy, err := clientOf(t, &apiServer{}).Listen(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.listener.Close()
	if !strings.HasPrefix(proxy.URL(), "http://127.0.0.1:") || len(proxy.token) < 26 {
		t.Errorf("the address is %s", proxy.URL())
	}
	for _, c := range []struct {
		method, host, path string
		code               int
		reaches            string
	}{
		{path: "/TOKEN/", code: 200, reaches: "/"},
		{host: "localhost:9000", path: "/TOKEN/api/search?q=a%26b", code: 200, reaches: "/api/search?q=a%26b"},
		{path: "/TOKEN/../../../secrets", code: 200, reaches: "/secrets"},
		{path: "/TOKEN/%2e%2e/%2e%2e%2fsecrets", code: 200, reaches: "/secrets"},
		{path: "/TOKEN", code: 302},
		{path: "/", code: 403},
		{path: "/TOKENx/", code: 403},
		{host: "rebound.example:8001", path: "/TOKEN/", code: 403},
		{method: http.MethodDelete, path: "/TOKEN/", code: 405},
	} {
		request := httptest.NewRequest(cmp.Or(c.method, http.MethodGet), strings.Replace(c.path, "TOKEN", proxy.token, 1), nil)
		request.Host, request.Header = cmp.Or(c.host, "127.0.0.1:8001"), http.Header{"Impersonate-User": {"admin"}, "Authorization": {"Bearer other"}}
		answer := httptest.NewRecorder()
		proxy.ServeHTTP(answer, request)
		var got, want echo
		if c.reaches != "" {
			want = echo{URI: service + c.reaches, Authorization: "Bearer ana"}
		}
		if _ = json.Unmarshal(answer.Body.Bytes(), &got); answer.Code != c.code || got != want {
			t.Errorf("%+v: got %d %s", c, answer.Code, answer.Body)
		}
	}
}
