package mismatch

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/revision"
	"github.com/usc-scheduler/usc/internal/seeded"
)

// rules asks for version v1 on prod nodes, and through a profile for SSDs.
func rules(t rapid.TB) constraint.Set {
	equal := func(key string, value v1alpha1.Text) v1alpha1.Constraint {
		return v1alpha1.Constraint{Key: key, Operator: v1alpha1.OperatorEqual, Value: &value}
	}
	resolved, err := resolve.Context(
		&v1alpha1.SchedulingContext{Spec: v1alpha1.SchedulingContextSpec{ComputeProfile: "fast", Constraints: []v1alpha1.Constraint{equal("env", "prod"), equal("biz-version", "v1")}}},
		&v1alpha1.ComputeProfile{ObjectMeta: metav1.ObjectMeta{Name: "fast"}, Spec: v1alpha1.ComputeProfileSpec{Constraints: []v1alpha1.Constraint{equal("disk", "ssd")}}}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved.Constraints
}

var nodeLabels = map[string]map[string]string{
	"good": {"env": "prod", "disk": "ssd"}, "slow": {"env": "prod"}, "test": {"env": "test", "disk": "ssd"},
}

func pod(name, version, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{"version": version}}, Spec: corev1.PodSpec{NodeName: node}}
}

func summary(tally *Tally) string {
	failing, failures := tally.Result()
	text := fmt.Sprint(failing)
	for _, f := range failures {
		text += fmt.Sprintf("; %s %s %s %s: %d/%d/%d", f.Source, f.Field, f.Scope, f.Constraint, f.Pods, f.Refused, f.Unplaced)
		for _, value := range f.Values {
			text += fmt.Sprintf(" [%s %d %s]", shown(value.Value), value.Pods, value.Workload)
		}
	}
	return text
}

func TestEachFailedConstraintNamesItsSourceAndValues(t *testing.T) {
	tally := NewTally("pay", rules(t), revision.Namer{})
	for _, placed := range []*corev1.Pod{pod("a", "v1", "good"), pod("b", "v2", "slow"), pod("c", "v1", "gone")} {
		tally.Placed(placed, nodeLabels)
	}
	tally.Refused(Refusal{Workload: "Deployment/pay", Labels: labels.Set{"version": "v3"}, Pods: 3})
	tally.Refused(Refusal{Workload: "Deployment/other-cause", Labels: labels.Set{"version": "v1"}, Pods: 5})
	want := "4; SchedulingContext/pay spec.constraints[1] Pod biz-version Equal v1: 4/3/0 [=v3 3 Deployment/pay] [=v2 1 Pod/b]" +
		"; ComputeProfile/fast spec.constraints[0] Node disk Equal ssd: 1/0/0 [ 1 Pod/b]"
	if got := summary(tally); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWaitingPodFailsOnlyTheConstraintThatLeavesItNoNode(t *testing.T) {
	for _, c := range []struct {
		nodes    string
		selector labels.Set
		want     string
	}{
		{"good slow test", nil, "0"},
		{"", nil, "0"},
		{"good", labels.Set{"no": "such"}, "0"},
		{"slow test", nil, "1; ComputeProfile/fast spec.constraints[0] Node disk Equal ssd: 1/0/1"},
		{"good test", labels.Set{"env": "test"}, "1; SchedulingContext/pay spec.constraints[0] Node env Equal prod: 1/0/1"},
	} {
		var nodes []corev1.Node
		for name := range strings.FieldsSeq(c.nodes) {
			nodes = append(nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels[name]}})
		}
		tally, waiting := NewTally("pay", rules(t), revision.Namer{}), pod("a", "v1", "")
		waiting.Spec.NodeSelector = c.selector
		if tally.Waiting(waiting, nodes); summary(tally) != c.want {
			t.Errorf("%q, %v: got %s, want %s", c.nodes, c.selector, summary(tally), c.want)
		}
	}
}

func TestResultIsBoundedAndIgnoresTheOrderOfPods(t *testing.T) {
	set := rules(t)
	result := func(pods []*corev1.Pod) []v1alpha1.ConstraintFailure {
		tally := NewTally("pay", set, revision.Namer{})
		for _, placed := range pods {
			tally.Placed(placed, nodeLabels)
		}
		_, failures := tally.Result()
		return failures
	}
	seeded.Check(t, func(t *rapid.T) {
		pods := rapid.SliceOf(rapid.Custom(func(t *rapid.T) *corev1.Pod {
			return pod(rapid.StringMatching("[a-z]").Draw(t, "name"), rapid.StringMatching("(v[1-9])?").Draw(t, "version"),
				rapid.SampledFrom([]string{"good", "slow", "test"}).Draw(t, "node"))
		})).Draw(t, "pods")
		got, shuffled := result(pods), result(rapid.Permutation(pods).Draw(t, "order"))
		if !reflect.DeepEqual(got, shuffled) {
			t.Fatalf("%+v differs from %+v", got, shuffled)
		}
		for _, failure := range got {
			if len(failure.Values) > maxValues {
				t.Fatalf("too many values in %+v", failure)
			}
		}
	})
}

func TestControllersAreRefusedOnlyThePodsOfANewFailingRevision(t *testing.T) {
	own := metav1.ObjectMeta{Name: "x", UID: "x"}
	v2 := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels.Set{"version": "v2"}}}
	a := Admission{Context: "pay", Rules: rules(t).Pod, Live: []v1alpha1.LiveRevision{{Workload: "StatefulSet/x", ID: revision.Hashed("x", "live")}}}
	statefulSet := func(hash string, has int32) []Refusal {
		return a.StatefulSet(&appsv1.StatefulSet{ObjectMeta: own, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3)), Template: v2},
			Status: appsv1.StatefulSetStatus{UpdateRevision: hash, Replicas: has}})
	}
	daemonSet := func(has, updated int32) []Refusal {
		return a.DaemonSet(&appsv1.DaemonSet{ObjectMeta: own,
			Spec:   appsv1.DaemonSetSpec{Template: v2, UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.RollingUpdateDaemonSetStrategyType}},
			Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: 3, CurrentNumberScheduled: has, UpdatedNumberScheduled: updated}})
	}
	job := func(suspend bool, active int32) []Refusal {
		return a.Job(&batchv1.Job{ObjectMeta: own, Status: batchv1.JobStatus{Active: active},
			Spec: batchv1.JobSpec{Parallelism: new(int32(5)), Completions: new(int32(2)), Suspend: &suspend, Template: v2}})
	}
	replicaSet := func(recorded string) []Refusal {
		return a.ReplicaSet(&appsv1.ReplicaSet{ObjectMeta: own, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(4)), Template: v2}}, recorded)
	}
	for name, c := range map[string]struct {
		got  []Refusal
		want int32
	}{
		"a new StatefulSet": {statefulSet("new", 0), 3}, "its update": {statefulSet("new", 2), 1},
		"its update on delete": {statefulSet("new", 3), 0}, "its live revision": {statefulSet("live", 0), 0},
		"a new DaemonSet": {daemonSet(0, 0), 3}, "its surge": {daemonSet(3, 0), 1}, "a live DaemonSet": {daemonSet(2, 2), 0},
		"a new Job": {job(false, 0), 2}, "a suspended Job": {job(true, 0), 0}, "a running Job": {job(false, 1), 0},
		"a ReplicaSet with an outdated record": {replicaSet("the context doesn't exist"), 4}, "one that hasn't tried": {replicaSet(""), 0},
	} {
		var pods int32
		for _, refusal := range c.got {
			if pods += refusal.Pods; !strings.Contains(refusal.Cause, `biz-version is "v2"`) {
				t.Errorf("%s: the cause is %q", name, refusal.Cause)
			}
		}
		if pods != c.want {
			t.Errorf("%s: %d pods are refused, want %d", name, pods, c.want)
		}
	}
}
