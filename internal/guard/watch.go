package guard

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/scrape"
	"github.com/usc-scheduler/usc/internal/verdict"
)

const (
	durationsEvery = time.Second
	// A candidate without calls for idleAfter is read only every idleInterval.
	idleAfter, idleInterval = 15 * time.Second, time.Second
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
	// activeAt is when, after began, the candidate last had calls or was about to get more.
	activeAt atomic.Int64

	mu                sync.Mutex
	target            Target
	judge             *verdict.Judge
	candidate, stable sample
	checks            []*check
	readAt            time.Time
	// counted says that some candidate pod has served a counter.
	counted     bool
	published   v1alpha1.Evidence
	publishedAt time.Time
	curve       curve
}

func newWatch(g *Guard, target Target, stop context.CancelFunc) *watch {
	spec := &target.Release.Spec
	w := &watch{
		guard: g, stop: stop, release: target.Release, began: time.Now(), judge: verdict.NewJudge(verdict.LimitsOf(spec.Guard)),
		candidate: sample{side: verdict.Candidate}, stable: sample{side: verdict.Stable},
		curve: curve{points: slices.Clone(target.Release.Status.Curve)},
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

func (w *watch) update(target Target) (v1alpha1.Evidence, []v1alpha1.CurvePoint) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if target.Step != w.target.Step {
		w.judge.BeginStep()
		w.publishedAt = time.Time{}
	}
	w.judge.SetShare(target.Share)
	if w.target.Release == nil || target.Release.Status.Serial != w.target.Release.Status.Serial || target.Step != w.target.Step {
		w.activate()
	}
	w.target = target
	ready := serving(target.Candidate)
	w.candidate.choose(ready)
	w.stable.choose(beside(ready, serving(target.Stable)))
	w.publish(time.Now())
	return w.published, slices.Clone(w.curve.points)
}

func (w *watch) activate() { w.activeAt.Store(int64(time.Since(w.began))) }

func (w *watch) idle() bool { return time.Since(w.began)-time.Duration(w.activeAt.Load()) > idleAfter }

func (w *watch) run(ctx context.Context) {
	defer w.stop()
	for _, check := range w.checks {
		go w.runCheck(ctx, check)
	}
	for ctx.Err() == nil {
		round, endRound := context.WithTimeout(ctx, w.guard.interval())
		w.read(ctx, round.Done())
		w.judgeBy(ctx, func(now time.Duration) bool { w.judge.Advance(now); return true })
		w.glance(ctx, round)
		<-round.Done()
		endRound()
	}
}

// glance reads faster for the rest of a round, if a few more errors would prove a fault.
func (w *watch) glance(ctx, round context.Context) {
	w.mu.Lock()
	alert := w.judge.Alert()
	w.mu.Unlock()
	if !alert {
		return
	}
	ticker := time.NewTicker(verdict.GlanceInterval)
	defer ticker.Stop()
	for range verdict.Interval/verdict.GlanceInterval - 1 {
		select {
		case <-round.Done():
			return
		case <-ticker.C:
		}
		w.read(ctx, round.Done())
		w.judgeBy(ctx, w.judge.Glance)
	}
}

// judgeBy moves the judge on and, if move says so, publishes its evidence. A Fail ends the watch.
func (w *watch) judgeBy(ctx context.Context, move func(now time.Duration) bool) {
	w.mu.Lock()
	now := time.Now()
	changed := move(now.Sub(w.began)) && w.publish(now)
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
	if w.idle() && now.Sub(w.readAt) < idleInterval {
		return 0
	}
	w.readAt = now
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
	if err != nil {
		return
	}
	if !w.target.UsualRetries {
		totals.Unretried = 0
	}
	w.judge.Record(p.side, &p.meter, now.Sub(w.began), totals)
	if p.side == verdict.Candidate && totals.Calls != p.calls {
		p.calls, w.counted = totals.Calls, true
		w.activate()
	}
}
