package main

import (
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/process"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// warmUp fills the window of Argo's query with healthy calls.
const warmUp = 5 * time.Second

// benchDetection times USC and Argo Rollouts in turns, from a fault to the candidate's last call.
func benchDetection(b *B) []Figure {
	detectRounds := rounds(b, 11)
	s := b.Sandbox(sandbox.Options{})
	argo := startArgo(harness.New(b, s))
	var ours, theirs []exit
	for round, service := range startCanaries(harness.New(b, s), detectRounds) {
		usc, peer := service.call(), argo.call()
		time.Sleep(warmUp)
		theirs = append(theirs, peer.timeFault())
		healed := healArgo(argo, round)
		ours = append(ours, usc.timeFault())
		if status := service.latestRelease().Status; status.Evidence.Verdict != v1alpha1.VerdictFail {
			b.Fatalf("the traffic left for another cause than the guard: %s", status.Message)
		}
		b.Logf("round %d: USC %v, Argo %v", round+1, ours[round], theirs[round])
		if round+1 < detectRounds {
			time.Sleep(time.Until(healed.Add(warmUp))) // The failed calls leave the query's window.
			retryArgo(argo)
		}
	}
	s.Close()
	ourTime, ourFailed := medians(ours)
	theirTime, theirFailed := medians(theirs)
	return []Figure{
		{Key: "detect_ms", Value: ourTime},
		{Key: "argo_detect_ms", Value: theirTime},
		{Key: "detect_speedup", Value: theirTime / ourTime, Target: AtLeast(3)},
		{Key: "failed_calls", Value: ourFailed},
		{Key: "argo_failed_calls", Value: theirFailed},
		{Key: "failed_calls_ratio", Value: theirFailed / ourFailed, Target: AtLeast(3)},
	}
}

// argoManifests ask Prometheus every second, and abort at the first result above 5%.
const argoManifests = `
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: pay}
spec:
  host: pay
  subsets: [{name: stable, labels: {app: pay}}, {name: canary, labels: {app: pay}}]
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: pay}
spec:
  hosts: [pay]
  http:
    - route:
        - {destination: {host: pay, subset: stable}, weight: 100}
        - {destination: {host: pay, subset: canary}, weight: 0}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: errors}
spec:
  metrics:
    - name: errors
      interval: 1s
      failureLimit: 0
      failureCondition: len(result) > 0 && result[0] > 0.05
      provider:
        prometheus:
          address: %s
          query: >
            sum(rate(istio_requests_total{destination_canonical_revision="v2",grpc_response_status!="0"}[4s]))
            / sum(rate(istio_requests_total{destination_canonical_revision="v2"}[4s]))
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: pay}
spec:
  replicas: %d
  selector: {matchLabels: {app: pay}}
  template: %s
  strategy:
    canary:
      abortScaleDownDelaySeconds: 600
      analysis: {templates: [{templateName: errors}]}
      steps: [{setWeight: 20}, {pause: {}}]
      trafficRouting:
        istio:
          virtualService: {name: pay}
          destinationRule: {name: pay, stableSubsetName: stable, canarySubsetName: canary}
`

func startArgo(e *harness.Env) canary {
	e.Kubectl("create", "-f", e.Bin("argo-crds.yaml"))
	e.Kubectl("wait", "--for=condition=Established", "-f", e.Bin("argo-crds.yaml"))
	_, err := e.Run(process.Spec{Name: "rollouts-controller", Args: []string{
		"--namespaced", "--namespace=" + e.Namespace, "--leader-elect=false", "--loglevel=warn", "--istio-api-version=v1beta1",
		// It would listen on every interface. With these it can't, and carries on.
		"--metricsPort=-1", "--healthzPort=-1",
	}, Env: []string{"POD_NAMESPACE=" + e.Namespace}})
	e.Must(err)
	e.Node("a")
	e.Create(harness.Service("pay"))

	template := func(version string) []byte {
		template, err := json.Marshal(harness.Template("pay", harness.Version(version), harness.PodLabel("version", version)))
		e.Must(err)
		return template
	}
	argo := canary{e, "pay"}
	e.Apply(fmt.Sprintf(argoManifests, e.Prometheus(), canaryStablePods, template("v1")))
	waitForRollout(argo, "Healthy")
	argo.patch(rolloutOf(argo), fmt.Sprintf(`{"spec":{"template":%s}}`, template("v2")))
	waitForRollout(argo, "Paused")
	return argo
}

func rolloutOf(argo canary) *unstructured.Unstructured {
	rollout := &unstructured.Unstructured{}
	rollout.SetAPIVersion("argoproj.io/v1alpha1")
	rollout.SetKind("Rollout")
	argo.Get(argo.name, rollout)
	return rollout
}

func waitForRollout(argo canary, want string) {
	argo.Eventually("Argo's rollout is "+want, func() error {
		phase, _, _ := unstructured.NestedString(rolloutOf(argo).Object, "status", "phase")
		return harness.Equal(phase, want)
	})
}

// healArgo ends the candidate's fault, and has Prometheus scrape it at another moment of the second, as
// it would a new release's pods. Otherwise one draw of the lag from scrape to query would decide all rounds.
func healArgo(argo canary, round int) time.Time {
	waitForRollout(argo, "Degraded")
	argo.annotate(argo.pods("v2"), workload.ErrorRateAnnotation, "0")
	argo.annotate(argo.pods("v2"), harness.ScrapeAnnotation, fmt.Sprint(round))
	return time.Now()
}

// retryArgo starts the steps again.
func retryArgo(argo canary) {
	argo.Must(argo.Client.Status().Patch(argo.T.Context(), rolloutOf(argo), client.RawPatch(types.MergePatchType, []byte(`{"status":{"abort":false}}`))))
	waitForRollout(argo, "Paused")
}
