package main

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func init() { register("cli", benchCLI) }

const (
	cliContexts = 2000
	cliPods     = 2000
	cliRuns     = 7

	cliMap = `
apiVersion: usc.io/v1alpha1
kind: UnitMap
metadata: {name: china}
spec:
  key: {header: x-user-id}
  units:
    - {name: east, region: east, buckets: ["00-59"], failoverTo: north}
    - {name: north, region: north, buckets: ["60-99"], failoverTo: east}
`
	cliContext = `
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: pay}
spec:
  constraints: [{key: region, operator: In, values: [east, north]}, {key: biz-version, operator: MatchRegex, value: 'v\d+'}]
  traffic: {unitMap: china}
  release: {steps: [{weight: 1, approval: true}]}
`
)

// Each verb's floor is the kubectl command that moves the same objects and works nothing out.
var cliCases = []struct{ name, verb, floor, stdin string }{
	{name: "status_list", verb: "status", floor: "get usc"},
	{name: "status", verb: "status pay", floor: "get pods -l usc.io/context=pay"},
	{name: "status_wait", verb: "status idle --wait", floor: "get usc idle"},
	{name: "explain_all", verb: "explain", floor: "get usc"},
	{name: "explain", verb: "explain pay", floor: "get usc pay"},
	{name: "explain_pod", verb: "explain pod/$POD", floor: "get pod $POD"},
	{name: "route", verb: "route pay --key 1234567", floor: "get pods -l usc.io/context=pay"},
	{name: "history", verb: "history pay", floor: "get grayreleases"},
	{name: "trace", verb: "trace $TRACE", floor: "get pod $POD"},
	{name: "approve", verb: "approve pay --dry-run", floor: `patch grayrelease $RELEASE --dry-run=server --type=merge -p {"spec":{"approvedStep":1}}`},
	{name: "drain", verb: "drain china east --dry-run", floor: "get usc"},
	{name: "plan_context", verb: "plan -f -", floor: "get pods -l usc.io/context=pay", stdin: strings.Replace(cliContext, "east, north", "east", 1)},
	{name: "plan_unitmap", verb: "plan -f -", floor: "get usc,pods", stdin: strings.NewReplacer("-59", "-49", "60-", "50-").Replace(cliMap)},
	{name: "init", verb: "init plain", floor: "get usc,deployments,services"},
	{name: "doctor", verb: "doctor", floor: "get usc pay"},
}

// benchCLI times each verb beside its floor: with one service of four pods, and then with cliContexts
// contexts in its namespace and cliPods pods of its own.
func benchCLI(b *B) []Figure {
	options := harness.ShortWaits("")
	options.Set, options.Args = append(options.Set, "controller.replicas=1", "scheduler.replicas=1"), map[string][]string{sandbox.ControllerManager: qpsFlags}
	e := harness.New(b, b.Sandbox(options))
	for i := range cliPods / 80 {
		e.Create(harness.NewNode(fmt.Sprint("n", i), harness.Region([]string{"east", "north", "east"}[i%3]), harness.NodeLabel(harness.OwnerLabel, e.Namespace)))
	}
	e.Apply(cliMap + "---" + cliContext + "---\n{apiVersion: usc.io/v1alpha1, kind: SchedulingContext, metadata: {name: idle}}")
	e.Deploy("pay", 4, harness.InContext("pay"))
	e.Deploy("plain", 1)
	figures := timeVerbs(e, "small", "v2")

	e.Kubectl("usc", "undo", "pay")
	e.Kubectl("usc", "status", "pay", "--wait", "--timeout=1m")
	e.Scale("pay", cliPods)
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range cliContexts - 2 {
		creating.Go(func() error {
			return e.TryCreate(&v1alpha1.SchedulingContext{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other-", i)},
				Spec: v1alpha1.SchedulingContextSpec{Constraints: []v1alpha1.Constraint{
					{Key: "region", Operator: v1alpha1.OperatorIn, Values: []v1alpha1.Text{"east", "north"}},
					{Key: "biz-version", Operator: v1alpha1.OperatorMatchRegex, Values: []v1alpha1.Text{`v\d+`}},
				}},
			})
		})
	}
	e.Must(creating.Wait())
	e.Kubectl("usc", "status", "pay", "--wait", "--timeout=3m")
	e.Kubectl("usc", "status", fmt.Sprint("other-", cliContexts-3), "--wait", "--timeout=3m")
	return append(figures, timeVerbs(e, "large", "v3")...)
}

// timeVerbs parks a release of a version first. A verb and its floor take turns, and the first turn warms kubectl's cache.
func timeVerbs(e *harness.Env, size, version string) (figures []Figure) {
	e.SetTemplate("pay", harness.Version(version))
	var release v1alpha1.GrayRelease
	e.Eventually("the release is parked", func() error {
		var list v1alpha1.GrayReleaseList
		e.Must(e.Client.List(e.T.Context(), &list, client.InNamespace(e.Namespace)))
		for _, release = range list.Items {
			if release.Spec.Candidate.Version == version {
				return harness.Equal(release.Status.Reason, "AwaitingApproval")
			}
		}
		return fmt.Errorf("%s has no release", version)
	})
	pod := e.Pods("biz-version=" + version)[0]
	names := strings.NewReplacer("$POD", pod.Name, "$RELEASE", release.Name, "$TRACE", tracing.Of(&pod).ID())
	timed := func(line, stdin string) time.Duration {
		began := time.Now()
		_, err := e.Exec(e.T.Context(), stdin, "kubectl", append(strings.Fields(names.Replace(line)), "-n", e.Namespace)...)
		e.Must(err)
		return time.Since(began)
	}
	for _, c := range cliCases {
		var verbs, floors []time.Duration
		for range cliRuns + 1 {
			verbs, floors = append(verbs, timed("usc "+c.verb, c.stdin)), append(floors, timed(c.floor, ""))
		}
		verb, floor := Milliseconds(Percentile(verbs[1:], 50)), Milliseconds(Percentile(floors[1:], 50))
		key := c.name + "_" + size
		figures = append(figures, Figure{Key: key + "_ms", Value: verb}, Figure{Key: key + "_floor_ms", Value: floor}, Figure{Key: key + "_ratio", Value: verb / floor, Target: AtMost(2)})
	}
	return figures
}
