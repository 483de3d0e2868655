package verdict

import "math"

// pairs compares calls that the two versions answered at the same time, as the Mantel-Haenszel test does.
// Their totals can't: if stable's share of the calls falls during an outage, its total looks the better one.
type pairs struct {
	// excess is the candidate's errors beyond its share of both versions', and variance what chance gives that.
	excess, variance float64
	// weight is what excess would be if the candidate failed every call, and stable none.
	weight float64
}

func (p *pairs) add(o pairs) {
	*p = pairs{p.excess + o.excess, p.variance + o.variance, p.weight + o.weight}
}

// worseBy reports whether the candidate's error rate is above stable's by more than a margin, and so many standard deviations.
func (p pairs) worseBy(margin, deviations float64) bool {
	return p.excess > margin*p.weight+deviations*math.Sqrt(p.variance)
}

// matcher holds the latest round of a version's calls until the other version has some too.
type matcher Tally

func (m *matcher) match(round Tally) pairs {
	if round.Candidate.Calls > 0 {
		m.Candidate = round.Candidate
	}
	if round.Stable.Calls > 0 {
		m.Stable = round.Stable
	}
	candidate, stable := m.Candidate, m.Stable
	if candidate.Calls == 0 || stable.Calls == 0 {
		return pairs{}
	}
	*m = matcher{}
	both := candidate.plus(stable)
	calls := float64(both.Calls)
	weight := float64(candidate.Calls) * float64(stable.Calls) / calls
	return pairs{
		excess:   weight * (candidate.rate() - stable.rate()),
		variance: weight * both.rate() * (1 - both.rate()) * calls / (calls - 1),
		weight:   weight,
	}
}
