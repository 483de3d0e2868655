package feed

import (
	"slices"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// Limits on what a site says, which ends up in the API.
const (
	maxNameBytes = 253
	maxTextBytes = 300
)

// Standing is what one replica knows of a site.
type Standing struct {
	// State is empty until a new connection has caught up or fallen behind.
	State v1alpha1.SiteState
	// Since is zero if this replica has never seen the site current.
	Since       time.Time
	Message     string
	ConnectedAt time.Time
	// Fingerprint is that of the certificate which the site connected with.
	Fingerprint string
	// Decisions wait to be stored.
	Decisions []*wire.Decision
}

// Standing returns nil for a site that hasn't connected to this replica.
func (f *Feed) Standing(site *v1alpha1.EdgeSite) *Standing {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sessions[site.Name]; s != nil && s.site.UID == site.UID {
		return new(s.standing)
	}
	return nil
}

// Stored tells a site that the decisions of a Standing are safe, so it may forget them.
func (f *Feed) Stored(site string, standing *Standing) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sessions[site]; s != nil && len(standing.Decisions) > 0 && slices.Equal(s.standing.Decisions, standing.Decisions) {
		s.decisionsStored, s.standing.Decisions = standing.Decisions[len(standing.Decisions)-1].Id, nil
		s.wake()
	}
}

// assess needs feed.mu.
func (s *session) assess() {
	if !s.streaming() {
		return
	}
	patience := s.feed.options.Patience
	if len(s.inFlight) > 0 {
		patience -= time.Since(s.inFlight[0].at)
	}
	switch {
	case s.problem != "":
		s.report(v1alpha1.SiteBehind, s.confirmed, s.problem)
	case patience <= 0:
		s.report(v1alpha1.SiteBehind, s.confirmed, "the site hasn't acknowledged an update")
	case s.caughtUp:
		s.report(v1alpha1.SiteSynced, time.Now(), "")
	}
	if len(s.inFlight) > 0 && patience > 0 {
		s.overdue.Reset(patience)
	}
}

func (s *session) report(state v1alpha1.SiteState, since time.Time, message string) {
	if s.standing.State != state || s.standing.Message != message {
		s.standing.State, s.standing.Since, s.standing.Message = state, since, message
		s.feed.options.Changed(s.peer.site)
	}
}

// Record brings a site's status up to date with what one replica knows. standing may be nil.
func Record(site *v1alpha1.EdgeSite, standing *Standing, replica string, now time.Time) {
	status := &site.Status
	switch {
	case standing == nil:
		if status.Replica == replica {
			MarkOffline(status, "the replica that served the site restarted", now)
		}
		return
	case standing.State == "":
		return
	}
	recordDecisions(site, standing.Decisions, now)

	// A site that has moved to another replica leaves a stream here that takes a while to die.
	if status.Replica != replica && status.State != "" {
		later := status.ConnectedAt == nil || standing.ConnectedAt.After(status.ConnectedAt.Time)
		// Two replicas' clocks may disagree, so a stream that works also counts over one that has ended.
		revived := standing.State == v1alpha1.SiteSynced && status.State == v1alpha1.SiteOffline
		if standing.State == v1alpha1.SiteOffline || !later && !revived {
			return
		}
	}
	if !standing.Since.IsZero() {
		status.Since = micro(standing.Since)
	} else if status.Since == nil || status.State == v1alpha1.SiteSynced {
		status.Since = micro(standing.ConnectedAt)
	}
	status.State, status.Message, status.Replica, status.ConnectedAt = standing.State, standing.Message, replica, micro(standing.ConnectedAt)

	inUse := slices.IndexFunc(status.Credentials, func(c v1alpha1.SiteCredential) bool { return c.Fingerprint == standing.Fingerprint })
	status.Credentials = status.Credentials[max(inUse, 0):]
}

// MarkOffline records that a site's replica no longer serves it.
func MarkOffline(status *v1alpha1.EdgeSiteStatus, why string, now time.Time) {
	if status.State == v1alpha1.SiteSynced {
		status.Since = micro(now)
	}
	if status.State != v1alpha1.SiteOffline {
		status.State, status.Message = v1alpha1.SiteOffline, why
	}
}

// recordDecisions takes only those on contexts that the site is granted, as their tenants will see them.
func recordDecisions(site *v1alpha1.EdgeSite, decisions []*wire.Decision, now time.Time) {
	status := &site.Status
	for _, d := range decisions {
		trace := string(d.Trace(site.Name))
		if !site.Spec.Grants(d.Namespace, d.Context) || slices.ContainsFunc(status.OfflineDecisions, func(known v1alpha1.OfflineDecision) bool { return known.Traceparent == trace }) {
			continue
		}
		status.OfflineDecisionCount++
		status.OfflineDecisions = append(status.OfflineDecisions, v1alpha1.OfflineDecision{
			Traceparent: trace, Time: *micro(time.UnixMicro(min(max(d.UnixMicros, 0), now.UnixMicro()))),
			Namespace: d.Namespace, Context: clip(d.Context, maxNameBytes), Generation: max(d.Generation, 0), Pod: clip(d.Pod, maxNameBytes),
			Nodes: max(d.Nodes, 0), Allowed: max(min(d.Allowed, d.Nodes), 0), Refusal: clip(d.Refusal, maxTextBytes),
			RulesAge: metav1.Duration{Duration: time.Duration(min(max(d.RulesAgeMillis, 0), now.UnixMilli())) * time.Millisecond},
		})
	}
	status.OfflineDecisions = status.OfflineDecisions[max(0, len(status.OfflineDecisions)-v1alpha1.MaxOfflineDecisions):]
}

// micro rounds as the API does, so that a stored time compares as equal.
func micro(t time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: t.Truncate(time.Microsecond)}
}

// clip also blanks line breaks and escape codes, as the text reaches terminals and logs.
func clip(text string, bytes int) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, strings.ToValidUTF8(text[:min(len(text), bytes)], ""))
}
