// Package verdict judges a candidate against the stable version from their pods' counters.
// docs/guard.md explains the statistics. Times are durations since any fixed moment.
package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Interval is the time between rounds of readings that the tests are made for.
const Interval = 100 * time.Millisecond

const (
	never = time.Duration(math.MaxInt64)
	// longestGap between two readings of a pod, after which their difference is too vague in time to use.
	longestGap = 10 * time.Second
	// stableMemory is the number of calls over which stable's error rate of the moment is smoothed.
	stableMemory = 20
)

// The reasons of evidence.
const (
	ReasonHealthy         = "Healthy"
	ReasonErrorRate       = "ErrorRate"
	ReasonLatency         = "Latency"
	ReasonRestarts        = "Restarts"
	ReasonNoTraffic       = "NoTraffic"
	ReasonTooFewCalls     = "TooFewCalls"
	ReasonSharedOutage    = "SharedOutage"
	ReasonRecentErrors    = "RecentErrors"
	ReasonAboveLimit      = "AboveLimit"
	ReasonLatencyUnproven = "LatencyUnproven"
	ReasonRecentRestart   = "RecentRestart"
)

// Limits are a v1alpha1.Guard as numbers.
type Limits struct {
	MaxIncrease, MaxRate float64
	// MaxLatencyRatio is 0 when latency isn't judged.
	MaxLatencyRatio float64
	MinCalls        int64
}

// DefaultLimits apply where a release names none.
var DefaultLimits = Limits{MaxIncrease: 0.01, MaxRate: 0.2, MinCalls: 50}

// LimitsOf reads a guard that has passed admission. It may be nil.
func LimitsOf(guard *v1alpha1.Guard) Limits {
	limits := DefaultLimits
	if guard == nil {
		return limits
	}
	// No finite evidence compares with a rate of exactly 100%.
	const almostAll = 0.9999
	if rate, err := guard.MaxErrorRateIncrease.Fraction(); err == nil {
		limits.MaxIncrease = min(rate, almostAll)
	}
	if rate, err := guard.MaxErrorRate.Fraction(); err == nil {
		limits.MaxRate = min(rate, almostAll)
	}
	limits.MaxLatencyRatio, _ = guard.MaxLatencyRatio.Float()
	if guard.MinRequests != nil {
		limits.MinCalls = int64(*guard.MinRequests)
	}
	return limits
}

// allowed is the highest error rate that a candidate may have beside a stable version with the given one.
func (l Limits) allowed(stable float64) float64 {
	if stable < l.MaxRate {
		return min(stable+l.MaxIncrease, l.MaxRate)
	}
	return stable + l.MaxIncrease
}

// Side is a version in a release.
type Side int

// The sides.
const (
	Candidate Side = iota
	Stable
)

// Totals are a pod's counters since it started.
type Totals struct {
	Counts
	// Unretried is how many of the errors were of a kind that the mesh does not retry.
	Unretried int64
	// Durations is nil in a reading that left them out.
	Durations *Durations
}

// Meter remembers one pod's last reading. Use a new one for each pod, and whenever a pod rejoins the sample.
type Meter struct {
	read      bool
	at        time.Duration
	counts    Counts
	unretried int64
	durations *Durations
	recent    recentErrors
}

type timedErrors struct {
	at     time.Duration
	errors int64
}

type recentErrors []timedErrors

// add adds errors, and returns all within stallLength.
func (r *recentErrors) add(now time.Duration, errors int64) int64 {
	*r = slices.DeleteFunc(*r, func(e timedErrors) bool { return e.at <= now-stallLength })
	*r = append(*r, timedErrors{now, errors})
	var sum int64
	for _, e := range *r {
		sum += e.errors
	}
	return sum
}

// Judge gathers the evidence on one release, in memory that grows with the logarithm of its length.
type Judge struct {
	limits  Limits
	now     time.Duration
	round   span
	history history
	// step is what counts towards a Pass: this step's calls since the last shared outage.
	step span
	// outage is the shared outage of the moment, and outageAt when there last was one.
	outage   *span
	outageAt time.Duration
	latency  latencyTest
	failure  *fault
	totals   Tally

	// share is the candidate's of the traffic, and fruitless how many of the step's comparisons showed nothing.
	share      float64
	comparison *comparison
	fruitless  int

	alert     bool
	alertDebt int

	// stableNow is stable's error rate of the moment, as of stableAt.
	stableNow float64
	stableAt  time.Duration
	clumps    clumps
	matcher   matcher
	// stableRead says that the current round has a stable reading, and stableLate that the last should have had one.
	stableRead, stableLate bool
	stableReadAt           time.Duration
	// witnesses is how many stable pods had calls in the last round, and witnessing in this one.
	witnesses, witnessing int
	// failingUntil ends the second that began with a candidate error, and stableFailingUntil with a stable one.
	failingUntil, stableFailingUntil time.Duration
	// stableLifetime is what stable pods had counted before their first reading.
	stableLifetime Counts
}

// NewJudge returns a Judge that has seen nothing.
func NewJudge(limits Limits) *Judge {
	return &Judge{limits: limits, round: span{from: never}, latency: latencyTest{ratio: limits.MaxLatencyRatio}}
}

// BeginStep discards the evidence for a Pass, which each step must earn at its own weight.
func (j *Judge) BeginStep() {
	j.step, j.latency.step = span{}, period{}
	j.comparison, j.fruitless = nil, 0
}

// SetShare takes the share of the traffic, from 0 to 1, that the candidate has outside comparisons.
func (j *Judge) SetShare(share float64) { j.share = share }

// Totals returns all the calls that were counted.
func (j *Judge) Totals() Tally { return j.totals }

// Fault returns the start and the calls of the window whose errors failed the candidate, if one did.
func (j *Judge) Fault() (from time.Duration, calls Tally, found bool) {
	if j.failure == nil || j.failure.window == nil || (j.comparison != nil && j.failure == j.comparison.charge) {
		return 0, Tally{}, false
	}
	window := j.failure.window
	return window.from, Tally{window.candidate, window.stable}, true
}

// Record adds one pod's reading to the current round.
func (j *Judge) Record(side Side, meter *Meter, at time.Duration, totals Totals) {
	if j.failure != nil {
		return
	}
	if totals.Durations != nil {
		j.latency.record(side, meter.durations, totals.Durations)
		meter.durations = totals.Durations
	}
	added := totals.minus(meter.counts)
	if side == Stable {
		j.stableRead, j.stableReadAt = true, at
	}
	first, since, unretried := !meter.read, meter.at, totals.Unretried-meter.unretried
	meter.read, meter.at, meter.counts, meter.unretried = true, at, totals.Counts, totals.Unretried
	switch {
	case first && side == Stable:
		j.stableLifetime = j.stableLifetime.plus(totals.Counts)
	case first, at-since > longestGap:
	case added.Errors < 0 || added.Calls < added.Errors:
		// A reset. It may have been of only some series, so what is left can't be taken for new calls.
	case side == Stable:
		j.round.stable, j.totals.Stable = j.round.stable.plus(added), j.totals.Stable.plus(added)
		if added.Errors > 0 && j.outage == nil {
			j.round.stableStall = max(j.round.stableStall, meter.recent.add(at, added.Errors))
		}
		if added.Calls > 0 && since <= j.now {
			j.witnessing++
		}
	default:
		j.round.candidate, j.totals.Candidate = j.round.candidate.plus(added), j.totals.Candidate.plus(added)
		j.round.from = min(j.round.from, since)
		if added.Errors > 0 {
			j.round.unretried += min(max(0, unretried), added.Errors)
			if j.round.failing == 0 {
				j.round.failing, j.round.failedAt = 1, at
			}
			j.round.stall = max(j.round.stall, meter.recent.add(at, added.Errors))
		}
	}
}

// Advance ends a round of readings, and reports whether the candidate has failed. That is final.
func (j *Judge) Advance(now time.Duration) (failed bool) {
	if j.failure != nil {
		return true
	}
	round := j.endRound(now)
	j.history.push(round)
	j.step.add(&round)

	if round.failing > 0 || j.outage != nil {
		j.noteOutage()
	}
	if j.comparison != nil {
		j.compare(&round)
	}
	if j.failure == nil && round.failing > 0 {
		j.accuse(now, j.findFault())
	}
	if j.failure == nil && j.limits.MaxLatencyRatio > 0 {
		j.accuse(now, j.latency.advance(now))
	}
	j.noteAlert()
	return j.failure != nil
}

// endRound returns the current round, and begins the next.
func (j *Judge) endRound(now time.Duration) span {
	round := j.round
	round.from, round.rounds = min(round.from, j.now), 1
	j.stableLate, j.stableRead = !j.stableRead && j.stableReadAt > 0 && now-j.stableReadAt < patience, false
	j.witnesses, j.witnessing = j.witnessing, 0
	j.round, j.now = span{from: never}, now
	if calls := float64(round.stable.Calls); calls > 0 {
		j.stableNow += (round.stable.rate() - j.stableNow) * min(1, calls/stableMemory)
		j.stableAt = now
	} else if now-j.stableAt > longestGap {
		j.stableNow = 0
	}
	round.expected = j.stableNow * float64(round.candidate.Calls)
	round.pairs = j.matcher.match(Tally{round.candidate, round.stable})
	if round.failing > 0 && now >= j.failingUntil {
		round.failingSeconds, j.failingUntil = 1, now+time.Second
	}
	if round.stable.Errors > 0 && now >= j.stableFailingUntil {
		round.stableSeconds, j.stableFailingUntil = 1, now+time.Second
	}
	if j.outage == nil {
		round.calm = round.stable
		j.clumps.add(now, round.stable.Errors)
	}
	return round
}
