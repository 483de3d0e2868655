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
	// Durations is nil in a reading that left them out.
	Durations *Durations
}

// Meter remembers one pod's last reading. Use a new one for each pod, and whenever a pod rejoins the sample.
type Meter struct {
	read      bool
	at        time.Duration
	counts    Counts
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
	step    span
	outage  *span
	latency latencyTest
	failure *v1alpha1.Evidence

	// stableNow is stable's error rate of the moment, as of stableAt.
	stableNow float64
	stableAt  time.Duration
	clumps    clumps
	// stableRead says that the current round has a stable reading, and stableLate that the last should have had one.
	stableRead, stableLate bool
	stableReadAt           time.Duration
	// failingUntil ends the second that began with a candidate error.
	failingUntil time.Duration
	// stableLifetime is what stable pods had counted before their first reading.
	stableLifetime Counts
}

// NewJudge returns a Judge that has seen nothing.
func NewJudge(limits Limits) *Judge {
	return &Judge{limits: limits, round: span{from: never}, latency: latencyTest{ratio: limits.MaxLatencyRatio}}
}

// BeginStep discards the evidence for a Pass, which each step must earn at its own weight.
func (j *Judge) BeginStep() {
	j.step = span{}
	j.latency.step = period{}
}

// Record adds one pod's reading to the current round.
func (j *Judge) Record(side Side, meter *Meter, at time.Duration, totals Totals) {
	if totals.Durations != nil {
		j.latency.record(side, meter.durations, totals.Durations)
		meter.durations = totals.Durations
	}
	added := Counts{totals.Calls - meter.counts.Calls, totals.Errors - meter.counts.Errors}
	if side == Stable {
		j.stableRead, j.stableReadAt = true, at
	}
	first, since := !meter.read, meter.at
	meter.read, meter.at, meter.counts = true, at, totals.Counts
	switch {
	case first && side == Stable:
		j.stableLifetime = j.stableLifetime.plus(totals.Counts)
	case first, at-since > longestGap:
	case added.Errors < 0 || added.Calls < added.Errors:
		// A reset. It may have been of only some series, so what is left can't be taken for new calls.
	case side == Stable:
		j.round.stable = j.round.stable.plus(added)
	default:
		j.round.candidate = j.round.candidate.plus(added)
		j.round.from = min(j.round.from, since)
		if added.Errors > 0 {
			j.round.stall = max(j.round.stall, meter.recent.add(at, added.Errors))
		}
	}
}

// Advance ends a round of readings, and reports whether the candidate has failed. That is final.
func (j *Judge) Advance(now time.Duration) (failed bool) {
	round := j.round
	round.from, round.rounds = min(round.from, j.now), 1
	j.stableLate, j.stableRead = !j.stableRead && j.stableReadAt > 0 && now-j.stableReadAt < patience, false
	j.round, j.now = span{from: never}, now
	if calls := float64(round.stable.Calls); calls > 0 {
		j.stableNow += (round.stable.rate() - j.stableNow) * min(1, calls/stableMemory)
		j.stableAt = now
	} else if now-j.stableAt > longestGap {
		j.stableNow = 0
	}
	round.expected = j.stableNow * float64(round.candidate.Calls)
	if round.candidate.Errors > 0 {
		round.failing = 1
		if now >= j.failingUntil {
			round.failingSeconds, j.failingUntil = 1, now+time.Second
		}
	}
	if j.outage == nil {
		round.calm = round.stable
		j.clumps.add(now, round.stable.Errors)
	}
	j.history.push(round)
	j.step.add(&round)

	if round.failing > 0 || j.outage != nil {
		j.noteOutage()
	}
	if j.failure == nil && round.failing > 0 {
		j.failure = j.findFault()
	}
	if j.failure == nil && j.limits.MaxLatencyRatio > 0 {
		j.failure = j.latency.advance(now)
	}
	return j.failure != nil
}
