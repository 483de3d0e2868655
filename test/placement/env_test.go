// Package placement tests the plugin inside the real scheduler, configured by the chart, on clusters
// too large or cases too many for the sandbox.
package placement

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/inprocess"
)

const (
	chart = "../../charts/usc"
	gpu   = "nvidia.com/gpu"
)

// env has one context, named app, and its profile and UnitMap have that name too.
type env struct {
	*inprocess.Scheduler
	t     testing.TB
	nodes map[string]*corev1.Node
	pods  int
}

func newEnv(t testing.TB, values string) *env {
	t.Helper()
	e := &env{t: t, nodes: map[string]*corev1.Node{}}
	config, err := inprocess.ChartConfig(t.Context(), chart, values)
	e.must(err)
	e.Scheduler, err = inprocess.New(t.Context(), config)
	e.must(err)
	return e
}

// atBothSizes runs a test on a cluster that the stock scorers see whole, and on one where the plugin ranks nodes.
func atBothSizes(t *testing.T, test func(*env)) {
	for name, others := range map[string]int{"small": 0, "large": 150} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, "")
			e.addNodes("other", others, func(node *corev1.Node) { node.Spec.Unschedulable = true })
			test(e)
		})
	}
}

func (e *env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *env) put(object client.Object, spec string) {
	e.t.Helper()
	e.must(yaml.UnmarshalStrict([]byte("spec: "+spec), object))
	object.SetName("app")
	e.must(e.Put(object))
}

func (e *env) context(spec string) {
	e.t.Helper()
	e.put(&v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault}}, spec)
}

func (e *env) packingContext() {
	e.put(&v1alpha1.ComputeProfile{}, "{strategy: Pack}")
	e.context("{computeProfile: app}")
}

// addNodes adds GROUP-0, GROUP-1 and so on, with the label group=GROUP.
func (e *env) addNodes(group string, count int, options ...harness.NodeOption) {
	for i := range count {
		node := harness.NewNode(fmt.Sprint(group, "-", i), append(options, harness.NodeLabel("group", group))...)
		e.nodes[node.Name] = node
		e.must(e.Put(node))
	}
}

func (e *env) try(options ...harness.PodOption) (*corev1.Pod, error) {
	e.pods++
	pod := harness.Pod("app", append([]harness.PodOption{harness.InContext("app")}, options...)...)
	pod.Namespace, pod.Name = metav1.NamespaceDefault, fmt.Sprint("pod-", e.pods)
	return e.Place(pod)
}

func (e *env) place(count int, options ...harness.PodOption) []*corev1.Pod {
	e.t.Helper()
	pods := make([]*corev1.Pod, count)
	for i := range pods {
		var err error
		pods[i], err = e.try(options...)
		e.must(err)
	}
	return pods
}

func (e *env) countBy(label string, pods []*corev1.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[e.nodes[pod.Spec.NodeName].Labels[label]]++
	}
	return counts
}

// wantGroups checks where pods are, given as in "a:2 b:1".
func (e *env) wantGroups(pods []*corev1.Pod, want string) {
	e.t.Helper()
	if got := fmt.Sprint(e.countBy("group", pods)); got != "map["+want+"]" {
		e.t.Fatalf("pods by group of nodes: got %s, want [%s]", got, want)
	}
}

func (e *env) wantRefusal(err error, parts ...string) {
	e.t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			e.t.Fatalf("got %v, want a refusal with %q", err, part)
		}
	}
}

func ownedBy(name string) harness.PodOption {
	return func(template *corev1.PodTemplateSpec) {
		template.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, UID: types.UID(name), Controller: new(true)}}
	}
}

func withoutContext(template *corev1.PodTemplateSpec) { delete(template.Labels, v1alpha1.LabelContext) }

func tainted(effect corev1.TaintEffect) harness.NodeOption {
	return func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{{Key: "special", Effect: effect}} }
}

func cpus(count string) harness.PodOption { return harness.Requests(corev1.ResourceCPU, count) }

func gpus(count string) harness.PodOption { return harness.Requests(gpu, count) }
