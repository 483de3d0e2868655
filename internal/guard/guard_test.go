package guard

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/verdict"
)

func readyPod(name, unit string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelUnit: unit}},
		Status:     corev1.PodStatus{PodIP: "127.0.0.1", Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

// watched is a guard on a release whose one candidate pod is a handler.
type watched struct {
	*Guard
	Target
	t *testing.T
}

func watchPod(t *testing.T, handler http.HandlerFunc) *watched {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	g, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.stop)
	release := &v1alpha1.GrayRelease{ObjectMeta: metav1.ObjectMeta{Name: "pay-1", UID: "1"}}
	port := netip.MustParseAddrPort(server.Listener.Addr().String()).Port()
	release.Spec.Guard = &v1alpha1.Guard{Counters: &v1alpha1.Counters{Port: int32(port), Metric: "calls", StatusLabel: "code"}}
	return &watched{g, Target{Release: release, Step: 1, Candidate: []*corev1.Pod{readyPod("a", "")}}, t}
}

func (w *watched) evidence() v1alpha1.Evidence {
	evidence, _ := w.Watch(w.Target)
	return evidence
}

// until looks again only when it is woken, as the reconciler does.
func (w *watched) until(reason, text string) {
	w.t.Helper()
	timeout := time.After(time.Minute)
	for evidence := w.evidence(); evidence.Reason != reason || !strings.Contains(evidence.Message, text); evidence = w.evidence() {
		select {
		case <-w.changes:
		case <-timeout:
			w.t.Fatalf("got %+v, want %s: %s", evidence, reason, text)
		}
	}
}

func TestPassBelongsToAStepAndFailToARelease(t *testing.T) {
	var good, bad atomic.Int64
	var failing atomic.Bool
	w := watchPod(t, func(w http.ResponseWriter, _ *http.Request) {
		if failing.Load() {
			bad.Add(200)
		}
		fmt.Fprintf(w, "calls{code=\"200\"} %d\ncalls{code=\"500\"} %d\n", good.Add(100), bad.Load())
	})
	w.until(verdict.ReasonHealthy, "")
	w.Step++
	if evidence := w.evidence(); evidence.Verdict != v1alpha1.VerdictNotEnoughData {
		t.Fatalf("a new step begins with %+v", evidence)
	}

	failing.Store(true)
	w.until(verdict.ReasonErrorRate, "")
	failing.Store(false)
	w.Step, w.Candidate = 3, nil
	if evidence := w.evidence(); evidence.Verdict != v1alpha1.VerdictFail {
		t.Fatalf("a Fail turned into %+v", evidence)
	}
	w.Release.UID = "2"
	w.until(ReasonNoReadyPods, "")
	w.Forget(client.ObjectKeyFromObject(w.Release))
	if len(w.watches) > 0 {
		t.Error("a forgotten release is still watched")
	}
}

func TestWaitsSayWhy(t *testing.T) {
	t.Run("no counters", func(t *testing.T) {
		watchPod(t, http.NotFound).until(ReasonUnreadable, "a: it answered 404")
	})
	t.Run("another metric", func(t *testing.T) {
		watchPod(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "other 1") }).until(verdict.ReasonNoTraffic, "count none in calls at :")
	})
	t.Run("no Prometheus", func(t *testing.T) {
		var calls atomic.Int64
		w := watchPod(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, `calls{code="200"}`, calls.Add(500)) })
		w.Release.Spec.Checks = []v1alpha1.Check{{Name: "declines", Query: "up", Max: "1"}}
		w.until(ReasonCheckWaiting, "prometheus.url")
	})
}

func TestPodThatHangsHasOneReadingInFlight(t *testing.T) {
	var readings atomic.Int64
	w := watchPod(t, func(_ http.ResponseWriter, r *http.Request) {
		readings.Add(1)
		<-r.Context().Done()
	})
	began := time.Now()
	w.until(ReasonUnreadable, "Timeout")
	if most := 1 + int64(time.Since(began)/(2*time.Second)); readings.Load() > most {
		t.Errorf("%d readings were started, where %d can have timed out or be in flight", readings.Load(), most)
	}
}

func TestSlowOrFailingPodsAreReadLessOften(t *testing.T) {
	var p probe
	now := time.Unix(1e9, 0)
	for i, c := range []struct {
		took time.Duration
		err  error
		rest time.Duration
	}{
		{time.Millisecond, nil, 4 * time.Millisecond},
		{100 * time.Millisecond, nil, 400 * time.Millisecond},
		{0, http.ErrAbortHandler, 100 * time.Millisecond},
		{0, http.ErrAbortHandler, 200 * time.Millisecond},
		{time.Minute, http.ErrAbortHandler, maxBackoff},
		{0, nil, 0},
	} {
		if p.finish(now, c.took, c.err); p.notBefore.Sub(now) != c.rest {
			t.Errorf("reading %d is followed by %s, not %s", i, p.notBefore.Sub(now), c.rest)
		}
	}
}

func TestSampleIsBoundedAndVisitsEveryServingPodBesideTheCandidate(t *testing.T) {
	unready := readyPod("unready", "east")
	unready.Status.Conditions = nil
	pods, want := []*corev1.Pod{unready, readyPod("far", "north")}, sets.New[string]()
	for i := range 30 {
		pods = append(pods, readyPod(fmt.Sprint(i), "east"))
		want.Insert(fmt.Sprint(i))
	}
	var s sample
	seen := sets.New[string]()
	for round := range 2000 {
		s.choose(beside([]*corev1.Pod{readyPod("candidate", "east")}, serving(pods)))
		s.rotate(time.Unix(1e9, 0).Add(time.Duration(round) * rotateEvery))
		now := sets.New[string]()
		for _, p := range s.probes {
			now.Insert(p.name)
		}
		if seen = seen.Union(now); now.Len() != sampleSize || len(s.probes) != sampleSize {
			t.Fatalf("the sample is %v", sets.List(now))
		}
	}
	if !seen.Equal(want) {
		t.Errorf("it visited %v", sets.List(seen))
	}
}
