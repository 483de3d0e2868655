package guard

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/verdict"
)

const (
	// maxPoints leaves room under the API's limit for the two points of a fault.
	maxPoints = 88
	// minWidth keeps a quick change of reason from making a point of a handful of calls.
	minWidth = time.Second
	// briefFault is the longest fault that gets a point to itself. A longer one fills the last points anyway.
	briefFault = 30 * time.Second
)

// curve is a release's status.curve.
type curve struct {
	points []v1alpha1.CurvePoint
	// drawn is how much of the judge's totals the points hold.
	drawn verdict.Tally
}

// extend adds the calls since the last point, if there are any.
func (c *curve) extend(now time.Time, totals verdict.Tally) {
	added := totals.Minus(c.drawn)
	if c.drawn = totals; added == (verdict.Tally{}) {
		return
	}
	if last := len(c.points) - 1; last > 0 && c.points[last].Time.Sub(c.points[last-1].Time.Time) < minWidth {
		added, c.points = added.Plus(tallyOf(c.points[last])), c.points[:last]
	}
	c.points = append(c.points, point(now, added))
	for len(c.points) > maxPoints {
		c.mergeNarrowest()
	}
}

// mergeNarrowest joins the two neighbours that together span the least time. The first point stays, as its start isn't known.
func (c *curve) mergeNarrowest() {
	width := func(i int) time.Duration { return c.points[i+1].Time.Sub(c.points[i-1].Time.Time) }
	best := 1
	for i := 2; i < len(c.points)-1; i++ {
		if width(i) < width(best) {
			best = i
		}
	}
	merged := point(c.points[best+1].Time.Time, tallyOf(c.points[best]).Plus(tallyOf(c.points[best+1])))
	c.points = slices.Replace(c.points, best, best+2, merged)
}

// end makes the last point hold just the calls of a fault that began at from, undiluted by those before it.
func (c *curve) end(from, now time.Time, fault, totals verdict.Tally) {
	if now.Sub(from) > briefFault {
		c.extend(now, totals)
		return
	}
	for last := len(c.points) - 1; last >= 0 && !c.points[last].Time.Time.Before(from.Truncate(time.Millisecond)); last-- {
		c.drawn, c.points = c.drawn.Minus(tallyOf(c.points[last])), c.points[:last]
	}
	c.extend(from, totals.Minus(fault))
	c.points, c.drawn = append(c.points, point(now, fault)), totals
}

// point keeps no more of the time than the API does, so that a stored curve equals this one.
func point(end time.Time, calls verdict.Tally) v1alpha1.CurvePoint {
	return v1alpha1.CurvePoint{Time: metav1.NewMicroTime(end.Truncate(time.Millisecond)), Candidate: calls.Candidate.API(), Stable: calls.Stable.API()}
}

func tallyOf(p v1alpha1.CurvePoint) verdict.Tally {
	return verdict.Tally{
		Candidate: verdict.Counts{Calls: p.Candidate.Requests, Errors: p.Candidate.Errors},
		Stable:    verdict.Counts{Calls: p.Stable.Requests, Errors: p.Stable.Errors},
	}
}
