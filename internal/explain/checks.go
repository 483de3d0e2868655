package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/usc-scheduler/usc/internal/units"
)

// Nodes holds nodes' labels by their name. It is nil if the reader may not see nodes.
type Nodes = map[string]map[string]string

// Check is what one constraint does.
type Check struct {
	Constraint string `json:"constraint"`
	Source     string `json:"source"`
	OnPod      bool   `json:"onPod,omitempty"`
	Preference int32  `json:"preference,omitempty"`
	// Holds is absent where that can't be seen.
	Holds *bool `json:"holds,omitempty"`
	// NodesLeft counts the nodes that meet this requirement and all before it.
	NodesLeft *int   `json:"nodesLeft,omitempty"`
	Result    string `json:"result"`

	stated *Stated
	// commonest is the value that most of the nodes have which this one takes away, and removed their number.
	commonest *string
	removed   int
}

const (
	unseen     = "nodes can't be seen"
	notReached = "no node is left to test"
)

func checkOf(s Stated) Check {
	return Check{Constraint: s.String(), Source: s.Source, OnPod: s.OnPod, Preference: s.Preference, Result: unseen, stated: &s}
}

// Checks goes through a context's constraints in order, and counts the nodes and pods that each turns away.
func (f Facts) Checks(nodes Nodes) []Check {
	checks := f.narrow(nodes)
	for i := range checks {
		check := &checks[i]
		if check.OnPod {
			check.Holds, check.Result = new(true), "no pod fails it"
		}
		if placement := f.Context.Status.Placement; placement != nil {
			for _, failure := range placement.Failures {
				if failure.Source == check.Source && failure.Constraint == check.Constraint {
					check.Holds, check.Result = new(false), "fails for "+Count(failure.Pods, "pod")
				}
			}
		}
	}
	return checks
}

// narrow takes nodes away as the scheduler does, constraint by constraint and then by unit.
func (f Facts) narrow(nodes Nodes) []Check {
	checks, left := []Check{}, slices.Collect(maps.Values(nodes))
	keep := func(check *Check, passes func(labels map[string]string) bool) {
		before := len(left)
		left = slices.DeleteFunc(left, func(labels map[string]string) bool { return !passes(labels) })
		check.NodesLeft, check.Holds, check.removed = new(len(left)), new(len(left) > 0), before-len(left)
	}
	exhausted := func() bool { return len(left) == 0 && slices.ContainsFunc(checks, Check.failed) }
	for _, s := range f.Constraints() {
		check := checkOf(s)
		switch {
		case s.OnPod || nodes == nil:
		case exhausted():
			check.Result = notReached
		case s.Preference > 0:
			meeting := len(slices.DeleteFunc(slices.Clone(left), func(labels map[string]string) bool { return !s.Matches(labels) }))
			check.Holds, check.Result = new(meeting > 0), fmt.Sprintf("met by %d of the nodes left", meeting)
		default:
			check.commonest, check.Result = offendingNodes(s, left)
			keep(&check, s.Matches)
		}
		checks = append(checks, check)
	}
	if table, check := f.unitCheck(); table != nil {
		if exhausted() {
			check.Result = notReached
		} else if nodes != nil {
			keep(&check, table.TakesPods)
			check.Result = "takes away " + Count(check.removed, "node")
		}
		checks = append(checks, check)
	}
	return checks
}

// unitCheck returns no table without a UnitMap in force.
func (f Facts) unitCheck() (*units.Table, Check) {
	if f.UnitMap == nil {
		return nil, Check{}
	}
	table, err := units.InForce(f.UnitMap)
	if err != nil {
		return nil, Check{}
	}
	return table, Check{Constraint: "in a unit that isn't fully drained", Source: "UnitMap/" + f.UnitMap.Name, Result: unseen}
}

// offendingNodes sums up the values of the nodes that fail a constraint, the commonest first.
func offendingNodes(s Stated, nodes []map[string]string) (commonest *string, summary string) {
	type label struct {
		value   string
		present bool
	}
	counts := map[label]int{}
	for _, labels := range nodes {
		if value, present := s.Value(labels); !s.MatchesValue(value, present) {
			counts[label{value, present}]++
		}
	}
	if len(counts) == 0 {
		return nil, "takes none away"
	}
	// A missing label comes last, as no change of the values admits it.
	rank := func(l label) int {
		if !l.present {
			return 0
		}
		return counts[l]
	}
	sorted := slices.SortedFunc(maps.Keys(counts), func(a, b label) int { return cmp.Or(rank(b)-rank(a), strings.Compare(a.value, b.value)) })
	var parts []string
	for _, l := range sorted[:min(len(sorted), 3)] {
		text := "without the label"
		if l.present {
			text = "with " + strconv.Quote(l.value)
		}
		parts = append(parts, fmt.Sprintf("%d %s", counts[l], text))
	}
	if len(sorted) > len(parts) {
		parts = append(parts, "and more")
	}
	if sorted[0].present {
		commonest = &sorted[0].value
	}
	return commonest, "takes away " + strings.Join(parts, ", ")
}
