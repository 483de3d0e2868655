// Package simulate plays releases with realistic noise to a verdict.Judge, as the guard would read them.
// docs/guard.md gives the grounds for the model.
package simulate

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/usc-scheduler/usc/internal/verdict"
)

// Step is a stretch of a release at one weight.
type Step struct {
	// Share is the candidate's share of the calls, from 0 to 1.
	Share    float64
	Duration time.Duration
}

// Release is a service, its noise, and what is wrong with its candidate.
type Release struct {
	// Rate is the service's calls a second.
	Rate float64
	// Pods is the number of stable pods. The candidate has its share of that number.
	Pods  int
	Steps []Step
	// ErrorRate is the share of calls that fail on either version.
	ErrorRate float64
	// Retries are the times, after a request that is bound to fail, at which it is tried again.
	Retries []time.Duration
	// Unavailable makes stalls, outages and faults fail calls in a way that the mesh retries.
	Unavailable bool
	// Bursts adds users who keep trying, pods that stall, counter resets and missed readings.
	Bursts bool
	// StormScale multiplies the failed calls of users who keep trying. The default is 1.
	StormScale int
	// Outage is shared by both versions. Fault is the candidate's alone, and StableFault the stable version's.
	Outage, Fault, StableFault Trouble
}

// Trouble fails a share of calls for a time.
type Trouble struct {
	From, Until time.Duration
	Share       float64
}

// during is the share of the calls between two times that fail.
func (t Trouble) during(now, until time.Duration) float64 {
	overlap := min(t.Until, until) - max(t.From, now)
	if overlap <= 0 {
		return 0
	}
	return t.Share * float64(overlap) / float64(until-now)
}

// Forever is a Trouble's Until when it doesn't end.
const Forever = time.Duration(math.MaxInt64)

const ms = time.Millisecond

// The retry policies: none; Istio's default of two retries; gRPC's most, four; and a client that tries
// three times on top of Istio's default.
var retryPolicies = [][]time.Duration{
	nil,
	{25 * ms, 75 * ms},
	{100 * ms, 300 * ms, 700 * ms, 1500 * ms},
	{25 * ms, 75 * ms, 175 * ms, 200 * ms, 250 * ms, 450 * ms, 475 * ms, 525 * ms},
}

// meshRetries says that a failing request's errors are of a kind that the mesh retries. They are taken
// for that only if no client makes so many tries alone, as the other kind gets less allowance.
func (r *Release) meshRetries() bool { return len(r.Retries) >= 5 }

// Healthy draws a 30-minute release whose candidate is as good as the stable version.
func Healthy(random *rand.Rand) Release {
	outageFrom := between(random, 0, 29*time.Minute)
	return Release{
		Rate:      math.Pow(5000, random.Float64()),
		Pods:      2 + random.IntN(7),
		Steps:     []Step{{0.05, 10 * time.Minute}, {0.25, 10 * time.Minute}, {0.5, 10 * time.Minute}},
		ErrorRate: 0.02 * random.Float64(),
		Retries:   retryPolicies[random.IntN(len(retryPolicies))],
		Bursts:    true,
		Outage: Trouble{
			From: outageFrom, Until: outageFrom + between(random, 5*time.Second, 2*time.Minute),
			Share: 0.1 + 0.9*random.Float64(),
		},
	}
}

// Subtle draws a release with 100 candidate calls a second, whose errors rise from 0.1% to 2% at some
// time in its first five minutes. It ends a minute later.
func Subtle(random *rand.Rand) Release {
	from := between(random, 0, 5*time.Minute)
	return Release{
		Rate: 500, Pods: 8, Steps: []Step{{0.2, from + time.Minute}},
		ErrorRate: 0.001, Retries: retryPolicies[random.IntN(len(retryPolicies))], Bursts: true,
		Fault: Trouble{From: from, Until: Forever, Share: 0.019},
	}
}

// Count plays n drawn releases, each from a seed of its own, and counts those that meet a condition.
func Count(seed uint64, n int, draw func(*rand.Rand) Release, meets func(Release, Outcome) bool) int {
	count := 0
	for i := range uint64(n) {
		random := rand.New(rand.NewPCG(seed, i))
		if release := draw(random); meets(release, release.Play(random, verdict.DefaultLimits, nil)) {
			count++
		}
	}
	return count
}

// RolledBack is the condition that a release failed.
func RolledBack(_ Release, outcome Outcome) bool { return outcome.Failed }

// Caught is the condition that a release failed once its fault had begun.
func Caught(release Release, outcome Outcome) bool {
	return outcome.Failed && outcome.At > release.Fault.From
}

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)))
}

// poisson multiplies uniform draws for small means, and is normal for large ones.
type poisson struct{ mean, floor float64 }

func newPoisson(mean float64) poisson { return poisson{mean, math.Exp(-mean)} }

func (p poisson) draw(random *rand.Rand) int64 {
	if p.mean > 12 {
		return max(0, int64(p.mean+math.Sqrt(p.mean)*random.NormFloat64()+0.5))
	}
	var n int64
	for product := random.Float64(); product > p.floor; product *= random.Float64() {
		n++
	}
	return n
}
