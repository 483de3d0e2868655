package e2e

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func TestWithoutAControllerOnlyWhatOptedInIsHeldUp(t *testing.T) {
	e := serial(t)
	unequalPods(e)
	calls := e.Connect("pay")
	waitNodeShare(e, calls, "large", 0.6)
	e.Component(sandbox.Controller).Stop()

	// After a restart of the whole cluster, USC's own pods and the system's come first.
	var own appsv1.Deployment
	e.Must(e.Client.Get(t.Context(), client.ObjectKey{Namespace: sandbox.Namespace, Name: sandbox.Controller}, &own))
	for _, namespace := range []string{sandbox.Namespace, "kube-system"} {
		pod := &corev1.Pod{ObjectMeta: own.Spec.Template.ObjectMeta, Spec: own.Spec.Template.Spec}
		pod.Namespace, pod.Name = namespace, "first"
		e.Must(e.Client.Create(t.Context(), pod, client.DryRunAll))
	}
	e.Deploy("other", 1)
	e.Must(e.Client.SubResource("eviction").Create(t.Context(), &e.Pods("app=other")[0], &policyv1.Eviction{}))
	e.SetTemplate("other", harness.Version("v2"))
	e.WaitRolledOut("other")

	plugin{e}.run("status pay").gives(0, "Service pay, through Istio")
	plugin{e}.comesToSay("explain -A", "usc-controller has no ready replica")
	plugin{e}.run("route pay").gives(0, "100%")
	plugin{e}.run("doctor").gives(2, "✗  Webhooks", "port 9443")

	refusal := e.TryCreate(harness.Pod("joining", harness.InContext("pay")))
	wantRefusal(t, refusal, `"pods.usc.io"`)
	if strings.Contains(fmt.Sprint(refusal), secretPaths(e)["admit.pods.usc.io"]) {
		t.Errorf("the refusal shows a secret path: %v", refusal)
	}
	waitNodeShare(e, calls, "large", 0.6)
}
