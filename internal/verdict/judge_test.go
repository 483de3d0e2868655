package verdict

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/seeded"
)

// bench feeds a judge from two candidate pods and a stable one.
type bench struct {
	*Judge
	meters [3]Meter
	totals [3]Totals
}

func newBench(limits Limits) *bench {
	b := &bench{Judge: NewJudge(limits)}
	b.serve(1, Counts{}, Counts{}, Counts{})
	return b
}

func (b *bench) serve(rounds int, added ...Counts) {
	for range rounds {
		for i, side := range []Side{Candidate, Candidate, Stable}[:len(added)] {
			b.totals[i].Counts = b.totals[i].plus(added[i])
			b.Record(side, &b.meters[i], b.now+Interval, b.totals[i])
		}
		b.Advance(b.now + Interval)
	}
}

func (b *bench) healthy(rounds int) { b.serve(rounds, Counts{5, 0}, Counts{5, 0}, Counts{40, 0}) }

func (b *bench) expect(t *testing.T, reason string) {
	t.Helper()
	if evidence := b.Evidence(); evidence.Reason != reason {
		t.Fatalf("got %+v, want %s", evidence, reason)
	}
}

func TestEachStepEarnsItsOwnPass(t *testing.T) {
	b := newBench(DefaultLimits)
	b.expect(t, ReasonNoTraffic)
	b.healthy(29)
	b.expect(t, ReasonTooFewCalls)
	b.healthy(1)
	b.expect(t, ReasonHealthy)
	b.BeginStep()
	b.expect(t, ReasonNoTraffic)
}

func TestMinRequestsRaisesTheBar(t *testing.T) {
	b := newBench(LimitsOf(&v1alpha1.Guard{MinRequests: new(int32(1000))}))
	b.healthy(99)
	b.expect(t, ReasonTooFewCalls)
	b.healthy(1)
	b.expect(t, ReasonHealthy)
}

func TestLimitsOfAHundredPercentLetErrorsPass(t *testing.T) {
	b := newBench(LimitsOf(&v1alpha1.Guard{MaxErrorRate: "100%", MaxErrorRateIncrease: "100%"}))
	b.serve(100, Counts{5, 2}, Counts{5, 2}, Counts{40, 0})
	b.expect(t, ReasonHealthy)
}

func TestFailIsFinal(t *testing.T) {
	b := newBench(DefaultLimits)
	b.healthy(100)
	b.serve(3, Counts{5, 5}, Counts{5, 5}, Counts{40, 0})
	b.BeginStep()
	b.healthy(1000)
	b.expect(t, ReasonErrorRate)
}

func TestBurstsHoldBackAPassButFailNothing(t *testing.T) {
	for name, burst := range map[string]func(*bench){
		"a pod stalls for a second":  func(b *bench) { b.serve(10, Counts{5, 5}, Counts{5, 0}, Counts{40, 0}) },
		"a request is tried 9 times": func(b *bench) { b.serve(3, Counts{7, 2}, Counts{6, 1}, Counts{40, 0}) },
		"a user tries that 3 times": func(b *bench) {
			for range 3 {
				b.serve(3, Counts{7, 2}, Counts{6, 1}, Counts{40, 0})
				b.healthy(7)
			}
		},
		"stable's readings are late in an outage": func(b *bench) { b.serve(10, Counts{5, 5}, Counts{5, 5}) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(DefaultLimits)
			b.healthy(2000)
			burst(b)
			b.expect(t, ReasonRecentErrors)
			b.healthy(110)
			b.expect(t, ReasonHealthy)
		})
	}
}

func TestOnePodThatKeepsFailingIsAFault(t *testing.T) {
	b := newBench(DefaultLimits)
	b.healthy(100)
	b.serve(20, Counts{5, 5}, Counts{5, 0}, Counts{40, 0})
	b.expect(t, ReasonErrorRate)
}

func TestResetsAndOldCountsAreNoCalls(t *testing.T) {
	b := &bench{Judge: NewJudge(DefaultLimits)}
	b.totals[0].Counts = Counts{9000, 800}
	b.healthy(2)
	for _, left := range []Counts{{900, 800}, {2000, 0}, {}} { // Series can expire one at a time.
		b.totals[0].Counts = left
		b.healthy(1)
	}
	if got, want := b.Evidence().Candidate, (v1alpha1.CallCounts{Requests: 25}); got != want {
		t.Errorf("counted %+v, want %+v", got, want)
	}
}

func TestHistoryKeepsEveryCallInLittleRoom(t *testing.T) {
	const day = 24 * time.Hour
	var h history
	for now := time.Duration(0); now < day; now += Interval {
		h.push(span{from: now, rounds: 1, candidate: Counts{Calls: 1}})
	}
	previous := 0
	for window := range h.windows() {
		if window.rounds > previous+max(1, previous/5) {
			t.Fatalf("no window is between %d and %d rounds long", previous, window.rounds)
		}
		previous = window.rounds
	}
	if all := h.shortest(func(*span) bool { return false }); len(h) > 200 || all.candidate.Calls != int64(day/Interval) || all.from != 0 {
		t.Errorf("%d spans hold %+v", len(h), all)
	}
}

// stretch is some rounds of the same calls, on each candidate pod and on the stable one.
type stretch struct {
	rounds            int
	candidate, stable Counts
}

func verdictAfter(stretches []stretch) v1alpha1.Evidence {
	b := newBench(DefaultLimits)
	for _, s := range stretches {
		b.serve(s.rounds, s.candidate, s.candidate, s.stable)
	}
	return b.Evidence()
}

func TestOutageInWhichStableLosesItsTrafficFailsNothing(t *testing.T) {
	for name, stretches := range map[string][]stretch{
		"with a lull":                {{1, Counts{}, Counts{}}, {11, Counts{11, 1}, Counts{77, 7}}, {31, Counts{2, 2}, Counts{2, 2}}, {1, Counts{}, Counts{}}, {18, Counts{1, 1}, Counts{1, 1}}},
		"slightly worse between two": {{21, Counts{70, 57}, Counts{1, 1}}, {25, Counts{63, 1}, Counts{288, 2}}, {27, Counts{9, 9}, Counts{4, 4}}},
		"down to one call":           {{100, Counts{5, 0}, Counts{400, 0}}, {100, Counts{5, 5}, Counts{1, 1}}},
		"and gets it again":          {{100, Counts{5, 0}, Counts{400, 0}}, {20, Counts{100, 100}, Counts{1, 1}}, {100, Counts{100, 5}, Counts{400, 20}}},
	} {
		if evidence := verdictAfter(stretches); evidence.Verdict == v1alpha1.VerdictFail {
			t.Errorf("%s: %+v", name, evidence)
		}
	}
}

func neverFails(t *testing.T, stableBeside func(*rapid.T, Counts) Counts) {
	seeded.Check(t, func(t *rapid.T) {
		stretches := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) stretch {
			calls := rapid.Int64Range(0, 200).Draw(t, "calls")
			candidate := Counts{calls, rapid.Int64Range(0, calls).Draw(t, "errors")}
			return stretch{rapid.IntRange(1, 50).Draw(t, "rounds"), candidate, stableBeside(t, candidate)}
		}), 1, 20).Draw(t, "stretches")
		if evidence := verdictAfter(stretches); evidence.Verdict == v1alpha1.VerdictFail {
			t.Fatalf("%+v", evidence)
		}
	})
}

func TestCandidateNoWorseThanStableNeverFails(t *testing.T) {
	neverFails(t, func(t *rapid.T, candidate Counts) Counts {
		times := rapid.Int64Range(1, 40).Draw(t, "times")
		return Counts{candidate.Calls * times, candidate.Errors * times}
	})
}

func TestCandidateWithinAPointOfStableNeverFailsHoweverFewCallsStableHas(t *testing.T) {
	neverFails(t, func(t *rapid.T, candidate Counts) Counts {
		least, calls := max(0, candidate.rate()-0.99*DefaultLimits.MaxIncrease), rapid.Int64Range(1, 8000).Draw(t, "stable calls")
		return Counts{calls, int64(math.Ceil(least * float64(calls)))}
	})
}

func TestEvidenceWithinIsFiniteAndFallsWithErrors(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		counts := func(name string) Counts {
			calls := rapid.Int64Range(1, 1e6).Draw(t, name)
			return Counts{calls, rapid.Int64Range(0, calls-1).Draw(t, name+" errors")}
		}
		candidate, stable, margin := counts("candidate"), counts("stable"), rapid.Float64Range(0.0001, 0.9999).Draw(t, "margin")
		before, after := evidenceWithin(candidate, stable, margin), evidenceWithin(candidate.plus(Counts{Errors: 1}), stable, margin)
		if math.IsNaN(before) || math.IsInf(before, 0) || after > before+1e-3 {
			t.Fatalf("%g, and with one more error %g", before, after)
		}
	})
}

func TestErrorsThatTheMeshDoesNotRetryGetLessAllowance(t *testing.T) {
	for unretried, want := range map[int64]string{0: ReasonRecentErrors, 6: ReasonRecentErrors, 7: ReasonErrorRate} {
		b := newBench(DefaultLimits)
		b.healthy(2000)
		for range 3 {
			b.totals[0].Unretried = min(unretried, b.totals[0].Unretried+2)
			b.totals[1].Unretried = min(max(0, unretried-6), b.totals[1].Unretried+1)
			b.serve(1, Counts{7, 2}, Counts{6, 1}, Counts{40, 0})
		}
		b.expect(t, want)
	}
}

func TestGlanceCatchesAFaultWithinARoundAndOtherwiseChangesNothing(t *testing.T) {
	b := newBench(DefaultLimits)
	b.healthy(100)
	if b.Alert() {
		t.Error("healthy calls are read faster")
	}
	b.serve(3, Counts{5, 1}, Counts{5, 1}, Counts{40, 0})
	glance := func(n int) bool {
		at := b.now + time.Duration(n)*GlanceInterval
		for i, added := range []Counts{{1, 1}, {1, 1}, {8, 0}} {
			b.totals[i].Counts = b.totals[i].plus(added)
			b.Record(Side(i/2), &b.meters[i], at, b.totals[i])
		}
		return b.Glance(at)
	}
	if !b.Alert() || glance(1) || !glance(2) {
		t.Fatalf("the tenth error, and no earlier one, should fail it: %+v", b.Evidence())
	}
	if _, calls, _ := b.Fault(); calls.Candidate != (Counts{34, 10}) {
		t.Errorf("the fault has %+v", calls)
	}
}

func TestAServiceThatKeepsRaisingAlertsIsSeldomReadFaster(t *testing.T) {
	b, alerts := newBench(LimitsOf(&v1alpha1.Guard{MaxErrorRate: "100%", MaxErrorRateIncrease: "100%"})), 0
	for range 1000 {
		if b.serve(1, Counts{5, 1}, Counts{5, 1}, Counts{40, 0}); b.Alert() {
			alerts++
		}
	}
	if alerts == 0 || alerts > 1000/alertEvery+alertRun {
		t.Errorf("%d of 1000 rounds were read faster", alerts)
	}
}

func TestComparisonsAtFullWeightEnd(t *testing.T) {
	accused := func(b *bench) {
		b.serve(50, Counts{25, 0}, Counts{25, 0}, Counts{})
		b.serve(5, Counts{25, 20}, Counts{25, 20}, Counts{})
	}
	begin := func() *bench {
		b := newBench(DefaultLimits)
		b.SetShare(1)
		accused(b)
		b.expect(t, v1alpha1.ReasonComparing)
		return b
	}

	b := begin()
	b.serve(160, Counts{25, 20}, Counts{25, 20}, Counts{})
	b.expect(t, ReasonErrorRate) // Stable never got a call.

	b = begin()
	for range maxComparisons {
		b.expect(t, v1alpha1.ReasonComparing)
		b.healthy(120)
		b.expect(t, ReasonHealthy)
		accused(b)
	}
	b.expect(t, ReasonErrorRate) // The errors came and went, and stable never shared them.
}

func TestStrayCallToStableDoesNotKeepAComparisonOpen(t *testing.T) {
	failing, healthy := Counts{25, 20}, Counts{25, 0}
	for _, share := range []float64{0.6, 1} {
		for since, want := range map[Counts]string{failing: ReasonErrorRate, healthy: ReasonHealthy} {
			b := newBench(DefaultLimits)
			b.SetShare(share)
			b.serve(50, healthy, healthy, Counts{})
			b.serve(5, failing, failing, Counts{})
			b.expect(t, v1alpha1.ReasonComparing)
			b.serve(1, since, since, Counts{Calls: 1})
			b.serve(160, since, since, Counts{})
			b.expect(t, want)
		}
	}
}
