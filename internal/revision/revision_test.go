package revision

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func ownedBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

func replicaSet(name, deployment, version string, replicas int32) appsv1.ReplicaSet {
	return appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), OwnerReferences: ownedBy("Deployment", deployment)},
		Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{"version": version, appsv1.DefaultDeploymentUniqueLabelKey: name},
		}}},
	}
}

func podOf(set appsv1.ReplicaSet, ready corev1.ConditionStatus) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: set.Spec.Template.Labels, OwnerReferences: ownedBy("ReplicaSet", set.Name)},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

func remembered(sets []appsv1.ReplicaSet, before []v1alpha1.LiveRevision, pods ...corev1.Pod) []v1alpha1.LiveRevision {
	namer := NewNamer(sets)
	return namer.Remember(pods, before, namer.Wanted)
}

func TestRevisionIsLiveUntilAnotherHasReplacedIt(t *testing.T) {
	next := replicaSet("next", "pay", "v2", 1)
	draining := podOf(replicaSet("old", "pay", "v1", 0), "True")
	draining.DeletionTimestamp = &metav1.Time{}
	for name, c := range map[string]struct {
		replicas int32
		pods     []corev1.Pod
		live     bool
	}{
		"scaled to zero":                   {0, nil, true},
		"its last pod died mid-rollout":    {1, []corev1.Pod{podOf(next, "True")}, true},
		"its successor never became ready": {0, []corev1.Pod{podOf(next, "False")}, true},
		"replaced, and still draining":     {0, []corev1.Pod{draining, podOf(next, "True")}, false},
		"replaced":                         {0, []corev1.Pod{podOf(next, "True")}, false},
	} {
		sets := []appsv1.ReplicaSet{replicaSet("old", "pay", "v1", c.replicas), next}
		old := podOf(sets[0], "True")
		after := remembered(sets, remembered(sets, nil, old), c.pods...)
		if got := NewNamer(sets).IsLive(&old, c.pods, after); got != c.live {
			t.Errorf("%s: live is %t", name, got)
		}
	}
}

func TestOnlyTheSameTemplateOfTheSameWorkloadIsTheSameRevision(t *testing.T) {
	live := replicaSet("live", "pay", "v1", 1)
	restarted, reimaged := replicaSet("restarted", "pay", "v1", 1), replicaSet("reimaged", "pay", "v1", 1)
	restarted.Spec.Template.Annotations = map[string]string{restartedAt: "now"}
	reimaged.Spec.Template.Spec.Containers = []corev1.Container{{Image: "other"}}
	for name, c := range map[string]struct {
		set  appsv1.ReplicaSet
		same bool
	}{
		"restarted":        {restarted, true},
		"another image":    {reimaged, false},
		"another workload": {replicaSet("copy", "copy", "v1", 1), false},
		"edited in place":  {replicaSet("live", "pay", "v2", 1), false},
	} {
		pod := podOf(c.set, "False")
		if got := NewNamer([]appsv1.ReplicaSet{live, c.set}).IsLive(&pod, []corev1.Pod{podOf(live, "True")}, nil); got != c.same {
			t.Errorf("%s: live is %t", name, got)
		}
	}
	if bare := (corev1.Pod{}); NewNamer(nil).IsLive(&bare, []corev1.Pod{bare}, nil) {
		t.Error("a bare pod made another one live")
	}
}

func TestJobsDontPushOutAServiceAtZero(t *testing.T) {
	sets := []appsv1.ReplicaSet{replicaSet("old", "pay", "v1", 0)}
	service := podOf(sets[0], "True")
	live := remembered(sets, nil, service)
	var job corev1.Pod
	for i := range 2 * maxRemembered {
		job.OwnerReferences = ownedBy("Job", fmt.Sprint("job-", i))
		live = remembered(sets, live, job)
	}
	if namer := NewNamer(sets); len(live) != maxRemembered || !namer.IsLive(&service, nil, live) || !namer.IsLive(&job, nil, live) {
		t.Errorf("want %d revisions, with the service's and the last Job's, got %v", maxRemembered, live)
	}
}
