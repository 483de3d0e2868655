package verdict_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/verdict"
	"github.com/usc-scheduler/usc/internal/verdict/simulate"
)

func at(share float64, duration time.Duration) simulate.Step {
	return simulate.Step{Share: share, Duration: duration}
}

func from(start time.Duration, share float64) simulate.Trouble {
	return simulate.Trouble{From: start, Until: simulate.Forever, Share: share}
}

func steps(steps ...simulate.Step) []simulate.Step { return steps }

func untilPass(_ time.Duration, evidence v1alpha1.Evidence) bool {
	return evidence.Verdict == v1alpha1.VerdictPass
}

func play(n int, release simulate.Release, stop func(time.Duration, v1alpha1.Evidence) bool) []simulate.Outcome {
	outcomes := make([]simulate.Outcome, n)
	for i := range outcomes {
		outcomes[i] = release.Play(rand.New(rand.NewPCG(1, uint64(i))), verdict.DefaultLimits, stop)
	}
	slices.SortFunc(outcomes, func(a, b simulate.Outcome) int { return int(a.At - b.At) })
	return outcomes
}

// These two bounds leave room for their small samples. The release benchmark measures the rates.
func TestHealthyReleasesAreSeldomRolledBack(t *testing.T) {
	if failed := simulate.Count(1, 200, simulate.Healthy, simulate.RolledBack); failed > 4 {
		t.Errorf("%d of 200 were rolled back", failed)
	}
}

func TestSubtleFaultsAreCaughtWithinAMinute(t *testing.T) {
	if caught := simulate.Count(1, 300, simulate.Subtle, simulate.Caught); caught < 293 {
		t.Errorf("%d of 300 were caught", caught)
	}
}

func TestFaultsAreCaught(t *testing.T) {
	const minute = time.Minute
	for name, c := range map[string]struct {
		simulate.Release
		// median is of the simulated time from the fault to the verdict.
		median time.Duration
	}{
		"from the start":        {simulate.Release{Rate: 500, Steps: steps(at(0.2, minute)), Fault: from(time.Second, 0.3)}, 400 * time.Millisecond},
		"after 20 minutes":      {simulate.Release{Rate: 500, Steps: steps(at(0.2, 21*minute)), Fault: from(20*minute, 0.3)}, 400 * time.Millisecond},
		"that the mesh retries": {simulate.Release{Rate: 500, Unavailable: true, Steps: steps(at(0.2, minute)), Fault: from(time.Second, 0.3)}, 500 * time.Millisecond},
		"in a dark launch":      {simulate.Release{Rate: 1000, Steps: steps(at(0.001, 2*minute)), Fault: from(0, 1)}, 45 * time.Second},
		"at weight 100":         {simulate.Release{Rate: 100, ErrorRate: 0.005, Steps: steps(at(0, minute), at(1, 2*minute)), Fault: from(2*minute, 0.3)}, 5 * time.Second},
		"at weight 90":          {simulate.Release{Rate: 20, Steps: steps(at(0.5, time.Minute), at(0.9, 2*minute)), Fault: from(2*minute, 1)}, 10 * time.Second},
		"small, at weight 98":   {simulate.Release{Rate: 100, ErrorRate: 0.005, Steps: steps(at(0.5, minute), at(0.98, 5*minute)), Fault: from(minute, 0.05)}, 90 * time.Second},
		"at weight 99":          {simulate.Release{Rate: 100, Steps: steps(at(0.5, minute), at(0.99, 2*minute)), Fault: from(2*minute, 0.3)}, 5 * time.Second},
		"at weight 99.9":        {simulate.Release{Rate: 1000, ErrorRate: 0.01, Steps: steps(at(0.5, minute), at(0.999, 2*minute)), Fault: from(2*minute, 0.3)}, 5 * time.Second},
		"with no stable":        {simulate.Release{Rate: 100, Steps: steps(at(1, minute)), Fault: from(0, 0.5)}, 2 * time.Second},
		"worse than broken":     {simulate.Release{Rate: 200, Steps: steps(at(0.5, minute)), StableFault: from(0, 0.3), Fault: from(0, 0.8)}, 20 * time.Second},
		"after an outage":       {simulate.Release{Rate: 500, Steps: steps(at(0.2, 3*minute)), Outage: simulate.Trouble{From: minute / 2, Until: minute, Share: 1}, Fault: from(2*minute, 0.05)}, 30 * time.Second},
		"amid normal errors":    {simulate.Release{Rate: 500, ErrorRate: 0.01, Steps: steps(at(0.2, 2*minute)), Fault: from(minute, 0.3)}, time.Second},
	} {
		c.Pods = 8
		outcomes := play(21, c.Release, nil)
		for _, outcome := range outcomes {
			if !outcome.Failed || outcome.At <= c.Fault.From || outcome.Evidence.Reason != verdict.ReasonErrorRate {
				t.Fatalf("%s: %+v", name, outcome)
			}
		}
		if median := outcomes[10].At - c.Fault.From; median > c.median {
			t.Errorf("%s: it took %s, not %s", name, median, c.median)
		}
	}
}

func TestGoodCandidatesPass(t *testing.T) {
	const long = 20 * time.Minute
	for name, c := range map[string]struct {
		simulate.Release
		median time.Duration
	}{
		"without errors":          {simulate.Release{Rate: 100, Steps: steps(at(0.2, long))}, 16 * time.Second},
		"with stable's errors":    {simulate.Release{Rate: 100, ErrorRate: 0.01, Steps: steps(at(0.2, long))}, time.Minute},
		"as the fix of a failure": {simulate.Release{Rate: 100, Steps: steps(at(0.2, long)), StableFault: from(0, 0.9)}, 4 * time.Second},
		"with no stable":          {simulate.Release{Rate: 20, Steps: steps(at(1, long))}, 16 * time.Second},
		"at weight 100":           {simulate.Release{Rate: 100, ErrorRate: 0.02, Steps: steps(at(0, time.Minute), at(1, long))}, 90 * time.Second},
	} {
		c.Pods = 8
		outcomes := play(21, c.Release, untilPass)
		if last := outcomes[20]; last.Evidence.Verdict != v1alpha1.VerdictPass || slices.ContainsFunc(outcomes, func(o simulate.Outcome) bool { return o.Failed }) {
			t.Errorf("%s: %+v", name, outcomes)
		}
		if median := outcomes[10].At; median > c.median {
			t.Errorf("%s: it took %s, not %s", name, median, c.median)
		}
	}
}

func TestCandidatesPastTheLimitSeldomPass(t *testing.T) {
	for increase, most := range map[float64]int{0.01: 40, 0.02: 2} {
		passed := 0
		for _, outcome := range play(200, simulate.Release{Rate: 500, Pods: 4, Steps: steps(at(0.2, 30*time.Second)), Fault: from(0, increase)}, untilPass) {
			if untilPass(0, outcome.Evidence) {
				passed++
			}
		}
		if passed > most {
			t.Errorf("%d of 200 passed at some time with %g more errors", passed, increase)
		}
	}
}

func TestSharedOutageIsNeitherPassNorFail(t *testing.T) {
	for _, share := range []float64{0.1, 0.3, 1} {
		outage := simulate.Trouble{From: 55 * time.Second, Until: 65 * time.Second, Share: share}
		// The weight rises in the middle of it, so the candidate's share of the failed calls is out of proportion.
		release := simulate.Release{Rate: 1000, Pods: 4, Steps: steps(at(0.05, time.Minute), at(0.5, time.Minute)), Outage: outage}
		for _, outcome := range play(5, release, func(now time.Duration, evidence v1alpha1.Evidence) bool {
			return now > outage.From+3*time.Second && now < outage.Until && untilPass(now, evidence)
		}) {
			if outcome.At != 2*time.Minute || outcome.Evidence.Verdict != v1alpha1.VerdictPass {
				t.Errorf("with %g of calls failing: %+v", share, outcome)
			}
		}
	}
}

func TestSharedOutageAtOrNearFullWeightRollsNothingBack(t *testing.T) {
	for _, c := range []struct{ rate, weight float64 }{{10, 1}, {1000, 1}, {10, 0.9}, {100, 0.99}} {
		for _, share := range []float64{0.1, 0.3, 1} {
			outage := simulate.Trouble{From: 90 * time.Second, Until: 2 * time.Minute, Share: share}
			for _, outcome := range play(10, simulate.Release{Rate: c.rate, Pods: 4, Steps: steps(at(0.5, time.Minute), at(c.weight, 15*time.Minute)), Outage: outage}, nil) {
				if outcome.Evidence.Verdict != v1alpha1.VerdictPass {
					t.Errorf("with %g of calls failing at %+v: %+v", share, c, outcome)
				}
			}
		}
	}
}
