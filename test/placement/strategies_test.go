package placement

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

// replicaSet returns the option of its pods. The stock scorers spread only the pods of an owner that exists.
func (e *env) replicaSet() harness.PodOption {
	e.must(e.Put(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "app"},
		Spec:       appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}}},
	}))
	return ownedBy("app")
}

func (e *env) wantNodesUsed(pods []*corev1.Pod, want int) {
	e.t.Helper()
	if used := e.countBy(corev1.LabelHostname, pods); len(used) != want {
		e.t.Fatalf("want %d nodes used, got %v", want, used)
	}
}

func prefers(group string) harness.PodOption {
	return func(template *corev1.PodTemplateSpec) {
		template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "group", Operator: corev1.NodeSelectorOpIn, Values: []string{group}}},
			}}},
		}}
	}
}

func TestSpreadIsEvenOverZonesAndNodes(t *testing.T) {
	atBothSizes(t, func(e *env) {
		for zone, nodes := range map[string]int{"a": 20, "b": 6, "c": 4} {
			e.addNodes(zone, nodes, harness.Zone(zone))
		}
		e.context("{}")
		pods := e.place(9, e.replicaSet())
		e.wantGroups(pods, "a:3 b:3 c:3")
		e.wantNodesUsed(pods, 9)
	})
}

func TestSpreadWeighsWhatKubernetesWeighs(t *testing.T) {
	for name, c := range map[string]struct {
		good, bad harness.NodeOption
		pod       harness.PodOption
	}{
		"free room":    {good: harness.Capacity(corev1.ResourceCPU, "64"), pod: cpus("16")},
		"a soft taint": {bad: tainted(corev1.TaintEffectPreferNoSchedule)},
		"an image": {good: func(node *corev1.Node) {
			node.Status.Images = []corev1.ContainerImage{{Names: []string{"example.com/app:v1"}, SizeBytes: 20 << 30}}
		}},
		"the pod's own preference": {bad: harness.Capacity(corev1.ResourceCPU, "64"), pod: prefers("good")},
	} {
		t.Run(name, func(t *testing.T) {
			atBothSizes(t, func(e *env) {
				e.addNodes("bad", 10, given(c.bad)...)
				e.addNodes("good", 3, given(c.good)...)
				e.context("{}")
				e.wantGroups(e.place(3, given(c.pod)...), "good:3")
			})
		})
	}
}

func given[F ~func(T), T any](option F) []F {
	if option == nil {
		return nil
	}
	return []F{option}
}

func TestHardSpreadConstraintsOutrankPacking(t *testing.T) {
	e := newEnv(t, "")
	e.addNodes("a", 3, harness.Zone("a"))
	e.addNodes("b", 3, harness.Zone("b"))
	e.packingContext()
	pods := e.place(6, func(template *corev1.PodTemplateSpec) {
		template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}},
		}}
	})
	e.wantGroups(pods, "a:3 b:3")
	e.wantNodesUsed(pods, 2)
}

func TestPackFillsOneNodeAtATime(t *testing.T) {
	for name, request := range map[string]harness.PodOption{"GPUs": gpus("1"), "CPUs": cpus("4")} {
		for wishes, option := range map[string]harness.PodOption{"no wishes": nil, "a preference": prefers("a")} {
			t.Run(name+" and "+wishes, func(t *testing.T) {
				atBothSizes(t, func(e *env) {
					e.addNodes("a", 10, harness.Capacity(gpu, "8"))
					e.packingContext()
					counts := e.countBy(corev1.LabelHostname, e.place(20, append(given(option), request, e.replicaSet())...))
					if got := slices.Sorted(maps.Values(counts)); !slices.Equal(got, []int{4, 8, 8}) {
						e.t.Errorf("got %v", counts)
					}
				})
			})
		}
	}
}

func TestPackSparesTheModelThatAnotherContextNeeds(t *testing.T) {
	e := newEnv(t, "")
	e.addNodes("common", 4, harness.Capacity(gpu, "8"))
	e.addNodes("rare", 1, harness.Capacity(gpu, "4"))
	e.packingContext()
	e.must(e.Put(&v1alpha1.SchedulingContext{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "picky"},
		Spec: v1alpha1.SchedulingContextSpec{ComputeProfile: "app", Constraints: []v1alpha1.Constraint{
			{Key: "group", Operator: v1alpha1.OperatorEqual, Value: new(v1alpha1.Text("rare"))},
		}},
	}))
	// It runs already, as after a restart of the scheduler.
	running := harness.Pod("running", harness.InContext("picky"), gpus("1"))
	running.Namespace, running.Spec.NodeName = metav1.NamespaceDefault, "rare-0"
	e.must(e.Put(running))

	e.wantGroups(e.place(20, gpus("1")), "common:20")
	e.wantGroups(e.place(3, gpus("1"), harness.InContext("picky")), "rare:3")
}

func TestCPUOnlyPodsDoNotStrandGPUs(t *testing.T) {
	for _, strategy := range []string{"Spread", "Pack"} {
		t.Run(strategy, func(t *testing.T) {
			atBothSizes(t, func(e *env) {
				e.addNodes("tight", 2, harness.Capacity(gpu, "8"), harness.Capacity(corev1.ResourceCPU, "64"))
				e.addNodes("roomy", 1, harness.Capacity(gpu, "2"), harness.Capacity(corev1.ResourceCPU, "48"))
				e.addNodes("cpu", 1)
				e.put(&v1alpha1.ComputeProfile{}, fmt.Sprintf("{strategy: %s}", strategy))
				e.context("{computeProfile: app}")
				e.place(1, gpus("1"), cpus("8"))

				e.wantGroups(e.place(8, cpus("8")), "cpu:4 roomy:4")
				e.place(16, gpus("1"), cpus("8"))
				// Running outranks the last GPU.
				e.place(1, cpus("8"))
			})
		})
	}
}
