package numa

import "slices"

// branch is one way in which the kubelet may have admitted a pod's containers so far.
type branch struct {
	report *Report
	// free is what the node had before the pod.
	free  grid
	shown grid
	pools []pool
	// places holds the zones of each container.
	places []zoneSet
	// narrow and wide are the zones where the pod has memory from one zone, and from several.
	narrow, wide zoneSet
}

// pool is what init containers left in some zones for later containers.
type pool struct {
	resource int
	zones    zoneSet
	amount   int64
	// The CPU manager isn't bound to reuse. It takes whole cores in a fixed order, so later containers
	// do get the same ones, but each odd container's last thread may be another.
	reused, odd int64
}

// strays returns how many CPUs the pod may hold beyond the count.
func (p pool) strays() int64 {
	if p.zones.size() > 1 {
		return p.reused
	}
	return min(p.reused, p.odd)
}

func (r *Report) newBranch(free grid) branch {
	return branch{report: r, free: free, shown: r.newGrid()}
}

func (b branch) clone() branch {
	b.shown, b.pools, b.places = b.shown.clone(), slices.Clone(b.pools), slices.Clone(b.places)
	return b
}

// fits says whether the kubelet may find amounts in zones, and whether it surely does.
func (b *branch) fits(amounts []int64, zones zoneSet) (may, sure bool) {
	sure = true
	for r, amount := range amounts {
		if amount == 0 {
			continue
		}
		var room span
		for z := range zones.each() {
			room = room.plus(b.free[r][z].minus(b.shown[r][z]))
		}
		allowed, surelyAllowed := b.allows(r, zones)
		if room.hi < amount || !allowed {
			return false, false
		}
		sure = sure && surelyAllowed && room.lo >= amount
	}
	return true, sure
}

// allows applies the managers' rules other than room.
func (b *branch) allows(r int, zones zoneSet) (may, sure bool) {
	if !b.report.resources[r].isMemory() {
		// A container must go where the CPUs and devices of init containers lie unused.
		may, sure = true, true
		for _, p := range b.pools {
			if p.resource == r && !zones.covers(p.zones) {
				may = may && (p.amount == 0 || p.zones.size() > 1)
				sure = sure && p.amount+p.strays() == 0
			}
		}
		return may, sure
	}
	// A zone's memory is given out either alone or in one group, never both.
	if zones.size() == 1 {
		return zones&b.wide == 0, true
	}
	sure = b.wide&zones == 0 || b.wide == zones
	for i := range b.report.resources {
		for z := range zones.each() {
			sure = sure && (!b.report.resources[i].isMemory() || b.free[i][z].lo >= b.report.resources[i].allocatable[z])
		}
	}
	return zones&b.narrow == 0, sure
}

// give allocates a container in zones.
func (b *branch) give(s step, zones zoneSet) {
	b.places = append(b.places, zones)
	for r, amount := range s.amounts {
		if amount == 0 {
			continue
		}
		if b.report.resources[r].isMemory() {
			if zones.size() == 1 {
				b.narrow |= zones
			} else {
				b.wide |= zones
			}
		}
		b.reuse(r, amount, zones, s.transient)
		if !s.transient {
			b.spread(r, amount, zones)
		}
	}
}

func (b *branch) reuse(r int, amount int64, zones zoneSet, transient bool) {
	resource := &b.report.resources[r]
	i := slices.IndexFunc(b.pools, func(p pool) bool {
		return p.resource == r && (p.zones == zones || !resource.isMemory() && zones.covers(p.zones))
	})
	if i < 0 && !transient {
		return
	} else if i < 0 {
		i, b.pools = len(b.pools), append(b.pools, pool{resource: r})
	}
	p := &b.pools[i]
	p.zones = zones
	if resource.isCPU() {
		p.reused, p.odd = p.reused+min(p.amount, amount), p.odd+amount%2
	}
	if transient {
		p.amount = max(p.amount, amount)
	} else {
		p.amount = max(p.amount-amount, 0)
	}
}

// spread bounds each zone's part of an amount by the room there, and by the room in the others.
func (b *branch) spread(r int, amount int64, zones zoneSet) {
	if zones.size() == 1 {
		for z := range zones.each() {
			b.shown[r][z] = b.shown[r][z].plus(exactly(amount))
		}
		return
	}
	room := func(z int) int64 { return max(b.free[r][z].hi-b.shown[r][z].lo, 0) }
	var total int64
	for z := range zones.each() {
		total += room(z)
	}
	for z := range zones.each() {
		most := min(amount, room(z))
		b.shown[r][z] = b.shown[r][z].plus(span{min(max(amount-total+room(z), 0), most), most})
	}
}

func (b *branch) usage() usage {
	u := usage{shown: b.shown, hidden: b.report.newGrid(), places: b.places}
	for _, p := range b.pools {
		left := span{p.amount, p.amount + p.strays()}
		if p.zones.size() > 1 {
			left = left.orNothing()
		}
		for z := range p.zones.each() {
			u.hidden[p.resource][z] = u.hidden[p.resource][z].plus(left)
		}
	}
	b.report.closeMemory(u, b.wide)
	return u
}

// closeMemory keeps other pods' memory out of zones that are in a group.
func (r *Report) closeMemory(u usage, zones zoneSet) {
	for i := range r.resources {
		for z := range zones.each() {
			if r.resources[i].isMemory() {
				u.hidden[i][z].hi = r.resources[i].allocatable[z]
			}
		}
	}
}
