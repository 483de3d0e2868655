package plan

import (
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/keyspace"
	"github.com/usc-scheduler/usc/internal/units"
)

// audience is the users that one group of routes is for: some single keys, some buckets, or
// everyone who is left.
type audience struct {
	name    string
	keys    []string
	buckets []int
	// unit is where they belong, and fenced is true if they are about to leave it.
	unit   int
	fenced bool
	// table is nil for those who are left.
	table *units.Table
}

// keyedAudiences lists the users that have a unit by their key. Single keys come first, as they outrank their bucket.
func keyedAudiences(table *units.Table) []audience {
	if table == nil || table.Key == nil {
		return nil
	}
	var single, bucketed []audience
	for unit := range table.Units {
		for _, fenced := range []bool{true, false} {
			a := audience{name: table.Units[unit].Name, unit: unit, fenced: fenced, table: table}
			if fenced {
				a.name += "/moving"
			}
			if keys := table.SingleKeys(unit, fenced); len(keys) > 0 {
				listed := a
				listed.name, listed.keys = a.name+"/keys", keys
				single = append(single, listed)
			}
			if a.buckets = table.Buckets(unit, fenced); len(a.buckets) > 0 {
				bucketed = append(bucketed, a)
			}
		}
	}
	return append(single, bucketed...)
}

func (a audience) keyedBy(source v1alpha1.Source) bool {
	return a.table != nil && a.table.Key.Source == source
}

// matches returns the matches for the whole audience.
func (a audience) matches() []Match {
	switch {
	case a.table == nil:
		return []Match{{}}
	case a.buckets != nil:
		return matchAny(a.table.Key.Source, a.table.Space.Pattern(a.buckets))
	default:
		return matchAny(a.table.Key.Source, a.table.Space.Literals(a.keys)...)
	}
}

// allowed returns the matches for the part of the audience that is on an allow list.
func (a audience) allowed(allow v1alpha1.Allow) []Match {
	source, values := keyspace.CanonicalSource(allow.Source), v1alpha1.Strings(allow.Values)
	if !a.keyedBy(source) {
		return both(a.matches(), matchAny(source, keyspace.Decimal.Literals(values)...))
	}
	// A match has one pattern for each header, so the two are joined here.
	values = slices.DeleteFunc(values, func(value string) bool {
		bucket, ok := a.table.Space.Bucket(value)
		return !slices.Contains(a.keys, a.table.Space.Fold(value)) && !(ok && slices.Contains(a.buckets, bucket))
	})
	return matchAny(source, a.table.Space.Literals(values)...)
}

// within returns the matches for the part of the audience that is in a release's window.
func (a audience) within(source v1alpha1.Source, window keyspace.Window) []Match {
	switch {
	case !a.keyedBy(source):
		return both(a.matches(), matchAny(source, window.Pattern(nil)))
	case a.buckets != nil:
		return matchAny(source, window.Pattern(a.buckets))
	default:
		return matchAny(source, a.table.Space.Literals(slices.DeleteFunc(slices.Clone(a.keys), func(key string) bool { return !window.Contains(key) }))...)
	}
}

func matchAny(source v1alpha1.Source, patterns ...string) []Match {
	var matches []Match
	for _, pattern := range patterns {
		matches = append(matches, Match{Conditions: []Condition{{source, pattern}}})
	}
	return matches
}

// both returns matches for the requests that meet one of first and one of second.
func both(first, second []Match) []Match {
	var matches []Match
	for _, a := range first {
		for _, b := range second {
			matches = append(matches, Match{Conditions: slices.Concat(a.Conditions, b.Conditions), Reads: a.Reads || b.Reads})
		}
	}
	return matches
}
