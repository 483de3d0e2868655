package e2e

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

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

// addLaterWebhook replaces text in every update of the test's Deployments, after USC's webhooks have seen it.
func addLaterWebhook(e *harness.Env, reinvocation admissionregistrationv1.ReinvocationPolicyType, replacer *strings.Replacer) {
	host := "injector." + e.Namespace + ".svc"
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	e.Must(err)
	pair, err := tls.X509KeyPair(certificate, key)
	e.Must(err)
	injector := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		return admission.PatchResponseFromRaw(request.Object.Raw, []byte(replacer.Replace(string(request.Object.Raw))))
	})}}
	e.Network.ServeService(e.Namespace, "injector", 443, func(l net.Listener) error {
		return injector.Serve(tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{pair}}))
	})
	// Webhooks run in the order of their configurations' names.
	e.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: z-%[1]s}
webhooks:
  - name: injector.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    reinvocationPolicy: %[4]s
    clientConfig: {url: %[2]q, caBundle: %[3]s}
    rules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}`, e.Namespace, "https://"+host, base64.StdEncoding.EncodeToString(certificate), reinvocation))
	e.T.Cleanup(func() {
		_ = e.Client.Delete(context.WithoutCancel(e.T.Context()), &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "z-" + e.Namespace}})
	})
}

// startEmpty makes a released Deployment without pods, and waits until a later webhook would change its image.
func startEmpty(e *harness.Env, reinvocation admissionregistrationv1.ReinvocationPolicyType, replacer *strings.Replacer) *released {
	const image = "example.com/app:v1"
	s := &released{Env: e}
	s.Create(harness.Deployment("pay", 0, harness.InContext("pay")))
	s.Kubectl("set", "image", "deployment/pay", "app="+image)
	s.WaitRolledOut("pay")
	addLaterWebhook(e, reinvocation, replacer)
	s.Eventually("the webhook is called", func() error {
		d := s.deployment()
		if err := s.Client.Update(e.T.Context(), d, client.DryRunAll); err != nil || d.Spec.Template.Spec.Containers[0].Image == image {
			return fmt.Errorf("the image is unchanged: %w", err)
		}
		return nil
	})
	s.setContext("traffic: {}, release: {}")
	return s
}

func TestTemplateThatALaterWebhookChangesGetsItsRelease(t *testing.T) {
	s := startEmpty(parallel(t), admissionregistrationv1.NeverReinvocationPolicy,
		strings.NewReplacer(`"image":"example.com/app:v1"`, `"image":"example.com/app:v2"`))
	s.started(func() { s.Kubectl("label", "deployment/pay", "team=payments") })
	s.expectHeld()
	s.Must(harness.Equal(s.deployment().Spec.Template.Spec.Containers[0].Image, "example.com/app:v2"))
}

func TestUpdateIsRefusedIfALaterWebhookUndoesItsHold(t *testing.T) {
	s := startEmpty(parallel(t), admissionregistrationv1.IfNeededReinvocationPolicy,
		strings.NewReplacer(`"image":"example.com/app:v1"`, `"image":"example.com/app:v2"`, `"paused":true`, `"paused":false`))
	label := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"team":"payments"}}}`))
	s.expectRefused(s.Client.Patch(t.Context(), s.deployment(), label), "would go live without its release")
}

func TestReapplyingThroughALaterWebhookStartsNothing(t *testing.T) {
	e := parallel(t)
	addLaterWebhook(e, admissionregistrationv1.NeverReinvocationPolicy, strings.NewReplacer(`"mirror":"asked"`, `"mirror":"injected"`))
	s := startReleased(e, 2, oneApproval)
	gitOps := func() { s.Apply(payManifest("v2", 2, harness.PodAnnotation("mirror", "asked"))) }
	name := s.started(gitOps)
	s.waitParked(name, 1)
	s.Must(harness.Equal(s.deployment().Spec.Template.Annotations["mirror"], "injected"))
	hold := s.deployment().Annotations[v1alpha1.AnnotationHold]
	gitOps()
	s.Must(harness.Equal(s.deployment().Annotations[v1alpha1.AnnotationHold], hold))
	sc := &v1alpha1.SchedulingContext{}
	s.Get("pay", sc)
	s.expect(sc.Status.Arriving == nil, "the context waits for a new template")
	s.approve(name, 1)
	s.waitDone(name, v1alpha1.PhasePromoted)
	s.waitLive("v2")
	gitOps()
	s.expect(!s.deployment().Spec.Paused && len(s.releases()) == 1, "applying the live manifest paused the Deployment, or started one of %v", s.releases())
	s.finish()
}
