package numa

import "slices"

// maxBranches bounds the work for a pod of many containers on a node that is much in doubt.
const maxBranches = 256

// certainty says whether the kubelet will align a pod.
type certainty int

const (
	never certainty = iota
	perhaps
	surely
)

// predict follows the topology manager for every state within free. The usage is set only with surely.
func (r *Report) predict(free grid, n needs) (usage, certainty) {
	p := prediction{needs: n, budget: maxBranches}
	if verdict := p.follow(r.newBranch(free), n.steps); verdict != surely {
		return usage{}, verdict
	}
	return either(p.ways), surely
}

type prediction struct {
	needs
	ways   []usage
	budget int
}

// next returns what the kubelet aligns next: all containers at once in pod scope, else one.
func (p *prediction) next(r *Report, steps []step) (amounts []int64, together int) {
	if r.podScope {
		return p.peak, len(steps)
	}
	return steps[0].amounts, 1
}

// follow admits the remaining containers.
func (p *prediction) follow(b branch, steps []step) certainty {
	if len(steps) == 0 {
		p.ways = append(p.ways, b.usage())
		return surely
	}
	amounts, together := p.next(b.report, steps)
	choices, verdict := b.choices(amounts)
	if verdict != surely {
		return verdict
	}
	for _, zones := range choices {
		if p.budget--; p.budget < 0 {
			return perhaps
		}
		next := b
		if len(choices) > 1 {
			next = b.clone()
		}
		for _, s := range steps[:together] {
			next.give(s, zones)
		}
		if rest := p.follow(next, steps[together:]); rest != surely && len(choices) > 1 {
			return perhaps
		} else if rest != surely {
			return rest
		}
	}
	return surely
}

// choices returns the sets of zones that the kubelet may choose, and whether it will find one.
func (b *branch) choices(amounts []int64) (choices []zoneSet, verdict certainty) {
	width := b.report.width(amounts)
	if width == 0 {
		return nil, never
	}
	for zones := range b.report.allZones().subsets(width) {
		may, sure := b.fits(amounts, zones)
		if may {
			choices, verdict = append(choices, zones), max(verdict, perhaps)
		}
		if sure {
			verdict = surely
		}
		// Among wider sets a kubelet option may prefer the closest, and no report says so.
		if sure && width == 1 {
			break
		}
	}
	return choices, verdict
}

// enumerate finds every way in which an admitted pod may lie within places. It returns false if there are too many.
func (p *prediction) enumerate(b branch, steps []step, places []zoneSet) bool {
	if len(steps) == 0 {
		p.ways = append(p.ways, b.usage())
		return true
	}
	amounts, together := p.next(b.report, steps)
	choices, _ := b.choices(amounts)
	for _, choice := range choices {
		if !places[0].covers(choice) {
			continue
		}
		next := b.clone()
		for _, s := range steps[:together] {
			next.give(s, choice)
		}
		if p.budget--; p.budget < 0 || !p.enumerate(next, steps[together:], places[together:]) {
			return false
		}
	}
	return true
}

// alignsAll reports whether the kubelet can't have admitted a pod without aligning it. Where a pod's
// memory fits no zone, the memory manager gives no hint, and so alone binds no containers together.
func (r *Report) alignsAll(n needs) bool {
	bound := !r.podScope || len(n.steps) == 1
	for i, amount := range n.peak {
		bound = bound || amount > 0 && !r.resources[i].isMemory()
	}
	return r.strict() && bound
}

// anywhere bounds the usage of a pod whose zones aren't known.
func (r *Report) anywhere(n needs) usage {
	return r.somewhere(n, slices.Repeat([]zoneSet{r.allZones()}, len(n.steps)))
}

// somewhere bounds the usage of a pod of which only each container's possible zones are known.
func (r *Report) somewhere(n needs, places []zoneSet) usage {
	unknown := r.newGrid()
	unknown.update(func(i, z int, _ span) span { return span{0, r.resources[i].capacity[z]} })
	b := r.newBranch(unknown)
	if !slices.ContainsFunc(places, func(zones zoneSet) bool { return zones.size() > 1 }) {
		for i, s := range n.steps {
			b.give(s, places[i])
		}
		return b.usage()
	}
	if p := (prediction{needs: n, budget: maxBranches}); r.alignsAll(n) && p.enumerate(b, n.steps, places) && len(p.ways) > 0 {
		return either(p.ways)
	}

	u := usage{shown: r.newGrid(), hidden: r.newGrid()}
	zones := union(places)
	for _, s := range n.steps {
		part := u.shown
		if s.transient {
			part = u.hidden
		}
		for i, amount := range s.amounts {
			for z := range zones.each() {
				part[i][z].hi += amount
			}
		}
	}
	if r.policy == policyRestricted && r.spansMemory(n) {
		r.closeMemory(u, zones)
	}
	return u
}

func (r *Report) spansMemory(n needs) bool {
	memory := r.index("memory")
	spans := func(s step) bool { return s.amounts[memory] > 0 && r.fewestZones(memory, s.amounts) > 1 }
	return memory >= 0 && (slices.ContainsFunc(n.steps, spans) || r.podScope && spans(step{amounts: n.peak}))
}

// busZones returns the zones whose PCIe links a pod may use: those of its devices, else those of
// whatever it has pinned, else all.
func (r *Report) busZones(u usage) zoneSet {
	var devices zoneSet
	for i := range r.resources {
		for z := range r.zones {
			if !r.resources[i].isCPU() && !r.resources[i].isMemory() && u.held(i, z).hi > 0 {
				devices |= only(z)
			}
		}
	}
	if devices != 0 {
		return devices
	}
	if pinned := u.zones(); pinned != 0 {
		return pinned
	}
	return r.allZones()
}
