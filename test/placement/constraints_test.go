package placement

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/seeded"
	schedulerplugin "github.com/usc-scheduler/usc/scheduler-plugin"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/inprocess"
)

const onlyGroupA = "{constraints: [{key: group, operator: MatchRegex, value: 'a'}]}"

func TestRefusalCountsTheNodesThatFailEachConstraint(t *testing.T) {
	e := newEnv(t, "")
	e.addNodes("far", 3, harness.Region("west"))
	e.addNodes("test", 2, harness.Region("east"), harness.NodeLabel("env", "test"))
	e.addNodes("small", 1, harness.Region("east"), harness.NodeLabel("env", "prod"))
	e.context("{constraints: [{key: region, operator: In, values: [east, north]}, {key: env, operator: Equal, value: prod}]}")
	_, err := e.try(cpus("33"))
	e.wantRefusal(err, "3 node(s) failed the constraint (region In [east, north])", "2 node(s) failed the constraint (env Equal prod)", "1 Insufficient cpu")
}

func TestPodWaitsForWhatIsMissing(t *testing.T) {
	e := newEnv(t, "")
	e.addNodes("a", 1, harness.Region("east"))
	traced := harness.PodAnnotation(v1alpha1.AnnotationTraceparent, "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01")
	for _, step := range []struct {
		reason string
		supply func()
	}{
		{`SchedulingContext "default/app" doesn't exist`, func() { e.context("{computeProfile: app, traffic: {unitMap: app}}") }},
		{`ComputeProfile "app" doesn't exist`, func() { e.put(&v1alpha1.ComputeProfile{}, "{}") }},
		{`UnitMap "app" doesn't exist`, func() { e.put(&v1alpha1.UnitMap{}, "{units: [{name: east, region: east}]}") }},
	} {
		_, err := e.try(traced)
		e.wantRefusal(err, step.reason, "trace-id 0123456789abcdef0123456789abcdef")
		step.supply()
	}
	e.wantGroups(e.place(1), "a:1")

	_, err := e.try(traced, func(template *corev1.PodTemplateSpec) {
		template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		}}}
	})
	e.wantRefusal(err, `persistentvolumeclaim "data" not found`, "trace-id 0123456789abcdef0123456789abcdef")
}

func TestPreferencesRankByWeightAndYieldWhenFull(t *testing.T) {
	atBothSizes(t, func(e *env) {
		for _, group := range []string{"both", "heavy", "light"} {
			e.addNodes(group, 1)
		}
		e.addNodes("neither", 20)
		e.context(`{constraints: [{key: group, operator: In, values: [both, heavy], preference: 50}, {key: group, operator: In, values: [both, light], preference: 1}]}`)
		for _, want := range []string{"both:2", "heavy:2", "light:2", "neither:2"} {
			e.wantGroups(e.place(2, cpus("16")), want)
		}
	})
}

func TestNominatedNodeStillHasToMeetTheConstraints(t *testing.T) {
	e := newEnv(t, "")
	e.addNodes("a", 2)
	e.addNodes("b", 1)
	e.context(onlyGroupA)
	pod := harness.Pod("nominated", harness.InContext("app"))
	pod.Namespace, pod.Status.NominatedNodeName = "default", "b-0"
	placed, err := e.Place(pod)
	e.must(err)
	e.wantGroups([]*corev1.Pod{placed}, "a:1")
}

func TestAliasesAndTheGPUResourceComeFromTheChart(t *testing.T) {
	e := newEnv(t, "{labelAliases: {gpu-model: group}, scheduler: {gpuResource: amd.com/gpu}}")
	e.addNodes("gpu", 1, harness.Capacity("amd.com/gpu", "4"), harness.Capacity(corev1.ResourceCPU, "400"))
	e.addNodes("plain", 1)
	e.addNodes("excluded", 1)
	e.context("{constraints: [{key: gpu-model, operator: In, values: [gpu, plain]}]}")
	e.wantGroups(e.place(3, cpus("4")), "plain:3")
}

func TestBadValuesStopTheChartOrTheSchedulerWithTheirField(t *testing.T) {
	for values, want := range map[string]string{
		"{labelAliases: {rack: x}}":         `'/labelAliases': additional properties 'rack' not allowed`,
		"{scheduler: {gpuResource: 'a b'}}": `args.gpuResource: "a b" is not a resource name`,
	} {
		config, err := inprocess.ChartConfig(t.Context(), chart, values)
		if err == nil {
			_, err = inprocess.New(t.Context(), config)
		}
		(&env{t: t}).wantRefusal(err, want)
	}
}

func TestPodWithoutAContextSkipsThePlugin(t *testing.T) {
	e := newEnv(t, "")
	e.addNodes("b", 1)
	e.context(onlyGroupA)
	pod, state := e.place(1, withoutContext)[0].DeepCopy(), framework.NewCycleState()
	pod.Spec.NodeName = ""
	_, status, _ := e.Framework().RunPreFilterPlugins(t.Context(), state, pod)
	e.must(status.AsError())
	e.must(e.Framework().RunPreScorePlugins(t.Context(), state, pod, nil).AsError())
	if !state.GetSkipFilterPlugins().Has(schedulerplugin.Name) || !state.GetSkipScorePlugins().Has(schedulerplugin.Name) {
		t.Errorf("only %v and %v are skipped", state.GetSkipFilterPlugins(), state.GetSkipScorePlugins())
	}
}

// model follows a cluster whose nodes hold two pods each, while they come, go and are relabelled.
type model struct {
	*env
	wanted string
	bound  []*corev1.Pod
}

func (m *model) podsOn(node string) int {
	return len(slices.DeleteFunc(slices.Clone(m.bound), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node }))
}

func (m *model) takes(node *corev1.Node) bool {
	return node.Labels["color"] == m.wanted && len(node.Spec.Taints) == 0 && m.podsOn(node.Name) < 2
}

func (m *model) putNode(t *rapid.T) {
	node := harness.NewNode(fmt.Sprint("node-", rapid.IntRange(0, 7).Draw(t, "node")), harness.NodeLabel("color", colors.Draw(t, "color")))
	if rapid.IntRange(0, 3).Draw(t, "taint") == 0 {
		tainted(corev1.TaintEffectNoSchedule)(node)
	}
	m.nodes[node.Name] = node
	m.must(m.Put(node))
}

func (m *model) removeNode(t *rapid.T) {
	if node := m.nodes[fmt.Sprint("node-", rapid.IntRange(0, 7).Draw(t, "node"))]; node != nil {
		delete(m.nodes, node.Name)
		m.must(m.RemoveNode(node))
	}
}

func (m *model) changeContext(t *rapid.T) {
	m.wanted = colors.Draw(t, "color")
	m.put(&v1alpha1.ComputeProfile{}, rapid.SampledFrom([]string{"{strategy: Spread}", "{strategy: Pack}"}).Draw(t, "profile"))
	m.context("{computeProfile: app, constraints: [{key: color, operator: Equal, value: " + m.wanted + "}]}")
}

func (m *model) removePod(*rapid.T) {
	if len(m.bound) > 0 {
		m.must(m.RemovePod(m.bound[0]))
		m.bound = m.bound[1:]
	}
}

func (m *model) placePod(t *rapid.T) {
	pod, err := m.try(cpus("16"))
	for _, node := range m.nodes {
		if err != nil && m.takes(node) {
			t.Fatalf("%s had room, but: %v", node.Name, err)
		}
	}
	if err == nil && !m.takes(m.nodes[pod.Spec.NodeName]) {
		t.Fatalf("bound to %v", m.nodes[pod.Spec.NodeName])
	}
	if err == nil {
		m.bound = append(m.bound, pod)
	}
}

var colors = rapid.SampledFrom([]string{"red", "blue"})

func TestPodIsBoundExactlyWhenAMatchingNodeHasRoom(t *testing.T) {
	atBothSizes(t, func(e *env) {
		// One scheduler lives through all histories, as making one is slow.
		m := &model{env: e}
		seeded.Check(e.t, func(t *rapid.T) {
			m.changeContext(t)
			t.Repeat(map[string]func(*rapid.T){
				"put a node": m.putNode, "remove a node": m.removeNode, "change the context": m.changeContext,
				"place a pod": m.placePod, "remove a pod": m.removePod,
			})
		})
	})
}
