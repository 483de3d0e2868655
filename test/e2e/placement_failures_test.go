package e2e

import (
	"fmt"
	"path"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

// waitFailures waits for a context's counts, and for its failures as in "KIND FIELD PODS/REFUSED/UNPLACED VALUE×PODS@WORKLOAD".
func waitFailures(e *harness.Env, name, want string) {
	e.T.Helper()
	e.Eventually("the status counts the failures", func() error {
		sc := &v1alpha1.SchedulingContext{}
		e.Get(name, sc)
		counts := ptr.Deref(sc.Status.Placement, v1alpha1.PlacementStatus{})
		got := fmt.Sprintf("%d pods, %d refused, %d failing", counts.Pods, counts.Refused, counts.Failing)
		for _, failure := range counts.Failures {
			got += fmt.Sprintf("; %s %s %d/%d/%d", path.Dir(failure.Source), failure.Field, failure.Pods, failure.Refused, failure.Unplaced)
			for _, value := range failure.Values {
				got += fmt.Sprintf(" %s×%d@%s", ptr.Deref(value.Value, "none"), value.Pods, value.Workload)
			}
		}
		return harness.Equal(got, want)
	})
}

func TestRefusedPodsOfEveryWorkloadKindAreCountedWithTheirVersion(t *testing.T) {
	p := newPlacing(t, "{}")
	p.Node("a")
	p.allowVersions("v1")
	template := func(name, version string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
			harness.Template(name, harness.InContext("app"), harness.Version(version), harness.OnNodes(harness.OwnerLabel, p.Namespace))
	}
	db, agent, job := &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.Job{}
	db.Name, agent.Name, job.Name = "db", "agent", "once"
	db.Spec.Selector, db.Spec.Template = template("db", "v3")
	agent.Spec.Selector, agent.Spec.Template = template("agent", "v4")
	_, job.Spec.Template = template("once", "v5")
	db.Spec.Replicas, job.Spec.Template.Spec.RestartPolicy = new(int32(2)), corev1.RestartPolicyNever
	p.Create(db, agent, job, harness.Deployment("web", 3, harness.InContext("app"), harness.Version("v2")))

	waitFailures(p.Env, "app", "0 pods, 7 refused, 7 failing; SchedulingContext spec.constraints[0] 7/7/0 "+
		"v2×3@Deployment/web v3×2@StatefulSet/db v4×1@DaemonSet/agent v5×1@Job/once")
	atRest := p.waitCondition(v1alpha1.ConditionConstraintsMet, "PodsRefused", "DaemonSet agent", `biz-version is "v4"`, "trace-id").ResourceVersion
	p.Consistently("nothing is written at rest", time.Second, func() error {
		return harness.Equal(p.waitCondition(v1alpha1.ConditionResolved, "Resolved").ResourceVersion, atRest)
	})

	p.Delete(job)
	p.allowVersions("v[1-4]")
	waitFailures(p.Env, "app", "6 pods, 0 refused, 0 failing")
}

func TestRunningAndWaitingPodsAreCountedAgainstTheProfilesConstraint(t *testing.T) {
	p := placing{scheduling{parallel(t)}}
	p.clusterObject("ComputeProfile", "{constraints: [{key: disk, operator: Equal, value: ssd}]}")
	p.context("{computeProfile: $NS, constraints: [{key: env, operator: Equal, value: prod}]}")
	node := p.Node("a", harness.NodeLabel("env", "prod"), harness.NodeLabel("disk", "ssd"))
	p.Deploy("web", 2, harness.InContext("app"))
	p.Kubectl("label", "node", node.Name, "disk=hdd", "--overwrite")
	waitFailures(p.Env, "app", "2 pods, 0 refused, 2 failing; ComputeProfile spec.constraints[0] 2/0/0 hdd×2@Deployment/web")
	p.Scale("web", 3)
	waitFailures(p.Env, "app", "3 pods, 0 refused, 3 failing; ComputeProfile spec.constraints[0] 3/0/1 hdd×2@Deployment/web")
	p.Node("b", harness.NodeLabel("env", "prod"), harness.NodeLabel("disk", "ssd"))
	waitFailures(p.Env, "app", "3 pods, 0 refused, 2 failing; ComputeProfile spec.constraints[0] 2/0/0 hdd×2@Deployment/web")
}

func TestReleaseRefusedForItsVersionCountsAsFailingPodsUntilReverted(t *testing.T) {
	s := &released{Env: parallel(t)}
	s.Node("a")
	s.setContext("constraints: [{key: biz-version, operator: Equal, value: v1}], traffic: {}, release: {}")
	s.deploy(2)
	for _, version := range []string{"v2", "v3"} {
		s.ship(version)
		waitFailures(s.Env, "pay", "2 pods, 2 refused, 2 failing; SchedulingContext spec.constraints[0] 2/2/0 "+version+"×2@Deployment/pay")
	}
	s.SetTemplate("pay", harness.Version("v1"))
	waitFailures(s.Env, "pay", "2 pods, 0 refused, 0 failing")
}
