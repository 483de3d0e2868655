package plan

import (
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/units"
)

// Facts is all that a service's routes depend on.
type Facts struct {
	// Pods are the pods behind the Service, ready or not, without those that are terminating.
	Pods []Pod
	// Scores are the capacity scores that pods can be foreseen to get, ascending.
	Scores []int32
	// UnitMap names Units, which is nil without one.
	UnitMap string
	Units   *units.Table
	// Releasing is true if a release can be foreseen.
	Releasing bool
	// Upcoming are the pod-template-hashes of candidates that may have no split yet.
	Upcoming []string
	// Splits are the releases whose candidates must be told apart, oldest first.
	Splits []Split
	Hold   Hold
	// Delay is the longest that a write may take to reach every proxy.
	Delay time.Duration
	// Empty are the subsets in which the mesh sees no ready pod yet, whatever Pods says.
	Empty []Subset

	topUpUse topUpUse
	// unitsRefused keeps the routes from beginning to follow Units.
	unitsRefused bool
}

// topUpUse says how far a plan has room for top-ups.
type topUpUse int

const (
	topUpsRouted topUpUse = iota
	topUpsDeclared
	topUpsAbsent
)

// Hold says how far something outside USC keeps a plan from using subsets.
type Hold int

const (
	// Free means that nothing is in the way.
	Free Hold = iota
	// NothingNew means that some calls or pods are outside the plan. Units and releases that it
	// already enforces stay, and nothing else uses a subset.
	NothingNew
	// NoSubsets means that some callers can't see the subsets, and would fail if sent to one.
	NoSubsets
)

// Label is a pod label.
type Label struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Pod is an endpoint of the Service, or a pod that will be one.
type Pod struct {
	// Ready is true if the mesh has the pod as a healthy endpoint.
	Ready bool
	// DepartingUntil is when the notice of the pod's deletion lapses, if there is one.
	DepartingUntil time.Time
	Place          v1alpha1.Location
	// Revision is the label that selects the pods of its revision. Without one, a pod can't be
	// addressed during a release.
	Revision Label
	Version  string
	// Score is the capacity score that the pod should have, and Labelled the one in its label, or 0.
	Score, Labelled int32
}

// Split is one release's demand on the routes.
type Split struct {
	v1alpha1.Split
	// Release is the GrayRelease's name, and UID its identity.
	Release, UID string
	Key          *v1alpha1.Key
	Allow        []v1alpha1.Allow
}

// RevisionKey is the label that tells a Deployment's revisions apart.
const RevisionKey = "pod-template-hash"

// Claims reports whether a pod is the split's candidate.
func (s *Split) Claims(pod Pod) bool {
	if s.Revision != "" {
		return pod.Revision == Label{RevisionKey, s.Revision}
	}
	return s.Version != "" && pod.Version == s.Version
}
