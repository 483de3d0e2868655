package dashboard

import (
	"cmp"
	"context"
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
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
)

// +kubebuilder:rbac:groups=usc.io,resources=dashboardtickets,verbs=list;watch;delete

const (
	labelHolder     = "usc.io/ticket-holder"
	maxTicketsAUser = 1000
	// cacheLag is how long a new ticket may take to reach this replica.
	cacheLag = 5 * time.Second
)

// Tickets signs and checks identities, as the API server's service proxy doesn't say who is calling.
// Whoever may read webhook configurations can get any identity signed, so a ticket counts only once the
// API server has stored it.
type Tickets struct {
	// Stored reads DashboardTickets from the cache.
	Stored client.Reader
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

// Issue returns the object to store for a user. It has nothing of the caller's but the hash, so it is small and can be deleted.
func (t *Tickets) Issue(ctx context.Context, user authenticationv1.UserInfo, secretHash string) (*v1alpha1.DashboardTicket, error) {
	var held v1alpha1.DashboardTicketList
	if err := t.Stored.List(ctx, &held, client.MatchingLabels{labelHolder: digest(user.Username)}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	if len(held.Items) >= maxTicketsAUser {
		return nil, refusal(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, "a user may hold %d tickets, and each lasts %s", maxTicketsAUser, t.Life)
	}
	return t.object(identity{User: user, SecretHash: secretHash, Expires: t.Clock.Now().Add(t.Life).UTC()})
}

// Confirm returns the object to store for a ticket that was issued to the user, and refuses any other.
func (t *Tickets) Confirm(user authenticationv1.UserInfo, ticket string) (*v1alpha1.DashboardTicket, error) {
	who, _, err := t.open(ticket)
	if err != nil || t.expired(who) || !equality.Semantic.DeepEqual(who.User, user) {
		return nil, errors.New("the ticket wasn't signed for you, as when a replica of usc-controller is lost; try again")
	}
	return t.object(who)
}

func (t *Tickets) object(who identity) (*v1alpha1.DashboardTicket, error) {
	encoded, _ := json.Marshal(who) // It always encodes.
	payload := base64.RawURLEncoding.EncodeToString(encoded)
	signature, err := t.sign(payload)
	return &v1alpha1.DashboardTicket{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "DashboardTicket"},
		ObjectMeta: metav1.ObjectMeta{Name: digest(payload), Labels: map[string]string{labelHolder: digest(who.User.Username)}},
		Spec:       v1alpha1.DashboardTicketSpec{SecretHash: who.SecretHash},
		Status:     v1alpha1.DashboardTicketStatus{Ticket: payload + "." + signature, Seconds: int32(t.Life.Seconds()), Namespace: t.Namespace, Service: t.Service},
	}, err
}

// digest fits a name and a label's value.
func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum224([]byte(text))) }

// Sweep deletes the tickets that have expired.
func (t *Tickets) Sweep(ctx context.Context, writer client.Writer) error {
	var all v1alpha1.DashboardTicketList
	err := t.Stored.List(ctx, &all)
	for i := range all.Items {
		if ticket := &all.Items[i]; t.Clock.Since(ticket.CreationTimestamp.Time) > t.Life {
			err = cmp.Or(err, client.IgnoreNotFound(writer.Delete(ctx, ticket)))
		}
	}
	return err
}

func (t *Tickets) check(ctx context.Context, header http.Header) (identity, error) {
	who, payload, err := t.open(header.Get(access.HeaderTicket))
	switch {
	case err != nil:
		return who, err
	case who.SecretHash != access.HashSecret(header.Get(access.HeaderSecret)):
		return who, apierrors.NewUnauthorized("the ticket came without its secret")
	case t.expired(who):
		return who, apierrors.NewUnauthorized("the ticket has expired")
	}
	return who, t.awaitStored(ctx, payload)
}

// open checks a ticket's signature.
func (t *Tickets) open(ticket string) (who identity, payload string, err error) {
	payload, signature, _ := strings.Cut(ticket, ".")
	if payload == "" {
		return who, "", apierrors.NewUnauthorized("the dashboard needs a ticket; open it with `kubectl usc dashboard`")
	}
	wanted, err := t.sign(payload)
	if err != nil {
		return who, "", err
	}
	if !hmac.Equal([]byte(signature), []byte(wanted)) {
		return who, "", apierrors.NewUnauthorized("the ticket wasn't signed by this USC")
	}
	encoded, err := base64.RawURLEncoding.DecodeString(payload)
	return who, payload, errors.Join(err, json.Unmarshal(encoded, &who))
}

// awaitStored goes by the name, which admission chose and no update can change.
func (t *Tickets) awaitStored(ctx context.Context, payload string) error {
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, cacheLag, true, func(ctx context.Context) (bool, error) {
		err := t.Stored.Get(ctx, client.ObjectKey{Name: digest(payload)}, &v1alpha1.DashboardTicket{})
		return err == nil, client.IgnoreNotFound(err)
	})
	if wait.Interrupted(err) {
		return apierrors.NewUnauthorized("the API server hasn't stored this ticket")
	} else if err != nil {
		return fmt.Errorf("reading the stored tickets: %w", err)
	}
	return nil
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
