package verdict

import (
	"fmt"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	// convincing is a log-likelihood ratio of 20 to 1.
	convincing = 3.0
	// fewCalls are too few to give an error rate.
	fewCalls = 50
	// lately is how long fresh errors hold back a Pass, in case they are the start of a fault.
	lately = 10 * time.Second
)

// noteOutage discards the evidence for a Pass while both versions are above the highest error rate:
// calls that were bound to fail say nothing about the candidate.
func (j *Judge) noteOutage() {
	const leastCalls, leastErrors = 10, 3
	recent := j.history.shortest(func(w *span) bool {
		return j.now-w.from >= 2*time.Second && w.candidate.Calls >= leastCalls
	})
	failing := func(c Counts) bool { return c.Errors >= leastErrors && c.rate() > j.limits.MaxRate }
	j.outage = nil
	if failing(recent.candidate) && failing(recent.stable) {
		j.outage, j.outageAt = new(recent), j.now
		j.step, j.latency.step = span{}, period{}
	}
}

// Evidence returns the verdict on the rounds so far. Unlike a Fail, a Pass can be lost again.
func (j *Judge) Evidence() v1alpha1.Evidence {
	switch {
	case j.failure != nil:
		return j.failure.Evidence
	case j.comparison != nil:
		return j.comparison.evidence(j.verdict())
	}
	return j.verdict()
}

// verdict is a Pass, or why there is none.
func (j *Judge) verdict() v1alpha1.Evidence {
	candidate, stable := j.step.candidate, j.step.stable
	if j.outage != nil {
		candidate, stable = j.outage.candidate, j.outage.stable
	} else if stable.Calls < fewCalls {
		stable = j.usualStable(j.now)
	}
	evidence := v1alpha1.Evidence{Verdict: v1alpha1.VerdictNotEnoughData, Candidate: candidate.API(), Stable: stable.API()}
	if evidence.Reason, evidence.Message = j.doubt(candidate, stable); evidence.Reason == "" {
		evidence.Verdict, evidence.Reason = v1alpha1.VerdictPass, ReasonHealthy
		evidence.Message = fmt.Sprintf("the candidate failed %s, and stable %s", candidate, stable)
	}
	return evidence
}

// doubt returns the first thing that stands in the way of a Pass, if any does.
func (j *Judge) doubt(candidate, stable Counts) (reason, message string) {
	limits := j.limits
	switch {
	case j.outage != nil:
		return ReasonSharedOutage, fmt.Sprintf("both versions are above the highest error rate, %s: the candidate failed %s, and stable %s",
			percent(limits.MaxRate), candidate, stable)
	case candidate.Calls == 0:
		return ReasonNoTraffic, "the candidate has answered no calls in this step"
	case candidate.Calls < limits.MinCalls:
		return ReasonTooFewCalls, fmt.Sprintf("the candidate has answered %d calls in this step, and needs at least %d", candidate.Calls, limits.MinCalls)
	}
	if allowed := min(limits.allowed(stable.rate()), limits.MaxRate); candidate.rate() >= allowed {
		return ReasonAboveLimit, fmt.Sprintf("the candidate failed %s, where %s is allowed, and stable %s; that may still be chance or a burst",
			candidate, percent(allowed), stable)
	}
	if sure := min(evidenceWithin(candidate, stable, limits.MaxIncrease), candidate.evidenceBelow(limits.MaxRate)); sure < convincing {
		return ReasonTooFewCalls, fmt.Sprintf("the candidate failed %s, and stable %s; at these rates it takes about %.0f calls to show that it is within its limits",
			candidate, stable, float64(candidate.Calls)*convincing/max(sure, 1e-3))
	}
	for window := range j.history.windows() {
		length := j.now - window.from
		if length > lately {
			break
		}
		// Three times the usual evidence, as a failed call is often tried three times, unless stable confirms it.
		rise := window.candidate.evidenceAbove(candidate.rate() + limits.MaxIncrease)
		if rise >= 3*convincing || (rise >= convincing && window.stable.evidenceAbove(stable.rate()+limits.MaxIncrease) >= 3*convincing) {
			return ReasonRecentErrors, fmt.Sprintf("in the last %s the candidate failed %s, and stable %s", length.Round(Interval), window.candidate, window.stable)
		}
	}
	// An outage below the highest error rate may have begun before this step, and then shows as no rise within it.
	recent, usual := j.since(j.now-lately), j.usualStable(j.now).rate()+limits.MaxIncrease
	if min(recent.stable.evidenceAbove(usual), recent.candidate.evidenceAbove(usual)) >= 3*convincing {
		return ReasonSharedOutage, fmt.Sprintf("both versions fail far more than usual: lately the candidate failed %s, and stable %s", recent.candidate, recent.stable)
	}
	if limits.MaxLatencyRatio > 0 {
		return j.latency.doubt()
	}
	return "", ""
}
