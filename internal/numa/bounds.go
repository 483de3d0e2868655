package numa

import (
	"iter"
	"math/bits"
	"slices"
)

// zoneSet is a set of zone indexes. The kubelet prefers the lower of two of one size.
type zoneSet uint32

func only(zone int) zoneSet { return 1 << zone }

func (s zoneSet) size() int                 { return bits.OnesCount32(uint32(s)) }
func (s zoneSet) covers(other zoneSet) bool { return s&other == other }

func union(sets []zoneSet) (all zoneSet) {
	for _, set := range sets {
		all |= set
	}
	return all
}

func (s zoneSet) each() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint32(s); rest != 0 && yield(bits.TrailingZeros32(rest)); rest &= rest - 1 {
		}
	}
}

// subsets yields the subsets of one size in ascending order. s must hold the first zones.
func (s zoneSet) subsets(size int) iter.Seq[zoneSet] {
	return func(yield func(zoneSet) bool) {
		for set := only(size) - 1; set <= s && yield(set); {
			// The next number with as many bits set.
			lowest := set & -set
			carried := set + lowest
			set = carried | (set^carried)/lowest>>2
		}
	}
}

func (s zoneSet) sum(byZone []int64) (total int64) {
	for z := range s.each() {
		total += byZone[z]
	}
	return total
}

// span bounds an amount.
type span struct{ lo, hi int64 }

func exactly(amount int64) span { return span{amount, amount} }

func (s span) plus(other span) span  { return span{s.lo + other.lo, s.hi + other.hi} }
func (s span) minus(other span) span { return span{s.lo - other.hi, s.hi - other.lo} }

// within returns what both spans allow, which is empty if lo is above hi.
func (s span) within(other span) span { return span{max(s.lo, other.lo), min(s.hi, other.hi)} }

func (s span) empty() bool { return s.lo > s.hi }

// orNothing bounds an amount that may not be there at all.
func (s span) orNothing() span { return span{0, s.hi} }

// grid holds a span for each resource of a report, and each zone.
type grid [][]span

func (r *Report) newGrid() grid {
	zones := len(r.zones)
	cells, g := make([]span, len(r.resources)*zones), make(grid, len(r.resources))
	for i := range g {
		g[i] = cells[i*zones : (i+1)*zones]
	}
	return g
}

func (g grid) clone() grid {
	clone := make(grid, len(g))
	for r := range g {
		clone[r] = slices.Clone(g[r])
	}
	return clone
}

// update replaces every cell.
func (g grid) update(next func(r, z int, cell span) span) {
	for r := range g {
		for z, cell := range g[r] {
			g[r][z] = next(r, z, cell)
		}
	}
}

// usage bounds what a pod holds. Exporters list only the containers that keep running, so a report
// shows their part. The rest is hidden: what init containers took and nobody reused, and the zones
// that memory spanning them closes to other pods.
type usage struct {
	shown, hidden grid
	// places holds the zones that each container may have been aligned on, if that was predicted.
	places []zoneSet
	// ways holds the outcomes that these bounds cover, if there are several, for a report to choose among.
	ways []usage
	// strayed is true if the pod may be in other zones than were predicted at its binding.
	strayed bool
}

func (u usage) held(r, z int) span { return u.shown[r][z].plus(u.hidden[r][z]) }

// either returns the bounds that cover one or more outcomes.
func either(ways []usage) usage {
	if len(ways) == 1 {
		return ways[0]
	}
	cover := func(by grid) func(r, z int, cell span) span {
		return func(r, z int, cell span) span { return span{min(cell.lo, by[r][z].lo), max(cell.hi, by[r][z].hi)} }
	}
	u := usage{shown: ways[0].shown.clone(), hidden: ways[0].hidden.clone(), places: slices.Clone(ways[0].places), ways: ways}
	for _, way := range ways[1:] {
		u.shown.update(cover(way.shown))
		u.hidden.update(cover(way.hidden))
		for i, zones := range way.places {
			u.places[i] |= zones
		}
	}
	return u
}

// zones returns where the pod may hold anything.
func (u usage) zones() (zones zoneSet) {
	for r := range u.shown {
		for z := range u.shown[r] {
			if u.held(r, z).hi > 0 {
				zones |= only(z)
			}
		}
	}
	return zones
}
