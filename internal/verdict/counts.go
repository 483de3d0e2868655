package verdict

import (
	"fmt"
	"math"
	"strconv"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Counts is a number of calls, and how many of them failed.
type Counts struct{ Calls, Errors int64 }

func (c Counts) plus(o Counts) Counts { return Counts{c.Calls + o.Calls, c.Errors + o.Errors} }

func (c Counts) minus(o Counts) Counts { return Counts{c.Calls - o.Calls, c.Errors - o.Errors} }

func (c Counts) rate() float64 { return float64(c.Errors) / float64(max(1, c.Calls)) }

// API returns the counts as a status holds them.
func (c Counts) API() v1alpha1.CallCounts {
	return v1alpha1.CallCounts{Requests: c.Calls, Errors: c.Errors}
}

func (c Counts) String() string {
	if c.Calls == 0 {
		return "no calls"
	}
	return fmt.Sprintf("%d of %d calls (%s)", c.Errors, c.Calls, percent(c.rate()))
}

// Tally is the calls of both versions.
type Tally struct{ Candidate, Stable Counts }

// Plus returns the calls of both tallies.
func (t Tally) Plus(o Tally) Tally {
	return Tally{t.Candidate.plus(o.Candidate), t.Stable.plus(o.Stable)}
}

// Minus returns the calls that t has beyond o.
func (t Tally) Minus(o Tally) Tally {
	return Tally{t.Candidate.minus(o.Candidate), t.Stable.minus(o.Stable)}
}

func percent(share float64) string {
	return strconv.FormatFloat(math.Round(share*1e5)/1e3, 'f', -1, 64) + "%"
}

// surprise is the log of how many times likelier the counts are at their own error rate than at p.
func (c Counts) surprise(p float64) float64 {
	term := func(n int64, p float64) float64 {
		if n == 0 {
			return 0
		}
		return float64(n) * math.Log(float64(n)/(float64(c.Calls)*p))
	}
	return term(c.Errors, p) + term(c.Calls-c.Errors, 1-p)
}

// evidenceAbove is the log-likelihood ratio for an error rate above p, or 0 if it is not.
func (c Counts) evidenceAbove(p float64) float64 {
	if c.rate() <= p {
		return 0
	}
	return c.surprise(p)
}

// evidenceBelow is the log-likelihood ratio for an error rate below p, or 0 if it is not.
func (c Counts) evidenceBelow(p float64) float64 {
	if c.rate() >= p {
		return 0
	}
	return c.surprise(p)
}

// evidenceWorse is the log-likelihood ratio for the candidate failing more often than stable.
func evidenceWorse(candidate, stable Counts) float64 {
	pooled := candidate.plus(stable).rate()
	return candidate.evidenceAbove(pooled) + stable.evidenceBelow(pooled)
}

// evidenceWithin is the log-likelihood ratio for the candidate's error rate being less than margin
// above the stable one, against the likeliest pair of rates that are just that far apart.
func evidenceWithin(candidate, stable Counts, margin float64) float64 {
	if candidate.rate() >= stable.rate()+margin {
		return 0
	}
	if stable.Calls == 0 {
		return candidate.surprise(margin)
	}
	slope := func(c Counts, p float64) float64 { return float64(c.Errors)/p - float64(c.Calls-c.Errors)/(1-p) }
	low, high := 0.0, 1-margin
	for range 40 {
		if p := (low + high) / 2; slope(stable, p)+slope(candidate, p+margin) > 0 {
			low = p
		} else {
			high = p
		}
	}
	p := (low + high) / 2
	return stable.surprise(p) + candidate.surprise(p+margin)
}
