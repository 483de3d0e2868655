package units

import (
	"maps"
	"slices"
	"strconv"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// move is some users' way from a unit of the table in force to a unit of the wanted one.
type move struct{ from, to int }

// moving returns who changes place between two tables, and which ways they go. Users who had no
// home, or will have none, don't count: no data follows them.
func moving(from, to *Table) (Users, []move) {
	var users Users
	var moves []move
	changes := func(m move) bool {
		if m.from == None || m.to == None || from.location(m.from) == to.location(m.to) {
			return false
		}
		if !slices.Contains(moves, m) {
			moves = append(moves, m)
		}
		return true
	}

	users.Keyless = changes(move{from.Default, to.Default})
	for bucket, owner := range to.Owners {
		if from.Key == nil {
			users.Keyless = changes(move{from.Default, owner}) || users.Keyless
		} else if changes(move{from.Owners[bucket], owner}) {
			users.Buckets = append(users.Buckets, bucket)
		}
	}
	for _, key := range listedInEither(from, to) {
		if !changes(move{from.OfKey(key), to.OfKey(key)}) {
			continue
		}
		if from.Key == nil {
			users.Keyless = true
		} else {
			users.Keys = append(users.Keys, key)
		}
	}
	return users, moves
}

// interim returns a table between two others, in which only some moves are made. It has to's weights,
// drains and shares, which need no fence.
func interim(from, to *Table, made []move) *Table {
	t := &Table{Key: from.Key, Space: from.Space, Owners: slices.Clone(from.Owners), Listed: maps.Clone(from.Listed), Default: from.Default}
	for i, unit := range from.Units {
		if same := to.at(unit.Location); same != None {
			unit = to.Units[same]
		} else if unit.DrainPercent, unit.Share = 100, 0; to.named(unit.Name) != None {
			unit.Name = "former-" + strconv.Itoa(i)
		}
		t.Units = append(t.Units, unit)
	}
	for _, unit := range to.Units {
		if from.at(unit.Location) == None {
			t.Units = append(t.Units, unit)
		}
	}
	if from.Key == nil && to.Key != nil {
		return t
	}

	owner := func(m move) int {
		if slices.Contains(made, m) {
			return t.at(to.location(m.to))
		}
		return m.from
	}
	t.Default = owner(move{from.Default, to.Default})
	for bucket := range t.Owners {
		t.Owners[bucket] = owner(move{from.Owners[bucket], to.Owners[bucket]})
	}
	for _, key := range listedInEither(from, to) {
		if unit := owner(move{from.OfKey(key), to.OfKey(key)}); unit != t.OfKey(key) && unit != None {
			t.Listed[key] = unit
		}
	}
	return t
}

func listedInEither(a, b *Table) []string {
	listed := maps.Clone(a.Listed)
	maps.Copy(listed, b.Listed)
	return slices.Sorted(maps.Keys(listed))
}

// SameHomes reports whether every user who has a unit in one table has the same place in the other.
func SameHomes(from, to *Table) bool {
	if from.Key != nil && (to.Key == nil || to.Space != from.Space) {
		return false
	}
	users, _ := moving(from, to)
	return users.Empty()
}

func (t *Table) at(location v1alpha1.Location) int {
	return slices.IndexFunc(t.Units, func(unit Unit) bool { return unit.Location == location })
}
