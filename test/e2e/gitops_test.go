package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

const teamChart = "test/e2e/testdata/pay"

func helmUpgrade(e *harness.Env, values string, flags ...string) error {
	_, err := e.Helm(e.T.Context(), append([]string{"upgrade", "--install", "pay", teamChart, "--namespace", e.Namespace, "--set", values}, flags...)...)
	return err
}

func applyChart(flags ...string) func(*harness.Env, string) error {
	return func(e *harness.Env, values string) error {
		manifests, err := e.Helm(e.T.Context(), "template", teamChart, "--set", values)
		e.Must(err)
		return e.Sandbox.Apply(e.T.Context(), manifests, append(flags, "--namespace", e.Namespace)...)
	}
}

func TestReapplyingAtEveryStageNeitherRestartsNorResumesARelease(t *testing.T) {
	t.Parallel()
	for name, apply := range map[string]func(*harness.Env, string) error{
		"client-side": applyChart(),
		"server-side": applyChart("--server-side"),
		"helm":        func(e *harness.Env, values string) error { return helmUpgrade(e, values) },
	} {
		t.Run(name, func(t *testing.T) {
			s := &released{Env: parallel(t)}
			s.Node("a")
			s.Must(apply(s.Env, "version=v1"))
			waitHealth(s.Env, "usc/pay", "Current Healthy")
			s.WaitRolledOut("pay")
			s.run = s.Load("pay", load.Spec{Rate: 20})

			reapplyUntil := func(release, values, stage string) {
				var seen string
				s.Eventually(release+" is in "+stage, func() error {
					status := s.release(release).Status
					if now := fmt.Sprint(status.Stage, " ", status.Phase); now != seen {
						seen = now
						s.Must(apply(s.Env, values))
					}
					return harness.Equal(seen, stage)
				})
			}
			good := s.started(func() { s.Must(apply(s.Env, "version=v2")) })
			reapplyUntil(good, "version=v2", "Observing Paused")
			tested := s.podsOf("v2")
			s.approve(good, 1)
			reapplyUntil(good, "version=v2", "Done Promoted")
			s.waitLive("v2")
			s.expectKept("v2", tested)

			bad := s.started(func() { s.Must(apply(s.Env, "version=v3")) })
			s.act(bad, v1alpha1.ActionAbort)
			reapplyUntil(bad, "version=v3", "Done RolledBack")
			s.expectHeld()
			s.Must(apply(s.Env, "version=v2"))
			s.waitLive("v2")
			s.Must(harness.Equal(len(s.releases()), 2))
			s.finish()
		})
	}
}

func TestPipelinesHearOfARollbackAndItsFixIsNotStuckBehindIt(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a")
	wait := []string{"--wait", "--timeout", harness.Timeout.String()}
	s.Must(helmUpgrade(s.Env, "version=v1", wait...))
	s.Must(harness.Equal(len(s.ReadyPods("app=pay")), 2))
	s.run = s.Load("pay", load.Spec{Rate: 40})
	waitHealth(s.Env, "deployment/pay", "Current Healthy")

	var failure error
	bad := s.started(func() { failure = helmUpgrade(s.Env, "version=v2,errorRate=1", wait...) })
	s.expectRefused(failure, "RolledBack")
	s.expect(!strings.Contains(failure.Error(), "deadline exceeded"), "Helm waited for its timeout: %v", failure)
	_, err := s.TryKubectl("rollout", "status", "deployment/pay", "--timeout", harness.Timeout.String())
	s.expectRefused(err, "exceeded its progress deadline")
	s.Must(harness.Equal(health(s.Env, "deployment/pay"), "Failed Degraded"))
	s.Must(harness.Equal(health(s.Env, "grayrelease/"+bad), "Failed Degraded"))
	s.Must(harness.Equal(health(s.Env, "usc/pay"), "Failed Healthy")) // In Argo CD it may be a wave ahead of the fix.

	// Helm stores the Deployment before the context that allows its version.
	upgraded := make(chan error, 1)
	go func() { upgraded <- helmUpgrade(s.Env, "version=v4,allowed=v.*", wait...) }()
	var fix string
	s.Eventually("the fix awaits approval", func() error {
		sc := &v1alpha1.SchedulingContext{}
		s.Get("pay", sc)
		fix = sc.Status.Release.Name
		s.expect(len(upgraded) == 0, "Helm did not wait for the fix")
		return harness.Equal(sc.Status.Release.Phase, v1alpha1.PhasePaused)
	})
	s.Must(harness.Equal(health(s.Env, "deployment/pay"), "InProgress Progressing"))
	s.Must(harness.Equal(health(s.Env, "grayrelease/"+fix), "InProgress Suspended"))
	s.approve(fix, 1)
	s.Must(<-upgraded)
	s.Must(harness.Equal(len(s.podsOf("v1")), 0))
	waitHealth(s.Env, "deployment/pay", "Current Healthy")
	waitHealth(s.Env, "grayrelease/"+fix, "Current Healthy")
	s.finish()
}

func TestContextIsUnreadyBeforeANewTemplateIsStoredAndRecoversIfItNeverIs(t *testing.T) {
	s := startReleased(parallel(t), 1, oneApproval)
	waitHealth(s.Env, "usc/pay", "Current Healthy")
	announced := func() bool {
		sc := &v1alpha1.SchedulingContext{}
		s.Get("pay", sc)
		return sc.Status.Arriving != nil
	}
	s.Kubectl("set", "image", "deployment/pay", "app=example.com/app:v2", "--dry-run=server")
	s.expect(!announced(), "a dry run changed the context")

	// Validating webhooks run side by side, and this one has no Service to answer for it.
	s.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - name: refuse.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: none, namespace: $NS}}
    rules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}`)
	s.Eventually("the other webhook is in force", func() error {
		_, err := s.TryKubectl("set", "image", "deployment/pay", "app=example.com/app:v2", "--dry-run=server")
		return harness.Equal(err != nil, true)
	})
	_, err := s.TryKubectl("set", "image", "deployment/pay", "app=example.com/app:v2")
	s.expectRefused(err, "refuse.example.com")
	s.Eventually("the context waits for the template", func() error { return harness.Equal(announced(), true) })
	_, err = s.TryKubectl("wait", "--for=condition=Ready", "usc/pay", "--timeout=0")
	s.expect(err != nil || !announced(), "the context is ready while a template is arriving")
	s.Kubectl("wait", "--for=condition=Ready", "usc/pay", "--timeout", harness.Timeout.String())
	s.finish()
}

func TestUpgradeThatShipsATemplateAndDropsItsReleaseFails(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a")
	wait := []string{"--wait", "--timeout", harness.Timeout.String()}
	s.Must(helmUpgrade(s.Env, "version=v1", wait...))
	s.expectRefused(helmUpgrade(s.Env, "version=v2,release=false", wait...), "kubectl rollout resume")
	_, err := s.TryKubectl("usc", "status", "pay", "--wait", "--timeout", harness.Timeout.String())
	s.expect(err != nil && strings.Contains(err.Error(), "No GrayRelease will"), "kubectl usc status says %v", err)
	waitHealth(s.Env, "deployment/pay", "Failed Degraded")

	s.Kubectl("rollout", "resume", "deployment/pay")
	s.Kubectl("rollout", "status", "deployment/pay", "--timeout", harness.Timeout.String())
	s.waitPods("v2", 2)
	waitHealth(s.Env, "deployment/pay", "Current Healthy")
	waitHealth(s.Env, "usc/pay", "Current Healthy")
}
