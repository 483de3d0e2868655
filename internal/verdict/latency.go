package verdict

import (
	"fmt"
	"math"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	// A period lasts until a sidecar has refreshed its histograms, and the candidate has periodCalls.
	periodLength, periodCalls = 5 * time.Second, 20
	// slowPeriods in a row make a fault. A shared slowdown that pods report at different times can spoil two.
	slowPeriods = 3
	// standardErrors is how far above its limit the mean must be over those periods.
	standardErrors = 4
	// negligible is a difference in milliseconds that is never held against a candidate.
	negligible = 1.0
)

// Durations sums up a histogram of call durations, in milliseconds.
type Durations struct {
	Count, Sum float64
	// Middles and Squares sum, over all calls, the middle of the call's bucket and its square.
	// They give the spread, which a histogram doesn't record.
	Middles, Squares float64
}

func (d *Durations) add(o Durations, sign float64) {
	*d = Durations{d.Count + sign*o.Count, d.Sum + sign*o.Sum, d.Middles + sign*o.Middles, d.Squares + sign*o.Squares}
}

func (d Durations) mean() float64 { return d.Sum / d.Count }

func (d Durations) varianceOfMean() float64 {
	middle := d.Middles / d.Count
	return max(0, d.Squares/d.Count-middle*middle) / d.Count
}

type period struct{ candidate, stable Durations }

func (p *period) add(o period) {
	p.candidate.add(o.candidate, 1)
	p.stable.add(o.stable, 1)
}

// excess is by how many milliseconds the candidate's mean is above its limit, and the standard error of that.
func (p period) excess(ratio float64) (excess, standardError float64) {
	limit := max(ratio*p.stable.mean(), p.stable.mean()+negligible)
	return p.candidate.mean() - limit, math.Sqrt(p.candidate.varianceOfMean() + ratio*ratio*p.stable.varianceOfMean())
}

func (p period) String() string {
	return fmt.Sprintf("the candidate took %.1f ms a call over %.0f calls, and stable %.1f ms", p.candidate.mean(), p.candidate.Count, p.stable.mean())
}

// latencyTest compares mean durations, which a histogram gives exactly. Its quantiles are only as fine as its buckets.
type latencyTest struct {
	ratio float64
	// current began at began. slow is the unbroken run of slowRun periods above the limit before it.
	current, step, slow period
	began               time.Duration
	slowRun             int
	// earlierStable stands in while stable has next to no traffic.
	earlierStable Durations
}

func (t *latencyTest) record(side Side, before, now *Durations) {
	if before == nil {
		if side == Stable && t.earlierStable.Count < periodCalls {
			t.earlierStable.add(*now, 1)
		}
		return
	}
	added := *now
	switch added.add(*before, -1); {
	case added.Count <= 0 || added.Sum < 0: // Nothing new, or a reset.
	case side == Stable:
		t.current.stable.add(added, 1)
	default:
		t.current.candidate.add(added, 1)
	}
}

// forget discards all of the candidate's durations.
func (t *latencyTest) forget(now time.Duration) {
	*t = latencyTest{ratio: t.ratio, began: now, earlierStable: t.earlierStable}
}

func (t *latencyTest) advance(now time.Duration) *fault {
	if now-t.began < periodLength || t.current.candidate.Count < periodCalls {
		return nil
	}
	ended := t.current
	t.current, t.began = period{}, now
	unwitnessed := ended.stable.Count < periodCalls
	if unwitnessed {
		ended.stable.add(t.earlierStable, 1)
	} else {
		t.earlierStable = ended.stable
	}
	if ended.stable.Count == 0 {
		return nil
	}
	t.step.add(ended)
	if excess, _ := ended.excess(t.ratio); excess <= 0 {
		t.slow, t.slowRun = period{}, 0
		return nil
	}
	t.slow.add(ended)
	t.slowRun++
	if excess, standardError := t.slow.excess(t.ratio); t.slowRun < slowPeriods || excess <= standardErrors*standardError {
		return nil
	}
	return &fault{unwitnessed: unwitnessed, Evidence: v1alpha1.Evidence{
		Verdict: v1alpha1.VerdictFail, Reason: ReasonLatency,
		Message:   fmt.Sprintf("%s, where %g times that is allowed", t.slow, t.ratio),
		Candidate: v1alpha1.CallCounts{Requests: int64(t.slow.candidate.Count)},
		Stable:    v1alpha1.CallCounts{Requests: int64(t.slow.stable.Count)},
	}}
}

func (t *latencyTest) doubt() (reason, message string) {
	if t.step.candidate.Count == 0 {
		return ReasonLatencyUnproven, fmt.Sprintf("the histograms have yet to show %d candidate calls in this step, and stable calls to compare them with", periodCalls)
	}
	if t.slowRun > 0 {
		return ReasonLatencyUnproven, fmt.Sprintf("lately %s, where %g times that is allowed", t.slow, t.ratio)
	}
	if excess, standardError := t.step.excess(t.ratio); excess+2*standardError > 0 {
		return ReasonLatencyUnproven, fmt.Sprintf("%s; that doesn't yet show it to be within %g times that", t.step, t.ratio)
	}
	return "", ""
}
