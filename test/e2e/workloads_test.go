package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/harness"
)

// waitPlaced waits until the pods that a selector picks are on the given nodes, one for each mention,
// and are stamped and traced. An empty name stands for a pod without a node.
func waitPlaced(e *harness.Env, selector string, nodes ...string) {
	e.T.Helper()
	e.Eventually(fmt.Sprint(selector, " runs on ", nodes), func() error {
		var got []string
		for _, pod := range e.Pods(selector) {
			if pod.Spec.NodeName != "" && (tracing.Of(&pod) == "" || pod.Labels[v1alpha1.LabelCapacityScore] == "") {
				return fmt.Errorf("pod %s lacks USC's stamps", pod.Name)
			}
			got = append(got, strings.TrimPrefix(pod.Spec.NodeName, e.Name("")))
		}
		slices.Sort(got)
		return harness.Equal(fmt.Sprintf("%q", got), fmt.Sprintf("%q", nodes))
	})
}

func selecting(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func TestEveryWorkloadKindIsPlacedByItsContext(t *testing.T) {
	p := placing{scheduling{parallel(t)}}
	p.Node("east", harness.Region(p.Name("east")), harness.NodeLabel("env", "prod"))
	p.Node("north", harness.Region(p.Name("north")), harness.NodeLabel("env", "prod"))
	p.Node("test", harness.Region(p.Name("east")), harness.NodeLabel("env", "test"), harness.Capacity(corev1.ResourceCPU, "256"))
	p.Apply(eastAndNorth)
	p.context("{constraints: [{key: env, operator: MatchRegex, value: 'pro.*'}], traffic: {unitMap: $NS}}")
	job := func(name string) batchv1.JobSpec {
		template := harness.Template(name, harness.InContext("app"))
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		return batchv1.JobSpec{Parallelism: new(int32(2)), Completions: new(int32(2)), Template: template}
	}
	nightly := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: "nightly"},
		Spec:       batchv1.CronJobSpec{Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{Spec: job("nightly")}},
	}
	agent := &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "agent"},
		Spec:       appsv1.DaemonSetSpec{Selector: selecting("agent"), Template: harness.Template("agent", harness.InContext("app"), harness.OnNodes(harness.OwnerLabel, p.Namespace))},
	}
	p.Create(nightly, agent, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "once"}, Spec: job("once")}, &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(5)), Selector: selecting("db"), Template: harness.Template("db", harness.InContext("app"))},
	})
	p.Kubectl("create", "job", "tonight", "--from=cronjob/nightly")

	waitPlaced(p.Env, "app=db", "east", "east", "east", "north", "north")
	p.Kubectl("wait", "--for=condition=Complete", "job/once", "job/tonight", "--timeout", harness.Timeout.String())
	for _, pod := range p.Pods("app in (once, nightly)") {
		if pod.Spec.NodeName == p.Name("test") || tracing.Of(&pod) == "" {
			t.Errorf("pod %s ran on %s, with the trace %q", pod.Name, pod.Spec.NodeName, tracing.Of(&pod))
		}
	}

	waitPlaced(p.Env, "app=agent", "", "east", "north")
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "Unschedulable", "DaemonSet agent", p.Name("test"), "nodeSelector")
	p.Update(agent, func() { agent.Spec.Template.Spec.NodeSelector["env"] = "prod" })
	p.Kubectl("rollout", "status", "daemonset/agent", "--timeout", harness.Timeout.String())
	waitPlaced(p.Env, "app=agent", "east", "north")
	p.waitCondition(v1alpha1.ConditionConstraintsMet, "PodsMatch")
}

func controlledBy(apiVersion, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "resize", UID: "5d1c9a52-0000-4000-8000-000000000000", Controller: new(true)}}
}

// functionDeployment has the name, owner, selector and labels that a runtime gives a Function's Deployment.
func functionDeployment(runtime string, servingLabels map[string]string) *appsv1.Deployment {
	labels := map[string]map[string]string{
		"knative": {"openfunction.io/serving": "serving-k", "app.kubernetes.io/version": "v1.4.0", "serving.knative.dev/revisionUID": "k"},
		"http":    {"openfunction.io/serving": "serving-h", "app.kubernetes.io/version": "v140", "openfunction.io/managed": "true"},
		"async":   {"openfunction.io/serving": "serving-a", "app.kubernetes.io/version": "v1.4.0", "openfunction.io/managed": "true"},
		"proxy":   {"openfunction.io/proxy": "serving-a", "openfunction.io/managed": "true"},
	}[runtime]
	maps.Copy(labels, servingLabels)
	labels["runtime"] = runtime
	deployment := harness.Deployment("", 1)
	deployment.ObjectMeta = metav1.ObjectMeta{GenerateName: "serving-" + runtime + "-", Labels: labels, OwnerReferences: controlledBy("core.openfunction.io/v1beta2", "Serving")}
	deployment.Spec.Template.Labels, deployment.Spec.Selector.MatchLabels = labels, labels
	if runtime == "knative" {
		deployment.OwnerReferences, deployment.Spec.RevisionHistoryLimit = controlledBy("serving.knative.dev/v1", "Revision"), new(int32(0))
		deployment.Spec.Selector.MatchLabels = map[string]string{"serving.knative.dev/revisionUID": "k"}
	}
	return deployment
}

func TestFunctionsArePlacedAndComeBackFromZeroAfterTheirVersionIsOutdated(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("prod", harness.NodeLabel("env", "prod"))
	s.Node("test", harness.Capacity(corev1.ResourceCPU, "256"))
	follow(s.Env, "workloads.md", "OpenFunction")

	unversioned := functionDeployment("proxy", map[string]string{v1alpha1.LabelContext: "resize"})
	s.Create(unversioned)
	s.Eventually("the context says how to admit the proxy", func() error {
		return lacksAny(s.Kubectl("get", "usc/resize", "-o", "yaml"), "PodsRefused", "spec.serving.labels")
	})
	s.Delete(unversioned)

	var names []string
	for _, runtime := range []string{"knative", "http", "async", "proxy"} {
		deployment := functionDeployment(runtime, map[string]string{v1alpha1.LabelContext: "resize", "biz-version": "v1.4.0"})
		s.Create(deployment)
		names = append(names, deployment.Name)
	}
	waitPlaced(s.Env, "runtime", "prod", "prod", "prod", "prod")
	s.Kubectl("wait", "--for=jsonpath={.status.placement.liveRevisions[3]}", "usc/resize", "--timeout", harness.Timeout.String())
	for _, name := range names {
		s.Scale(name, 0)
	}
	waitPlaced(s.Env, "runtime")
	s.Apply(releaseContext("resize", "constraints: [{key: env, operator: Equal, value: prod}, {key: biz-version, operator: Equal, value: v2.0.0}]"))
	waitHealth(s.Env, "usc/resize", "Current Healthy")
	for _, name := range names {
		s.Scale(name, 1)
	}
	waitPlaced(s.Env, "runtime", "prod", "prod", "prod", "prod")
	waitNoRoutingObjects(s.Env)
}

func TestRoutesAndReleasesOfAFunctionAreLeftToItsPlatform(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a")
	s.setContext("traffic: {}, release: {}")
	deployment := functionDeployment("http", map[string]string{v1alpha1.LabelContext: "pay"})
	deployment.Name = "pay"
	service := harness.Service("pay")
	service.OwnerReferences, service.Spec.Selector = deployment.OwnerReferences, deployment.Labels
	s.Create(service, deployment)
	s.waitCondition(v1alpha1.ConditionRouted, metav1.ConditionFalse, "ServiceManaged")
	s.waitCondition(v1alpha1.ConditionReleased, metav1.ConditionFalse, "DeploymentManaged")
	s.WaitRolledOut("pay")
	s.SetTemplate("pay", harness.Version("v2"))
	s.waitPods("v2", 1)
	s.Must(harness.Equal(len(s.releases()), 0))
	waitNoRoutingObjects(s.Env)

	err := s.TryApply(releaseContext("pay", "traffic: {service: pay}, release: {}"))
	s.expectRefused(err, `spec.traffic: Forbidden: Service "pay" belongs to OpenFunction`)
	s.expectRefused(err, `spec.release: Forbidden: Deployment "pay" belongs to OpenFunction`)
}
