package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/network"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// getThroughProxy fetches a URL as USC's own programs would.
func getThroughProxy(e *harness.Env, target string) (int, string) {
	e.T.Helper()
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: e.Proxy}), DisableKeepAlives: true}
	return httpGet(e, &http.Client{Transport: transport}, target, nil)
}

func TestSandboxRunsUsersManifestsAndLoadCountsTheirCalls(t *testing.T) {
	e := parallel(t)
	e.Apply(`
apiVersion: v1
kind: Node
metadata: {name: $NS, labels: {sandbox.usc.io/namespace: $NS}}
status: {capacity: {cpu: "4", memory: 8Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers: [{name: migrate, image: any}]
      containers: [{name: web, image: any, ports: [{name: api, containerPort: 7000}]}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: api}]}
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: web}
spec:
  host: web
  subsets: [{name: second, labels: {statefulset.kubernetes.io/pod-name: web-1}}]
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [web]
  http:
    - match: [{headers: {x-user: {exact: ann}}}]
      route: [{destination: {host: web, subset: second}}]
    - route: [{destination: {host: web}}]
`)
	e.Kubectl("rollout", "status", "statefulset/web", "--timeout=2m")
	e.Eventually("the header's calls all reach web-1", func() error {
		output, err := e.Exec(t.Context(), "", "sandbox", "load", "--dir", e.Dir, e.Namespace+"/web:80",
			"--requests", "20", "--rate", "200", "--header", "X-User=ann", "--json")
		return errors.Join(err, harness.Equal(output, `{"failed":0,"pods":{"web-1":20}}`+"\n"))
	})
}

func TestSandboxPodFailsAsAnnotatedAndItsSidecarCountsThat(t *testing.T) {
	e := parallel(t)
	e.Node("a")
	e.Deploy("pay", 1)
	pod, mesh := &e.Pods("app=pay")[0], e.Connect("pay")
	calls := mesh.Send(t.Context(), 7, load.Spec{})

	e.Annotate(pod, workload.ErrorRateAnnotation, "1")
	e.Eventually("a call fails", func() error {
		calls = append(calls, mesh.Send(t.Context(), 1, load.Spec{})...)
		return harness.Equal(len(calls.Injected()), 1)
	})
	e.NoneLost(calls)

	_, stats := getThroughProxy(e, "http://"+pod.Status.PodIP+":15090/stats/prometheus?usedonly&filter=istio_requests_total")
	lines := strings.Split(strings.TrimSpace(stats), "\n")
	if len(lines) != 3 {
		t.Fatalf("want a type and two series, got:\n%s", stats)
	}
	for i, want := range [][]string{
		{`grpc_response_status="0"`, `destination_service_name="pay"`, `destination_workload="pay"`, fmt.Sprint("} ", len(calls)-1)},
		{`grpc_response_status="13"`, `response_code="200"`, `reporter="destination"`, "} 1"},
	} {
		for _, part := range want {
			if !strings.Contains(lines[i+1], part) {
				t.Errorf("%s lacks %s", lines[i+1], part)
			}
		}
	}
}

func TestSandboxRollingUpdateLosesNoCall(t *testing.T) {
	e := parallel(t)
	e.Node("a")
	e.Deploy("pay", 2, harness.PodAnnotation(workload.LatencyAnnotation, "200ms"))
	old := e.Pods("app=pay")
	run := e.Load("pay", load.Spec{Rate: 30})
	e.NextCalls(run, 5)

	e.SetTemplate("pay", harness.Version("v2"))
	for _, pod := range old {
		e.Eventually("the old pod is gone", func() error { return harness.Equal(apierrors.IsNotFound(e.TryGet(pod.Name, &pod)), true) })
	}
	e.Must(harness.Equal(e.NextCalls(run, 10).ByVersion()["v2"], 10))
	e.NoneLost(run.Stop())
}

func TestSandboxShowsCallsLostToAnEmptySubset(t *testing.T) {
	e := parallel(t)
	e.Node("a")
	e.Deploy("pay", 1)
	run := e.Load("pay", load.Spec{Rate: 30})
	e.Apply(`
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: pay}
spec: {host: pay, subsets: [{name: empty, labels: {biz-version: none}}]}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: pay}
spec:
  hosts: [pay]
  http:
    - route:
        - {destination: {host: pay}, weight: 50}
        - {destination: {host: pay, subset: empty}, weight: 50}
`)
	e.Eventually("calls are lost", func() error { return harness.Equal(len(run.Calls().Lost()) >= 5, true) })
}

func TestSandboxNodeGoesDownAndComesBackWithItsPods(t *testing.T) {
	e := parallel(t)
	node := e.Node("a")
	e.Deploy("pay", 1)
	mesh := e.Connect("pay")
	for _, step := range []struct {
		ready         string
		pods, failing int
	}{{"false", 0, 1}, {"true", 1, 0}} {
		e.Annotate(node, workload.ReadyAnnotation, step.ready)
		e.Eventually("the pod follows its node", func() error {
			return errors.Join(
				harness.Equal(len(e.ReadyPods("app=pay")), step.pods),
				harness.Equal(len(mesh.Send(t.Context(), 1, load.Spec{}).Lost()), step.failing))
		})
	}
	e.Delete(node)
	e.Eventually("the pod goes with its node", func() error { return harness.Equal(len(e.ReadyPods("app=pay")), 0) })
}

func TestSandboxPodStatusSaysWhatIsWrong(t *testing.T) {
	e := parallel(t)
	node := e.Node("a", harness.Capacity(corev1.ResourceCPU, "1"))
	tooBig := harness.Pod("too-big", harness.Requests(corev1.ResourceCPU, "2"))
	tooBig.Spec.NodeName = node.Name
	for pod, want := range map[*corev1.Pod]string{
		tooBig: "OutOfcpu",
		harness.Pod("typo", harness.PodAnnotation(workload.ErrorRateAnnotation, "30%")): `error-rate: "30%" is not a number`,
		harness.Pod("crashing", harness.PodAnnotation(workload.ReadyAnnotation, "false"),
			harness.PodAnnotation(workload.RestartsAnnotation, "3")): "CrashLoopBackOff",
	} {
		e.Create(pod)
		e.Eventually(pod.Name+" reports "+want, func() error {
			if e.Get(pod.Name, pod); !strings.Contains(pod.Status.String(), want) {
				return errors.New(pod.Status.String())
			}
			return nil
		})
	}
}

func TestSandboxJobsFinishWithTheirExitCode(t *testing.T) {
	e := parallel(t)
	e.Node("a")
	for code, want := range map[string]string{"0": "Complete", "2": "Failed"} {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "exit-" + code}, Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template:     harness.Template("job", harness.PodAnnotation(workload.ExitCodeAnnotation, code)),
		}}
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		e.Create(job)
		e.Kubectl("wait", "job/"+job.Name, "--for=condition="+want, "--timeout=2m")
	}
}

func TestSandboxAutoscalerFollowsCalls(t *testing.T) {
	e := parallel(t)
	e.Node("a")
	e.Deploy("pay", 1, harness.PodAnnotation(workload.CPUPerCallAnnotation, "50ms"))
	e.Kubectl("autoscale", "deployment/pay", "--max=2", "--cpu=50%")
	e.Load("pay", load.Spec{Rate: 20})
	e.Eventually("a second pod is ready", func() error { return harness.Equal(len(e.ReadyPods("app=pay")), 2) })
}

func TestSandboxProxyReachesOnlyWhatIsSimulated(t *testing.T) {
	e := parallel(t)
	e.Node("a")
	e.Deploy("pay", 1)
	pod := &e.Pods("app=pay")[0]
	say := func(text string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
	}
	e.Network.HandleService(e.Namespace, "hook", 80, say("hook"))
	e.Network.HandlePods(e.Namespace, harness.Port, say)
	// The test's own server stands for whatever else listens on the machine.
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy left the sandbox") }))
	defer outside.Close()

	for target, want := range map[string]string{
		"http://hook." + e.Namespace + ".svc/":                   "hook",
		"http://pay." + e.Namespace + ".svc.cluster.local:8080/": pod.Name,
		"http://" + pod.Status.PodIP + ":8080/":                  pod.Name,
	} {
		e.Eventually(target+" answers", func() error {
			_, body := getThroughProxy(e, target)
			return harness.Equal(body, want)
		})
	}
	if code, body := getThroughProxy(e, outside.URL); code != http.StatusForbidden {
		t.Errorf("a request to a server outside the sandbox got %d %s", code, body)
	}
	if _, err := network.Through(e.Proxy)(t.Context(), outside.Listener.Addr().String()); err == nil {
		t.Error("the proxy opened a tunnel to a server outside the sandbox")
	}
	viaAPIServer := e.Kubectl("get", "--raw", "/api/v1/namespaces/"+e.Namespace+"/pods/"+pod.Name+":8080/proxy/")
	e.Must(harness.Equal(viaAPIServer, pod.Name))
}
