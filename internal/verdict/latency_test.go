package verdict

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// playLatency plays 20 calls a second to each side, with a heavy tail, from histograms that each pod
// refreshes every 5 s. median gives a side's median duration. It returns the last evidence and its time.
func playLatency(seed uint64, length time.Duration, median func(Side, time.Duration) float64) (v1alpha1.Evidence, time.Duration) {
	random := rand.New(rand.NewPCG(seed, 0))
	judge := NewJudge(LimitsOf(&v1alpha1.Guard{MaxLatencyRatio: "1.5"}))
	var meters [2]Meter
	var live, shown [2]Durations
	for second := 1; ; second++ {
		now := time.Duration(second) * time.Second
		for side := range Stable + 1 {
			for range 20 {
				took := median(side, now) * math.Exp(random.NormFloat64())
				middle := 1.5 * math.Exp2(math.Floor(math.Log2(took)))
				live[side].add(Durations{1, took, middle, middle * middle}, 1)
			}
			if second%5 == 3*int(side) {
				shown[side] = live[side]
			}
			judge.Record(side, &meters[side], now, Totals{Counts: Counts{Calls: int64(live[side].Count)}, Durations: new(shown[side])})
		}
		if judge.Advance(now) || now >= length {
			return judge.Evidence(), now
		}
	}
}

func TestLatency(t *testing.T) {
	const change = 5 * time.Minute
	slower := func(before, after float64, sides ...Side) func(Side, time.Duration) float64 {
		return func(side Side, now time.Duration) float64 {
			if now > change && (len(sides) == 0 || side == sides[0]) {
				return after
			}
			return before
		}
	}
	for name, c := range map[string]struct {
		median func(Side, time.Duration) float64
		fails  bool
	}{
		"equal":                        {slower(20, 20), false},
		"slower within the ratio":      {slower(20, 24, Candidate), false},
		"both slow down":               {slower(20, 400), false},
		"slower by a negligible time":  {slower(0.05, 0.3, Candidate), false},
		"three times slower, and late": {slower(20, 60, Candidate), true},
	} {
		passed := 0
		for seed := range uint64(20) {
			evidence, at := playLatency(seed, 2*change, c.median)
			if failed := evidence.Reason == ReasonLatency; failed != c.fails || (failed && (at < change || at > change+time.Minute)) {
				t.Fatalf("%s: %+v at %s", name, evidence, at)
			}
			if evidence.Verdict == v1alpha1.VerdictPass {
				passed++
			}
		}
		if !c.fails && passed < 15 {
			t.Errorf("%s: only %d of 20 had a Pass at the end", name, passed)
		}
	}
}

func TestNoPassWithoutHistogramsWhereLatencyIsJudged(t *testing.T) {
	b := newBench(LimitsOf(&v1alpha1.Guard{MaxLatencyRatio: "2"}))
	b.healthy(1000)
	b.expect(t, ReasonLatencyUnproven)
}
