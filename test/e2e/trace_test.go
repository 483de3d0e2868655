package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// traceValues are the chart's values for these tests.
var traceValues = []string{"profiling.enabled=true"}

var citedTrace = regexp.MustCompile(`trace-id ([0-9a-f]{32})`)

// traced reads traces back from wherever they are kept.
type traced struct {
	*released
	read func(id string) ([]tracing.Span, error)
}

// decisions make each kind of decision, and check its trace.
var decisions = map[string]func(traced){"scale-out": traced.scaleOut, "release": traced.rollBack, "drain": traced.drain, "refusals": traced.refusals}

func spanLine(span tracing.Span) string {
	return fmt.Sprintf("%s %s %s uscid=%s %v refusal=%s", span.Layer, span.Name, span.Object, span.USCID, span.Attributes, span.Refusal)
}

// waitTrace waits until a trace is one tree, and has a span whose spanLine matches each pattern.
func (s traced) waitTrace(id string, patterns ...string) (spans []tracing.Span) {
	s.T.Helper()
	var lines []string
	s.Eventually("trace "+id+" is whole", func() (err error) {
		if spans, err = s.read(id); err != nil {
			return err
		}
		ids, roots := map[string]bool{"": true}, 0
		lines = nil
		for _, span := range spans {
			ids[span.ID], lines = true, append(lines, spanLine(span))
			if span.ParentID == "" {
				roots++
			}
		}
		for _, pattern := range patterns {
			if !slices.ContainsFunc(lines, regexp.MustCompile("^"+pattern).MatchString) {
				return fmt.Errorf("nothing matches %q in\n%s", pattern, strings.Join(lines, "\n"))
			}
		}
		if roots != 1 || len(ids) != len(spans)+1 || slices.ContainsFunc(spans, func(span tracing.Span) bool { return !ids[span.ParentID] }) {
			return fmt.Errorf("it is no tree: %+v", spans)
		}
		return nil
	})
	for i, span := range spans {
		s.T.Logf("%12v %12v %.200s", span.Start.Sub(spans[0].Start), span.End.Sub(span.Start), lines[i])
	}
	return spans
}

// waitCited waits until an Event of the namespace cites a trace.
func (s traced) waitCited(id string) {
	s.T.Helper()
	s.Eventually("an Event cites "+id, func() error {
		events, err := s.Clientset.CoreV1().Events(s.Namespace).List(s.T.Context(), metav1.ListOptions{})
		s.Must(err)
		return harness.Equal(slices.ContainsFunc(events.Items, func(event corev1.Event) bool { return strings.Contains(event.Message, id) }), true)
	})
}

func (s traced) waitLogged(component, id string) {
	s.T.Helper()
	line := regexp.MustCompile(`trace-id"?[=:]"` + id)
	s.Eventually(component+" logs "+id, func() error { return harness.Equal(line.MatchString(s.Component(component).Log()), true) })
}

func (s traced) specTrace() string {
	sc := &v1alpha1.SchedulingContext{}
	s.Get("pay", sc)
	return tracing.OfGeneration(sc).ID()
}

// sizeTrace returns the trace of the latest change to the size of the Deployment's v1.
func (s traced) sizeTrace() (id string) {
	s.Eventually("v1 has a ReplicaSet", func() error {
		sets, err := s.Clientset.AppsV1().ReplicaSets(s.Namespace).List(s.T.Context(), metav1.ListOptions{LabelSelector: "app=pay,biz-version=v1"})
		if s.Must(err); len(sets.Items) == 1 {
			id = tracing.OfGeneration(&sets.Items[0]).ID()
		}
		return harness.Equal(len(sets.Items), 1)
	})
	return id
}

// scaleOut has an autoscaler add pods during a release, in units.
func (s traced) scaleOut() {
	// Beside a drained unit, calls without a key are weighed by capacity, so one more pod takes a route write.
	inTwoUnits(s.Env, strings.Replace(eastAndNorth, "failoverTo: north", "failoverTo: north, drainPercent: 10", 1), "pay")
	s.setContext("uscid: pay-7a2f, constraints: [{key: region, operator: Exists}], traffic: {unitMap: $NS}, release: {" + oneApproval + "}")
	s.waitTrace(s.specTrace(), "cause change spec SchedulingContext/pay uscid=pay-7a2f .*changed:constraints, release, uscid",
		"placement resolve", "placement check pods", "traffic check routes", "release check release")
	name := s.ship("v2")
	s.waitReason(name, 1, "AwaitingApproval")

	s.autoscale(2, 3, "memory", "16Mi")
	s.waitPods("v1", 3)
	id := s.sizeTrace()
	spans := s.waitTrace(id, "cause scale out Deployment/pay uscid=pay-7a2f .*from:2 .*to:3", "cause autoscale HorizontalPodAutoscaler/pay .*metrics:memory",
		"placement admit Pod/", "placement schedule Pod/.*constraints:region Exists node:"+s.Namespace, "placement register Pod/.*score:100 unit:", "placement ready Pod/",
		"traffic route Service/pay .*weights:", "units share units .*east 54%; north 46%", "release split .*release:"+name, "traffic serve .*ready-pods:3")
	for _, span := range spans {
		s.expect(span.Layer != tracing.LayerPlacement && span.Name != "route" || span.End.After(span.Start), "%s took no time", spanLine(span))
	}
	s.waitLogged(sandbox.Scheduler, id)
	s.waitLogged(sandbox.Controller, id)

	s.Kubectl("delete", "hpa", "pay")
	s.approve(name, 1)
	release := s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitTrace(tracing.Of(release).ID(), "cause release GrayRelease/"+name+" uscid=pay-7a2f .*candidate:v2 stable:v1", "release pin", "release size candidate", "placement ready Pod/",
		"release step 1: scale", "release step 1: shift", "release split .*candidate:50%", "release wait .*AwaitingApproval", "cause approve", "release step 1: observe",
		"release step 1: pass .*approved:true", "release hand over", "release promote")
	sets, err := s.Clientset.AppsV1().ReplicaSets(s.Namespace).List(s.T.Context(), metav1.ListOptions{})
	s.Must(err)
	for _, set := range sets.Items {
		s.expect(!strings.Contains(fmt.Sprint(set.Spec.Template.Annotations, s.deployment().Spec.Template.Annotations), "usc.io/"), "a stamp is in a pod template")
	}
}

func (s traced) rollBack() {
	s.released = startReleased(s.Env, 2, lenientGuard+", steps: [{weight: 50, gate: {job: {cronJob: smoke}}}]")
	s.createCronJob("smoke", "0")
	release := s.waitDone(s.ship("v2", harness.PodAnnotation(workload.ErrorRateAnnotation, "1")), v1alpha1.PhaseRolledBack)
	id := tracing.Of(release).ID()
	s.waitTrace(id, "cause release .*uscid="+s.Namespace+"/pay", "release step 1: gate .*refusal=$", "release roll back .*calls failed.*verdict:Fail.*refusal=.",
		"traffic route", "release split .*candidate:closed", "release drain candidate", "placement remove Pod/")
	s.waitCited(id)
	s.waitLogged(sandbox.Controller, id)
}

func (s traced) drain() {
	inTwoUnits(s.Env, eastAndNorth+"  fence: 1s\n  failover: Automatic\n  failoverAfter: 1s\n  failbackAfter: 1h", "pay", "cart")
	moved := func(reason, name string) {
		id := tracing.Parse(waitUnitMap(s.Env, reason).Status.Routing.Traceparent).ID()
		s.waitTrace(id, "cause "+name+" UnitMap/"+s.Namespace, "units raise fence", "units hold fence", "units take effect .*"+reason,
			"traffic route Service/pay", "traffic route Service/cart", "units share units Service/cart")
		s.waitLogged(sandbox.Controller, id)
	}
	editUnits(s.Env, func(spec *v1alpha1.UnitMapSpec) { spec.Units[0].DrainPercent = 50 })
	moved("Drained", "drain")

	s.Scale("pay", 3)
	s.waitPods("v1", 5)
	s.waitTrace(s.sizeTrace(), "cause scale out", "placement ready")
	s.Scale("pay", 2)
	s.waitPods("v1", 4)
	s.waitTrace(s.sizeTrace(), "cause scale in .*from:3 .*to:2", "placement remove Pod/")

	s.Annotate(harness.NewNode(s.Name("east")), workload.ReadyAnnotation, "false")
	moved("FailedOver", "fail over")
}

func (s traced) refusals() {
	s.Node("a")
	s.setContext("constraints: [{key: biz-version, operator: In, values: [v0]}, {key: env, operator: Equal, value: prod}]")
	const refused = `.*refusal=.*biz-version.*v1`
	s.Create(harness.Deployment("pay", 2, harness.InContext("pay")))
	id := s.sizeTrace()
	s.waitTrace(id, "cause roll out Deployment/pay", "placement admit Deployment/pay"+refused)
	s.waitCited(id)

	err := s.TryCreate(harness.Pod("bare", harness.InContext("pay")))
	s.expectRefused(err, "trace-id")
	s.waitTrace(citedTrace.FindStringSubmatch(err.Error())[1], "placement admit Pod/bare"+refused)

	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "once"}, Spec: batchv1.JobSpec{Template: harness.Template("once", harness.InContext("pay"))}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.Create(job)
	s.waitTrace(tracing.Derive(string(job.UID)).ID(), "placement admit Job/once"+refused)

	waiting := harness.Pod("waiting", harness.InContext("pay"), harness.Version("v0"))
	s.Create(waiting)
	s.waitTrace(tracing.Of(waiting).ID(), "cause create Pod/waiting", `placement admit .*constraints:biz-version In v0`, `placement schedule .*refusal=.*failed the constraint \(env Equal prod\)`)
	s.waitCited(tracing.Of(waiting).ID())
}

// restart makes a scale-out and a refusal, restarts every replica, and returns both traces once a leader has made a new one.
func (s traced) restart() (scaleOut, refusal string) {
	s.Node("a")
	s.setContext("constraints: [{key: biz-version, operator: In, values: [v1]}]")
	s.Deploy("pay", 2, harness.InContext("pay"))
	scaleOut = s.sizeTrace()
	s.waitTrace(scaleOut, "cause roll out", "placement ready Pod/"+s.podsOf("v1")[0], "placement ready Pod/"+s.podsOf("v1")[1])
	s.Create(harness.Deployment("next", 1, harness.InContext("pay"), harness.Version("v2")))
	refusal = citedTrace.FindStringSubmatch(s.failure("next"))[1]
	s.waitTrace(refusal, "placement admit .*refusal=.")

	s.Component(sandbox.Controller).Stop()
	s.Must(s.Component(sandbox.Controller).Start())
	s.Must(s.WaitForUSC(s.T.Context()))
	s.setContext("uscid: a, constraints: [{key: biz-version, operator: In, values: [v1]}]") // Only a leader answers.
	s.setContext("uscid: b, constraints: [{key: biz-version, operator: In, values: [v1]}]")
	s.waitTrace(s.specTrace(), "cause change spec", "placement resolve")
	return scaleOut, refusal
}

// failure returns why a Deployment can't make pods.
func (s traced) failure(name string) (message string) {
	s.Eventually(name+" reports a failure", func() error {
		deployment := &appsv1.Deployment{}
		s.Get(name, deployment)
		for _, condition := range deployment.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure {
				message = condition.Message
			}
		}
		return harness.Equal(message != "", true)
	})
	return message
}

func TestProfilesAreServedOnlyOnRequestAndOnLoopback(t *testing.T) {
	s := &released{Env: parallel(t)}
	for _, name := range []string{sandbox.Controller, sandbox.Scheduler} {
		for path, want := range map[string]string{"goroutine?debug=1": "goroutine profile", "trace?seconds=0.1": "go 1."} {
			body, err := harness.Fetch(t.Context(), pprofURL(s.Component(name).Replicas()[0])+path, "")
			s.Must(err)
			s.expect(strings.HasPrefix(body, want), "%s answers %s with %.80q", name, path, body)
		}
	}
	for enabled, want := range map[string]int{"false": 0, "true": 3} {
		chart, err := s.Helm(t.Context(), "template", sandbox.Chart, "--set=topology.enabled=true,profiling.enabled="+enabled)
		s.Must(err)
		s.Must(harness.Equal([2]int{strings.Count(chart, "--pprof-bind-address=127.0.0.1:"), strings.Count(chart, "enableProfiling: false")}, [2]int{want, 1}))
	}
}
