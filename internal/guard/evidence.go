package guard

import (
	"fmt"
	"slices"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/verdict"
)

const (
	// Evidence ends up in a status, so its figures change after a thirtieth of the release's age, within these bounds.
	minRefresh, maxRefresh, refreshes = 2 * time.Second, 30 * time.Second, 30
	// Its reason changes at most once in settle.
	settle     = 500 * time.Millisecond
	maxMessage = 512
)

// publish brings the published evidence up to date, and reports whether it changed.
func (w *watch) publish(now time.Time) bool {
	old, age := w.published, now.Sub(w.publishedAt)
	if old.Verdict == v1alpha1.VerdictFail {
		return false
	}
	next := w.evidence(now)
	if len(next.Message) > maxMessage { // It may quote a pod or Prometheus.
		next.Message = string([]rune(next.Message[:maxMessage])) + "…"
	}
	urgent := next.Verdict == v1alpha1.VerdictFail ||
		(next.Reason != old.Reason && (old.Verdict == v1alpha1.VerdictPass || next.Reason == v1alpha1.ReasonComparing))
	refresh := min(max(now.Sub(w.began)/refreshes, minRefresh), maxRefresh)
	due := urgent || age >= refresh || (next.Reason != old.Reason && age >= settle)
	if same := next == old && w.judge.Totals() == w.curve.drawn && !w.publishedAt.IsZero(); same || !due {
		return false
	}
	w.published, w.publishedAt = next, now
	if from, calls, found := w.judge.Fault(); found {
		w.curve.end(w.began.Add(from), now, calls, w.judge.Totals())
	} else {
		w.curve.extend(now, w.judge.Totals())
	}
	return true
}

// evidence is any Fail, or else the most basic reason to wait, or else a Pass.
func (w *watch) evidence(now time.Time) v1alpha1.Evidence {
	calls := w.judge.Evidence()
	if calls.Reason == verdict.ReasonNoTraffic && !w.counted {
		calls.Message += fmt.Sprintf(": its pods count none in %s", w.source)
	}
	findings := []*v1alpha1.Evidence{
		verdict.Restarts(w.target.Candidate, w.target.Stable, w.release.CreationTimestamp.Time, now),
		w.blindness(now),
	}
	if calls.Verdict != v1alpha1.VerdictPass {
		findings = append(findings, &calls)
	}
	for _, check := range w.checks {
		findings = append(findings, check.finding(w.target.Step))
	}
	if w.judge.Comparing() { // The routes follow this reason, so no other wait may hide it.
		findings = slices.Insert(findings, 0, &calls)
	}
	findings = slices.DeleteFunc(findings, func(e *v1alpha1.Evidence) bool { return e == nil })
	if len(findings) == 0 {
		return calls
	}
	chosen := *findings[max(0, slices.IndexFunc(findings, func(e *v1alpha1.Evidence) bool { return e.Verdict == v1alpha1.VerdictFail }))]
	chosen.Candidate, chosen.Stable = calls.Candidate, calls.Stable
	return chosen
}

// blindness says why the guard can't see the release, if it can't.
func (w *watch) blindness(now time.Time) *v1alpha1.Evidence {
	if w.sourceErr != nil {
		return waiting(ReasonUnreadable, "guard.counters: %v", w.sourceErr)
	}
	if len(w.candidate.probes) == 0 {
		return waiting(ReasonNoReadyPods, "none of the candidate's %d pods is ready", len(w.target.Candidate))
	}
	// Unreadable stable pods don't hold a release back: they may be what it fixes.
	if why := w.candidate.unreadable(now); why != "" {
		return waiting(ReasonUnreadable, "can't read %s from the candidate: %s", w.source, why)
	}
	return nil
}

func waiting(reason, format string, args ...any) *v1alpha1.Evidence {
	return &v1alpha1.Evidence{Verdict: v1alpha1.VerdictNotEnoughData, Reason: reason, Message: fmt.Sprintf(format, args...)}
}
