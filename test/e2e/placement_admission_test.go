package e2e

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

// placing adds checks of the context's status and of refusals.
type placing struct{ scheduling }

func newPlacing(t *testing.T, spec string) placing {
	p := placing{scheduling{parallel(t)}}
	p.context(spec)
	return p
}

func lacksAny(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q lacks %q", text, part)
		}
	}
	return nil
}

func (p placing) mustRefuse(err error, parts ...string) {
	p.T.Helper()
	p.Must(lacksAny(fmt.Sprint(err), parts...))
}

// waitCondition waits for a current condition of the context, and returns the context.
func (p placing) waitCondition(conditionType, reason string, parts ...string) *v1alpha1.SchedulingContext {
	p.T.Helper()
	var sc *v1alpha1.SchedulingContext
	p.Eventually(conditionType+" is "+reason, func() error {
		sc = &v1alpha1.SchedulingContext{}
		p.Get("app", sc)
		condition := meta.FindStatusCondition(sc.Status.Conditions, conditionType)
		if condition == nil || condition.Reason != reason || condition.ObservedGeneration != sc.Generation {
			return fmt.Errorf("it is %v", condition)
		}
		return lacksAny(condition.Message, parts...)
	})
	return sc
}

func (p placing) allowVersions(pattern string) {
	p.T.Helper()
	p.context("{constraints: [{key: biz-version, operator: MatchRegex, value: '" + pattern + "'}]}")
	p.waitCondition(v1alpha1.ConditionResolved, "Resolved")
}

func (p placing) waitPodCount(count int32) {
	p.T.Helper()
	p.Eventually(fmt.Sprint("the context counts ", count, " pods"), func() error {
		return harness.Equal(p.waitCondition(v1alpha1.ConditionResolved, "Resolved").Status.Placement.Pods, count)
	})
}

func TestAdmissionAddsWhatTheContextAsksAndTrustsNoCopiedStamp(t *testing.T) {
	p := placing{scheduling{parallel(t)}}
	p.clusterObject("ComputeProfile", `{tolerations: [{key: pool, operator: Exists}], goRuntime: {},
  capacity: [{constraints: [{key: env, operator: Exists}], score: 150}]}`)
	p.context("{computeProfile: $NS, constraints: [{key: env, operator: Equal, value: prod}]}")
	node := p.Node("a", harness.NodeLabel("env", "prod"), harness.NodeLabel("disk", "ssd"), func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "pool", Effect: corev1.TaintEffectNoSchedule}}
	})
	pod := p.pod("copy", harness.PodLabel(v1alpha1.LabelCapacityScore, "9999"), harness.PodAnnotation(v1alpha1.AnnotationNUMAZones, "7"),
		harness.Requests(corev1.ResourceCPU, "1500m"), harness.Requests(corev1.ResourceMemory, "1G"), func(template *corev1.PodTemplateSpec) {
			template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "disk", Operator: "Exists"}}}},
			}}}
		})
	p.Must(harness.Equal(pod.Spec.SchedulerName+pod.Labels[v1alpha1.LabelCapacityScore]+pod.Annotations[v1alpha1.AnnotationNUMAZones], "usc-scheduler"))
	p.Must(harness.Equal(p.Kubectl("get", "pod/copy", "-o=jsonpath={..matchExpressions[*].key} {..env[*].name} {..env[*].value}"),
		"disk env GOMAXPROCS GOMEMLIMIT 2 900000000"))
	p.Eventually("the pod is registered", func() error {
		p.Get("copy", pod)
		return harness.Equal(pod.Labels[v1alpha1.LabelCapacityScore]+" "+pod.Annotations[v1alpha1.AnnotationNodeID], "150 "+node.Name)
	})
}

func TestAdmissionRefusesAPodWithTheCause(t *testing.T) {
	p := newPlacing(t, "{constraints: [{key: env, operator: MatchRegex, value: 'pro.'}, {key: biz-version, operator: Equal, value: v1}]}")
	test, prod := p.Node("test", harness.NodeLabel("env", "test")), p.Node("prod", harness.NodeLabel("env", "prod"))
	on := func(node string) harness.PodOption {
		return func(template *corev1.PodTemplateSpec) { template.Spec.NodeName = node }
	}
	for cause, option := range map[string]harness.PodOption{
		`SchedulingContext "typo" doesn't exist`:                     harness.InContext("typo"),
		`usc.io/capacity-score-override: "fast" is not a whole`:      harness.PodAnnotation(v1alpha1.AnnotationScoreOverride, "fast"),
		`biz-version is "v2", which fails biz-version Equal v1`:      harness.Version("v2"),
		`env is "test", which fails env MatchRegex pro.`:             on(test.Name),
		`doesn't allow node "` + p.Name("x") + `": it doesn't exist`: on(p.Name("x")),
	} {
		p.mustRefuse(p.TryCreate(harness.Pod("p", harness.InContext("app"), option)), cause, "trace-id")
	}
	p.pod("pinned", on(prod.Name))
}

func TestBadProfileIsRefusedWithItsField(t *testing.T) {
	p := placing{scheduling{parallel(t)}}
	for spec, field := range map[string]string{
		"{constraints: [{key: a, operator: MatchRegex, value: '('}]}":                   "spec.constraints[0].value",
		"{capacity: [{constraints: [{key: biz-version, operator: Exists}], score: 1}]}": "spec.capacity[0].constraints",
		"{tolerations: [{key: a, operator: Exists, value: b}]}":                         "spec.tolerations[0].value",
		"{tolerations: [{key: a, effect: Never}]}":                                      "spec.tolerations[0].effect",
		"{pcieBandwidth: 8}":                     "spec.pcieBandwidth",
		"{pcieBandwidth: 8m}":                    "spec.pcieBandwidth",
		"{pcieBandwidth: -8G}":                   "spec.pcieBandwidth",
		"{goRuntime: {memoryLimitPercent: 101}}": "spec.goRuntime.memoryLimitPercent",
	} {
		p.mustRefuse(p.TryApply("{apiVersion: usc.io/v1alpha1, kind: ComputeProfile, metadata: {name: $NS}, spec: "+spec+"}"), field)
	}
	p.clusterObject("ComputeProfile", `{pcieBandwidth: "0"}`)
}

func TestPodsOfOneScaleOutShareATrace(t *testing.T) {
	p := newPlacing(t, "{}")
	p.Node("a")
	p.Deploy("web", 3, harness.InContext("app"))
	p.Scale("web", 9)
	p.WaitRolledOut("web")
	byTrace := map[string]int{}
	for _, pod := range p.Pods("app=web") {
		byTrace[pod.Annotations[v1alpha1.AnnotationTraceparent]]++
	}
	sizes := sets.New[int]()
	for _, size := range byTrace {
		sizes.Insert(size)
	}
	if !sizes.Equal(sets.New(3, 6)) {
		t.Errorf("want one trace of 3 pods and one of 6, got %v", byTrace)
	}
}

func TestLiveRevisionHealsAndScalesAfterThePatternMovesOn(t *testing.T) {
	p := newPlacing(t, "{}")
	p.Node("a")
	quick := func(template *corev1.PodTemplateSpec) { template.Spec.TerminationGracePeriodSeconds = new(int64(1)) }
	p.Deploy("web", 1, harness.InContext("app"), quick)
	p.Create(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}, Template: harness.Template("db", harness.InContext("app"), quick),
	}})
	p.waitPodCount(2)
	p.allowVersions("v2")
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "PodsMismatched", "2 of 2 pods", `biz-version is "v1"`)

	p.Kubectl("scale", "deployment/web", "statefulset/db", "--replicas=0")
	p.Kubectl("wait", "pods", "--all", "--for=delete", "--timeout=2m")
	p.waitPodCount(0)
	p.Kubectl("scale", "deployment/web", "statefulset/db", "--replicas=2")
	p.waitReadyOn("web", "a:2")
	p.waitReadyOn("db", "a:2")
	p.Kubectl("rollout", "restart", "deployment/web")
	p.WaitRolledOut("web")

	// Another image under the old version is a new revision.
	p.Kubectl("set", "image", "deployment/web", harness.Container+"=example.com/other")
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "PodsRefused", "ReplicaSet web-", "which fails biz-version MatchRegex v2")
}

func TestReplacedRevisionIsNoLongerLiveUntilThePatternAllowsIt(t *testing.T) {
	p := newPlacing(t, "{}")
	p.Node("a")
	p.Deploy("web", 1, harness.InContext("app"))
	p.waitPodCount(1)
	p.allowVersions("v2")
	p.SetTemplate("web", harness.Version("v2"))
	p.WaitRolledOut("web")
	p.Eventually("only v2 is live", func() error {
		return harness.Equal(len(p.waitCondition(v1alpha1.ConditionConstraintsMet, "PodsMatch").Status.Placement.LiveRevisions), 1)
	})

	p.Kubectl("rollout", "undo", "deployment/web")
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "PodsRefused", `biz-version is "v1"`)
	p.allowVersions("v1|v2")
	p.WaitRolledOut("web")
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "PodsMatch")
}
