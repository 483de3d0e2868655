package numa

import "slices"

// maxTries bounds the search. Without an answer in that many, the pods' zones just stay open.
const maxTries = 4096

// solver finds the ways of several pods that together add up to a report. It settles what bounds
// on one pod at a time can't, such as which of three pods fill one zone and which the other.
type solver struct {
	open []*record
	// left bounds what the report has in use beyond the other pods and the ways chosen so far.
	left grid
	// possible says for each open pod which of its ways are part of some solution.
	possible [][]bool
	tries    int
}

func (n *Node) solve() {
	s := solver{left: n.report.newGrid()}
	for _, pod := range n.records {
		if pod.learnable() && len(pod.usage.ways) > 1 {
			s.open, s.possible = append(s.open, pod), append(s.possible, make([]bool, len(pod.usage.ways)))
		}
	}
	if len(s.open) < 2 {
		return
	}
	s.left.update(func(r, z int, _ span) span {
		return exactly(n.report.resources[r].used(z)).minus(n.shownBesides(s.open, r, z))
	})
	if !s.search(0) || s.tries > maxTries {
		return
	}
	for i, pod := range s.open {
		var ways []usage
		for w, way := range pod.usage.ways {
			if s.possible[i][w] {
				ways = append(ways, way)
			}
		}
		pod.usage.keep(ways)
	}
}

func (s *solver) search(i int) (solved bool) {
	if s.tries++; s.tries > maxTries || s.left.has(func(cell span) bool { return cell.hi < 0 }) {
		return false
	}
	if i == len(s.open) {
		return !s.left.has(func(cell span) bool { return cell.lo > 0 })
	}
	for w, way := range s.open[i].usage.ways {
		s.left.update(func(r, z int, cell span) span { return cell.minus(way.shown[r][z]) })
		if s.search(i + 1) {
			s.possible[i][w], solved = true, true
		}
		s.left.update(func(r, z int, cell span) span { return cell.plus(span{way.shown[r][z].hi, way.shown[r][z].lo}) })
	}
	return solved
}

func (g grid) has(holds func(span) bool) bool {
	return slices.ContainsFunc(g, func(cells []span) bool { return slices.ContainsFunc(cells, holds) })
}
