package trim

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

// trimsTo trims twice, as an informer may.
func trimsTo(t *testing.T, object, want runtime.Object) {
	t.Helper()
	for range 2 {
		if _, err := Object(object); err != nil {
			t.Fatal(err)
		}
		got, _ := json.MarshalIndent(object, "", " ")
		wanted, _ := json.MarshalIndent(want, "", " ")
		if diff := cmp.Diff(string(wanted), string(got)); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestPlacedPodKeepsItsStampsRequestsAndTroubles(t *testing.T) {
	trimsTo(t, parse[corev1.Pod](t, `
metadata:
  labels: {app: pay}
  annotations: {usc.io/node-id: a, prometheus.io/scrape: "true", controller.kubernetes.io/pod-deletion-cost: "3", ambient.istio.io/redirection: enabled}
  managedFields: [{manager: kubelet}]
spec:
  nodeName: a
  tolerations: [{operator: Exists}]
  initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]
  containers: [{name: app, env: [{name: A}], resources: {requests: {cpu: 1, nvidia.com/gpu: 2}}}]
status:
  phase: Running
  podIP: 192.0.2.1
  conditions: [{type: Initialized, status: "True"}, {type: Ready, status: "False", message: why}]
  initContainerStatuses: [{name: proxy, restartCount: 2}]
  containerStatuses: [{name: app, state: {running: {}}}, {name: late, state: {waiting: {reason: ErrImagePull}}}]`), parse[corev1.Pod](t, `
metadata:
  labels: {app: pay}
  annotations: {usc.io/node-id: a, controller.kubernetes.io/pod-deletion-cost: "3", ambient.istio.io/redirection: enabled}
spec:
  nodeName: a
  containers: [{resources: {requests: {cpu: 1100m, nvidia.com/gpu: 2}}}]
status:
  phase: Running
  podIP: 192.0.2.1
  conditions: [{type: Ready, status: "False", message: why}]
  initContainerStatuses: [{name: proxy, restartCount: 2}]
  containerStatuses: [{name: late, state: {waiting: {reason: ErrImagePull}}}]`))
}

func TestWaitingPodKeepsWhatLimitsItsNodes(t *testing.T) {
	const waiting = `
spec:
  schedulerName: usc-scheduler
  nodeSelector: {env: prod}
  affinity: {nodeAffinity: {}}
  tolerations: [{operator: Exists}]
  schedulingGates: [{name: quota}]
  containers: [{}]`
	trimsTo(t, parse[corev1.Pod](t, waiting), parse[corev1.Pod](t, waiting))
}

func TestNodeKeepsItsLabelsRoomAndReadiness(t *testing.T) {
	trimsTo(t, parse[corev1.Node](t, `
metadata: {labels: {env: prod}, annotations: {usc.io/pcie-bandwidth: 64G, node.alpha.kubernetes.io/ttl: "0"}}
spec: {unschedulable: true, podCIDR: 192.0.2.0/24}
status:
  capacity: {cpu: 8}
  allocatable: {cpu: 7}
  images: [{names: [app]}]
  conditions: [{type: DiskPressure, status: "False"}, {type: Ready, status: "True"}]`), parse[corev1.Node](t, `
metadata: {labels: {env: prod}, annotations: {usc.io/pcie-bandwidth: 64G}}
spec: {unschedulable: true}
status: {allocatable: {cpu: 7}, conditions: [{type: Ready, status: "True"}]}`))
}

func TestDeploymentLosesOnlyTheTextOfItsLastApply(t *testing.T) {
	const deployment = `
metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: %q, note: kept}}
spec: {template: {spec: {volumes: [{name: config}], containers: [{name: app, env: [{name: LEVEL, value: info}]}]}}}`
	trimsTo(t, parse[appsv1.Deployment](t, fmt.Sprintf(deployment, "{}")), parse[appsv1.Deployment](t, fmt.Sprintf(deployment, "")))
}

func TestFinishedReleaseKeepsItsTemplatesOnlyWhereTheyAreRead(t *testing.T) {
	for _, c := range []struct {
		action, status string
		keeps          bool
	}{
		{"Promote", "{stage: Done, phase: Promoted}", false},
		{"Undo", "{stage: Done, phase: Promoted}", true},
		{"Abort", "{stage: Done, phase: Refused}", true},
		{"Promote", "{stage: HandingOver}", true},
	} {
		r := parse[v1alpha1.GrayRelease](t, fmt.Sprintf("{spec: {action: %s, candidate: {template: {}}, stable: {template: {}}}, status: %s}", c.action, c.status))
		if release(r); (r.Spec.Candidate.Template != nil) != c.keeps || (r.Spec.Stable.Template != nil) != c.keeps {
			t.Errorf("%+v: the spec became %+v", c, r.Spec)
		}
	}
}
