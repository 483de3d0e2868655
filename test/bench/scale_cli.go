package main

import (
	"strings"
	"time"

	"github.com/usc-scheduler/usc/internal/tracing"
)

const (
	cliRuns = 3
	// steerFloor changes a release as the verbs that steer one do.
	steerFloor = `patch grayrelease $RELEASE --dry-run=server --type=merge -p {"spec":{"approvedStep":1}}`
	podsFloor  = "get pods -l usc.io/context=$APP"
)

// A verb's floor is the kubectl command that moves the same objects and works nothing out.
type cliCase struct{ name, verb, floor, stdin string }

var cliCases = []cliCase{
	{name: "status_list", verb: "status -A", floor: "get usc -A"},
	{name: "status", verb: "status $APP", floor: podsFloor},
	{name: "status_wait", verb: "status $IDLE --wait", floor: "get usc $IDLE"},
	{name: "explain_all", verb: "explain -A", floor: "get usc -A"},
	{name: "explain", verb: "explain $APP", floor: "get usc $APP"},
	{name: "explain_pod", verb: "explain pod/$POD", floor: "get pod $POD"},
	{name: "route", verb: "route $APP --key 1234567", floor: podsFloor},
	{name: "history", verb: "history $APP", floor: "get grayreleases"},
	{name: "trace", verb: "trace $TRACE", floor: "get pod $POD"},
	{name: "approve", verb: "approve $APP --dry-run", floor: steerFloor},
	{name: "pause", verb: "pause $APP --dry-run", floor: steerFloor},
	{name: "promote", verb: "promote $APP --dry-run", floor: steerFloor},
	{name: "abort", verb: "abort $APP --dry-run", floor: steerFloor},
	{name: "undo", verb: "undo $APP --dry-run", floor: steerFloor},
	{name: "drain", verb: "drain china east --dry-run", floor: "get usc -A"},
	{name: "undrain", verb: "undrain china east --dry-run", floor: "get usc -A"},
	{name: "plan_context", verb: "plan -f -", floor: podsFloor, stdin: strings.Replace(strings.Split(serviceManifests, "---")[0], "east, north", "east", 1)},
	{name: "plan_unitmap", verb: "plan -f -", floor: "get usc,pods -A", stdin: strings.NewReplacer("-59", "-49", "60-", "50-").Replace(fleetUnitMap)},
	{name: "init", verb: "init plain", floor: "get usc,deployments,services"},
	{name: "doctor", verb: "doctor", floor: "get usc $APP"},
}

// verbs times each verb beside its floor, while a release is parked.
func (f *fleet) verbs() (figures []Figure) {
	version := "v" + time.Now().Format("150405")
	f.SetTemplate(f.app, atVersion(version))
	release := f.awaitParked(f.app, version)
	pod := f.Pods("biz-version=" + version)[0]
	names := strings.NewReplacer("$APP", f.app, "$IDLE", cellName(cellApps[1], 0), "$POD", pod.Name, "$RELEASE", release, "$TRACE", tracing.Of(&pod).ID())
	for _, c := range cliCases {
		figures = append(figures, f.timeVerb(c, names)...)
	}
	f.Kubectl("usc", "pause", f.app)
	figures = append(figures, f.timeVerb(cliCase{name: "resume", verb: "resume $APP --dry-run", floor: steerFloor}, names)...)
	f.Kubectl("usc", "abort", f.app)
	f.Kubectl("wait", "replicaset/"+release, "--for=delete", "--timeout=5m")
	f.Kubectl("delete", "pods", "--selector=biz-version="+version, "--wait=false") // As the garbage collector would.
	f.Kubectl("wait", "grayrelease/"+release, "--for=jsonpath={.status.stage}=Done", "--timeout=5m")
	figures = append(figures, f.timeVerb(cliCase{name: "retry", verb: "retry $APP --dry-run", floor: steerFloor}, names)...)
	f.Kubectl("usc", "undo", f.app)
	f.awaitReady(f.contexts)
	return figures
}

// timeVerb lets a verb and its floor take turns.
func (f *fleet) timeVerb(c cliCase, names *strings.Replacer) []Figure {
	timed := func(line, stdin string) time.Duration {
		began := time.Now()
		_, err := f.Exec(f.T.Context(), names.Replace(stdin), "kubectl", append(strings.Fields(names.Replace(line)), "-n", f.Namespace)...)
		f.Must(err)
		return time.Since(began)
	}
	var verbs, floors []time.Duration
	for range cliRuns {
		verbs, floors = append(verbs, timed("usc "+c.verb, c.stdin)), append(floors, timed(c.floor, ""))
	}
	verb, floor := Milliseconds(Percentile(verbs, 50)), Milliseconds(Percentile(floors, 50))
	return []Figure{{Key: "cli_" + c.name + "_ms", Value: verb}, {Key: "cli_" + c.name + "_ratio", Value: verb / floor, Target: AtMost(2)}}
}
