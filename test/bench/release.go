package main

import (
	"cmp"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/usc-scheduler/usc/internal/verdict/simulate"
)

func init() {
	register("release", func(b *B) []Figure {
		return runParts(b, map[string]func(*B) []Figure{
			"detect": benchDetection, "abort": benchAbort, "simulate": benchSimulations, "good": benchGoodReleases,
		})
	})
}

// rounds is the usual number of timed rounds, unless ROUNDS=N asks for another.
func rounds(b *B, usual int) int { return number(b, "ROUNDS", usual) }

// number returns a variable of the environment, or else its usual value.
func number(b *B, name string, usual int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(usual)))
	if err != nil || n < 1 {
		b.Fatalf("%s must be a positive number", name)
	}
	return n
}

// benchSimulations plays modelled counters to the guard's own judge.
func benchSimulations(*B) []Figure {
	// The judge's constants were chosen on other seeds.
	const seed, releases = 2027, 2000
	share := func(n int, draw func(*rand.Rand) simulate.Release, meets func(simulate.Release, simulate.Outcome) bool) float64 {
		return 100 * float64(simulate.Count(seed, n, draw, meets)) / float64(n)
	}
	harsher := func(random *rand.Rand) simulate.Release {
		release := simulate.Healthy(random)
		release.StormScale = 2
		return release
	}
	figures := []Figure{
		{Key: "false_rollback_pct", Value: share(releases, simulate.Healthy, simulate.RolledBack), Target: AtMost(1)},
		{Key: "false_rollback_pct_double_storms", Value: share(releases/4, harsher, simulate.RolledBack)},
		{Key: "subtle_caught_pct", Value: share(releases, simulate.Subtle, simulate.Caught), Target: AtLeast(99)},
	}
	for _, c := range verdictCases {
		figures = append(figures, Figure{Key: "simulated_verdict_ms" + c.key, Value: Milliseconds(c.median(seed))})
	}
	return figures
}

// verdictCase is a fault of a 20% candidate, a minute into its release.
type verdictCase struct {
	key   string
	fault float64
	simulate.Release
}

var verdictCases = []verdictCase{
	{"", 0.3, simulate.Release{Rate: 500, Pods: 8}},
	{"_unavailable", 0.3, simulate.Release{Rate: 500, Pods: 8, Unavailable: true}},
	{"_noisy", 0.3, simulate.Release{Rate: 500, Pods: 8, ErrorRate: 0.01}},
	{"_one_pod", 0.3, simulate.Release{Rate: 500, Pods: 4}},
	{"_low_traffic", 0.3, simulate.Release{Rate: 100, Pods: 8}},
	{"_high_traffic", 0.3, simulate.Release{Rate: 5000, Pods: 8}},
	{"_total", 1, simulate.Release{Rate: 500, Pods: 8}},
	{"_total_low_traffic", 1, simulate.Release{Rate: 100, Pods: 8}},
	{"_tenth", 0.1, simulate.Release{Rate: 500, Pods: 8}},
	{"_twentieth", 0.05, simulate.Release{Rate: 500, Pods: 8}},
}

// median is of the time from the fault to the verdict.
func (c verdictCase) median(seed uint64) time.Duration {
	var delays []time.Duration
	simulate.Count(seed, 200, func(random *rand.Rand) simulate.Release {
		c.Steps = []simulate.Step{{Share: 0.2, Duration: time.Hour}}
		c.Fault = simulate.Trouble{From: time.Minute + time.Duration(random.Int64N(int64(time.Second))), Until: simulate.Forever, Share: c.fault}
		return c.Release
	}, func(release simulate.Release, outcome simulate.Outcome) bool {
		delays = append(delays, outcome.At-release.Fault.From)
		return true
	})
	return Percentile(delays, 50)
}
