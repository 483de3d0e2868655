package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/process"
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
	wantRefusal(t, refusal, `failed calling webhook "pods.usc.io"`)
	if strings.Contains(fmt.Sprint(refusal), secretPaths(e)["admit.pods.usc.io"]) {
		t.Errorf("the refusal shows a secret path: %v", refusal)
	}
	wantRefusal(t, e.TryCreate(markedPod("pay")), `"marked.pods.usc.io"`)
	waitNodeShare(e, calls, "large", 0.6)
}

func TestALeaderThatWakesAfterItsLeaseWritesNothing(t *testing.T) {
	e := serial(t)
	e.Apply(releaseContext("pay", "traffic: {}"))
	e.Create(harness.Service("pay"))
	waitRouted(e, "pay", metav1.ConditionTrue, "Routed")
	old, successor := e.Leader()
	routes := &istio.VirtualService{ObjectMeta: metav1.ObjectMeta{Name: "pay-usc"}}
	edit := func() (restored func() bool) {
		e.Update(routes, func() { routes.Spec.Http[0].Name = "edited" })
		generation := routes.Generation
		return func() bool {
			e.Get(routes.Name, routes)
			return routes.Generation > generation
		}
	}
	signal := func(replica *process.Process, signal syscall.Signal) { _ = replica.Signal(signal) } // It may have exited.
	defer signal(old, syscall.SIGCONT)
	defer signal(successor, syscall.SIGCONT)

	signal(old, syscall.SIGSTOP)
	restored := edit()
	e.Eventually("the successor acts", func() error { return harness.Equal(restored(), true) })

	// While the successor sleeps in turn, only the old leader could restore the routes.
	signal(successor, syscall.SIGSTOP)
	restored, pid := edit(), old.PID()
	signal(old, syscall.SIGCONT)
	e.Eventually("the old leader exits", func() error { return harness.Equal(old.PID() != pid, true) })
	if restored() {
		t.Error("the old leader wrote routes")
	}
}
