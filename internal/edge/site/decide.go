// Package site makes an edge site's decisions from its cache, and serves them over HTTP.
package site

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/edge/cache"
	"github.com/usc-scheduler/usc/internal/edge/link"
	"github.com/usc-scheduler/usc/internal/edge/rules"
	"github.com/usc-scheduler/usc/internal/edge/wire"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/internal/units"
)

// Site decides by the rules in its cache, whether or not the link is up.
type Site struct {
	// Name is the EdgeSite's.
	Name  string
	Cache *cache.Cache
	Link  func() link.Status
	// Nodes is nil if the site's API server isn't known.
	Nodes *NodeSource
	Now   func() time.Time
	Log   *slog.Logger

	placed, waiting, lookups atomic.Int64
}

// Pod is what a decision needs of one.
type Pod struct {
	Name   string            `json:"name,omitempty"`
	UID    string            `json:"uid,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Owner is the UID of its controller. Pods of one owner and version are a revision.
	Owner string `json:"owner,omitempty"`
}

// Node is what a decision needs of one.
type Node struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Basis says which rules an answer rests on.
type Basis struct {
	// Generation is the context's, at the centre.
	Generation int64 `json:"generation,omitempty"`
	// AgeSeconds is how long ago the centre last confirmed the rules. It is null if it never has,
	// or if the site's clock has since gone back.
	AgeSeconds *float64 `json:"ageSeconds"`
	Online     bool     `json:"online"`
}

// Placement answers which nodes a pod may run on.
type Placement struct {
	// Wait says why the pod may run on none, whatever their labels.
	Wait    string        `json:"wait,omitempty"`
	Allowed []AllowedNode `json:"allowed"`
	// Refused holds the reason for each other node.
	Refused map[string]string `json:"refused,omitempty"`
	TraceID string            `json:"traceId,omitempty"`
	Rules   Basis             `json:"rules"`

	// preferences is the sum of the weights of all that the context has.
	preferences int32
	trace       tracing.Parent
}

// AllowedNode is a node that meets every requirement.
type AllowedNode struct {
	Name string `json:"name"`
	// Preference is the sum of the weights of the preferences that it meets.
	Preference int32 `json:"preference"`
}

// Assignment answers which unit serves a key.
type Assignment struct {
	// Unit is empty if requests with this key may go to any.
	Unit   string `json:"unit"`
	Region string `json:"region,omitempty"`
	Zone   string `json:"zone,omitempty"`
	// Fenced is true while the user is changing unit, and so must not write.
	Fenced bool  `json:"fenced"`
	Rules  Basis `json:"rules"`
}

// context returns one context, with a basis even if it is unknown.
func (s *Site) context(key string) (*wire.Context, Basis, error) {
	current := s.Cache.Rules()
	basis := s.basis(current)
	encoded, known := current.Contexts[key]
	if !known {
		return nil, basis, fmt.Errorf("SchedulingContext %q isn't known at site %q", key, s.Name)
	}
	context, err := encoded.Decode()
	basis.Generation = context.GetGeneration()
	return context, basis, err
}

func (s *Site) basis(current *cache.Rules) Basis {
	basis := Basis{Online: s.Link().Online}
	if age := s.Now().Sub(current.Confirmed); !current.Confirmed.IsZero() && age >= 0 {
		basis.AgeSeconds = new(age.Round(time.Millisecond).Seconds())
	}
	return basis
}

// String is for the messages of pods.
func (b Basis) String() string {
	switch {
	case b.Online:
		return "the rules are current"
	case b.AgeSeconds == nil:
		return "the site is offline"
	}
	return fmt.Sprintf("the site is offline, and its rules are %.0f min old", *b.AgeSeconds/60)
}

// Evaluate is Place without keeping the decision.
func (s *Site) Evaluate(namespace, name string, pod Pod, nodes []Node) Placement {
	key := rules.Key(namespace, name)
	resolved, basis, err := s.admit(key, pod)
	placement := Placement{Allowed: []AllowedNode{}, Refused: map[string]string{}, Rules: basis}
	if err != nil {
		placement.Wait = err.Error()
		return placement
	}
	for _, rule := range resolved.Constraints.Preferred {
		placement.preferences += rule.Preference
	}
	for _, node := range nodes {
		if why := resolved.Refusal(node.Labels); why != nil {
			placement.Refused[node.Name] = why.String()
			continue
		}
		allowed := AllowedNode{Name: node.Name}
		for _, rule := range resolved.Constraints.Preferred {
			if rule.Matches(node.Labels) {
				allowed.Preference += rule.Preference
			}
		}
		placement.Allowed = append(placement.Allowed, allowed)
	}
	return placement
}

// admit compiles a pod's context, or says why the pod must wait. As at the centre, a revision that
// was once admitted can always heal and scale.
func (s *Site) admit(key string, pod Pod) (*resolve.Resolved, Basis, error) {
	context, basis, err := s.context(key)
	if err != nil {
		return nil, basis, err
	}
	resolved, err := rules.Resolve(context)
	if err != nil {
		return nil, basis, fmt.Errorf("SchedulingContext %q: %w", key, err)
	}
	if failed := resolved.Constraints.Pod.FirstFailed(pod.Labels); failed != nil && (pod.Owner == "" || !s.Cache.Admitted(key, pod.revision())) {
		return nil, basis, fmt.Errorf("SchedulingContext %q doesn't admit this revision: %s", key, failed.Explain(pod.Labels))
	}
	return resolved, basis, nil
}

// revision tells apart the templates of a StatefulSet or DaemonSet, which keep their UID.
func (p Pod) revision() string {
	if p.Owner == "" {
		return ""
	}
	version, _ := constraint.BizVersion(p.Labels)
	return tracing.Derive(p.Owner, p.Labels["controller-revision-hash"], version).ID()
}

// Place decides which nodes a pod may run on, and keeps the decision in case the link is down.
func (s *Site) Place(namespace, name string, pod Pod, nodes []Node) Placement {
	placement, now := s.Evaluate(namespace, name, pod, nodes), s.Now()
	decision := &wire.Decision{
		UnixMicros: now.UnixMicro(), Namespace: namespace, Context: name, Generation: placement.Rules.Generation, Pod: pod.Name,
		Nodes: int32(len(nodes)), Allowed: int32(len(placement.Allowed)), Refusal: placement.refusal(nodes),
	}
	if age := placement.Rules.AgeSeconds; age != nil {
		decision.RulesAgeMillis = int64(*age * 1000)
	}
	// The scheduler's retries of a waiting pod are one decision.
	decision.Key = tracing.Derive(namespace, name, cmp.Or(pod.UID, now.String()), strconv.FormatInt(decision.Generation, 10), decision.Refusal).ID()
	placement.trace = decision.Trace(s.Name)
	placement.TraceID = placement.trace.ID()

	revision := ""
	if decision.Allowed > 0 {
		revision = pod.revision()
		s.placed.Add(1)
	} else {
		s.waiting.Add(1)
	}
	if err := s.Cache.Record(decision, rules.Key(namespace, name), revision); err != nil {
		s.Log.Error("Can't keep a decision", "cause", err, "trace-id", placement.TraceID)
	}
	return placement
}

// refusal gives one reason why no node is allowed, short enough to keep.
func (p Placement) refusal(nodes []Node) string {
	const maxRunes = 300
	if len(p.Allowed) > 0 {
		return ""
	}
	why := cmp.Or(p.Wait, "no node was offered")
	if len(p.Refused) > 0 {
		why = p.Refused[slices.MinFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) }).Name]
	}
	return fmt.Sprintf("%.*s", maxRunes, why)
}

// Assign returns the unit that serves a key.
func (s *Site) Assign(namespace, name, key string) (Assignment, error) {
	s.lookups.Add(1)
	context, basis, err := s.context(rules.Key(namespace, name))
	assignment := Assignment{Rules: basis}
	if err != nil {
		return assignment, err
	}
	table, err := rules.Units(context)
	if err != nil {
		return assignment, err
	}
	if table == nil {
		return assignment, fmt.Errorf("SchedulingContext %q names no UnitMap", rules.Key(namespace, name))
	}
	if unit := table.OfKey(key); unit != units.None {
		assignment.Unit, assignment.Region, assignment.Zone = table.Units[unit].Name, table.Units[unit].Region, table.Units[unit].Zone
	}
	assignment.Fenced = table.Fenced(key)
	return assignment, nil
}
