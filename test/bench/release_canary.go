package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

const (
	canaryRate       = 500
	canaryStablePods = 10
	// quietCalls without one to a 20% candidate show that its traffic has left.
	quietCalls = 150
)

// canary is a service whose version v2 has 20% of the calls.
type canary struct {
	*harness.Env
	name string
}

// deployContexts deploys services at v1, each under a context with the given spec.release.
func deployContexts(e *harness.Env, count int, replicas int32, release string) []canary {
	for node := range 1 + count*int(replicas)/50 {
		e.Node(fmt.Sprint(node))
	}
	services, contexts := make([]canary, count), ""
	for i := range services {
		services[i] = canary{e, fmt.Sprint("pay-", i)}
		contexts += fmt.Sprintf("---\n{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: %s}, spec: {traffic: {}, release: %s}}\n", services[i].name, release)
	}
	e.Apply(contexts)
	for _, c := range services {
		e.Create(harness.Service(c.name), harness.Deployment(c.name, replicas, harness.InContext(c.name)))
	}
	for _, c := range services {
		e.WaitRolledOut(c.name)
	}
	return services
}

// startCanaries prepares a release for each round, all at once, as a rollback is final.
func startCanaries(e *harness.Env, count int) []canary {
	services := deployContexts(e, count, canaryStablePods, "{steps: [{weight: 20, duration: 1h}]}")
	for _, c := range services {
		e.SetTemplate(c.name, harness.Version("v2"))
	}
	for _, c := range services {
		e.Eventually(c.name+" has its share", func() error {
			status := c.latestRelease().Status
			return harness.Equal(fmt.Sprint(status.Stage, " ", status.Weight), "Observing 20%")
		})
	}
	return services
}

// latestRelease is empty while the context names none.
func (c canary) latestRelease() *v1alpha1.GrayRelease {
	sc, release := &v1alpha1.SchedulingContext{}, &v1alpha1.GrayRelease{}
	if c.Get(c.name, sc); sc.Status.Release != nil {
		c.Get(sc.Status.Release.Name, release)
	}
	return release
}

func (c canary) pods(version string) []corev1.Pod {
	return c.ReadyPods("app=" + c.name + ",biz-version=" + version)
}

func (c canary) patch(object client.Object, patch string) {
	c.Must(c.Client.Patch(c.T.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (c canary) annotate(pods []corev1.Pod, key, value string) {
	for _, pod := range pods {
		c.patch(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}},
			fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
	}
}

// traffic is one round's calls to a canary.
type traffic struct {
	canary
	client *load.Client
	run    *load.Run
}

// call sends calls, and returns once the candidate answers some.
func (c canary) call() traffic {
	client := c.Connect(c.name)
	t := traffic{c, client, client.Start(c.T.Context(), load.Spec{Rate: canaryRate})}
	c.Eventually("the candidate answers", func() error { return harness.Equal(c.NextCalls(t.run, 30).ByVersion()["v2"] > 0, true) })
	return t
}

// exit is how a candidate's traffic left.
type exit struct {
	took   time.Duration
	failed int
}

func (e exit) String() string {
	return fmt.Sprintf("%s (%d failed)", e.took.Round(100*time.Microsecond), e.failed)
}

// timeExit does act at a random time within jitter, and measures from its start to the last call to the candidate.
func (t traffic) timeExit(jitter time.Duration, act func()) exit {
	time.Sleep(rand.N(jitter))
	began := time.Now()
	act()
	t.Eventually("the candidate's traffic has left", func() error {
		calls := t.run.Calls().Since(began).Last(quietCalls)
		return harness.Equal(len(calls) == quietCalls && calls.ByVersion()["v2"] == 0, true)
	})
	calls := t.run.Stop().Since(began)
	t.client.Close()
	t.NoneLost(calls)
	served := calls.Where(func(call load.Call) bool { return call.Version == "v2" })
	if len(served) == 0 {
		t.T.Fatalf("the candidate of %s had no traffic left to lose", t.name)
	}
	return exit{took: served[len(served)-1].Start.Sub(began), failed: len(calls.Failed())}
}

// timeFault makes the candidate fail 30% of its calls.
func (t traffic) timeFault() exit {
	pods := t.pods("v2")
	return t.timeExit(time.Second, func() { t.annotate(pods, workload.ErrorRateAnnotation, "0.3") })
}

func medians(exits []exit) (milliseconds, failed float64) {
	var times, failures []float64
	for _, exit := range exits {
		times, failures = append(times, Milliseconds(exit.took)), append(failures, float64(exit.failed))
	}
	return Percentile(times, 50), Percentile(failures, 50)
}
