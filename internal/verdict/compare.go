package verdict

import (
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	// stableDue is how long stable may take to get its calls in a comparison: a route can take 10 s to arrive.
	stableDue = 15 * time.Second
	// maxComparisons is how many in one step may end with nothing wrong on either side. A fault
	// that comes and goes looks like that.
	maxComparisons = 2
)

// comparison tries a candidate that went wrong while it had all the traffic, or nearly. Only stable's calls can
// tell its fault from a shared outage, so the release is asked to give stable some.
type comparison struct {
	charge *fault
	began  time.Duration
	// stable counts its calls since then.
	stable Counts
}

// waiting says that stable has yet to get enough calls for an error rate. That ends in time, as sticky
// keys can keep all but a stray call on the candidate.
func (c *comparison) waiting(now time.Duration) bool {
	return c != nil && c.stable.Calls < stableMemory && now-c.began <= stableDue
}

// Comparing reports whether stable must get half the traffic, although the step gives it less.
func (j *Judge) Comparing() bool { return j.comparison != nil && j.failure == nil }

// mayCompare says that a comparison can begin, and would give stable more calls.
func (j *Judge) mayCompare(now time.Duration) bool {
	stableRuns := j.stableReadAt > 0 && now-j.stableReadAt < patience
	return j.share > 0.5 && stableRuns && j.comparison == nil && j.fruitless < maxComparisons
}

// accuse fails the candidate for a fault, which may be nil, or else begins a comparison.
func (j *Judge) accuse(now time.Duration, found *fault) bool {
	if found == nil {
		return false
	}
	if j.mayCompare(now) && (j.share == 1 || found.unwitnessed) {
		j.comparison = &comparison{charge: found, began: now}
	} else {
		j.failure = found
	}
	return true
}

// compare moves a comparison on by the round that has just ended.
func (j *Judge) compare(round *span) {
	c := j.comparison
	waiting := c.waiting(j.now)
	c.stable = c.stable.plus(round.stable)
	switch {
	case c.stable.Calls == 0 && j.now-c.began > stableDue:
		j.failure = c.charge
	case waiting:
		j.history.forgetCandidate()
		j.latency.forget(j.now)
		j.step = span{}
	case j.now-c.began > lately && j.verdict().Verdict == v1alpha1.VerdictPass:
		if shared := c.stable.evidenceAbove(j.usualStable(0).rate()) >= convincing || j.outageAt > c.began; !shared {
			j.fruitless++
		}
		j.comparison = nil
	}
}

// evidence takes what the calls since the start of the comparison show.
func (c *comparison) evidence(since v1alpha1.Evidence) v1alpha1.Evidence {
	since.Verdict, since.Reason = v1alpha1.VerdictNotEnoughData, v1alpha1.ReasonComparing
	since.Message = "stable gets half the traffic, to tell a fault from a shared outage, as " + c.charge.Message
	return since
}
