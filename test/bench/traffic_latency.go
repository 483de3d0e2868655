package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// The large pod's share leaps from a fifth to 96%, so the calls show plainly when its weight arrives.
const (
	smallScore, smallPods = 100, 4
	largeScore            = 10000
	fullShare             = float64(largeScore) / (largeScore + smallPods*smallScore)
	baseShare             = 1.0 / (smallPods + 1)
	// meshQuiet is long enough for istiod to have pushed all that it has.
	meshQuiet = 250 * time.Millisecond
)

// flipper turns a service's one large pod ready and unready, and times what follows.
type flipper struct {
	e      *harness.Env
	pod    *corev1.Pod
	client *load.Client
	// readiness and writes get the time of each change to the pod's readiness and to USC's routes.
	readiness, writes <-chan time.Time
}

func newFlipper(e *harness.Env, service, traffic string) *flipper {
	deployScored(e, service, traffic, map[int]int32{smallScore: smallPods, largeScore: 1})
	if traffic != "" {
		waitTopUp(e, service)
	}
	f := &flipper{e: e, pod: &e.Pods(fmt.Sprint("workload=", service, "-", largeScore))[0], client: e.Connect(service)}
	ready := true
	f.readiness = timeChanges(e, &corev1.PodList{}, client.MatchingFields{"metadata.name": f.pod.Name}, func(event watch.Event) bool {
		pod, ok := event.Object.(*corev1.Pod)
		was := ready
		ready = ok && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
		return ready != was
	})
	var routes client.ObjectList = &istio.VirtualServiceList{}
	if e.Provider == v1alpha1.ProviderGatewayAPI {
		routes = &gateway.GRPCRouteList{}
	}
	var generation int64 // istiod's writes of a route's status don't count.
	f.writes = timeChanges(e, routes, client.MatchingFields{"metadata.name": service + "-usc"}, func(event watch.Event) bool {
		was := generation
		generation = event.Object.(client.Object).GetGeneration()
		return generation != was
	})
	return f
}

// timeChanges returns the time of each modification that counts, as a watch sees it.
func timeChanges(e *harness.Env, list client.ObjectList, filter client.ListOption, counts func(watch.Event) bool) <-chan time.Time {
	watcher, err := e.Client.Watch(e.T.Context(), list, client.InNamespace(e.Namespace), filter)
	e.Must(err)
	times := make(chan time.Time, 1<<16)
	go func() {
		for event := range watcher.ResultChan() {
			if now := time.Now(); event.Type == watch.Modified && counts(event) {
				times <- now
			}
		}
	}()
	return times
}

func (f *flipper) next(times <-chan time.Time) time.Time {
	select {
	case at := <-times:
		return at
	case <-time.After(harness.Timeout):
		f.e.T.Fatalf("no change for %s", harness.Timeout)
		return time.Time{}
	}
}

func setReady(ctx context.Context, e *harness.Env, pod *corev1.Pod, ready bool) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%t"}}}`, workload.ReadyAnnotation, ready)
	return e.Client.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
}

// flip returns when the pod's readiness changed, and the calls from then until settled accepts the latest ones.
func (f *flipper) flip(ready bool, settled func(share float64) bool) (time.Time, load.Calls) {
	run := f.client.Start(f.e.T.Context(), load.Spec{Rate: trafficRate})
	time.Sleep(meshQuiet/2 + rand.N(meshQuiet/2))
	f.e.Must(setReady(f.e.T.Context(), f.e, f.pod, ready))
	changed := f.next(f.readiness)
	f.e.Eventually("the calls settle", func() error {
		const window = 40
		latest := run.Calls().Since(changed).Last(window)
		return harness.Equal(len(latest) == window && len(latest.Failed()) == 0 && settled(float64(latest.ByPod()[f.pod.Name])/window), true)
	})
	calls := run.Stop().Since(changed)
	time.Sleep(meshQuiet / 2)
	return changed, calls
}

// withdraw returns the time from unready to the last call that the pod got or that failed for it.
func (f *flipper) withdraw() (changed time.Time, took time.Duration, failed int) {
	changed, calls := f.flip(false, func(share float64) bool { return share == 0 })
	for _, call := range calls {
		if call.Pod == f.pod.Name || call.Err != nil {
			took = call.Start.Sub(changed)
		}
	}
	return changed, took, len(calls.Failed())
}

// firstCall returns the time from ready to the pod's first answer.
func (f *flipper) firstCall() time.Duration {
	changed, calls := f.flip(true, func(share float64) bool { return share > 0 })
	first := calls.Where(func(c load.Call) bool { return c.Pod == f.pod.Name })[0]
	return first.Start.Add(first.Took).Sub(changed)
}

// fullWeight returns the time from ready to the first answer at the full weight: the most likely point
// at which the pod's share went from the base to that.
func (f *flipper) fullWeight() (changed time.Time, took time.Duration) {
	changed, calls := f.flip(true, func(share float64) bool { return share > 0.8 })
	var likelihood, best float64
	for _, call := range slices.Backward(calls) {
		if call.Pod != f.pod.Name {
			likelihood += math.Log((1 - fullShare) / (1 - baseShare))
		} else if likelihood += math.Log(fullShare / baseShare); likelihood > best {
			best, took = likelihood, call.Start.Add(call.Took).Sub(changed)
		}
	}
	return changed, took
}

// scaleOuts returns a function that times scale-outs in a plain Service and under USC, in turn.
func scaleOuts(e *harness.Env) func(rounds int) (plainMs, uscMs float64, reweights []time.Duration) {
	scoredNodes(e, smallScore, largeScore)
	plain, usc := newFlipper(e, "plain", ""), newFlipper(e, "usc", "{}")
	return func(rounds int) (plainMs, uscMs float64, reweights []time.Duration) {
		var plains, uscs []time.Duration
		for range rounds {
			plain.withdraw()
			plains = append(plains, plain.firstCall())
			unready, _, _ := usc.withdraw()
			ready, took := usc.fullWeight()
			uscs, reweights = append(uscs, took), append(reweights, usc.next(usc.writes).Sub(unready), usc.next(usc.writes).Sub(ready))
		}
		return Milliseconds(Percentile(plains, 50)), Milliseconds(Percentile(uscs, 50)), reweights
	}
}

func gatewayLatency(e *harness.Env) []Figure {
	e.Provider = v1alpha1.ProviderGatewayAPI
	plainMs, uscMs, reweights := scaleOuts(e)(50)
	return []Figure{
		{Key: "gateway_scaleout_ratio", Value: uscMs / plainMs, Target: AtMost(1.25)},
		{Key: "gateway_scaleout_ms", Value: uscMs}, {Key: "gateway_plain_scaleout_ms", Value: plainMs},
		{Key: "gateway_reweight_p99_ms", Value: Milliseconds(Percentile(reweights, 99)), Target: AtMost(50)},
		{Key: "gateway_reweight_p50_ms", Value: Milliseconds(Percentile(reweights, 50))},
	}
}

func scaleOutLatency(e *harness.Env) []Figure {
	measure := scaleOuts(e)
	plainMs, uscMs, reweights := measure(50)

	deployScored(e, "churn", "", map[int]int32{smallScore: 20})
	pods, flips := e.Pods("app=churn"), 0
	stop := atRandom(e, 10, func(ctx context.Context) error {
		flips++
		return setReady(ctx, e, &pods[flips%len(pods)], flips/len(pods)%2 == 1)
	})
	plainChurnMs, uscChurnMs, _ := measure(20)
	stop()
	return []Figure{
		{Key: "scaleout_ratio", Value: uscMs / plainMs, Target: AtMost(1.25)},
		{Key: "scaleout_ms", Value: uscMs}, {Key: "plain_scaleout_ms", Value: plainMs},
		{Key: "churn_scaleout_ms", Value: uscChurnMs}, {Key: "plain_churn_scaleout_ms", Value: plainChurnMs},
		{Key: "reweight_p99_ms", Value: Milliseconds(Percentile(reweights, 99)), Target: AtMost(50)},
		{Key: "reweight_p50_ms", Value: Milliseconds(Percentile(reweights, 50))},
	}
}

// atRandom calls act at random times, perSecond on average, until stop.
func atRandom(e *harness.Env, perSecond float64, act func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithTimeout(e.T.Context(), 10*time.Minute)
	var running sync.WaitGroup
	running.Go(func() {
		for next := time.Now(); ctx.Err() == nil; time.Sleep(time.Until(next)) {
			if err := act(ctx); err != nil && ctx.Err() == nil {
				e.T.Logf("in the background: %v", err)
			}
			next = next.Add(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
		}
	})
	return func() { cancel(); running.Wait() }
}

// urgentLatency empties a subset while other contexts want new weights, which edits to their UnitMaps ask for.
func urgentLatency(e *harness.Env) []Figure {
	const contexts, perMap, perSecond, rounds = 200, 2, 50, 100
	scoredNodes(e, smallScore, largeScore)
	e.Node("other", harness.Region("other"), harness.Capacity(corev1.ResourcePods, "500"))
	units := func(weight int) string {
		return fmt.Sprintf(`"spec": {"units": [{"name": "a", "region": "%d", "weight": %d}, {"name": "b", "region": "other", "weight": 100}]}`, smallScore, weight)
	}
	manifests := ""
	for i := range contexts {
		if i%perMap == 0 {
			manifests += fmt.Sprintf("---\n{apiVersion: usc.io/v1alpha1, kind: UnitMap, metadata: {name: m%d}, %s}\n", i/perMap, units(100))
		}
		manifests += fmt.Sprintf("---\n{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: s%d}, spec: {traffic: {unitMap: m%d}}}\n", i, i/perMap)
	}
	e.Apply(manifests)
	for i := range contexts {
		name := "s" + strconv.Itoa(i)
		e.Create(harness.Service(name))
		for _, region := range []string{strconv.Itoa(smallScore), "other"} {
			pod := harness.Pod(name, harness.InContext(name), harness.OnNodes(corev1.LabelTopologyRegion, region))
			pod.Name += "-" + region
			e.Create(pod)
		}
	}
	e.Kubectl("wait", "usc", "--all", "--for=condition=Ready", "--timeout=3m")
	usc := newFlipper(e, "usc", "{}")

	writes, edits, began := timeChanges(e, &istio.VirtualServiceList{}, client.HasLabels{}, func(watch.Event) bool { return true }), 0, time.Now()
	stop := atRandom(e, perSecond/perMap, func(ctx context.Context) error {
		edits++
		unitMap := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "usc.io/v1alpha1", Kind: "UnitMap"}}
		unitMap.Name = "m" + strconv.Itoa(edits%(contexts/perMap))
		return e.Client.Patch(ctx, unitMap, client.RawPatch(types.MergePatchType, []byte("{"+units(50+edits%9901)+"}")))
	})
	var took []time.Duration
	var losses []int
	failed := 0
	for range rounds {
		_, withdrawal, lost := usc.withdraw()
		took, losses, failed = append(took, withdrawal), append(losses, lost), failed+lost
		usc.fullWeight()
	}
	stop()
	e.T.Logf("failed calls in each round: %v", slices.Sorted(slices.Values(losses)))
	seconds := time.Since(began).Seconds()
	return []Figure{
		{Key: "urgent_p99_ms", Value: Milliseconds(Percentile(took, 99)), Target: AtMost(500)},
		{Key: "urgent_p50_ms", Value: Milliseconds(Percentile(took, 50))},
		{Key: "urgent_failed_calls", Value: float64(failed)},
		{Key: "wanted_reweights_per_s", Value: float64(edits*perMap) / seconds},
		{Key: "written_reweights_per_s", Value: float64(len(writes)-2*rounds) / seconds},
	}
}
