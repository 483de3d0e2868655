// Package dashboardtest runs the real dashboard over made-up objects and rights.
package dashboardtest

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/tracestore"
)

// Rights answers a review.
type Rights func(user string, wanted *authorizationv1.ResourceAttributes) bool

// Fixture is a dashboard whose clock stands still, and where at first everyone may read everything.
type Fixture struct {
	*dashboard.Server
	Client  client.Client
	Clock   *clocktesting.FakeClock
	Reviews atomic.Int64

	t      *testing.T
	rights atomic.Pointer[Rights]
}

type indexer struct{ *fake.ClientBuilder }

func (i indexer) IndexField(_ context.Context, kind client.Object, field string, extract client.IndexerFunc) error {
	i.WithIndex(kind, field, extract)
	return nil
}

// New returns a dashboard of some objects.
func New(t *testing.T, objects ...client.Object) *Fixture {
	scheme := runtime.NewScheme()
	builder := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...)
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), nrt.AddToScheme(scheme), lookup.AddIndexes(t.Context(), indexer{builder})); err != nil {
		t.Fatal(err)
	}
	f := &Fixture{t: t, Client: builder.Build(), Clock: clocktesting.NewFakeClock(Now)}
	f.rights.Store(new(Rights(func(string, *authorizationv1.ResourceAttributes) bool { return true })))
	f.Server = dashboard.New(dashboard.Config{
		Cache: f.Client, Traces: tracestore.New(tracestore.Limits{}), GPU: gpu,
		Tickets: &dashboard.Tickets{Stored: f.Client, Secret: func() ([]byte, error) { return []byte("key"), nil }, Life: 5 * time.Minute, Clock: f.Clock, Namespace: "usc-system", Service: "usc-dashboard"},
		Review: func(_ context.Context, review *authorizationv1.SubjectAccessReview) error {
			f.Reviews.Add(1)
			review.Status.Allowed = (*f.rights.Load())(review.Spec.User, review.Spec.ResourceAttributes)
			return nil
		},
	})
	return f
}

// Grant replaces everyone's rights, and lets the remembered answers lapse.
func (f *Fixture) Grant(rights Rights) {
	f.rights.Store(&rights)
	f.Clock.Step(31 * time.Second)
	f.Changed()
}

// Within is the right to read the namespaced kinds of one namespace.
func Within(namespace string) Rights {
	return func(_ string, wanted *authorizationv1.ResourceAttributes) bool { return wanted.Namespace == namespace }
}

// As serves the dashboard with a fresh ticket of a user on each request.
func (f *Fixture) As(user string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ticket, err := f.Tickets.Issue(context.Background(), authenticationv1.UserInfo{Username: user}, access.HashSecret("secret"))
		if err == nil {
			ticket.CreationTimestamp.Time = f.Clock.Now()
			err = client.IgnoreAlreadyExists(f.Client.Create(context.Background(), ticket.DeepCopy()))
		}
		if err != nil {
			f.t.Error(err)
			return
		}
		r.Header.Set(access.HeaderTicket, ticket.Status.Ticket)
		r.Header.Set(access.HeaderSecret, "secret")
		f.ServeHTTP(w, r)
	})
}

// Edit changes a stored context, as an informer would see it.
func (f *Fixture) Edit(namespace, name string, change func(*v1alpha1.SchedulingContext)) {
	f.t.Helper()
	var sc v1alpha1.SchedulingContext
	err := f.Client.Get(f.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &sc)
	if err == nil {
		change(&sc)
		err = f.Client.Update(f.t.Context(), &sc)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	f.Changed()
}
