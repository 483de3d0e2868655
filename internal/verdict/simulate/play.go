package simulate

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/verdict"
)

const (
	tick, glance = verdict.Interval, verdict.GlanceInterval

	// A storm is one user who repeats a failing action 2 to 10 times, 1 to 3 s apart, each time with
	// the service's retries, and gives up by the 30th failed call.
	stormCalls   = 30
	stormRepeats = 10
	// stormShare of a service's errors come in storms.
	stormShare = 0.2
	// Each pod stalls this often on average, and its counters reset as often.
	mishapEvery = time.Hour
	// Each pod meets an outage, and its end, up to this much later than the first.
	outageSkew = 250 * ms
	// One reading in this many is missed.
	missEvery = 50
)

// Outcome is how a release ended.
type Outcome struct {
	// Failed says that the verdict was Fail, At that time after the start.
	Failed   bool
	At       time.Duration
	Evidence v1alpha1.Evidence
}

type pod struct {
	meter         verdict.Meter
	totals        verdict.Totals
	outage, stall Trouble
	nextReset     time.Duration
}

// version is one side of a release being played.
type version struct {
	*Release
	random *rand.Rand
	side   verdict.Side
	fault  Trouble
	pods   []*pod

	// calls is of one pod in a tick, and glanceCalls in a glance.
	calls, glanceCalls, failures, storms poisson
	// due holds the failed calls of the coming glances, as a ring.
	due [2048]int
}

// Play runs the release until its steps end, it fails, or stop, which may be nil, returns true.
func (r Release) Play(random *rand.Rand, limits verdict.Limits, stop func(time.Duration, v1alpha1.Evidence) bool) Outcome {
	judge := verdict.NewJudge(limits)
	stable := &version{Release: &r, random: random, side: verdict.Stable, fault: r.StableFault}
	candidate := &version{Release: &r, random: random, side: verdict.Candidate, fault: r.Fault}
	var now, end, length time.Duration
	for _, step := range r.Steps {
		length += step.Duration
	}
	// However clean the service, one storm hits the candidate.
	stormAt := between(random, 0, length).Truncate(tick)

	for _, step := range r.Steps {
		judge.BeginStep()
		judge.SetShare(step.Share)
		routed := -1.0
		for end += step.Duration; now < end; now += tick {
			if share := step.share(judge); share != routed {
				stable.resize(now, r.Pods, 1-share)
				candidate.resize(now, max(1, int(math.Ceil(step.Share*float64(r.Pods)))), share)
				routed = share
			}
			if r.Bursts && now == stormAt {
				candidate.storm(now)
			}
			if at, failed := playTick(now, judge, stable, candidate); failed || (stop != nil && stop(at, judge.Evidence())) {
				return Outcome{Failed: failed, At: at, Evidence: judge.Evidence()}
			}
		}
	}
	return Outcome{At: now, Evidence: judge.Evidence()}
}

// share is what the routes give the candidate.
func (s Step) share(judge *verdict.Judge) float64 {
	if judge.Comparing() {
		return 0.5
	}
	return s.Share
}

// playTick plays the tick that begins at now, up to its end or a Fail.
func playTick(now time.Duration, judge *verdict.Judge, stable, candidate *version) (at time.Duration, failed bool) {
	stable.book(now)
	candidate.book(now)
	length := tick
	if judge.Alert() {
		length = glance
	}
	for at = now + length; ; at += length {
		stable.serve(at-length, at, judge)
		candidate.serve(at-length, at, judge)
		if at == now+tick {
			return at, judge.Advance(at)
		}
		if judge.Glance(at) && !judge.Comparing() {
			return at, true
		}
	}
}

func (v *version) resize(now time.Duration, pods int, share float64) {
	for len(v.pods) < pods {
		skew := between(v.random, 0, outageSkew)
		p := &pod{outage: Trouble{v.Outage.From + skew, v.Outage.Until + skew, v.Outage.Share}}
		p.stall, p.nextReset = v.nextStall(now), v.nextMishap(now)
		v.pods = append(v.pods, p)
	}
	calls := v.Rate * share * tick.Seconds()
	errors, attempts := calls*v.ErrorRate, len(v.Retries)+1
	v.calls = newPoisson((calls - errors) / float64(len(v.pods)))
	v.glanceCalls = newPoisson(v.calls.mean / float64(tick/glance))
	v.failures, v.storms = newPoisson(errors/float64(attempts)), newPoisson(0)
	if v.Bursts {
		meanStorm := 0.0
		for repeats := 2; repeats <= stormRepeats; repeats++ {
			meanStorm += float64(min(repeats*attempts, stormCalls)*max(1, v.StormScale)) / (stormRepeats - 1)
		}
		v.failures, v.storms = newPoisson(errors*(1-stormShare)/float64(attempts)), newPoisson(errors*stormShare/meanStorm)
	}
}

func (v *version) nextMishap(now time.Duration) time.Duration {
	if !v.Bursts {
		return Forever / 2
	}
	return now + time.Duration(v.random.ExpFloat64()*float64(mishapEvery))
}

// nextStall draws a time of 0.1 to 1 s in which one pod fails from half to all of its calls.
func (v *version) nextStall(now time.Duration) Trouble {
	from := v.nextMishap(now)
	return Trouble{From: from, Until: from + between(v.random, 100*ms, time.Second), Share: 0.5 + v.random.Float64()/2}
}

// failRequest books the failed calls of one request, at most limit of them, on this version: a user's key keeps them there.
func (v *version) failRequest(at time.Duration, limit, scale int) {
	v.due[int(at/glance)%len(v.due)] += scale
	for _, after := range v.Retries[:min(len(v.Retries), limit-1)] {
		v.due[int((at+after)/glance)%len(v.due)] += scale
	}
}

func (v *version) storm(now time.Duration) {
	at, left := now+between(v.random, 0, tick), stormCalls
	for repeats := 2 + v.random.IntN(stormRepeats-1); repeats > 0 && left > 0; repeats-- {
		v.failRequest(at, left, max(1, v.StormScale))
		at, left = at+between(v.random, time.Second, 3*time.Second), left-len(v.Retries)-1
	}
}

// book draws the failing requests and the storms that start in the tick that begins at now.
func (v *version) book(now time.Duration) {
	for range v.failures.draw(v.random) {
		v.failRequest(now+between(v.random, 0, tick), math.MaxInt, 1)
	}
	for range v.storms.draw(v.random) {
		v.storm(now)
	}
}

// serve plays a tick or a glance, and gives the judge each pod's counters at its end.
func (v *version) serve(now, until time.Duration, judge *verdict.Judge) {
	for at := now; at < until; at += glance {
		for due := &v.due[int(at/glance)%len(v.due)]; *due > 0; *due-- {
			totals := &v.pods[v.random.IntN(len(v.pods))].totals
			totals.Calls++
			totals.Errors++
			if !v.meshRetries() {
				totals.Unretried++
			}
		}
	}
	usual := v.calls
	if until-now == glance {
		usual = v.glanceCalls
	}
	for _, p := range v.pods {
		calls := usual.draw(v.random)
		p.totals.Calls += calls
		if failing := 1 - (1-v.fault.during(now, until))*(1-p.outage.during(now, until))*(1-p.stall.during(now, until)); failing > 0 {
			for range calls {
				if v.random.Float64() < failing {
					p.totals.Errors++
					if !v.Unavailable {
						p.totals.Unretried++
					}
				}
			}
		}
		if now > p.stall.Until {
			p.stall = v.nextStall(now)
		}
		if now > p.nextReset {
			p.totals, p.nextReset = verdict.Totals{}, v.nextMishap(now)
		}
		if !v.Bursts || v.random.IntN(missEvery) > 0 {
			judge.Record(v.side, &p.meter, until, p.totals)
		}
	}
}
