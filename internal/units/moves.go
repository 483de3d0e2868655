package units

import (
	"maps"
	"slices"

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
	listed := maps.Clone(from.Listed)
	maps.Copy(listed, to.Listed)
	for _, key := range slices.Sorted(maps.Keys(listed)) {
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

// interim returns the table to keep in force until users have moved: from's assignment, with to's
// weights, drains and shares, which need no fence.
func interim(from, to *Table) *Table {
	t := *from
	t.Units = nil
	for _, unit := range from.Units {
		if i := to.at(unit.Location); i != None {
			unit = to.Units[i]
		} else {
			unit.DrainPercent, unit.Share = 100, 0
		}
		t.Units = append(t.Units, unit)
	}
	for _, unit := range to.Units {
		if from.at(unit.Location) == None {
			t.Units = append(t.Units, unit)
		}
	}
	return &t
}

func (t *Table) at(location v1alpha1.Location) int {
	return slices.IndexFunc(t.Units, func(unit Unit) bool { return unit.Location == location })
}
