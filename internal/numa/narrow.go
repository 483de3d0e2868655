package numa

// narrow learns the pods' zones from an explained report: a pod has no more in a zone than the others
// leave unaccounted for there, and no less than they can't account for.
func (n *Node) narrow() {
	// Each round that changes anything tightens a bound. Real nodes settle in two or three.
	const maxRounds = 8
	for round, changed := 0, true; changed && round < maxRounds; round++ {
		changed = false
		for _, pod := range n.records {
			// A pod that the kubelet may not have seen yet is still being predicted.
			if len(pod.steps) > 0 && pod.listed[0] == surely && pod.found == nil {
				changed = n.narrowPod(pod) || changed
			}
		}
	}
}

func (n *Node) narrowPod(pod *record) (changed bool) {
	shown := pod.usage.shown
	shown.update(func(r, z int, before span) span {
		if before.lo == before.hi {
			return before
		}
		byReport := exactly(n.report.resources[r].used(z)).minus(n.shownBesides(pod, r, z))
		byTotal := exactly(pod.running[r])
		for other, cell := range shown[r] {
			if other != z {
				byTotal = byTotal.minus(cell)
			}
		}
		after := span{max(before.lo, byReport.lo, byTotal.lo), min(before.hi, byReport.hi, byTotal.hi)}
		if after.lo > after.hi {
			return before
		}
		changed = changed || after != before
		return after
	})
	if before := pod.usage.zones(); changed && n.report.inOneZone(pod.needs) {
		zones := wholeIn(pod, before)
		if zones == 0 {
			zones = before
		}
		pod.usage, changed = n.report.somewhere(pod.needs, zones), zones != before
	}
	return changed
}

// shownBesides bounds what the report counts in a zone apart from one pod.
func (n *Node) shownBesides(pod *record, r, z int) span {
	total := n.foreign[r].orNothing()
	for _, other := range n.records {
		switch {
		case other == pod:
		case other.listed[r] == surely:
			total = total.plus(other.usage.shown[r][z])
		case other.listed[r] == perhaps:
			total = total.plus(other.usage.shown[r][z].orNothing())
		}
	}
	return total
}

// wholeIn returns those of zones that could hold all of a pod.
func wholeIn(pod *record, zones zoneSet) zoneSet {
	for r, cells := range pod.usage.shown {
		for z, cell := range cells {
			if cell.hi < pod.running[r] {
				zones &^= only(z)
			}
			if cell.lo > 0 {
				zones &= only(z)
			}
		}
	}
	return zones
}
