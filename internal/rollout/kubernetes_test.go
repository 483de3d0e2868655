package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/internal/podstate"
)

// runDeployment models those rules of the Deployment controller that can hurt a release. The
// end-to-end tests check the same against the real one.
func (w *world) runDeployment() {
	if !w.frozen {
		w.lagging = slices.Clone(w.ReplicaSets)
	}
	d := w.pay()
	owned := (&Facts{ReplicaSets: w.lagging}).owned(d)
	var newest *appsv1.ReplicaSet
	if i := slices.IndexFunc(owned, func(rs *appsv1.ReplicaSet) bool {
		return sameTemplate(&rs.Spec.Template, &d.Spec.Template) && !disguised(rs)
	}); i >= 0 {
		newest = owned[i]
	}
	switch {
	case newest != nil && newest.Annotations[annotationRevision] == "":
		w.update(newest, func(rs *appsv1.ReplicaSet) { metav1.SetMetaDataAnnotation(&rs.ObjectMeta, annotationRevision, "1") })
	case d.Spec.Paused:
		w.rebalance(owned, newest)
	case newest == nil:
		w.createNewest()
	default:
		w.roll(owned, newest)
	}
	if d.Status.ObservedGeneration < d.Generation && !w.webhookDown {
		ShowFailure(d, w.Now)
	}
	d.Status.ObservedGeneration, d.Status.Replicas = d.Generation, 0
	for _, rs := range owned {
		d.Status.Replicas += rs.Status.Replicas
		if limit := d.Spec.RevisionHistoryLimit; limit != nil && rs != newest && isEmpty(rs) {
			w.ReplicaSets = slices.DeleteFunc(w.ReplicaSets, func(live appsv1.ReplicaSet) bool { return live.UID == rs.UID })
		}
	}
}

// update is lost if it rests on an outdated cache.
func (w *world) update(cached *appsv1.ReplicaSet, edit func(*appsv1.ReplicaSet)) {
	if live := w.replicaSet(cached.Name); live != nil && live.ResourceVersion == cached.ResourceVersion {
		*live = *live.DeepCopy()
		edit(live)
		live.Generation++
		w.touch(live)
	}
}

func (w *world) setSize(rs *appsv1.ReplicaSet, size int32) {
	if version := rs.Spec.Template.Labels["biz-version"]; size > *rs.Spec.Replicas && !w.approved[version] {
		w.t.Fatalf("the Deployment scaled up %s, which was never promoted", version)
	}
	if size != *rs.Spec.Replicas {
		w.update(rs, func(rs *appsv1.ReplicaSet) {
			rs.Spec.Replicas = &size
			metav1.SetMetaDataAnnotation(&rs.ObjectMeta, annotationDesired, strconv.Itoa(int(*w.pay().Spec.Replicas)))
		})
	}
}

func (w *world) createNewest() {
	d := w.pay()
	rs := newReplicaSet(d, &d.Spec.Template, "native-"+d.Spec.Template.Labels["biz-version"], 0)
	for _, release := range w.Releases {
		if tested := w.replicaSet(release.Name); tested != nil && release.Status.Stage == "HandingOver" && sameTemplate(&tested.Spec.Template, &d.Spec.Template) {
			w.t.Fatalf("the Deployment made a ReplicaSet beside the tested one")
		}
	}
	if w.replicaSet(rs.Name) == nil {
		w.touch(rs)
		w.ReplicaSets = append(w.ReplicaSets, *rs)
	}
}

func wanted(rs *appsv1.ReplicaSet) int32 { return *rs.Spec.Replicas }

func (w *world) rebalance(owned []*appsv1.ReplicaSet, newest *appsv1.ReplicaSet) {
	replicas := *w.pay().Spec.Replicas
	active := slices.DeleteFunc(slices.Clone(owned), func(rs *appsv1.ReplicaSet) bool { return wanted(rs) == 0 })
	switch {
	case len(owned) == 0:
	case len(active) == 0:
		w.setSize(cmp.Or(newest, owned[len(owned)-1]), replicas)
	case len(active) == 1:
		w.setSize(active[0], replicas)
	case replicas == 0 || (newest != nil && wanted(newest) == replicas && newest.Status.AvailableReplicas == replicas):
		for _, rs := range active {
			if rs != newest || replicas == 0 {
				w.setSize(rs, 0)
			}
		}
	default:
		// Of equal ones, it shrinks the oldest and grows the newest.
		if sizeOf(active) < replicas+maxSurge(w.pay()) {
			slices.Reverse(active)
		}
		largest := largestOf(active)
		w.setSize(largest, max(0, wanted(largest)+replicas+maxSurge(w.pay())-sizeOf(active)))
	}
}

func (w *world) roll(owned []*appsv1.ReplicaSet, newest *appsv1.ReplicaSet) {
	replicas, surge := *w.pay().Spec.Replicas, maxSurge(w.pay())
	if size := min(replicas, wanted(newest)+max(0, replicas+surge-sizeOf(owned))); size != wanted(newest) {
		w.setSize(newest, size)
		return
	}
	unavailable := maxUnavailable(w.pay())
	spare := sizeOf(owned) - (replicas - unavailable) - (wanted(newest) - newest.Status.AvailableReplicas)
	if old := largestOf(slices.DeleteFunc(slices.Clone(owned), func(rs *appsv1.ReplicaSet) bool { return rs == newest })); old != nil && spare > 0 {
		w.setSize(old, max(0, wanted(old)-spare))
	}
}

// runReplicaSets makes pods, which are ready a turn later, and removes the newest first.
func (w *world) runReplicaSets() {
	pods := slices.DeleteFunc(slices.Clone(w.Pods), func(pod corev1.Pod) bool { return pod.GenerateName != "" })
	for i := range w.ReplicaSets {
		rs := &w.ReplicaSets[i]
		own := slices.DeleteFunc(slices.Clone(w.Pods), func(pod corev1.Pod) bool { return pod.GenerateName != rs.Name })
		own = own[:min(len(own), int(wanted(rs)))]
		status := appsv1.ReplicaSetStatus{ObservedGeneration: rs.Generation, Replicas: wanted(rs)}
		for j := range own {
			if !w.unready[own[j].Labels["biz-version"]] {
				w.makeReady(&own[j])
				status.AvailableReplicas++
			}
		}
		for len(own) < int(wanted(rs)) {
			pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: rs.Name, Labels: rs.Spec.Template.Labels}, Spec: corev1.PodSpec{NodeName: "a"}}
			w.touch(&pod)
			pod.Name = fmt.Sprintf("%s-%s", rs.Name, pod.UID)
			own = append(own, pod)
		}
		pods, rs.Status = append(pods, own...), status
	}
	w.Pods = pods
}

func (w *world) makeReady(pod *corev1.Pod) {
	if !podstate.Ready(pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.Now)}}
	}
}
