package e2e

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

func sideBySideRelease(name, spec string) string {
	return fmt.Sprintf("apiVersion: usc.io/v1alpha1\nkind: GrayRelease\nmetadata: {name: %s}\nspec: {context: pay, %s}", name, spec)
}

func TestBadReleasesAreRefusedWhenApplied(t *testing.T) {
	s := &released{Env: parallel(t)}
	for release, cause := range map[string]string{
		"steps: [{weight: 0.05}]":                                                 "spec.release.steps[0].weight",
		"steps: [{weight: 5, units: [east]}]":                                     "spec.release.steps[0].units[0]",
		"guard: {maxLatencyRatio: 0.5}":                                           "spec.release.guard.maxLatencyRatio",
		"allow: [{header: x-tester, values: [" + strings.Repeat("a", 129) + "]}]": "spec.release.allow[0].values[0]",
	} {
		s.expectRefused(s.TryApply(releaseContext("pay", "traffic: {}, release: {"+release+"}")), cause)
	}

	s.setContext("traffic: {}, release: {}")
	s.waitCondition(v1alpha1.ConditionReleased, metav1.ConditionFalse, "DeploymentNotFound")
	s.Eventually("a second context of the Deployment is refused", func() error {
		err := s.Sandbox.Apply(t.Context(), releaseContext("other", "traffic: {}, release: {deployment: pay}"), "--dry-run=server", "-n", s.Namespace)
		return harness.Equal(err != nil && strings.Contains(err.Error(), `"pay" already has this deployment`), true)
	})

	s.expectRefused(s.TryApply(sideBySideRelease("mine", "candidate: {}")), "spec.candidate.version: Required")
	s.expectRefused(s.TryApply(sideBySideRelease("mine", "deployment: pay, candidate: {version: v2}")), "USC makes a Deployment's GrayReleases")
	s.Apply(sideBySideRelease("mine", "candidate: {version: v2}"))
	s.expectRefused(s.trySteer("mine", `{"steps":[{"weight":100}]}`), "only approvedStep and action can change")
	s.expectRefused(s.trySteer("mine", `{"action":"Abort","candidate":{"version":"v3"}}`), "only approvedStep and action can change")
	s.expectRefused(s.trySteer("mine", `{"action":"Undo"}`), "needs a Deployment")
	s.act("mine", v1alpha1.ActionAbort)
	s.expectRefused(s.trySteer("mine", `{"action":null}`), "a stopped release can't go on")
	s.expectRefused(s.trySteer("mine", `{"action":"Promote"}`), "a stopped release can't go on")
}

func TestRecreateStrategyIsRefusedUnderRelease(t *testing.T) {
	s := &released{Env: parallel(t)}
	recreating := func(name string) *appsv1.Deployment {
		deployment := harness.Deployment(name, 0, harness.InContext(name))
		deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		return deployment
	}
	s.Create(recreating("first"))
	s.expectRefused(s.TryApply(releaseContext("first", "traffic: {}, release: {}")), "the strategy Recreate")
	s.setContext("traffic: {}, release: {}")
	s.expectRefused(s.TryCreate(recreating("pay")), "the strategy Recreate")
}

func TestReleaseGivesNoPowerOverADeployment(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Kubectl("create", "role", "routes", "--verb=*", "--resource=schedulingcontexts.usc.io,virtualservices.networking.istio.io")
	s.Kubectl("create", "rolebinding", "routes", "--role=routes", "--user=router")
	apply := func(spec string) error {
		return s.Sandbox.Apply(t.Context(), releaseContext("pay", spec), "--as=router", "-n", s.Namespace)
	}
	s.Eventually("the user may route", func() error { return apply("traffic: {}") })
	s.expectRefused(apply("traffic: {}, release: {}"), "USC would patch deployments.apps")
}

func TestHoldCannotBeLiftedOrForgedByHand(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.setContext("traffic: {}, release: {}")
	s.Create(harness.Deployment("pay", 0, harness.InContext("pay")))
	s.WaitRolledOut("pay")
	s.Annotate(s.deployment(), v1alpha1.AnnotationHold, `{"generation":1}`)
	s.expect(s.deployment().Annotations[v1alpha1.AnnotationHold] == "", "a forged hold was stored")

	name := s.started(func() { s.Kubectl("set", "image", "deployment/pay", "app=example.com/app:v2") })
	s.expect(len(s.release(name).Spec.Steps) == 3, "the release lacks the default steps")
	s.Kubectl("rollout", "resume", "deployment/pay")
	s.expectHeld()
	s.Kubectl("annotate", "deployment/pay", v1alpha1.AnnotationHold+"-")
	s.expectHeld()
	s.Kubectl("patch", "deployment/pay", "-p", `{"spec":{"paused":false}}`)
	s.expectHeld()
}
