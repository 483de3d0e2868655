package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

// scoredContext gives pods on large nodes a score of 300.
const scoredContext = `
apiVersion: usc.io/v1alpha1
kind: ComputeProfile
metadata: {name: $NS}
spec:
  capacity:
    - {constraints: [{key: instance-type, operator: Equal, value: large}], score: 300}
---
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: pay}
spec: {computeProfile: $NS, traffic: {}}
`

// unequalPods deploys two small pods and a large one under scoredContext.
func unequalPods(e *harness.Env) {
	e.Node("small", harness.InstanceType("small"))
	e.Node("large", harness.InstanceType("large"))
	e.Apply(scoredContext)
	e.Create(harness.Service("pay"))
	e.AddWorkload("pay", "small", 2, harness.InContext("pay"), harness.OnNodes(corev1.LabelInstanceTypeStable, "small"))
	e.AddWorkload("pay", "large", 1, harness.InContext("pay"), harness.OnNodes(corev1.LabelInstanceTypeStable, "large"))
}

// waitRouted waits for the Routed condition's status and reason, and returns its message.
func waitRouted(e *harness.Env, name string, status metav1.ConditionStatus, reason string) string {
	var message string
	e.Eventually("Routed is "+reason, func() error {
		var sc v1alpha1.SchedulingContext
		if err := e.TryGet(name, &sc); err != nil {
			return err
		}
		routed := meta.FindStatusCondition(sc.Status.Conditions, v1alpha1.ConditionRouted)
		if routed == nil || routed.ObservedGeneration != sc.Generation || routed.Status != status || routed.Reason != reason {
			return fmt.Errorf("it is %v", routed)
		}
		message = routed.Message
		return nil
	})
	return message
}

// waitNodeShare waits until a node answers its share of the calls, within 3.5 standard deviations at worst.
func waitNodeShare(e *harness.Env, client *load.Client, node string, want float64) {
	const calls, tolerance = 600, 0.07
	e.Eventually(fmt.Sprintf("%s answers %.0f%%", node, 100*want), func() error {
		sent := client.Send(e.T.Context(), calls, load.Spec{Rate: 1000})
		e.NoneLost(sent)
		if got := float64(sent.ByNode()[e.Name(node)]) / calls; math.Abs(got-want) > tolerance {
			return fmt.Errorf("it answers %.0f%%", 100*got)
		}
		return nil
	})
}

func waitNoRoutingObjects(e *harness.Env) {
	waitNone(e, "virtualservices,destinationrules,httproutes,grpcroutes,trafficsplits,services")
}

func waitNone(e *harness.Env, kinds string) {
	e.Eventually("USC's "+kinds+" are gone", func() error {
		return harness.Equal(strings.TrimSpace(e.Kubectl("get", kinds, "-l", "app.kubernetes.io/managed-by=usc", "-o", "name")), "")
	})
}

func TestLoadFollowsCapacityThroughOverridesAndEditedScores(t *testing.T) {
	e := parallel(t)
	unequalPods(e)
	client, run := e.Connect("pay"), e.Load("pay", load.Spec{Rate: 50})
	waitNodeShare(e, client, "large", 0.6)

	profile := &v1alpha1.ComputeProfile{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	e.Update(profile, func() { profile.Spec.Capacity[0].Score = 800 })
	waitNodeShare(e, client, "large", 0.8)

	e.Annotate(&e.Pods("workload=large")[0], v1alpha1.AnnotationScoreOverride, "25")
	waitNodeShare(e, client, "large", 25.0/225)
	e.NoneLost(run.Stop())
}

func TestASubsetLeavesTheRoutesBeforeItsLastPodsGo(t *testing.T) {
	e := parallel(t)
	unequalPods(e)
	e.Scale("large", 2)
	client := e.Connect("pay")
	waitNodeShare(e, client, "large", 0.75)
	pods, err := e.Client.Watch(t.Context(), &corev1.PodList{}, ctrlclient.InNamespace(e.Namespace), ctrlclient.MatchingLabels{"workload": "large"})
	e.Must(err)

	evicted := e.Pods("workload=large")[0]
	e.Must(e.Client.SubResource("eviction").Create(t.Context(), &evicted, &policyv1.Eviction{}))
	e.WaitRolledOut("large")
	e.Scale("large", 0)
	// The routes are written on the notice, which comes before the deletion.
	announced, ready, gone := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for event := range pods.ResultChan() {
		pod := event.Object.(*corev1.Pod)
		if pod.DeletionTimestamp == nil {
			announced[pod.Name], ready[pod.Name] = pod.Annotations[v1alpha1.AnnotationDeparting] != "", podstate.Ready(pod)
		} else if !announced[pod.Name] && ready[pod.Name] {
			t.Fatalf("%s went without notice", pod.Name)
		} else if gone[pod.Name] = true; len(gone) == len(announced) {
			break
		}
	}
	e.Eventually("the small pods answer everything", func() error {
		return harness.Equal(client.Send(t.Context(), 100, load.Spec{Rate: 1000}).ByNode()[e.Name("small")], 100)
	})
}

func TestAddingUSCToALiveServiceAndRemovingItFailsNoCall(t *testing.T) {
	e := parallel(t)
	e.Node("small", harness.InstanceType("small"))
	e.Node("large", harness.InstanceType("large"))
	e.Create(harness.Service("pay"))
	e.AddWorkload("pay", "small", 2, harness.OnNodes(corev1.LabelInstanceTypeStable, "small"))
	e.AddWorkload("pay", "large", 1, harness.OnNodes(corev1.LabelInstanceTypeStable, "large"))
	client, run := e.Connect("pay"), e.Load("pay", load.Spec{Rate: 50})

	e.Apply(scoredContext)
	e.SetTemplate("large", harness.InContext("pay"))
	e.WaitRolledOut("large")
	if message := waitRouted(e, "pay", metav1.ConditionFalse, "EndpointsNotOptedIn"); !strings.Contains(message, "usc.io/context: pay") {
		t.Errorf("the message doesn't give the edit: %s", message)
	}
	waitNodeShare(e, client, "large", 1.0/3)

	e.SetTemplate("small", harness.InContext("pay"))
	waitRouted(e, "pay", metav1.ConditionTrue, "Routed")
	waitNodeShare(e, client, "large", 0.6)

	e.Kubectl("delete", "usc", "pay")
	waitNoRoutingObjects(e)
	waitNodeShare(e, client, "large", 1.0/3)
	e.NoneLost(run.Stop())
}

func TestEqualPodsNeedNoSubsetAndRoutesAtRestAreNotWritten(t *testing.T) {
	e := parallel(t)
	e.Node("a")
	e.Apply("{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: pay}, spec: {traffic: {}}}")
	if message := waitRouted(e, "pay", metav1.ConditionFalse, "ServiceNotFound"); !strings.Contains(message, "spec.traffic.service") {
		t.Errorf("the message doesn't name the field: %s", message)
	}
	e.Deploy("pay", 2, harness.InContext("pay"))
	waitRouted(e, "pay", metav1.ConditionTrue, "Routed")
	before := ofRoutes(e, ".metadata.resourceVersion")

	e.Scale("pay", 4)
	client := e.Connect("pay")
	e.Eventually("four pods answer", func() error { return harness.Equal(len(client.Send(t.Context(), 40, load.Spec{Rate: 500}).ByPod()), 4) })
	if ofRoutes(e, ".metadata.resourceVersion") != before {
		t.Errorf("a scale-out of equal pods rewrote the routes: %s", ofRoutes(e, ".spec"))
	}
	waitNone(e, "destinationrules,services")

	e.Kubectl("patch", "usc", "pay", "--type=json", "-p", `[{"op": "remove", "path": "/spec/traffic"}]`)
	waitNoRoutingObjects(e)
	e.Kubectl("wait", "usc/pay", "--for=condition=Ready")
}

func TestRoutesThatSomeoneBreaksAreRestored(t *testing.T) {
	e := parallel(t)
	unequalPods(e)
	client := e.Connect("pay")
	waitNodeShare(e, client, "large", 0.6)

	e.Kubectl("patch", "virtualservice", "pay-usc", "--type=json", "-p", `[{"op": "replace", "path": "/spec/http/0/route/0/weight", "value": 9999}]`)
	e.Kubectl("delete", "virtualservice", "pay-usc-root")
	e.Eventually("both are as planned", func() error {
		var delegate istio.VirtualService
		if err := e.TryGet("pay-usc-root", &delegate); err != nil {
			return err
		}
		e.Get("pay-usc", &delegate)
		return harness.Equal(delegate.Spec.Http[0].Route[0].Weight, 60)
	})
}

func TestAScaleOutIsOneTraceFromPodsToRoutes(t *testing.T) {
	e := parallel(t)
	unequalPods(e)
	waitNodeShare(e, e.Connect("pay"), "large", 0.6)
	first := e.Pods("workload=large")[0]

	e.Scale("large", 3)
	e.WaitRolledOut("large")
	traces := map[string]bool{}
	for _, pod := range e.Pods("workload=large") {
		if pod.Name != first.Name {
			traces[pod.Annotations[v1alpha1.AnnotationTraceparent]] = true
		}
	}
	if len(traces) != 1 || traces[first.Annotations[v1alpha1.AnnotationTraceparent]] {
		t.Fatalf("want one new trace on the new pods, got %v", traces)
	}
	e.Eventually("the routes and the status carry it", func() error {
		var sc v1alpha1.SchedulingContext
		e.Get("pay", &sc)
		return harness.Equal(traces[ofRoutes(e, `.metadata.annotations.usc\.io/traceparent`)] && traces[sc.Status.Traffic.Traceparent], true)
	})
	var large appsv1.Deployment
	if e.Get("large", &large); large.Spec.Template.Annotations[v1alpha1.AnnotationTraceparent] != "" {
		t.Error("the stored template was rewritten")
	}
}
