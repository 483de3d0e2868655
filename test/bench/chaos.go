package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/invariant"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

func init() { register("chaos", benchChaos) }

const (
	// The waits are shortened, so that a soak holds dozens of releases and drains.
	soakPropagation, soakDrain, soakPush = 3 * time.Second, time.Second, 500 * time.Millisecond
	// soakPace is the mean time between faults.
	soakPace = 3 * time.Second
	soakRate = 40
	soakRest = 10 * time.Second
)

// soak is one run of the chaos benchmark.
type soak struct {
	*harness.Env
	seed  uint64
	nodes []string
	// apiServer is held by a fault that slows or restarts it, and by one whose takeover is timed.
	apiServer sync.Mutex

	mu      sync.Mutex
	history invariant.History
	faults  map[string]int
	// recoveries holds how long each kind of fault took to get over, by the figure's key.
	recoveries map[string][]time.Duration
}

func benchChaos(b *B) []Figure {
	faults := number(b, "FAULTS", 200)
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	s := &soak{
		Env: harness.NewNamed(b, b.Sandbox(sandbox.Options{
			Set: []string{fmt.Sprint("mesh.propagationDelay=", soakPropagation), fmt.Sprint("release.drainDelay=", soakDrain), "controller.shutdownDelay=0s"},
			Env: map[string][]string{sandbox.Istiod: {fmt.Sprint("PILOT_DEBOUNCE_MAX=", soakPush)}},
		}), "soak"),
		seed:    uint64(number(b, "SEED", 1)),
		history: invariant.History{Propagation: soakPropagation, Drain: soakDrain, Push: soakPush},
		faults:  map[string]int{}, recoveries: map[string][]time.Duration{},
	}
	stopRecording := s.record()
	s.deploy()
	stopCalls := s.call()

	began := time.Now()
	stopWork := s.work()
	s.inject(faults)
	stopWork()
	faulty := invariant.Span{From: began, To: time.Now()}
	stuck := s.settle()
	settled := time.Now()
	time.Sleep(2 * soakPropagation) // Subsets outlive their routes.
	s.history.Rest = invariant.Span{From: time.Now(), To: time.Now().Add(soakRest)}
	time.Sleep(soakRest)
	stopCalls()
	stopRecording()
	s.history.End = time.Now()

	report := invariant.Check(&s.history)
	s.Must(s.save(report))
	return slices.Concat([]Figure{
		{Key: "faults", Value: float64(faults), Target: AtLeast(200)},
		{Key: "violations", Value: float64(len(report.Violations)), Target: AtMost(0)},
		{Key: "stuck", Value: float64(stuck), Target: AtMost(0)},
	}, s.recoveryFigures(), []Figure{
		{Key: "settle_s", Value: settled.Sub(faulty.To).Seconds()},
		{Key: "faults_s", Value: faulty.To.Sub(faulty.From).Seconds()},
		{Key: "no_controller_pct", Value: covered(s.history.NoController, faulty)},
		{Key: "no_mesh_pct", Value: covered(s.history.NoMesh, faulty)},
	}, s.workFigures(report))
}

// random returns the generator of one of the soak's goroutines, so that its choices don't depend on the others' timing.
func (s *soak) random(stream int) *rand.Rand { return rand.New(rand.NewPCG(s.seed, uint64(stream))) }

func (s *soak) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// background runs functions until stop.
func (s *soak) background(functions ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(s.T.Context())
	var running sync.WaitGroup
	for _, function := range functions {
		running.Go(func() { function(ctx) })
	}
	return func() { cancel(); running.Wait() }
}

func (s *soak) record() (stop func()) {
	return s.background(func(ctx context.Context) {
		s.Must(s.WatchStored(ctx, func(object client.Object, deleted bool) {
			_, node := object.(*corev1.Node)
			_, unitMap := object.(*v1alpha1.UnitMap)
			// The probe's routes are broken on purpose.
			if node || unitMap || object.GetNamespace() == s.Namespace && !strings.HasPrefix(object.GetName(), probe) {
				s.history.Changes = append(s.history.Changes, invariant.Change{At: time.Now(), Object: object, Deleted: deleted})
			}
		}))
	})
}

// caller gives a tenth of the calls no user, and puts some on the allow list.
func (s *soak) caller(index int) invariant.Caller {
	random := s.random(-1 - index)
	if random.IntN(10) == 0 {
		return invariant.Caller{}
	}
	return invariant.Caller{User: fmt.Sprint(100_000 + random.IntN(900_000)), Tester: random.IntN(20) == 0}
}

func (s *soak) call() (stop func()) {
	runs := map[string]*load.Run{}
	for _, service := range soakServices {
		runs[service] = s.Load(service, load.Spec{Rate: soakRate, Headers: func(index int) map[string]string {
			caller, headers := s.caller(index), map[string]string{}
			if caller.User != "" {
				headers[invariant.UserHeader] = caller.User
			}
			if caller.Tester {
				headers[invariant.TesterHeader] = invariant.Tester
			}
			return headers
		}})
	}
	return func() {
		for service, run := range runs {
			for _, call := range run.Stop() {
				s.history.Calls = append(s.history.Calls, invariant.Call{Call: call, Caller: s.caller(call.Index), Service: service})
			}
		}
	}
}

// save logs the first violations. If there are any, it leaves all of them and the history beside the sandbox's logs.
func (s *soak) save(report invariant.Report) error {
	s.T.Logf("faults: %v", s.faults)
	if len(report.Violations) == 0 {
		return nil
	}
	var text []byte
	for i, violation := range report.Violations {
		if text = fmt.Appendln(text, "#", violation); i < 20 {
			s.T.Logf("%s", violation)
		}
	}
	for _, change := range s.history.Changes {
		change.Object.SetManagedFields(nil)
		object, err := yaml.Marshal(change.Object)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "--- # %s %T %s deleted=%t\n%s", change.At.Format("15:04:05.000"), change.Object, change.Object.GetName(), change.Deleted, object)
	}
	return os.WriteFile(filepath.Join(s.Dir, "logs", "history.yaml"), text, 0o600)
}

func covered(spans invariant.Spans, whole invariant.Span) (percent float64) {
	return 100 - 100*spans.Free(whole).Seconds()/whole.To.Sub(whole.From).Seconds()
}

func (s *soak) recoveryFigures() (figures []Figure) {
	for _, figure := range []Figure{{Key: takeover, Target: AtMost(10)}, {Key: handover}, {Key: apiRecovery}} {
		if took := s.recoveries[figure.Key]; len(took) > 0 {
			figure.Value = slices.Max(took).Seconds()
			figures = append(figures, figure)
		}
	}
	return figures
}

func (s *soak) workFigures(report invariant.Report) []Figure {
	outcomes, moves, fenced := map[string]v1alpha1.Phase{}, 0.0, false
	for _, change := range s.history.Changes {
		switch object := change.Object.(type) {
		case *v1alpha1.GrayRelease:
			outcomes[object.Name] = object.Status.Phase
		case *v1alpha1.UnitMap:
			was := fenced
			if fenced = object.Status.Routing != nil && object.Status.Routing.Fence != nil; was && !fenced {
				moves++
			}
		}
	}
	ended := map[v1alpha1.Phase]float64{}
	for _, phase := range outcomes {
		ended[phase]++
	}
	figures := []Figure{
		// A USC that did none of these would break no invariant either.
		{Key: "promoted", Value: ended[v1alpha1.PhasePromoted], Target: AtLeast(1)},
		{Key: "rolled_back", Value: ended[v1alpha1.PhaseRolledBack] + ended[v1alpha1.PhaseSuperseded], Target: AtLeast(1)},
		{Key: "unit_moves", Value: moves, Target: AtLeast(1)},
		{Key: "changes", Value: float64(len(s.history.Changes))}, {Key: "calls", Value: float64(len(s.history.Calls))},
		{Key: "calls_without_excuse", Value: float64(report.Inexcusable)},
	}
	for _, cause := range invariant.Causes {
		figures = append(figures, Figure{Key: "failed_" + string(cause), Value: float64(report.Failed[cause])})
	}
	return figures
}
