package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

const (
	goodServices = 10
	// Each service's calls a second swing between these, which its autoscaler answers with 2 to 6 pods.
	lowRate, highRate = 35, 110
	swingEvery        = 25 * time.Second
	goodTimeout       = 10 * time.Minute
)

var goodVersions = []string{"v2", "v3"}

const autoscaler = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  minReplicas: 2
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 100}}}]`

// goodService releases goodVersions one after another.
type goodService struct {
	canary
	run               *load.Run
	shipped, promoted int
	replicas          int32
	scalings          int
}

// benchGoodReleases counts the calls that fail while healthy versions are released under a swinging load.
func benchGoodReleases(b *B) []Figure {
	s := b.Sandbox(sandbox.Options{})
	e := harness.New(b, s)
	e.Node("spare")
	var services []*goodService
	for _, c := range deployContexts(e, goodServices, 2, "{steps: [{weight: 25, duration: 5s}, {weight: 50, duration: 5s}]}") {
		e.Apply(fmt.Sprintf(autoscaler, c.name))
		services = append(services, &goodService{canary: c, run: e.Load(c.name, load.Spec{Rate: lowRate}), replicas: 2})
	}

	for began, promoted := time.Now(), 0; promoted < goodServices*len(goodVersions); time.Sleep(time.Second) {
		if time.Since(began) > goodTimeout {
			b.Fatalf("only %d releases were promoted in %s", promoted, goodTimeout)
		}
		promoted = 0
		for i, service := range services {
			// Each service swings at another point of its releases.
			swings := (time.Since(began) + 2*swingEvery*time.Duration(i)/goodServices) / swingEvery
			service.run.SetRate([]float64{lowRate, highRate}[swings%2])
			service.advance()
			promoted += service.promoted
		}
	}

	var calls, failed, scalings int
	for _, service := range services {
		sent := service.run.Stop()
		if len(sent.Failed()) > 0 {
			b.Logf("%s: %v", service.name, sent)
		}
		calls, failed, scalings = calls+len(sent), failed+len(sent.Failed()), scalings+service.scalings
	}
	s.Close()
	return []Figure{
		{Key: "good_release_calls", Value: float64(calls)},
		{Key: "good_release_scalings", Value: float64(scalings)},
		{Key: "good_release_failed_calls", Value: float64(failed), Target: AtMost(0)},
	}
}

// advance ships the next version once the last is live.
func (s *goodService) advance() {
	deployment := &appsv1.Deployment{}
	if s.Get(s.name, deployment); *deployment.Spec.Replicas != s.replicas && s.promoted < len(goodVersions) {
		s.replicas = *deployment.Spec.Replicas
		s.scalings++
	}
	if release := s.latestRelease(); s.promoted < s.shipped && release.Spec.Candidate.Version == goodVersions[s.promoted] && release.Status.Stage == v1alpha1.StageDone {
		if release.Status.Phase != v1alpha1.PhasePromoted {
			s.T.Fatalf("%s ended as %s: %s", release.Name, release.Status.Phase, release.Status.Message)
		}
		s.promoted++
	}
	if s.promoted == s.shipped && s.shipped < len(goodVersions) {
		s.SetTemplate(s.name, harness.Version(goodVersions[s.shipped]))
		s.shipped++
	}
}
