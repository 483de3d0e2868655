// Package units decides which multi-active unit serves which user.
package units

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/keyspace"
	"github.com/usc-scheduler/usc/internal/tracing"
)

// None is the index of no unit.
const None = -1

// Table assigns users to units. It is immutable and safe for concurrent use.
type Table struct {
	Revision int64
	Trace    tracing.Parent
	// Key is canonical, or nil if the map has none.
	Key   *v1alpha1.Key
	Space keyspace.Space
	Units []Unit

	// Owners holds the index of each bucket's unit, Listed that of each listed key's, and Default that
	// of the unit for requests without a key, or None.
	Owners  []int
	Listed  map[string]int
	Default int

	// Moving is the users whose writes are refused.
	Moving Users
}

// Unit is a region or zone that serves users.
type Unit struct {
	Name string
	v1alpha1.Location
	Weight       *int32
	DrainPercent int32
	// Share is the part of all traffic, in millionths, that placement provides for. It is 0 only for
	// a unit that must get no new pods.
	Share int32
}

// Users is a set of users: ascending buckets, sorted single keys, and perhaps those without a key.
type Users struct {
	Buckets []int
	Keys    []string
	Keyless bool
}

// Empty reports whether the set has nobody.
func (u Users) Empty() bool { return len(u.Buckets) == 0 && len(u.Keys) == 0 && !u.Keyless }

// Equal reports whether two sets have the same users.
func (u Users) Equal(other Users) bool {
	return slices.Equal(u.Buckets, other.Buckets) && slices.Equal(u.Keys, other.Keys) && u.Keyless == other.Keyless
}

// Locate returns where a node is. Units use the labels that the mesh itself gives to endpoints.
func Locate(nodeLabels map[string]string) v1alpha1.Location {
	return v1alpha1.Location{Region: nodeLabels[corev1.LabelTopologyRegion], Zone: nodeLabels[corev1.LabelTopologyZone]}
}

// Covers reports whether place lies within area. The empty area covers everything.
func Covers(area, place v1alpha1.Location) bool {
	return (area.Region == "" || area.Region == place.Region) && (area.Zone == "" || area.Zone == place.Zone)
}

// OfNode returns the index of the unit that a node is in, or None.
func (t *Table) OfNode(nodeLabels map[string]string) int {
	place := Locate(nodeLabels)
	return slices.IndexFunc(t.Units, func(unit Unit) bool { return Covers(unit.Location, place) })
}

// OfKey returns the index of the unit that serves a key, or None if such requests are spread.
func (t *Table) OfKey(key string) int {
	if t.Key == nil {
		return t.Default
	}
	if unit, ok := t.Listed[t.Space.Fold(key)]; ok {
		return unit
	}
	if bucket, ok := t.Space.Bucket(key); ok {
		return t.Owners[bucket]
	}
	return t.Default
}

// Serves reports whether any user belongs to a unit.
func (t *Table) Serves(unit int) bool {
	for _, owner := range t.Listed {
		if owner == unit {
			return true
		}
	}
	return t.Default == unit || slices.Contains(t.Owners, unit)
}

func (t *Table) named(name string) int {
	return slices.IndexFunc(t.Units, func(unit Unit) bool { return unit.Name == name })
}

func (t *Table) location(unit int) v1alpha1.Location {
	if unit == None {
		return v1alpha1.Location{}
	}
	return t.Units[unit].Location
}

func newTable(key *v1alpha1.Key) *Table {
	t := &Table{Key: keyspace.Canonical(key), Space: keyspace.Decimal, Listed: map[string]int{}, Default: None}
	if key != nil {
		t.Space = keyspace.Of(key.Format)
		t.Owners = slices.Repeat([]int{None}, t.Space.Buckets())
	}
	return t
}

// Buckets returns a unit's buckets that are moving, or those that aren't.
func (t *Table) Buckets(unit int, moving bool) []int {
	return slices.DeleteFunc(t.bucketsOf(unit), func(bucket int) bool { return slices.Contains(t.Moving.Buckets, bucket) != moving })
}

// SingleKeys returns the sorted keys of a unit that don't go with their bucket: those that are moving
// on their own, or the listed ones that aren't moving.
func (t *Table) SingleKeys(unit int, moving bool) []string {
	keys := slices.Clone(t.Moving.Keys)
	if !moving {
		keys = slices.DeleteFunc(slices.Sorted(maps.Keys(t.Listed)), func(key string) bool {
			_, found := slices.BinarySearch(t.Moving.Keys, key)
			return found
		})
	}
	return slices.DeleteFunc(keys, func(key string) bool { return t.OfKey(key) != unit })
}

// Fenced reports whether a key's writes are refused.
func (t *Table) Fenced(key string) bool {
	if t.Key == nil {
		return t.Moving.Keyless
	}
	folded := t.Space.Fold(key)
	if _, listed := t.Listed[folded]; listed || slices.Contains(t.Moving.Keys, folded) {
		return slices.Contains(t.Moving.Keys, folded)
	}
	if bucket, ok := t.Space.Bucket(key); ok {
		return slices.Contains(t.Moving.Buckets, bucket)
	}
	return t.Moving.Keyless
}
