// Package feed streams contexts to edge sites. It is told of contexts and sites, and has no client.
package feed

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/rules"
)

// Options connect a Feed to its replica.
type Options struct {
	// AwaitFresh returns once the feed has been told of all that happened before the call. No site
	// is sent anything until then, so a replica that lags can't roll one back.
	AwaitFresh func(context.Context) error
	// Changed hears that a site's Standing is new. It must not block.
	Changed func(site string)
	// Heartbeat is how often a site hears that nothing has changed.
	Heartbeat time.Duration
	// Patience is how long a site may take to acknowledge an update before it is Behind.
	Patience time.Duration
}

// Feed holds what sites should have, and a session for each that has connected.
type Feed struct {
	options Options

	// mu guards the sessions' fields too. Nothing waits for the network while holding it.
	mu       sync.Mutex
	contexts map[types.NamespacedName]versioned
	sites    map[string]*v1alpha1.EdgeSite
	sessions map[string]*session
	// knocking can end each site's stream that has no session yet.
	knocking map[string]*context.CancelCauseFunc
}

type versioned struct {
	encoded rules.Encoded
	version uint64
}

// New returns an empty Feed.
func New(options Options) *Feed {
	return &Feed{
		options:  options,
		contexts: map[types.NamespacedName]versioned{},
		sites:    map[string]*v1alpha1.EdgeSite{},
		sessions: map[string]*session{},
		knocking: map[string]*context.CancelCauseFunc{},
	}
}

// SetContexts adds or replaces contexts, and deletes those that are nil.
func (f *Feed) SetContexts(changes map[types.NamespacedName]rules.Encoded) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key, encoded := range changes {
		switch next := (versioned{encoded, encoded.Version()}); {
		case encoded == nil:
			delete(f.contexts, key)
		case f.contexts[key].version == next.version:
			continue
		default:
			f.contexts[key] = next
		}
		for _, s := range f.sessions {
			if s.streaming() && s.site.Spec.Grants(key.Namespace, key.Name) {
				s.dirty[key] = struct{}{}
				s.wake()
			}
		}
	}
}

// SetSite adds or replaces a site. The feed keeps the object, and doesn't change it.
func (f *Feed) SetSite(site *v1alpha1.EdgeSite) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sites[site.Name] = site
	s := f.sessions[site.Name]
	if s == nil {
		return
	}
	if s.site.UID != site.UID {
		f.forget(s)
		return
	}
	regranted := !equality.Semantic.DeepEqual(s.site.Spec, site.Spec)
	s.site = site
	if _, err := f.authorize(s.peer); err != nil {
		s.end(err)
	} else if regranted && s.streaming() {
		s.reviewAll()
	}
}

// DeleteSite revokes a site, and ends its stream.
func (f *Feed) DeleteSite(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.sites, name)
	if s := f.sessions[name]; s != nil {
		f.forget(s)
	}
}

func (f *Feed) forget(s *session) {
	s.end(status.Errorf(codes.PermissionDenied, "EdgeSite %q was deleted", s.peer.site))
	delete(f.sessions, s.peer.site)
}

// Streams counts the sites that are connected.
func (f *Feed) Streams() (count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.sessions {
		if s.streaming() {
			count++
		}
	}
	return count
}

// Disconnect sends all sites to look for another replica.
func (f *Feed) Disconnect(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.sessions {
		s.end(status.Error(codes.Unavailable, cause.Error()))
	}
}

// caller is who a client certificate claims to be.
type caller struct{ site, fingerprint string }

// authorize needs f.mu.
func (f *Feed) authorize(peer caller) (*v1alpha1.EdgeSite, error) {
	site := f.sites[peer.site]
	if site == nil {
		return nil, status.Errorf(codes.PermissionDenied, "EdgeSite %q doesn't exist", peer.site)
	}
	listed := site.Status.Credentials
	i := slices.IndexFunc(listed, func(c v1alpha1.SiteCredential) bool { return c.Fingerprint == peer.fingerprint })
	if i < 0 {
		return nil, status.Errorf(codes.PermissionDenied, "these credentials of EdgeSite %q are revoked", peer.site)
	}
	if expiry := listed[i].ExpiresAt; expiry != nil && time.Now().After(expiry.Time) {
		return nil, status.Errorf(codes.PermissionDenied, "these credentials of EdgeSite %q expired at %s", peer.site, expiry.UTC().Format(time.RFC3339))
	}
	return site, nil
}
