package dashboard

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
)

// Tickets signs and checks identities, as the API server's service proxy doesn't say who is calling.
type Tickets struct {
	// Secret returns what every replica shares, and nobody else has.
	Secret func() ([]byte, error)
	// Life is how long a user keeps access after the API server has stopped accepting their credentials.
	Life  time.Duration
	Clock clock.PassiveClock
	// Namespace and Service are where the dashboard is served.
	Namespace, Service string
}

type identity struct {
	User       authenticationv1.UserInfo `json:"user"`
	SecretHash string                    `json:"secretHash"`
	Expires    time.Time                 `json:"expires"`
}

// Issue returns a ticket for a user whom the API server has authenticated.
func (t *Tickets) Issue(user authenticationv1.UserInfo, secretHash string) (v1alpha1.DashboardTicketStatus, error) {
	encoded, _ := json.Marshal(identity{User: user, SecretHash: secretHash, Expires: t.Clock.Now().Add(t.Life)}) // It always encodes.
	payload := base64.RawURLEncoding.EncodeToString(encoded)
	signature, err := t.sign(payload)
	return v1alpha1.DashboardTicketStatus{Ticket: payload + "." + signature, Seconds: int32(t.Life.Seconds()), Namespace: t.Namespace, Service: t.Service}, err
}

func (t *Tickets) check(header http.Header) (who identity, err error) {
	payload, signature, _ := strings.Cut(header.Get(access.HeaderTicket), ".")
	if payload == "" {
		return who, apierrors.NewUnauthorized("the dashboard needs a ticket; open it with `kubectl usc dashboard`")
	}
	wanted, err := t.sign(payload)
	if err != nil {
		return who, err
	}
	if !hmac.Equal([]byte(signature), []byte(wanted)) {
		return who, apierrors.NewUnauthorized("the ticket wasn't signed by this USC")
	}
	encoded, err := base64.RawURLEncoding.DecodeString(payload)
	switch {
	case errors.Join(err, json.Unmarshal(encoded, &who)) != nil || who.SecretHash != access.HashSecret(header.Get(access.HeaderSecret)):
		return who, apierrors.NewUnauthorized("the ticket came without its secret")
	case t.expired(who):
		return who, apierrors.NewUnauthorized("the ticket has expired")
	}
	return who, nil
}

func (t *Tickets) expired(who identity) bool { return !t.Clock.Now().Before(who.Expires) }

func (t *Tickets) sign(payload string) (string, error) {
	secret, err := t.Secret()
	if err != nil {
		return "", fmt.Errorf("reading the dashboard's signing key: %w", err)
	}
	if len(secret) == 0 {
		return "", errors.New("the dashboard's signing key is empty")
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "usc.io dashboard ticket", sha256.Size)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(payload))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)), nil
}
