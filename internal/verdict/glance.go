package verdict

import (
	"slices"
	"time"
)

const (
	// GlanceInterval is the time between readings within a round that Alert asks for.
	GlanceInterval = Interval / 5
	// alertErrors beyond the expected, within alertWindow, may be the start of a fault that a few more would prove.
	alertErrors, alertWindow = 2, time.Second
	// One round in alertEvery may be read faster, after a run of alertRun.
	alertEvery, alertRun = 10, 20
)

// Alert reports whether the coming round is worth reading every GlanceInterval, with a Glance after each time.
func (j *Judge) Alert() bool { return j.alert }

func (j *Judge) noteAlert() {
	j.alert, j.alertDebt = false, max(0, j.alertDebt-1)
	if j.now >= j.failingUntil+alertWindow || j.alertDebt >= alertEvery*alertRun {
		return
	}
	recent := j.since(j.now - alertWindow)
	if j.alert = float64(recent.candidate.Errors) >= 2*recent.expected+alertErrors; j.alert {
		j.alertDebt += alertEvery
	}
}

// Glance tries the tests for errors on a round that is still open, and reports whether the evidence has changed for it.
func (j *Judge) Glance(now time.Duration) (found bool) {
	if j.failure != nil || j.round.candidate.Errors == 0 || j.comparison.waiting(now) {
		return false
	}
	// The round is ended on a copy, and goes on here.
	ahead := *j
	round := ahead.endRound(now)
	ahead.witnesses = j.witnesses
	ahead.history = append(slices.Clip(j.history), round)
	return j.accuse(now, ahead.findFault())
}
