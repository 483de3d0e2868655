package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// sysfsWithOneGPU builds a tree with a Gen4 x16 GPU in zone 1.
func sysfsWithOneGPU(t *testing.T, e *harness.Env) string {
	root := t.TempDir()
	gpu, bus := filepath.Join(root, "devices/pci0000:80/0000:80:01.0/0000:81:00.0"), filepath.Join(root, "bus/pci/devices")
	e.Must(os.MkdirAll(gpu, 0o700))
	e.Must(os.MkdirAll(bus, 0o700))
	e.Must(os.Symlink(gpu, filepath.Join(bus, filepath.Base(gpu))))
	for name, content := range map[string]string{"class": "0x030200", "numa_node": "1", "max_link_speed": "16.0 GT/s PCIe", "max_link_width": "16"} {
		e.Must(os.WriteFile(filepath.Join(gpu, name), []byte(content+"\n"), 0o600))
	}
	return root
}

func TestTopologyAgentPublishesOnItsOwnNodeAndMayWriteNothingElse(t *testing.T) {
	e := parallel(t)
	own, other := e.Node("own", harness.NodeLabel("agent", "here")), e.Node("other")
	manifests, err := e.Helm(t.Context(), "template", "usc", filepath.Join(e.Root, "charts/usc"), "--namespace", e.Namespace,
		"--set=topology.enabled=true,topology.nodeSelector.agent=here", "--show-only=templates/topology.yaml", "--show-only=templates/topology-rbac.yaml")
	e.Must(err)
	e.Apply(manifests)
	e.Kubectl("rollout", "status", "daemonset/usc-topology", "--timeout=2m")
	var pod corev1.Pod
	e.Eventually("the agent's pod runs", func() error {
		pods := e.ReadyPods("app.kubernetes.io/component=topology")
		if len(pods) == 1 {
			pod = pods[0]
		}
		return harness.Equal(pod.Spec.NodeName, own.Name)
	})

	// The sandbox only simulates the pod, so its program runs here with the pod's arguments and token.
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	token := e.Kubectl("create", "token", "usc-topology", "--bound-object-kind=Pod", "--bound-object-name="+pod.Name)
	e.Must(e.WriteKubeconfig(kubeconfig, e.Namespace, strings.TrimSpace(token)))
	args := []string{"--sysfs=" + sysfsWithOneGPU(t, e)}
	for _, arg := range pod.Spec.Containers[0].Args {
		args = append(args, strings.ReplaceAll(arg, "$(NODE_NAME)", own.Name))
	}
	metrics, err := process.FreeAddr()
	e.Must(err)
	args = append(args, "--metrics-bind-address="+metrics)
	agent, err := e.Run(process.Spec{Name: "usc-topology", Args: args, Env: []string{"KUBECONFIG=" + kubeconfig}})
	e.Must(err)
	defer agent.Stop(time.Second)
	e.Eventually("the bandwidth is published", func() error {
		e.Get(own.Name, own)
		return harness.Equal(own.Annotations[v1alpha1.AnnotationPCIeDetected], "1=31507M")
	})

	goMetrics, err := harness.Fetch(t.Context(), "http://"+metrics+"/metrics", "")
	e.Must(err)
	e.Must(lacksAny(goMetrics, "go_sched_latencies_seconds_bucket"))

	const onlyTheAnnotation = "may change only the annotation"
	for _, attempt := range []struct{ node, patch, refusal string }{
		{other.Name, `{"metadata":{"annotations":{"usc.io/pcie-bandwidth-detected":"1T"}}}`, "only to the Node that it runs on"},
		{own.Name, `{"metadata":{"annotations":{"usc.io/pcie-bandwidth":"1T"}}}`, onlyTheAnnotation},
		{own.Name, `{"metadata":{"labels":{"agent":null}}}`, onlyTheAnnotation},
		{own.Name, `{"metadata":{"finalizers":["example.com/held"]}}`, onlyTheAnnotation},
		{own.Name, `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"x","uid":"x"}]}}`, ""},
		{own.Name, `{"spec":{"unschedulable":true}}`, onlyTheAnnotation},
	} {
		e.Eventually("the policy refuses "+attempt.patch, func() error {
			_, err := e.TryKubectl("--kubeconfig", kubeconfig, "patch", "node", attempt.node, "--type=merge", "--dry-run=server", "-p", attempt.patch)
			if err == nil || !strings.Contains(err.Error(), attempt.refusal) {
				return fmt.Errorf("the answer was %w", err)
			}
			return nil
		})
	}
	_, err = e.TryKubectl("--kubeconfig", kubeconfig, "patch", "node", own.Name, "--type=merge", "-p", `{"metadata":{"annotations":{"usc.io/pcie-bandwidth-detected":null}}}`)
	e.Must(err)
}
