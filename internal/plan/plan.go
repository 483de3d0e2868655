// Package plan turns a service's capacity, units and releases into its whole routing plan.
package plan

import (
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Plan is a service's routes and subsets, in no mesh's terms.
type Plan struct {
	// Subsets must be written before Routes.
	Subsets []Subset
	// Routes are tried in order. The last has no Matches.
	Routes []Route
	// Memory must be stored in the same write as Routes.
	Memory Memory

	// Urgent is true if calls fail, or go where they mustn't, until the plan is written.
	Urgent bool
	// RecheckIn is when a wait ends, or 0 if none is running.
	RecheckIn time.Duration
	Status    Status
}

// Applied is what has been written.
type Applied struct {
	Subsets []Subset
	Memory  Memory
}

// Subset is a named selection of the Service's pods.
type Subset struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Since is when it was declared.
	Since time.Time `json:"since"`
}

// Route sends the requests that meet any of its Matches, or all if it has none, to its
// Destinations. A route without Destinations refuses them, and asks for a retry.
type Route struct {
	Name         string
	Matches      []Match
	Destinations []Destination
	Mirror       *Mirror
}

// Match is met by a request that meets all its Conditions.
type Match struct {
	Conditions []Condition
	// Reads limits the match to GET and HEAD.
	Reads bool
}

// Condition is met if a header's or cookie's whole value matches an RE2 pattern.
type Condition struct {
	v1alpha1.Source
	Pattern string
}

// Destination is a subset and its weight. The empty subset is the whole Service.
type Destination struct {
	Subset string `json:"subset,omitempty"`
	Weight int32  `json:"weight"`
}

// Mirror copies a share of a route's requests to a subset.
type Mirror struct {
	Subset   string
	Permille int32
}

// Memory is what one plan hands to the next. As it is stored with the routes, waits and rollbacks
// survive a restart.
type Memory struct {
	// Routes holds each route's destinations by its name, and a mirror as one of weight 0.
	Routes map[string][]Destination `json:"routes,omitempty"`
	// Withdrawn holds when each subset that routes named lately left the last of them.
	Withdrawn map[string]time.Time `json:"withdrawn,omitempty"`

	// UnitMap is the map that the routes follow, if any. UnitRevision is its latest revision whose
	// subsets are all usable, and Fenced whether it has a fence.
	UnitMap      string `json:"unitMap,omitempty"`
	UnitRevision int64  `json:"unitRevision,omitempty"`
	Fenced       bool   `json:"fenced,omitempty"`
	// Units is the assignment that the routes follow. Only Fit keeps it.
	Units *v1alpha1.UnitRouting `json:"units,omitempty"`

	// Splits are those that the routes enforce, and Stable the revisions last seen beside them.
	Splits []EnforcedSplit `json:"splits,omitempty"`
	Stable []Label         `json:"stable,omitempty"`
	// RolledBack lists the UIDs of the releases that have been withdrawn, while they have a split.
	RolledBack []string `json:"rolledBack,omitempty"`

	// Switch is set by the reconciler, while two providers have the routes.
	Switch Switch `json:"switch,omitzero"`
}

// Switch says since when the provider that takes over has had the routes.
type Switch struct {
	To    v1alpha1.Provider `json:"to"`
	Since time.Time         `json:"since"`
}

// Routed returns the subsets that the routes name.
func (m *Memory) Routed() map[string]bool { return namedBy(m.Routes) }

// EnforcedSplit is what the routes make of one release's split.
type EnforcedSplit struct {
	v1alpha1.AppliedSplit
	UID string `json:"uid"`
}

// Split returns what the routes make of a release, or the zero value.
func (m *Memory) Split(uid string) EnforcedSplit {
	for _, split := range m.Splits {
		if split.UID == uid {
			return split
		}
	}
	return EnforcedSplit{}
}

// Equal reports whether two answers are the same, whatever their time.
func (s EnforcedSplit) Equal(other EnforcedSplit) bool {
	s.Since = other.Since
	return s == other
}

// Status is what a plan has to report.
type Status struct {
	// UsesSubsets is true if a route names a subset.
	UsesSubsets bool
	Units       []v1alpha1.UnitCapacity
	// Shares is what the routes mean for each unit and version.
	Shares []v1alpha1.Share
	// EmptyUnits are the units that have users but no ready pod.
	EmptyUnits []string
	// Waiting is true while the routes do without a subset that may not have reached every proxy.
	Waiting bool
	// ReleasedScores are the scores whose mislabelled pods can be relabelled.
	ReleasedScores []int32
	// Limit is why Fit had to do Without something.
	Limit   *Limit
	Without Concession
}
