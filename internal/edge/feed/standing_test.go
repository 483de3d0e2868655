package feed_test

import (
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/feed"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

func TestOnlyTheReplicaThatHasTheSiteWritesItsState(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	status := func(state v1alpha1.SiteState, replica string, connected, since int64) v1alpha1.EdgeSiteStatus {
		return v1alpha1.EdgeSiteStatus{State: state, Replica: replica, ConnectedAt: &metav1.MicroTime{Time: at(connected)}, Since: &metav1.MicroTime{Time: at(since)}}
	}
	standing := func(state v1alpha1.SiteState, connected, since int64) *feed.Standing {
		return &feed.Standing{State: state, ConnectedAt: at(connected), Since: at(since)}
	}
	const synced, behind, offline = v1alpha1.SiteSynced, v1alpha1.SiteBehind, v1alpha1.SiteOffline
	for name, c := range map[string]struct {
		before   v1alpha1.EdgeSiteStatus
		standing *feed.Standing
		want     v1alpha1.EdgeSiteStatus
	}{
		"it connects":             {v1alpha1.EdgeSiteStatus{}, standing(synced, 1, 2), status(synced, "me", 1, 2)},
		"it moves here":           {status(synced, "other", 1, 2), standing(synced, 5, 6), status(synced, "me", 5, 6)},
		"it moved away":           {status(synced, "other", 5, 6), standing(behind, 1, 3), status(synced, "other", 5, 6)},
		"its old stream dies":     {status(synced, "other", 5, 6), standing(offline, 1, 3), status(synced, "other", 5, 6)},
		"it left the other too":   {status(offline, "other", 5, 6), standing(behind, 1, 3), status(offline, "other", 5, 6)},
		"the other's clock leads": {status(offline, "other", 5, 6), standing(synced, 4, 4), status(synced, "me", 4, 4)},
		"it drops":                {status(synced, "me", 1, 2), standing(offline, 1, 7), status(offline, "me", 1, 7)},
		"it is still connecting":  {status(offline, "me", 1, 2), standing("", 8, 0), status(offline, "me", 1, 2)},
		"it never catches up":     {status(offline, "other", 1, 2), &feed.Standing{State: behind, ConnectedAt: at(8)}, status(behind, "me", 8, 2)},
		"this replica restarted":  {status(synced, "me", 1, 2), nil, status(offline, "me", 1, 9)},
		"it is another's":         {status(synced, "other", 1, 2), nil, status(synced, "other", 1, 2)},
	} {
		site := &v1alpha1.EdgeSite{Status: c.before}
		feed.Record(site, c.standing, "me", at(9))
		site.Status.Message = ""
		if diff := cmp.Diff(c.want, site.Status); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestUsingNewCredentialsDropsOnlyOlderOnes(t *testing.T) {
	listed := []v1alpha1.SiteCredential{{Fingerprint: "old"}, {Fingerprint: "used"}, {Fingerprint: "next"}}
	site := &v1alpha1.EdgeSite{Status: v1alpha1.EdgeSiteStatus{Credentials: listed}}
	feed.Record(site, &feed.Standing{State: v1alpha1.SiteSynced, Fingerprint: "used"}, "me", time.Now())
	if diff := cmp.Diff(listed[1:], site.Status.Credentials); diff != "" {
		t.Error(diff)
	}
}

func TestASiteReportsOnlyOnTheContextsThatItIsGiven(t *testing.T) {
	site := &v1alpha1.EdgeSite{Spec: v1alpha1.EdgeSiteSpec{Contexts: []v1alpha1.ContextGrant{{Namespace: "shop", Names: []string{"pay"}}}}}
	feed.Record(site, &feed.Standing{State: v1alpha1.SiteSynced, Decisions: []*wire.Decision{
		{Key: "1", Namespace: "shop", Context: "cart"}, {Key: "2", Namespace: "shop", Context: "pay"}, {Key: "3", Namespace: "ml", Context: "pay"},
	}}, "me", time.Unix(100, 0))
	if got := site.Status.OfflineDecisions; len(got) != 1 || got[0].Namespace != "shop" || got[0].Context != "pay" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatASiteReportsIsBounded(t *testing.T) {
	now, long := time.Unix(100, 0), strings.Repeat("路", 5000)
	site := &v1alpha1.EdgeSite{Spec: v1alpha1.EdgeSiteSpec{Contexts: []v1alpha1.ContextGrant{{Namespace: "shop"}}}}
	feed.Record(site, &feed.Standing{State: v1alpha1.SiteSynced, Decisions: []*wire.Decision{
		{Key: long, Namespace: "shop", Context: long, Pod: long, Refusal: long, UnixMicros: math.MaxInt64},
	}}, "me", now)
	got := site.Status.OfflineDecisions[0]
	if text := got.Context + got.Pod + got.Refusal + got.Traceparent; len(text) > 1000 || !utf8.ValidString(text) || !got.Time.Time.Equal(now) {
		t.Errorf("got %+v", got)
	}
}

func TestWhatASiteReportsIsPlainTextAndPossibleNumbers(t *testing.T) {
	site := &v1alpha1.EdgeSite{Spec: v1alpha1.EdgeSiteSpec{Contexts: []v1alpha1.ContextGrant{{Namespace: "shop"}}}}
	feed.Record(site, &feed.Standing{State: v1alpha1.SiteSynced, Decisions: []*wire.Decision{
		{Namespace: "shop", Pod: "a\nb", Refusal: "\x1b[2J路", Generation: -1, Nodes: 2, Allowed: 9, RulesAgeMillis: math.MaxInt64},
	}}, "me", time.Unix(100, 0))
	got := site.Status.OfflineDecisions[0]
	if got.Pod != "a b" || got.Refusal != " [2J路" || got.Generation != 0 || got.Allowed != 2 || got.RulesAge.Duration != 100*time.Second {
		t.Errorf("got %+v", got)
	}
}
