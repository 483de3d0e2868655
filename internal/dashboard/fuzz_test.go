package dashboard_test

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"unicode/utf8"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/dashboard/dashboardtest"
)

func FuzzOnlyTheIssuedTicketAndItsSecretLetAUserIn(f *testing.F) {
	f.Add("ana", uint16(0), uint8(0), "", "secret")
	f.Add("ana", uint16(0), uint8(0), "", "Secret")
	f.Add(`a","secretHash":"`, uint16(0), uint8(0), "", "secret")
	f.Add("ana", uint16(30), uint8(1), "A", "secret")
	f.Add("ana", uint16(math.MaxUint16), uint8(0), "=", "secret")
	f.Fuzz(func(t *testing.T, user string, at uint16, cut uint8, inserted, secret string) {
		if !utf8.ValidString(user) {
			return
		}
		dashboard := dashboardtest.New(t)
		ticket, err := dashboard.Tickets.Issue(t.Context(), authenticationv1.UserInfo{Username: user}, access.HashSecret("secret"))
		if err := errors.Join(err, dashboard.Client.Create(t.Context(), ticket.DeepCopy())); err != nil {
			t.Fatal(err)
		}
		issued := ticket.Status.Ticket
		from := min(int(at), len(issued))
		shown := issued[:from] + inserted + issued[min(from+int(cut), len(issued)):]
		request, answer := httptest.NewRequest(http.MethodGet, "/api/session", nil), httptest.NewRecorder()
		request.Header = http.Header{access.HeaderTicket: {shown}, access.HeaderSecret: {secret}}
		dashboard.ServeHTTP(answer, request)

		var session struct{ User string }
		if shown != issued || secret != "secret" {
			if answer.Code != http.StatusUnauthorized {
				t.Fatalf("%q with %q got %d %s", shown, secret, answer.Code, answer.Body)
			}
		} else if err := json.Unmarshal(answer.Body.Bytes(), &session); err != nil || answer.Code != http.StatusOK || session.User != user {
			t.Fatalf("%q got %d %s", user, answer.Code, answer.Body)
		}
	})
}
