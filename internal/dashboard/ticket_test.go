package dashboard_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/dashboard/dashboardtest"
)

func TestATicketCountsOnlyIfItIsStoredSignedFreshAndComesWithItsSecret(t *testing.T) {
	for want, spoil := range map[string]func(*dashboardtest.Fixture, *v1alpha1.DashboardTicket, http.Header){
		`{"user":"ana"}`: func(*dashboardtest.Fixture, *v1alpha1.DashboardTicket, http.Header) {},
		"hasn't stored": func(_ *dashboardtest.Fixture, ticket *v1alpha1.DashboardTicket, _ http.Header) {
			ticket.Name = "another"
		},
		"has expired": func(f *dashboardtest.Fixture, _ *v1alpha1.DashboardTicket, _ http.Header) {
			f.Clock.Step(5 * time.Minute)
		},
		"without its secret": func(_ *dashboardtest.Fixture, _ *v1alpha1.DashboardTicket, h http.Header) { h.Del(access.HeaderSecret) },
		"wasn't signed": func(f *dashboardtest.Fixture, _ *v1alpha1.DashboardTicket, _ http.Header) {
			f.Tickets.Secret = func() ([]byte, error) { return []byte("rotated"), nil }
		},
	} {
		f := dashboardtest.New(t)
		ticket, err := f.Tickets.Issue(t.Context(), authenticationv1.UserInfo{Username: "ana"}, access.HashSecret("secret"))
		if err != nil {
			t.Fatal(err)
		}
		request, answer := httptest.NewRequest(http.MethodGet, "/api/session", nil), httptest.NewRecorder()
		request.Header = http.Header{access.HeaderTicket: {ticket.Status.Ticket}, access.HeaderSecret: {"secret"}}
		spoil(f, ticket, request.Header)
		if err := f.Client.Create(t.Context(), ticket); err != nil {
			t.Fatal(err)
		}
		if want == "hasn't stored" { // This only cuts the wait for the cache short.
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			request = request.WithContext(ctx)
		}
		f.ServeHTTP(answer, request)
		if !strings.Contains(answer.Body.String(), want) || (answer.Code == http.StatusUnauthorized) == strings.Contains(want, "user") {
			t.Errorf("got %d %s, want %q", answer.Code, answer.Body, want)
		}
	}
}

func TestOneUsersTicketsAreBoundedUntilTheyExpire(t *testing.T) {
	f := dashboardtest.New(t)
	issue := func(user string) (*v1alpha1.DashboardTicket, error) {
		return f.Tickets.Issue(t.Context(), authenticationv1.UserInfo{Username: user}, access.HashSecret(""))
	}
	ticket, err := issue("ana")
	for i := 0; i < 1000 && err == nil; i++ {
		ticket.Name, ticket.CreationTimestamp.Time = strconv.Itoa(i), f.Clock.Now()
		err = f.Client.Create(t.Context(), ticket.DeepCopy())
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := issue("bob"); err != nil {
		t.Errorf("another user gets %v", err)
	}
	for _, expired := range []bool{false, true} {
		f.Clock.Step(3 * time.Minute)
		if err := f.Tickets.Sweep(t.Context(), f.Client); err != nil {
			t.Fatal(err)
		}
		if _, err := issue("ana"); (err == nil) != expired || apierrors.IsTooManyRequests(err) == expired {
			t.Errorf("with the earlier tickets expired %t: got %v", expired, err)
		}
	}
}

func TestOnlyAUsersOwnFreshTicketIsConfirmed(t *testing.T) {
	f, ana := dashboardtest.New(t), authenticationv1.UserInfo{Username: "ana", Groups: []string{"shop"}}
	issued, err := f.Tickets.Issue(t.Context(), ana, access.HashSecret(""))
	if err != nil {
		t.Fatal(err)
	}
	ticket := issued.Status.Ticket
	if got, err := f.Tickets.Confirm(ana, ticket); err != nil || !reflect.DeepEqual(got, issued) {
		t.Errorf("got %+v, %v, want %+v", got, err, issued)
	}
	refuse := func(what string, user authenticationv1.UserInfo, ticket string) {
		if _, err := f.Tickets.Confirm(user, ticket); err == nil {
			t.Errorf("%s is confirmed", what)
		}
	}
	refuse("another's ticket", authenticationv1.UserInfo{Username: "bob", Groups: ana.Groups}, ticket)
	refuse("a ticket with a group that the user has left", authenticationv1.UserInfo{Username: "ana"}, ticket)
	refuse("a ticket with a wrong signature", ana, ticket+"x")
	f.Clock.Step(5 * time.Minute)
	refuse("an expired ticket", ana, ticket)
}
