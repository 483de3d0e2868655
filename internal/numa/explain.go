package numa

import (
	"slices"
	"time"
)

const (
	// lag is how far apart the exporter's reading of a change and the scheduler's sight of it may be.
	lag = 5 * time.Second
	// history is how long a pod that is gone may still turn up in a report.
	history = 3 * time.Minute
	// The most moments that are tried, for arrivals and departures together, and for each apart.
	maxMoments, maxMomentsApart = 128, 12
)

// cut is a guess at the pods that a report counts: those that came by one moment and hadn't gone by another.
type cut struct {
	came, went time.Time
	// freed are terminating pods that the kubelet had already let go of.
	freed []*record
	// steady is true if the report also counts as much of no known pod as the one before it did.
	steady bool
}

func (n *Node) inCut(r *record, c cut) bool {
	return r.after != n.report.version && !r.from.After(c.came) && (!r.gone() || r.until.After(c.went)) && !slices.Contains(c.freed, r)
}

// explain works out which pods the report counts. A report doesn't say, but what it has in use must
// be the sum of their needs.
func (n *Node) explain(now time.Time) {
	n.cached, n.foreign = nil, make([]span, len(n.report.resources))
	all := make([]int, len(n.report.resources))
	for r := range all {
		all[r] = r
	}
	for _, r := range n.records {
		r.listed, r.usage = make([]certainty, len(all)), r.prior
		r.usage.shown = r.prior.shown.clone()
	}

	// An exporter may not count some resource at all, which needn't spoil the others.
	counted := slices.DeleteFunc(slices.Clone(all), func(r int) bool { return n.totalUsed(r) == 0 })
	if !n.listBySums(all, counted) {
		for _, r := range counted {
			n.listByTime(r)
		}
	}
	n.records = slices.DeleteFunc(n.records, func(r *record) bool {
		return r.gone() && now.Sub(r.until) > history && !slices.ContainsFunc(r.listed, func(c certainty) bool { return c != never })
	})
}

// listBySums returns false if no cut explains the report, or too many would have to be tried.
func (n *Node) listBySums(all, counted []int) bool {
	ranks := n.guesses()
	near := ranks[0]
	var complete bool
	if ranks[0], complete = n.withFreed(near, all); !complete {
		return false
	}
	cuts := n.matching(ranks, all)
	if len(cuts) == 0 {
		cuts = n.forgetWrongZones(all)
	}
	if len(cuts) > 0 {
		n.listByCuts(cuts, all)
		n.narrow()
		return true
	}
	if near, complete = n.withFreed(near, counted); complete && !n.blind {
		cuts = n.matching([][]cut{near}, counted)
	}
	if len(cuts) > 0 {
		n.listByCuts(cuts, counted)
	}
	return len(cuts) > 0
}

// guesses returns cuts in three ranks: moments near the report's writing, older ones, and those where
// the kubelet saw arrivals and departures in another order, or its exporter still lists finished pods.
func (n *Node) guesses() [][]cut {
	opens, closes := n.report.at.Add(-lag), n.report.at.Add(lag)
	var came, went []time.Time
	for _, r := range n.records {
		came, went = append(came, r.from), append(went, r.until)
	}
	latest := func(moments []time.Time, count int) []time.Time {
		moments = slices.DeleteFunc(slices.Clone(moments), func(t time.Time) bool { return t.IsZero() || t.After(closes) })
		slices.SortFunc(moments, time.Time.Compare)
		return append(slices.CompactFunc(moments[max(len(moments)-count, 0):], time.Time.Equal), time.Time{})
	}
	near, older, apart := []cut{{came: opens, went: opens}}, []cut{}, []cut{}
	for _, moment := range latest(slices.Concat(came, went), maxMoments) {
		if moment.After(opens) {
			near = append(near, cut{came: moment, went: moment})
		} else {
			older = append(older, cut{came: moment, went: moment})
		}
	}
	for _, r := range n.records {
		for _, departure := range r.overtaken {
			if departure.After(opens) && !departure.After(closes) {
				near = append(near, cut{came: r.from.Add(-time.Nanosecond), went: departure})
			}
		}
	}
	departures := latest(went, maxMomentsApart)
	for _, arrival := range latest(came, maxMomentsApart) {
		for _, departure := range departures {
			apart = append(apart, cut{came: arrival, went: departure})
		}
	}
	return [][]cut{near, older, apart}
}

// matching returns the cuts of the first rank that has any to explain the report for some resources.
func (n *Node) matching(ranks [][]cut, resources []int) (cuts []cut) {
	for _, rank := range ranks {
		for _, c := range rank {
			for _, c.steady = range n.steadyChoices(resources) {
				if n.sumsUp(c, resources) && n.fitsZones(c, resources) {
					cuts = append(cuts, c)
				}
			}
		}
		if len(cuts) > 0 {
			break
		}
	}
	if !slices.ContainsFunc(cuts, func(c cut) bool { return !n.mayBeChance(c, n.report.at) }) {
		return nil
	}
	return cuts
}

// mayBeChance reports whether a cut counts a pod that was terminating or came after a moment. In its
// place the report may hold some that left unseen.
func (n *Node) mayBeChance(c cut, moment time.Time) bool {
	return n.blind && slices.ContainsFunc(n.records, func(r *record) bool {
		return len(r.steps) > 0 && n.inCut(r, c) && (n.mayBeFreed(r) || r.from.After(moment))
	})
}

func (n *Node) steadyChoices(resources []int) []bool {
	if slices.ContainsFunc(resources, func(r int) bool { return n.steady[r] > 0 }) {
		return []bool{false, true}
	}
	return []bool{false}
}

func (n *Node) foreignIn(c cut, r int) int64 {
	if c.steady {
		return n.steady[r]
	}
	return 0
}

func (n *Node) totalUsed(r int) int64 {
	resource, zones := &n.report.resources[r], n.report.allZones()
	return zones.sum(resource.allocatable) - zones.sum(resource.available)
}

// excess returns how much more of a resource a cut holds than the report has in use.
func (n *Node) excess(c cut, r int) int64 {
	total := n.foreignIn(c, r)
	for _, pod := range n.records {
		if pod.running[r] > 0 && n.inCut(pod, c) {
			total += pod.running[r]
		}
	}
	return total - n.totalUsed(r)
}

func (n *Node) sumsUp(c cut, resources []int) bool {
	return !slices.ContainsFunc(resources, func(r int) bool { return n.excess(c, r) != 0 })
}

func (n *Node) fitsZones(c cut, resources []int) bool {
	for _, r := range resources {
		for z := range n.report.zones {
			total := span{0, n.foreignIn(c, r)}
			for _, pod := range n.records {
				if n.inCut(pod, c) {
					total = total.plus(pod.usage.shown[r][z])
				}
			}
			if used := n.report.resources[r].used(z); used < total.lo || used > total.hi {
				return false
			}
		}
	}
	return true
}

// forgetWrongZones believes a report that counts just the pods of its time, but in other zones than predicted.
func (n *Node) forgetWrongZones(resources []int) []cut {
	current := cut{came: n.report.at, went: n.report.at}
	if !n.sumsUp(current, resources) || n.mayBeChance(current, n.report.at.Add(-lag)) {
		return nil
	}
	for _, pod := range n.records {
		if n.inCut(pod, current) {
			pod.usage = n.report.anywhere(pod.needs)
			pod.usage.strayed = true
		}
	}
	return n.matching([][]cut{{current}}, resources)
}

func (n *Node) listByCuts(cuts []cut, resources []int) {
	for _, pod := range n.records {
		listed := perhaps
		if !slices.ContainsFunc(cuts, func(c cut) bool { return n.inCut(pod, c) }) {
			listed = never
		} else if !slices.ContainsFunc(cuts, func(c cut) bool { return !n.inCut(pod, c) }) {
			listed = surely
		}
		for _, r := range resources {
			pod.listed[r] = listed
		}
	}
	for _, r := range resources {
		n.foreign[r] = exactly(n.foreignIn(cuts[0], r))
		for _, c := range cuts {
			n.foreign[r] = span{min(n.foreign[r].lo, n.foreignIn(c, r)), max(n.foreign[r].hi, n.foreignIn(c, r))}
		}
	}
}

// listByTime is for a report that no pods explain. It counts those that were there well before and after it.
func (n *Node) listByTime(r int) {
	opens, closes := n.report.at.Add(-lag), n.report.at.Add(lag)
	var settled, doubtful int64
	for _, pod := range n.records {
		switch {
		case n.inCut(pod, cut{came: opens, went: closes}) && !n.mayBeFreed(pod):
			pod.listed[r], settled = surely, settled+pod.running[r]
		case n.inCut(pod, cut{came: closes, went: opens}):
			pod.listed[r], doubtful = perhaps, doubtful+pod.running[r]
		}
	}
	used := n.totalUsed(r)
	if settled > used {
		for _, pod := range n.records {
			pod.listed[r] = min(pod.listed[r], perhaps)
		}
		settled, doubtful = 0, doubtful+settled
	}
	n.foreign[r] = span{max(used-settled-doubtful, 0), used - settled}
}
