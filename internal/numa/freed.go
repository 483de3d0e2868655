package numa

import "slices"

// maxVariants is the most cuts that are told apart. More mean that the sums say next to nothing.
const maxVariants = 256

// mayBeFreed reports whether a pod was terminating when the report was written.
func (n *Node) mayBeFreed(r *record) bool {
	return r.leaving() && !r.told.After(n.report.at.Add(lag)) && (!r.gone() || r.until.After(n.report.at.Add(-lag)))
}

// withFreed adds the variants of cuts that sum up if the kubelet had already let go of some terminating
// pods. It returns false if there are too many to try.
func (n *Node) withFreed(cuts []cut, resources []int) ([]cut, bool) {
	s := freedSearch{resources: resources, found: slices.Clone(cuts), excess: make([]int64, len(n.report.resources))}
	for _, c := range cuts {
		terminating := slices.DeleteFunc(slices.Clone(n.records), func(r *record) bool {
			return !n.mayBeFreed(r) || !n.inCut(r, c) || !slices.ContainsFunc(resources, func(i int) bool { return r.running[i] > 0 })
		})
		for _, c.steady = range n.steadyChoices(resources) {
			for _, r := range resources {
				s.excess[r] = n.excess(c, r)
			}
			s.search(c, terminating)
		}
	}
	return s.found, s.tries <= maxTries && len(s.found) <= maxVariants
}

type freedSearch struct {
	resources []int
	// excess is how much more the cut holds than the report, by resource.
	excess []int64
	found  []cut
	tries  int
}

func (s *freedSearch) search(c cut, terminating []*record) {
	settled := true
	for _, r := range s.resources {
		var most int64
		for _, pod := range terminating {
			most += pod.running[r]
		}
		if s.excess[r] < 0 || s.excess[r] > most {
			return
		}
		settled = settled && s.excess[r] == 0
	}
	if settled && len(c.freed) > 0 {
		s.found = append(s.found, c)
	}
	if s.tries++; settled || s.tries > maxTries {
		return
	}
	pod := terminating[0]
	s.search(c, terminating[1:])
	c.freed = append(slices.Clip(c.freed), pod)
	s.add(pod, -1)
	s.search(c, terminating[1:])
	s.add(pod, 1)
}

func (s *freedSearch) add(pod *record, sign int64) {
	for _, r := range s.resources {
		s.excess[r] += sign * pod.running[r]
	}
}
