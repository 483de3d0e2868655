package guard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/scrape"
	"github.com/usc-scheduler/usc/internal/verdict"
)

const (
	// Evidence ends up in a status, so its figures change this seldom, and its reason at most once in settle.
	refresh, settle = 5 * time.Second, 500 * time.Millisecond
	durationsEvery  = time.Second
	maxMessage      = 512
)

// watch guards one release.
type watch struct {
	guard *Guard
	stop  context.CancelFunc
	// release is as first seen. Its UID, guard and checks hold for the whole watch.
	release   *v1alpha1.GrayRelease
	began     time.Time
	source    *scrape.Source
	sourceErr error

	mu                sync.Mutex
	target            Target
	judge             *verdict.Judge
	candidate, stable sample
	checks            []*check
	// counted says that some candidate pod has served a counter.
	counted     bool
	published   v1alpha1.Evidence
	publishedAt time.Time
}

func newWatch(g *Guard, target Target, stop context.CancelFunc) *watch {
	spec := &target.Release.Spec
	w := &watch{
		guard: g, stop: stop, release: target.Release, began: time.Now(), judge: verdict.NewJudge(verdict.LimitsOf(spec.Guard)),
		candidate: sample{side: verdict.Candidate}, stable: sample{side: verdict.Stable},
	}
	var counters *v1alpha1.Counters
	if spec.Guard != nil {
		counters = spec.Guard.Counters
	}
	w.source, w.sourceErr = scrape.NewSource(counters)
	for _, spec := range spec.Checks {
		w.checks = append(w.checks, &check{Check: spec})
	}
	return w
}

func (w *watch) isOf(release *v1alpha1.GrayRelease) bool {
	return release.UID == w.release.UID &&
		equality.Semantic.DeepEqual(release.Spec.Guard, w.release.Spec.Guard) &&
		equality.Semantic.DeepEqual(release.Spec.Checks, w.release.Spec.Checks)
}

func (w *watch) update(target Target) v1alpha1.Evidence {
	w.mu.Lock()
	defer w.mu.Unlock()
	if target.Step != w.target.Step {
		w.judge.BeginStep()
		w.publishedAt = time.Time{}
	}
	w.target = target
	ready := serving(target.Candidate)
	w.candidate.choose(ready)
	w.stable.choose(beside(ready, serving(target.Stable)))
	w.publish(time.Now())
	return w.published
}

func (w *watch) run(ctx context.Context) {
	defer w.stop()
	for _, check := range w.checks {
		go w.runCheck(ctx, check)
	}
	for ctx.Err() == nil {
		round, endRound := context.WithTimeout(ctx, w.guard.interval())
		w.read(ctx, round.Done())

		w.mu.Lock()
		now := time.Now()
		w.judge.Advance(now.Sub(w.began))
		changed := w.publish(now)
		release, failed := w.target.Release, w.published.Verdict == v1alpha1.VerdictFail
		w.mu.Unlock()

		if changed || failed {
			select {
			case w.guard.changes <- event.GenericEvent{Object: release}:
			case <-ctx.Done():
			}
		}
		if failed {
			w.stop()
		}
		<-round.Done()
		endRound()
	}
}

// read reads the sampled pods that are due, all at once. Those that miss the deadline join a later round.
func (w *watch) read(ctx context.Context, deadline <-chan struct{}) {
	finished := make(chan struct{}, 2*sampleSize)
	for range w.startReadings(ctx, finished) {
		select {
		case <-finished:
		case <-deadline:
			return
		}
	}
}

func (w *watch) startReadings(ctx context.Context, finished chan<- struct{}) (started int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.candidate.rotate(now)
	w.stable.rotate(now)
	for _, p := range slices.Concat(w.candidate.probes, w.stable.probes) {
		if w.sourceErr != nil || p.inFlight || now.Before(p.notBefore) {
			continue
		}
		select {
		case w.guard.slots <- struct{}{}:
		default:
			return started
		}
		durations := w.release.Spec.Guard != nil && w.release.Spec.Guard.MaxLatencyRatio != "" && !now.Before(p.durationsAt)
		if durations {
			p.durationsAt = now.Add(durationsEvery)
		}
		p.inFlight = true
		started++
		go func() {
			w.readPod(ctx, p, durations)
			<-w.guard.slots
			finished <- struct{}{}
		}()
	}
	return started
}

func (w *watch) readPod(ctx context.Context, p *probe, durations bool) {
	began := time.Now()
	totals, err := w.guard.scraper.Read(ctx, w.source, p.ip, durations)
	now := time.Now()

	w.mu.Lock()
	defer w.mu.Unlock()
	p.finish(now, now.Sub(began), err)
	if err == nil {
		w.judge.Record(p.side, &p.meter, now.Sub(w.began), totals)
		w.counted = w.counted || (p.side == verdict.Candidate && totals.Calls > 0)
	}
}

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
	urgent := next.Verdict == v1alpha1.VerdictFail || (old.Verdict == v1alpha1.VerdictPass && next.Verdict != old.Verdict)
	if due := urgent || age >= refresh || (next.Reason != old.Reason && age >= settle); !due || (next == old && !w.publishedAt.IsZero()) {
		return false
	}
	w.published, w.publishedAt = next, now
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
