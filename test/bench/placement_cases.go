package main

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podspec"
	"github.com/usc-scheduler/usc/test/harness"
)

// Nodes are dealt evenly to the pools, so each is 5% of them. There are as many contexts.
const (
	speedPools   = 20
	speedUnitMap = "regions"
)

var speedRegions = []string{"east", "north"}

func poolName(i int) string { return fmt.Sprintf("pool-%02d", i%speedPools) }

func speedNodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func speedNode(i int) *corev1.Node {
	region := speedRegions[i/speedPools%len(speedRegions)]
	return harness.NewNode(speedNodeName(i), harness.NodeLabel("env", "prod"), harness.NodeLabel("pool", poolName(i)),
		harness.Region(region), harness.Zone(fmt.Sprint(region, "-", i/speedPools%3)))
}

// speedCase is a workload, which can be stated as contexts or as the equivalent node affinity.
type speedCase struct {
	name string
	// pools is how many each context may use.
	pools int
	// owned pods belong to Deployments, pick their pool by a regex and follow a UnitMap.
	owned bool
}

func (c speedCase) contextName(i int) string { return fmt.Sprint(c.name, "-", i%speedPools) }

func (c speedCase) poolsOf(i int) []string {
	pools := make([]string, c.pools)
	for offset := range pools {
		pools[offset] = poolName(i + offset)
	}
	return pools
}

func (c speedCase) context(i int) *v1alpha1.SchedulingContext {
	sc := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: c.contextName(i)}}
	sc.Spec.Constraints = []v1alpha1.Constraint{in("env", "prod"), in("pool", c.poolsOf(i)...)}
	if c.owned {
		sc.Spec.Constraints[1] = v1alpha1.Constraint{Key: "pool", Operator: v1alpha1.OperatorMatchRegex, Value: new(v1alpha1.Text(fmt.Sprintf("[a-z]+-%02d", i)))}
		sc.Spec.Traffic = &v1alpha1.Traffic{UnitMap: speedUnitMap}
	}
	return sc
}

// joining makes the i-th pod one of USC's. Admission does the rest.
func (c speedCase) joining(i int) harness.PodOption { return harness.InContext(c.contextName(i)) }

// affine gives the i-th pod the node affinity that selects the same nodes as its context.
func (c speedCase) affine(i int) harness.PodOption {
	affinity := podspec.Affinity{
		{Key: "env", Operator: corev1.NodeSelectorOpIn, Values: []string{"prod"}},
		{Key: "pool", Operator: corev1.NodeSelectorOpIn, Values: c.poolsOf(i)},
	}
	if c.owned {
		affinity = append(affinity, corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyRegion, Operator: corev1.NodeSelectorOpIn, Values: speedRegions})
	}
	return func(template *corev1.PodTemplateSpec) { affinity.AddTo(&template.Spec) }
}

// pinned makes the i-th pod name its node, which leaves a scheduler nothing to do but bind it.
func pinned(i int) harness.PodOption {
	term := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
		{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{speedNodeName(i % speedNodes)}},
	}}
	return func(template *corev1.PodTemplateSpec) {
		template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
	}
}

// createOwner does the work of the controller manager, which would slow both schedulers and take the
// unattended nodes for dead.
func (r *race) createOwner(name string, option harness.PodOption) *appsv1.ReplicaSet {
	deployment := harness.Deployment(name, speedPods/speedPools, option)
	deployment.Namespace = metav1.NamespaceDefault
	r.Must(r.Client.Create(r.Context(), deployment))
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: name, Labels: deployment.Spec.Template.Labels},
		Spec:       appsv1.ReplicaSetSpec{Replicas: deployment.Spec.Replicas, Selector: deployment.Spec.Selector, Template: deployment.Spec.Template},
	}
	set.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = name
	r.Must(controllerutil.SetControllerReference(deployment, set, r.Client.Scheme()))
	r.Must(r.Client.Create(r.Context(), set))
	return set
}
