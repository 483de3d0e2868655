package feed_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/badlink"
	"github.com/usc-scheduler/usc/internal/edge/cache"
	"github.com/usc-scheduler/usc/internal/edge/feed"
	"github.com/usc-scheduler/usc/internal/edge/identity"
	"github.com/usc-scheduler/usc/internal/edge/link"
	"github.com/usc-scheduler/usc/internal/edge/rules"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() tls.Certificate {
	pair := must(identity.NewCentre())
	return must(tls.X509KeyPair(pair, pair))
}

var centreKey = newKey()

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// replica is a feed on loopback.
type replica struct {
	*feed.Feed
	address string
	// stale makes it fail its check of freshness.
	stale   atomic.Bool
	changes atomic.Int64
}

func newReplica(t *testing.T, patience time.Duration, keys ...tls.Certificate) *replica {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r := &replica{address: listener.Addr().String()}
	r.Feed = feed.New(feed.Options{
		Heartbeat: 100 * time.Millisecond, Patience: patience, Changed: func(string) { r.changes.Add(1) },
		AwaitFresh: func(context.Context) error {
			if r.stale.Load() {
				return errors.New("this replica is stale")
			}
			return nil
		},
	})
	go func() {
		_ = r.Serve(t.Context(), listener, func() []tls.Certificate { return append(keys, centreKey) })
	}()
	return r
}

// set gives contexts, named NAMESPACE/NAME, a generation. 0 deletes them.
func (r *replica) set(generation int64, keys ...string) {
	changes := map[types.NamespacedName]rules.Encoded{}
	for _, key := range keys {
		namespace, name, _ := strings.Cut(key, "/")
		var encoded rules.Encoded
		if generation > 0 {
			encoded = must(proto.Marshal(&wire.Context{Namespace: namespace, Name: name, Generation: generation, Problem: strings.Repeat(key, 30)}))
		}
		changes[types.NamespacedName{Namespace: namespace, Name: name}] = encoded
	}
	r.SetContexts(changes)
}

func (r *replica) awaitState(t *testing.T, s *site, state v1alpha1.SiteState) (standing *feed.Standing) {
	t.Helper()
	eventually(t, func() error {
		if standing = r.Standing(s.object); standing == nil || standing.State != state {
			return fmt.Errorf("the site should be %s, and its standing is %+v", state, standing)
		}
		return nil
	})
	return standing
}

// site is an agent's link and cache, behind a proxy.
type site struct {
	*cache.Cache
	t           *testing.T
	object      *v1alpha1.EdgeSite
	credentials atomic.Pointer[[]byte]
	way         *badlink.Link
	link        *link.Link
	// puts counts the contexts downloaded.
	puts atomic.Int64
	full atomic.Bool
}

// newSite returns a site that is granted the namespace shop, and that the replica knows.
func newSite(t *testing.T, name string, r *replica) *site {
	quiet := slog.New(slog.DiscardHandler)
	s := &site{
		Cache: must(cache.Open(filepath.Join(t.TempDir(), "cache.db"), time.Now, quiet)), t: t, way: must(badlink.New(r.address, 2*time.Millisecond)),
		object: &v1alpha1.EdgeSite{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: "first"},
			Spec:       v1alpha1.EdgeSiteSpec{Contexts: []v1alpha1.ContextGrant{{Namespace: "shop"}}},
		},
	}
	s.link = &link.Link{
		Addresses: []string{s.way.Addr()}, Timeout: time.Minute, Store: s, Log: quiet,
		Credentials: func() (identity.Site, error) { return identity.Parse(*s.credentials.Load()) },
	}
	s.issue(r, centreKey)
	t.Cleanup(func() { s.way.Close(); _ = s.Close() })
	return s
}

func (s *site) issue(r *replica, pinned tls.Certificate) {
	file, credential, err := identity.Issue(s.object.Name, identity.Public(pinned), time.Now(), 0)
	if err != nil {
		s.t.Fatal(err)
	}
	s.edit(r, func(object *v1alpha1.EdgeSite) {
		object.Status.Credentials = append(object.Status.Credentials, credential)
	})
	s.credentials.Store(&file)
}

func (s *site) edit(r *replica, change func(*v1alpha1.EdgeSite)) {
	s.object = s.object.DeepCopy()
	change(s.object)
	r.SetSite(s.object)
}

func (s *site) run() *site {
	var running sync.WaitGroup
	running.Go(func() { s.link.Run(s.t.Context()) })
	s.t.Cleanup(running.Wait)
	return s
}

func (s *site) Apply(update *wire.Update) error {
	if s.full.Load() && len(update.Put) > 0 {
		return errors.New("the disk is full")
	}
	s.puts.Add(int64(len(update.Put)))
	return s.Cache.Apply(update)
}

func (s *site) generations() map[string]int64 {
	generations := map[string]int64{}
	for key, encoded := range s.Rules().Contexts {
		generations[key] = must(encoded.Decode()).Generation
	}
	return generations
}

func (s *site) awaitHolding(want map[string]int64) {
	s.t.Helper()
	eventually(s.t, func() error {
		if diff := cmp.Diff(want, s.generations()); diff != "" {
			return fmt.Errorf("%+v\n%s", s.link.Status(), diff)
		}
		return nil
	})
}

func (s *site) awaitProblem(text string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if status := s.link.Status(); status.Online || !strings.Contains(status.Problem, text) {
			return fmt.Errorf("the link should be down because %q, and is %+v", text, status)
		}
		return nil
	})
}
