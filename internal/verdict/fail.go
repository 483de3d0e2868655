package verdict

import (
	"fmt"
	"math"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	// One user may fail this many calls a second, which is three tries on top of Istio's three, and this many in all.
	retriesPerSecond, retriesInAll = 9, 30
	// Of those, this many a second may be errors that the mesh does not retry: two requests tried three
	// times, or one tried the five that gRPC allows.
	unretriedPerSecond = 6
	// They may fall in this many seconds.
	stormSeconds = 15
	// A blip may fail this share of the candidate's calls for this long.
	blipShare, blipLength = 0.1, 5 * time.Second
	// One pod may fail any number of calls for this long: a second, and the rounds at its two ends.
	stallLength = time.Second + 2*Interval

	// patience is how long a verdict waits for stable pods that have stopped answering readings.
	patience = 5 * time.Second
	// failingRounds must have errors, some of them failingFor ago, so that stable has had time to show an outage too.
	failingRounds, failingFor = 3, 2 * Interval
	// With manyWitnesses stable pods, the first of them shows it in half the time.
	manyWitnesses = 6
	// briefFactor is how many times stable's error rate a fault shorter than a blip must have.
	briefFactor = 4
	// deviations is how far ordinary errors may stray from their expected number, and stallDeviations
	// how far at just the time of a stall. The first is large because every window is tried in every round.
	deviations, stallDeviations = 5.5, 3.5
	// pairedDeviations is how clearly the candidate must do worse in calls that were answered at the same time.
	pairedDeviations = 3.5
	// Above highShare of the traffic, a comparison gathers pairs so much faster that it pays to start afresh.
	highShare = 0.9
	// usualCalls is the number of stable calls from which its usual error rate is taken.
	usualCalls = 50_000
	// skew is how far apart in time the two versions may show the same trouble.
	skew = 2 * time.Second
)

// fault is why a candidate fails.
type fault struct {
	v1alpha1.Evidence
	// window is nil unless it was for errors.
	window *span
	// unwitnessed says that stable had too few calls at the time to show an outage.
	unwitnessed bool
}

// findFault looks for a window, of any length and ending now, in which the candidate's errors have no
// innocent explanation. So a late fault isn't diluted by the healthy calls before it.
func (j *Judge) findFault() *fault {
	for window := range j.history.windows() {
		length := j.now - window.from
		if window.failing < failingRounds || float64(window.candidate.Errors) <= window.expected+burst(window, length) {
			continue // Most windows end here, cheaply.
		}
		if s := j.suspect(window, length); s.beyondLimit() && (s.beyondBurst() && s.beyondStall() || s.tooSteady()) && s.beyondOnset() && s.beyondOutage() {
			return &fault{s.evidence(), new(*window), s.stableIdle() || !s.worseInPairs(pairedDeviations)}
		}
	}
	return nil
}

// retries is the most calls that one user may fail in a time.
func retries(length time.Duration) float64 {
	return min(retriesPerSecond*math.Ceil(length.Seconds()), retriesInAll)
}

// oneUser is the most of a window's errors that can be one user's.
func oneUser(window *span, length time.Duration) float64 {
	retried := float64(window.candidate.Errors - window.unretried)
	return min(retries(length), unretriedPerSecond*math.Ceil(length.Seconds())+retried)
}

// burst is the most errors that one user or one blip may cause in a window.
func burst(window *span, length time.Duration) float64 {
	return max(oneUser(window, length), blipShare*float64(window.candidate.Calls)*min(1, blipLength.Seconds()/length.Seconds()))
}

// suspect is a window with many candidate errors.
type suspect struct {
	*span
	judge  *Judge
	length time.Duration
	// usual is stable's calls in this window and long before it, outages aside.
	usual Counts
	// baseline is the error rate that a candidate as good as stable might have had.
	baseline float64
	// ordinary is the number of errors at that rate, and spread its standard deviation.
	ordinary, spread float64
}

func (j *Judge) suspect(window *span, length time.Duration) suspect {
	s := suspect{span: window, judge: j, length: length}
	usual, around := j.usualSpan(window.from), j.since(window.from-skew)
	calls := float64(window.candidate.Calls)
	during, before := max(window.expected/calls, window.stable.rate()), around.stable
	s.usual = usual.calm
	if length > blipLength { // The candidate's worst stall is excused, so stable's must not excuse it again.
		during *= float64(1+window.unstalled(window.stable).Errors) / float64(1+window.stable.Errors)
		s.usual, before = usual.unstalled(usual.calm), around.unstalled(before)
	}
	s.baseline = max(during, before.rate(), s.usual.rate())
	s.ordinary = calls * s.baseline
	// Errors that come in clumps vary more. Those that are spread thinly over the window can't be in large ones.
	clump := min(j.clumps.size(), 2*s.perFailingSecond())
	// The baseline is itself an estimate.
	uncertainty := calls / float64(max(s.usual.Calls, window.stable.Calls, window.candidate.Calls))
	variance := s.ordinary + (clump-1)*calls*s.usual.rate()
	if length > time.Second || s.usual.Errors > 0 {
		variance += clump * uncertainty / 2 // Stable may have been lucky by half an error.
	}
	s.spread = math.Sqrt(variance * (1 + uncertainty))
	return s
}

// unstalled returns some of a span's stable calls without the errors of its worst stall.
func (s *span) unstalled(stable Counts) Counts {
	stable.Errors -= max(0, min(s.stableStall, stable.Errors)-retriesPerSecond)
	return stable
}

func (s suspect) perFailingSecond() float64 {
	return float64(s.candidate.Errors) / float64(max(1, s.failingSeconds))
}

// since returns the shortest window that reaches back to a time.
func (j *Judge) since(from time.Duration) span {
	return j.history.shortest(func(w *span) bool { return w.from <= from })
}

// usualStable returns stable's calls outside outages since a time, or since earlier if those are few.
// Where there are next to none, as at weight 100, all that its pods have ever counted stands in.
func (j *Judge) usualStable(from time.Duration) Counts { return j.usualSpan(from).calm }

func (j *Judge) usualSpan(from time.Duration) span {
	usual := j.history.shortest(func(w *span) bool { return w.from <= from && w.calm.Calls >= usualCalls })
	if usual.calm.Calls < fewCalls {
		return span{calm: j.since(0).stable.plus(j.stableLifetime)}
	}
	return usual
}

// beyondLimit says that the rate is above what the release allows.
func (s suspect) beyondLimit() bool {
	allowed, counts := s.judge.limits.allowed(s.baseline), s.candidate
	if s.usual.Calls == 0 && s.stable.Calls == 0 {
		allowed = s.judge.limits.MaxRate // There is nothing to compare with.
	}
	if s.length > blipLength {
		counts.Errors -= s.stall
	}
	// The other tests rule out chance, so less evidence will do here.
	return counts.evidenceAbove(allowed) >= convincing/2
}

// beyondBurst says that ordinary errors and a burst together are too few.
func (s suspect) beyondBurst() bool {
	// Where stable has errors, and in clumps, a second user's retries may come on top of the first's.
	secondUser := min(3*float64(s.usual.Errors), retries(s.length)*min(1, s.judge.clumps.size()/retriesPerSecond))
	users := oneUser(s.span, s.length) + max(deviations*s.spread, secondUser) + s.strayClumps()
	return float64(s.candidate.Errors) > s.ordinary+max(users, burst(s.span, s.length))
}

// beyondStall says that too many errors remain without the worst moment of the worst pod.
func (s suspect) beyondStall() bool {
	user := oneUser(s.span, s.length)
	if s.length <= time.Second {
		user /= 4 // A stall and a user's retries seldom fall in the same second.
	}
	return float64(s.candidate.Errors-s.stall) > s.ordinary+stallDeviations*s.spread+user+s.strayClumps()
}

// strayClumps allows for three more clumps in a long window: when clumps are few, their number has a
// longer tail than a standard deviation tells.
func (s suspect) strayClumps() float64 {
	if s.length <= blipLength || s.usual.Errors == 0 {
		return 0
	}
	return 3 * min(retriesPerSecond, s.perFailingSecond())
}

// tooSteady says that the errors came in too many different seconds for bursts, however large those may be.
func (s suspect) tooSteady() bool {
	seconds := s.length.Seconds()
	quiet := seconds - float64(s.stableSeconds)
	if float64(s.failingSeconds) < seconds/2 || quiet < seconds/3 || s.calm != s.stable || s.stable.Calls < s.candidate.Calls {
		return false
	}
	// A failing second begins with an error, so new ones can begin only in the quiet time between them.
	usual := s.judge.usualSpan(s.from)
	perCall := max(float64(s.stableSeconds+1)/float64(s.stable.Calls), float64(usual.stableSeconds)/float64(max(1, usual.stable.Calls)))
	perSecond := perCall * float64(s.candidate.Calls) / quiet
	ordinary := seconds * perSecond / (1 + perSecond)
	return ordinary < seconds/5 && float64(s.failingSeconds) > stormSeconds+ordinary+deviations*math.Sqrt(ordinary)
}

// beyondOnset says that the errors began too long ago to be an outage that has yet to reach stable's pods.
func (s suspect) beyondOnset() bool {
	wait, fresh := failingFor, int64(0)
	if s.judge.witnesses >= manyWitnesses {
		wait /= 2
	}
	for window := range s.judge.history.windows() {
		if window.failing > 0 && s.judge.now-window.failedAt >= wait {
			break
		}
		fresh = window.candidate.Errors
	}
	return float64(s.candidate.Errors-fresh) > s.ordinary+s.spread
}

// beyondOutage says that stable did clearly better at the same time, if it had traffic to show that.
func (s suspect) beyondOutage() bool {
	if s.length < blipLength && s.candidate.rate() < briefFactor*max(s.baseline, s.judge.stableNow) {
		return false // Pods meet an outage at slightly different times.
	}
	if s.judge.stableLate {
		return false
	}
	if s.stableIdle() {
		return s.stable.Errors == 0 || s.worseInPairs(0)
	}
	// Stable's small share can take minutes to give enough pairs, and a comparison gets them sooner.
	worthComparing := s.judge.share > highShare && s.length > lately && s.judge.mayCompare(s.judge.now) && s.worseInPairs(0)
	return evidenceWorse(s.candidate, s.stable) >= 0.8*retries(s.length) && (worthComparing || s.worseInPairs(pairedDeviations))
}

func (s suspect) worseInPairs(deviations float64) bool {
	// An outage can lift both versions to MaxRate, where the least difference would else do.
	return s.pairs.worseBy(min(s.judge.limits.MaxIncrease, s.judge.limits.MaxRate/2), deviations)
}

func (s suspect) stableIdle() bool {
	lately := s.judge.since(min(s.from, s.judge.now-skew))
	return lately.stable.Calls*100 < lately.candidate.Calls
}

func (s suspect) evidence() v1alpha1.Evidence {
	stable, when := s.stable, "stable"
	if stable.Calls == 0 {
		stable, when = s.usual, "earlier, stable"
	}
	return v1alpha1.Evidence{
		Verdict: v1alpha1.VerdictFail, Reason: ReasonErrorRate, Candidate: s.candidate.API(), Stable: stable.API(),
		Message: fmt.Sprintf("the candidate failed %s in %s, where %s is allowed; %s failed %s",
			s.candidate, s.length.Round(Interval), percent(s.judge.limits.allowed(s.baseline)), when, stable),
	}
}
