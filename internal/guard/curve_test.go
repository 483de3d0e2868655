package guard

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/internal/seeded"
	"github.com/usc-scheduler/usc/internal/verdict"
)

func TestCurveKeepsEveryCallInOrderWithinItsLimitAndEndsOnTheFault(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var c curve
		var totals, before verdict.Tally
		now := time.Unix(1e9, 0)
		serve := func(most time.Duration) {
			now = now.Add(time.Duration(rapid.Int64Range(int64(2*time.Millisecond), int64(most)).Draw(t, "gap")))
			calls := rapid.Int64Range(0, 500).Draw(t, "calls")
			totals = totals.Plus(verdict.Tally{Candidate: verdict.Counts{Calls: calls, Errors: calls / 3}, Stable: verdict.Counts{Calls: 4 * calls}})
			c.extend(now, totals)
		}
		for range rapid.IntRange(0, 300).Draw(t, "refreshes") {
			serve(time.Minute)
		}
		from := now.Add(time.Millisecond)
		before = totals
		for range rapid.IntRange(1, 3).Draw(t, "refreshes in the fault") {
			serve(time.Second)
		}
		c.end(from, now, totals.Minus(before), totals)

		var sum verdict.Tally
		for i, p := range c.points {
			if sum = sum.Plus(tallyOf(p)); p.Candidate.Requests < 0 || (i > 0 && !p.Time.After(c.points[i-1].Time.Time)) {
				t.Fatalf("point %d of %v", i, c.points)
			}
		}
		if last := tallyOf(c.points[len(c.points)-1]); len(c.points) > maxPoints+2 || sum != totals || last != totals.Minus(before) {
			t.Fatalf("%d points hold %v of %v, and the last %v", len(c.points), sum, totals, last)
		}
	})
}

func TestCurveOfALongReleaseHasEvenPoints(t *testing.T) {
	var c curve
	const day = 24 * time.Hour
	for i := range int64(day / maxRefresh) {
		c.extend(time.Unix(1e9, 0).Add(time.Duration(i)*maxRefresh), verdict.Tally{Stable: verdict.Counts{Calls: i + 1}})
	}
	for i := 1; i < len(c.points); i++ {
		if width := c.points[i].Time.Sub(c.points[i-1].Time.Time); width > 2*day/maxPoints {
			t.Errorf("point %d spans %s", i, width)
		}
	}
}
