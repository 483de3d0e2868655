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
func rounds(b *B, usual int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv("ROUNDS"), strconv.Itoa(usual)))
	if err != nil || n < 1 {
		b.Fatalf("ROUNDS must be a positive number")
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
	for _, c := range []struct {
		key             string
		rate, errorRate float64
		pods            int
	}{
		{"simulated_verdict_ms", 500, 0, 8},
		{"simulated_verdict_ms_noisy", 500, 0.01, 8},
		{"simulated_verdict_ms_one_pod", 500, 0, 4},
		{"simulated_verdict_ms_low_traffic", 100, 0, 8},
	} {
		var delays []time.Duration
		simulate.Count(seed, 200, func(random *rand.Rand) simulate.Release {
			return simulate.Release{
				Rate: c.rate, Pods: c.pods, ErrorRate: c.errorRate, Steps: []simulate.Step{{Share: 0.2, Duration: time.Hour}},
				Fault: simulate.Trouble{From: time.Minute + time.Duration(random.Int64N(int64(time.Second))), Until: simulate.Forever, Share: 0.3},
			}
		}, func(release simulate.Release, outcome simulate.Outcome) bool {
			delays = append(delays, outcome.At-release.Fault.From)
			return true
		})
		figures = append(figures, Figure{Key: c.key, Value: Milliseconds(Percentile(delays, 50))})
	}
	return figures
}
