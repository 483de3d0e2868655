package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const maxSites = 200

// Sites is the edge sites, and how far each is behind.
type Sites struct {
	// States counts all sites. Those that never connected are under the empty state.
	States map[v1alpha1.SiteState]int `json:"states"`
	// Sites are the first of the Matching ones, with the longest lag first.
	Sites    []Site `json:"sites,omitempty"`
	Matching int    `json:"matching"`
}

// Site is one edge site. Unless it is Synced, its lag is the time from Since.
type Site struct {
	Name    string                  `json:"name"`
	State   v1alpha1.SiteState      `json:"state,omitempty"`
	Since   time.Time               `json:"since,omitzero"`
	Message string                  `json:"message,omitempty"`
	Replica string                  `json:"replica,omitempty"`
	Grants  []v1alpha1.ContextGrant `json:"grants,omitempty"`
	// Decisions are the latest of the Offline ones, newest first. Only the opened site has them.
	Decisions []v1alpha1.OfflineDecision `json:"decisions,omitempty"`
	Offline   int64                      `json:"offline"`
}

// OfSites draws the sites whose names hold some text, and the offline decisions of the opened one.
func OfSites(sites []v1alpha1.EdgeSite, text, opened string) Sites {
	picture := Sites{States: map[v1alpha1.SiteState]int{}}
	for i := range sites {
		site, status := &sites[i], &sites[i].Status
		picture.States[status.State]++
		if !strings.Contains(site.Name, strings.ToLower(strings.TrimSpace(text))) {
			continue
		}
		drawn := Site{Name: site.Name, State: status.State, Message: status.Message, Replica: status.Replica, Grants: site.Spec.Contexts, Offline: status.OfflineDecisionCount}
		if status.Since != nil {
			drawn.Since = status.Since.Time
		}
		if site.Name == opened {
			drawn.Decisions = slices.Clone(status.OfflineDecisions)
			slices.Reverse(drawn.Decisions)
		}
		picture.Sites = append(picture.Sites, drawn)
	}
	slices.SortFunc(picture.Sites, func(a, b Site) int {
		if a.lags() && b.lags() {
			return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name))
		}
		return cmp.Or(a.calm()-b.calm(), cmp.Compare(a.Name, b.Name))
	})
	picture.Matching, picture.Sites = len(picture.Sites), first(picture.Sites, maxSites)
	return picture
}

func (s *Site) lags() bool { return s.State == v1alpha1.SiteOffline || s.State == v1alpha1.SiteBehind }

func (s *Site) calm() int {
	switch {
	case s.lags():
		return 0
	case s.State == "":
		return 1
	default:
		return 2
	}
}
