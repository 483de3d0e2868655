package feed

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

const (
	// A site stores a large snapshot piece by piece, so a link that keeps dropping still gets through it.
	updateBytes = 64 << 10
	// Past this many unacknowledged updates, changes wait and merge.
	maxInFlight = 32
)

// session is one stream of one site. It keeps the names of what has changed rather than a queue of
// changes, so a stuck site costs bounded memory, and then gets only the latest of each.
type session struct {
	feed   *Feed
	peer   caller
	site   *v1alpha1.EdgeSite
	cancel context.CancelCauseFunc
	woken  chan struct{}
	// overdue fires when the oldest update in flight has waited too long.
	overdue *time.Timer

	// held is what the site has once it has stored all that was sent. It is nil after the end.
	held map[types.NamespacedName]uint64
	// unknown is the versions that the site came with, and the centre no longer has.
	unknown  map[uint64]bool
	dirty    map[types.NamespacedName]struct{}
	sequence uint64
	inFlight []sent

	// confirmed is the last time at which the site is known to have been current.
	confirmed time.Time
	caughtUp  bool
	problem   string
	standing  Standing
	// decisionsStored is the id to acknowledge in the next update.
	decisionsStored uint64
}

type sent struct {
	sequence uint64
	at       time.Time
	current  bool
}

// open starts a session from the versions that a site holds, in place of any earlier one.
func (f *Feed) open(peer caller, versions []uint64, cancel context.CancelCauseFunc) (*session, error) {
	unknown := make(map[uint64]bool, len(versions))
	for _, version := range versions {
		unknown[version] = true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	site, err := f.authorize(peer)
	if err != nil {
		return nil, err
	}
	s := &session{
		feed: f, peer: peer, site: site, cancel: cancel, woken: make(chan struct{}, 1),
		held: map[types.NamespacedName]uint64{}, dirty: map[types.NamespacedName]struct{}{},
		standing: Standing{ConnectedAt: time.Now(), Fingerprint: peer.fingerprint},
	}
	s.overdue = time.AfterFunc(f.options.Patience, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		s.assess()
	})
	if before := f.sessions[peer.site]; before != nil {
		before.end(errTakenOver)
		s.confirmed = before.confirmed
	}
	f.sessions[peer.site] = s
	for key, context := range f.contexts {
		switch {
		case !site.Spec.Grants(key.Namespace, key.Name):
		case unknown[context.version]:
			s.held[key] = context.version
			delete(unknown, context.version)
		default:
			s.dirty[key] = struct{}{}
		}
	}
	s.unknown = unknown
	return s, nil
}

func (s *session) streaming() bool { return s.held != nil }

func (s *session) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// reviewAll follows a change of what the site is granted.
func (s *session) reviewAll() {
	for key := range s.feed.contexts {
		if _, has := s.held[key]; has != s.site.Spec.Grants(key.Namespace, key.Name) {
			s.dirty[key] = struct{}{}
		}
	}
	s.wake()
}

func (s *session) end(cause error) {
	if !s.streaming() {
		return
	}
	s.cancel(cause)
	s.overdue.Stop()
	s.held, s.dirty, s.unknown, s.inFlight = nil, nil, nil, nil
	s.standing.Decisions = nil // The site sends them again.
	s.report(v1alpha1.SiteOffline, s.confirmed, status.Convert(cause).Message())
}

func (s *session) send(ctx context.Context, stream grpc.ServerStream) error {
	heartbeat := time.NewTimer(s.feed.options.Heartbeat)
	defer heartbeat.Stop()
	for due := true; ; {
		update, err := s.next(due)
		if err != nil {
			return err
		}
		if due || update != nil {
			heartbeat.Reset(s.feed.options.Heartbeat)
		}
		due = false
		if update != nil {
			if err := update.Deflate(); err != nil {
				return err
			}
			if err := stream.SendMsg(update); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.woken:
		case <-heartbeat.C:
			due = true
		}
	}
}

// next returns the update to send now, or nil.
func (s *session) next(heartbeatDue bool) (*wire.Update, error) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	if _, err := s.feed.authorize(s.peer); err != nil || !s.streaming() || len(s.inFlight) >= maxInFlight {
		return nil, err
	}
	// An update that wasn't current needs a last one, even if the remaining changes have cancelled out.
	unfinished := len(s.dirty) > 0
	update := s.takeChanges()
	if !unfinished && update.DecisionsStored == 0 && (!heartbeatDue || len(s.inFlight) > 0) {
		return nil, nil
	}
	s.sequence++
	update.Sequence = s.sequence
	if s.inFlight = append(s.inFlight, sent{s.sequence, time.Now(), update.Current}); len(s.inFlight) == 1 {
		s.overdue.Reset(s.feed.options.Patience)
	}
	return update, nil
}

func (s *session) takeChanges() *wire.Update {
	update := &wire.Update{DecisionsStored: s.decisionsStored}
	s.decisionsStored = 0
	size := 0
	for key := range s.dirty {
		if size >= updateBytes {
			return update
		}
		delete(s.dirty, key)
		context, exists := s.feed.contexts[key]
		held, has := s.held[key]
		switch wanted := exists && s.site.Spec.Grants(key.Namespace, key.Name); {
		case wanted && held != context.version:
			update.Put, size = append(update.Put, context.encoded), size+len(context.encoded)
			s.held[key] = context.version
			delete(s.unknown, context.version) // It may have changed back to a version that the site came with.
		case !wanted && has:
			update.Drop = append(update.Drop, held)
			delete(s.held, key)
		}
	}
	// These go last, so that a context which has only changed is never missing at the site.
	update.Drop, s.unknown = slices.AppendSeq(update.Drop, maps.Keys(s.unknown)), nil
	update.Current = true
	return update
}

func (s *session) receive(stream grpc.ServerStream) error {
	for {
		report, err := readReport(stream)
		if err != nil {
			return err
		}
		s.hear(report)
	}
}

func (s *session) hear(report *wire.Report) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	if !s.streaming() {
		return
	}
	if len(s.inFlight) >= maxInFlight {
		s.wake()
	}
	for len(s.inFlight) > 0 && s.inFlight[0].sequence <= report.Stored {
		if s.inFlight[0].current {
			s.confirmed, s.caughtUp = s.inFlight[0].at, true
		}
		s.inFlight = s.inFlight[1:]
	}
	s.problem = clip(report.Problem, maxTextBytes)
	s.assess()
	if len(report.Decisions) > 0 {
		s.standing.Decisions = report.Decisions
		s.feed.options.Changed(s.peer.site)
	}
}
