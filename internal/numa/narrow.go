package numa

import "slices"

// narrow learns the pods' zones from an explained report: a pod has no more in a zone than the others
// leave unaccounted for there, and no less than they can't account for.
func (n *Node) narrow() {
	// Each round that changes anything tightens a bound. Real nodes settle in two or three.
	const maxRounds = 8
	for round, changed := 0, true; changed && round < maxRounds; round++ {
		changed = false
		for _, pod := range n.records {
			if pod.learnable() {
				changed = n.narrowPod(pod) || changed
			}
		}
	}
	n.solve()
}

// learnable reports whether the report tells of a pod. One that the kubelet may not have seen yet is
// still being predicted.
func (r *record) learnable() bool {
	return len(r.steps) > 0 && r.listed[0] == surely && r.found == nil
}

func (n *Node) narrowPod(pod *record) (changed bool) {
	shown := pod.usage.shown
	shown.update(func(r, z int, before span) span {
		if before.lo == before.hi {
			return before
		}
		byReport := exactly(n.report.resources[r].used(z)).minus(n.shownBesides([]*record{pod}, r, z))
		byTotal := exactly(pod.running[r])
		for other, cell := range shown[r] {
			if other != z {
				byTotal = byTotal.minus(cell)
			}
		}
		after := before.within(byReport).within(byTotal)
		if after.empty() {
			return before
		}
		changed = changed || after != before
		return after
	})
	if changed {
		pod.usage.dropWays()
	}
	return changed
}

// shownBesides bounds what the report counts in a zone apart from some pods.
func (n *Node) shownBesides(pods []*record, r, z int) span {
	total := n.foreign[r].orNothing()
	for _, other := range n.records {
		switch {
		case slices.Contains(pods, other):
		case other.listed[r] == surely:
			total = total.plus(other.usage.shown[r][z])
		case other.listed[r] == perhaps:
			total = total.plus(other.usage.shown[r][z].orNothing())
		}
	}
	return total
}

// dropWays tightens the bounds to the outcomes that agree with what is shown.
func (u *usage) dropWays() {
	u.keep(slices.DeleteFunc(slices.Clone(u.ways), func(way usage) bool {
		for r, cells := range way.shown {
			for z, cell := range cells {
				if cell.within(u.shown[r][z]).empty() {
					return true
				}
			}
		}
		return false
	}))
}

func (u *usage) keep(ways []usage) {
	if len(ways) > 0 && len(ways) < len(u.ways) {
		left := either(ways)
		u.shown.update(func(r, z int, cell span) span {
			if both := cell.within(left.shown[r][z]); !both.empty() {
				return both
			}
			return left.shown[r][z]
		})
		u.hidden, u.places, u.ways = left.hidden, left.places, left.ways
	}
}
