//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/dashboard/access"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

const first, second = "1.0.0", "1.1.0"

const restricted = `
apiVersion: v1
kind: Namespace
metadata:
  name: usc-system
  labels: {pod-security.kubernetes.io/enforce: restricted}`

const pay = `
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: pay}
spec:
  constraints: [{key: region, operator: MatchRegex, value: %s}]`

func TestTheImageAndChartLiveOnARealNode(t *testing.T) {
	e := startCluster(t, first)
	for _, step := range []struct {
		name string
		run  func(*harness.Env)
	}{
		{"install", install},
		{"programs are confined", checkConfinement},
		{"a workload is placed", placeWorkload},
		{"doctor and dashboard answer", checkTools},
		{"upgrade", upgrade},
		{"every optional part runs", checkOptionalParts},
		{"rollback", rollBack},
		{"uninstall", uninstall},
	} {
		began := time.Now()
		step.run(e)
		t.Logf("%s: %s", step.name, time.Since(began).Round(100*time.Millisecond))
	}
}

func helm(e *harness.Env, args ...string) string {
	e.T.Helper()
	output, err := e.Helm(e.T.Context(), append(args, "--namespace", sandbox.Namespace)...)
	if err != nil {
		state, _ := e.Sandbox.Kubectl(e.T.Context(), "get", "pods,events", "--namespace", sandbox.Namespace)
		e.T.Fatalf("%v\n%s", err, state)
	}
	return output
}

func packageChart(e *harness.Env, version string) string {
	helm(e, "package", sandbox.Chart, "--version", version, "--app-version", version, "--destination", os.TempDir())
	return filepath.Join(os.TempDir(), "usc-"+version+".tgz")
}

func uscPods(e *harness.Env) []corev1.Pod {
	var pods corev1.PodList
	e.Must(e.Client.List(e.T.Context(), &pods, client.InNamespace(sandbox.Namespace)))
	return pods.Items
}

// waitForVersion waits until only that many pods are left, all on one image. None may have crashed.
func waitForVersion(e *harness.Env, version string, count int) {
	e.T.Helper()
	e.Eventually("all pods run "+version, func() error {
		pods := uscPods(e)
		err := harness.Equal(len(pods), count)
		for _, pod := range pods {
			err = errors.Join(err, harness.Equal(pod.Spec.Containers[0].Image, "usc:"+version), harness.Equal(pod.Status.Phase, corev1.PodRunning))
			for _, status := range pod.Status.ContainerStatuses {
				if status.RestartCount > 0 {
					e.T.Fatalf("%s has restarted: %v", pod.Name, status.LastTerminationState.Terminated)
				}
			}
		}
		return err
	})
}

func install(e *harness.Env) {
	e.Must(e.Sandbox.Apply(e.T.Context(), restricted))
	e.T.Logf("%s", helm(e, "install", sandbox.Release, packageChart(e, first), "--wait"))
	waitForVersion(e, first, 4)
}

// checkConfinement asks the kernel, not the pod's spec.
func checkConfinement(e *harness.Env) {
	commands, err := filepath.Glob("/proc/[0-9]*/comm")
	e.Must(err)
	read := func(dir, name string) string {
		content, _ := os.ReadFile(filepath.Join(dir, name)) // Other processes come and go.
		return string(content)
	}
	checked := 0
	for _, command := range commands {
		dir := filepath.Dir(command)
		program := strings.TrimSpace(read(dir, "comm"))
		if !strings.HasPrefix(program, "usc-") {
			continue
		}
		checked++
		facts := read(dir, "status") + read(dir, "mounts")
		for _, want := range []string{"Uid:\t65532\t65532", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2", "overlay / overlay ro,"} {
			if !strings.Contains(facts, want) {
				e.T.Fatalf("%s lacks %q:\n%s", program, want, facts)
			}
		}
	}
	e.Must(harness.Equal(checked, len(uscPods(e))))
}

func placeWorkload(e *harness.Env) {
	if err := e.TryApply(fmt.Sprintf(pay, "(")); err == nil || !strings.Contains(err.Error(), "not an RE2 pattern") {
		e.T.Fatalf("want the webhook's refusal, got %v", err)
	}
	e.Apply(fmt.Sprintf(pay, "bei.*"))
	deployment := harness.Deployment("pay", 2, harness.InContext("pay"))
	deployment.Spec.Template.Spec.Containers[0].Image = pauseImage
	e.Create(deployment)
	e.Eventually("the constraint keeps the pods off the node", func() error {
		return contains(e.Kubectl("get", "pods", `--output=jsonpath={.items[*].status.conditions[*].message}`), "region")
	})
	e.Apply(fmt.Sprintf(pay, "shang.*"))
	scale(e, 2)
}

// scale takes admission, the scheduler, the kubelet and the leading controller.
func scale(e *harness.Env, replicas int32) {
	e.Scale("pay", replicas)
	e.WaitRolledOut("pay")
	e.Eventually("USC has placed and marked every pod", func() (err error) {
		for _, pod := range e.Pods("app=pay") {
			err = errors.Join(err, harness.Equal(pod.Spec.SchedulerName, sandbox.Scheduler), harness.Equal(pod.Annotations[v1alpha1.AnnotationNodeID], nodeName))
		}
		return err
	})
	e.Kubectl("wait", "usc/pay", "--for=condition=Ready", "--timeout=2m")
}

func contains(text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("no %q in %q", want, text)
	}
	return nil
}

func checkTools(e *harness.Env) {
	e.T.Logf("%s", e.Kubectl("usc", "doctor"))
	sources, err := filepath.Glob(filepath.Join(e.Root, "cmd/usc-*"))
	e.Must(err)
	for _, source := range sources {
		program := filepath.Base(source)
		output, err := e.Sandbox.Kubectl(e.T.Context(), "exec", "--namespace", sandbox.Namespace, "deployment/usc-controller", "--", "/"+program, "--version")
		e.Must(errors.Join(err, contains(output, program+" version v"+first)))
	}
	dashboard, err := access.NewClient(e.Config)
	e.Must(err)
	e.Eventually("the dashboard lists the context's traces", func() error {
		traces, err := dashboard.Traces(e.T.Context(), tenant, "pay")
		return errors.Join(err, harness.Equal(len(traces) > 0, true))
	})
}

// admitting runs change, and fails if admission misses a pod meanwhile.
func admitting(e *harness.Env, change func()) {
	e.T.Helper()
	ctx, stop := context.WithCancel(e.T.Context())
	defer stop()
	admitted, failures := 0, make(chan error, 1)
	go func() {
		var all error
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			pod := harness.Pod("probe", harness.InContext("pay"))
			pod, err := e.Clientset.CoreV1().Pods(tenant).Create(e.T.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if err == nil {
				err = harness.Equal(pod.Spec.SchedulerName, sandbox.Scheduler)
				admitted++
			}
			all = errors.Join(all, err)
		}
		failures <- all
	}()
	change()
	stop()
	e.Must(<-failures)
	e.T.Logf("%d pods were admitted meanwhile, and none refused", admitted)
}

func upgrade(e *harness.Env) {
	e.Must(ctr(e, "images", "tag", "docker.io/library/usc:"+first, "docker.io/library/usc:"+second))
	admitting(e, func() {
		helm(e, "upgrade", sandbox.Release, packageChart(e, second), "--wait", "--reuse-values",
			"--set", "topology.enabled=true,edge.enabled=true,profiling.enabled=true,networkPolicy.enabled=true")
		waitForVersion(e, second, 5)
	})
	scale(e, 3)
}

func checkOptionalParts(e *harness.Env) {
	checkConfinement(e)
	e.Eventually("usc-topology serves metrics", func() error {
		output, err := e.Sandbox.Kubectl(e.T.Context(), "get", "--raw", "/api/v1/namespaces/usc-system/services/usc-topology-metrics:metrics/proxy/metrics")
		return errors.Join(err, contains(output, "go_goroutines"))
	})
	logs, err := e.Sandbox.Kubectl(e.T.Context(), "logs", "--namespace", sandbox.Namespace, "--selector=app.kubernetes.io/name=usc", "--tail=-1", "--prefix")
	e.Must(err)
	for line := range strings.Lines(logs) {
		if strings.Contains(line, "forbidden") || strings.Contains(line, "read-only file system") || strings.Contains(line, "permission denied") {
			e.T.Fatalf("a program lacks a right: %s", line)
		}
	}
}

func rollBack(e *harness.Env) {
	admitting(e, func() {
		helm(e, "rollback", sandbox.Release, "--wait")
		waitForVersion(e, first, 4)
	})
	scale(e, 4)
}

func uninstall(e *harness.Env) {
	_, err := e.Helm(e.T.Context(), "uninstall", sandbox.Release, "--namespace", sandbox.Namespace)
	if err == nil || !strings.Contains(err.Error(), "USC is still used by the contexts") || strings.Contains(err.Error(), "shop/pay") {
		e.T.Fatalf("want a refusal that gives the cause and names no tenant's context, got %v", err)
	}
	e.Kubectl("patch", "deployment/pay", "--patch", `{"spec": {"template": {"metadata": {"labels": {"usc.io/context": null}}}}}`)
	e.WaitRolledOut("pay")
	e.Kubectl("delete", "usc/pay")
	helm(e, "uninstall", sandbox.Release, "--wait")

	const kinds = "all,roles,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingwebhookconfigurations,priorityclasses,poddisruptionbudgets,networkpolicies"
	e.Eventually("nothing of USC's runs or holds a right", func() error {
		return harness.Equal(e.Kubectl("get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/name=usc", "--output=name"), "")
	})
	e.Must(contains(e.Kubectl("get", "computeprofiles", "--output=name"), "gpu-inference"))
	e.Scale("pay", 5)
	e.WaitRolledOut("pay")
}
