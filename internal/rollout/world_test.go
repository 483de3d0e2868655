package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/resolve"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a cluster in memory, with models of the routes and of Kubernetes' controllers. Every
// write is checked against the invariants.
type world struct {
	Facts
	t        failer
	findings Findings
	serial   int
	// unready names the versions whose pods never become ready.
	unready map[string]bool
	// approved holds the versions that the Deployment may run.
	approved map[string]bool
	// lagging is the Deployment controller's cache of ReplicaSets. It stands still while frozen.
	lagging []appsv1.ReplicaSet
	frozen  bool
	// webhookDown lets the Deployment's status be written without ShowFailure.
	webhookDown bool
	// writesLeft makes the controller crash after that many writes of one round. Negative is never.
	writesLeft int
	writes     int
}

func versioned(version string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Set{"app": "pay", v1alpha1.LabelContext: "pay", "biz-version": version}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "pay:" + version}}},
	}
}

func payDeployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "pay", UID: "deployment", Generation: 1},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Template: versioned("v1"), Selector: &metav1.LabelSelector{MatchLabels: labels.Set{"app": "pay"}},
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("25%"))}},
		},
	}
}

func newWorld(t failer, replicas int32, steps ...v1alpha1.Step) *world {
	w := &world{t: t, unready: map[string]bool{}, approved: map[string]bool{"v1": true}, writesLeft: -1, Facts: Facts{
		Now: time.Unix(1e9, 0), Delays: Delays{Propagation: 3 * time.Second, Drain: 2 * time.Second}, Name: "pay", Resolved: &resolve.Resolved{},
		Context: &v1alpha1.SchedulingContext{
			ObjectMeta: metav1.ObjectMeta{Name: "pay"},
			Spec:       v1alpha1.SchedulingContextSpec{Traffic: &v1alpha1.Traffic{}, Release: &v1alpha1.Release{ReleasePlan: v1alpha1.ReleasePlan{Steps: steps}}},
			Status:     v1alpha1.SchedulingContextStatus{Traffic: &v1alpha1.TrafficStatus{}},
		},
		Deployments: []appsv1.Deployment{*payDeployment(replicas)},
	}}
	w.setRouted(metav1.ConditionTrue)
	w.judge(v1alpha1.VerdictNotEnoughData)
	w.run(3)
	return w
}

func (w *world) pay() *appsv1.Deployment { return &w.Deployments[0] }

func (w *world) last() *v1alpha1.GrayRelease { return &w.Releases[len(w.Releases)-1] }

func (w *world) setRouted(status metav1.ConditionStatus) {
	w.Context.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionRouted, Status: status}}
}

func (w *world) judge(verdict v1alpha1.Verdict) {
	w.findings.Guard = v1alpha1.Evidence{Verdict: verdict, Reason: "Guard" + string(verdict), Message: "the guard says so"}
}

// edit updates the Deployment through admission.
func (w *world) edit(edit func(*appsv1.Deployment)) {
	updated := w.pay().DeepCopy()
	edit(updated)
	Admit(w.pay(), updated, Governs(w.Context, "pay"))
	updated.Generation++
	w.touch(updated)
	*w.pay() = *updated
}

func (w *world) ship(version string) {
	w.edit(func(d *appsv1.Deployment) { d.Spec.Template = versioned(version) })
}

func (w *world) scale(replicas int32) {
	w.edit(func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
}

func (w *world) touch(object metav1.Object) {
	w.serial++
	object.SetResourceVersion(strconv.Itoa(w.serial))
	if object.GetUID() == "" {
		object.SetUID(types.UID(object.GetResourceVersion()))
		object.SetCreationTimestamp(metav1.NewTime(w.Now))
	}
}

// run lets every controller take one turn a second.
func (w *world) run(seconds int) {
	w.t.Helper()
	for range seconds {
		w.Now = w.Now.Add(time.Second)
		w.reconcile()
		w.route()
		w.runDeployment()
		w.runReplicaSets()
	}
}

func (w *world) runUntil(what string, holds func() bool) {
	w.t.Helper()
	for range 300 {
		if w.run(1); holds() {
			return
		}
	}
	w.t.Fatalf("never %s: pods %v, releases %+v", what, w.census(), w.last().Status)
}

func (w *world) runToStage(stage v1alpha1.Stage) {
	w.t.Helper()
	w.runUntil("in "+string(stage), func() bool { return len(w.Releases) > 0 && w.last().Status.Stage == stage })
}

func (w *world) runToReason(reason string) {
	w.t.Helper()
	w.runUntil(reason, func() bool { return len(w.Releases) > 0 && w.last().Status.Reason == reason })
}

// census counts the pods of each version, as in "map[v1:4 v2:1]".
func (w *world) census() string {
	counts := map[string]int{}
	for _, pod := range w.Pods {
		counts[pod.Labels["biz-version"]]++
	}
	return fmt.Sprint(counts)
}

func (w *world) expect(what, got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %s, want %s", what, got, want)
	}
}

func (w *world) crashed() bool {
	if w.writesLeft == 0 {
		return true
	}
	w.writesLeft--
	w.writes++
	return false
}

func (w *world) reconcile() {
	for i := range w.Releases {
		release, findings := &w.Releases[i], w.findings
		if _, guarded := GuardedStep(release); !guarded {
			findings = Findings{}
		}
		move := Advance(w.snapshot(), release, findings)
		if !equality.Semantic.DeepEqual(release.Status, move.Status) {
			if w.crashed() {
				return
			}
			w.checkStatus(release, &move.Status)
			release.Status = move.Status
		}
		w.apply(move.Writes)
	}
	w.apply(Steer(w.snapshot()).Writes)
	w.Releases = slices.DeleteFunc(w.Releases, func(r v1alpha1.GrayRelease) bool {
		return r.DeletionTimestamp != nil && r.Status.Stage == v1alpha1.StageDone
	})
}

func (w *world) snapshot() *Facts {
	f := w.Facts
	f.Deployments, f.ReplicaSets, f.Releases = slices.Clone(f.Deployments), slices.Clone(f.ReplicaSets), slices.Clone(f.Releases)
	return &f
}

func (w *world) apply(writes []Write) {
	for _, write := range writes {
		if w.crashed() {
			return
		}
		switch object := orOld(write).(type) {
		case *appsv1.Deployment:
			object.Generation++
			w.touch(object)
			*w.pay() = *object
		case *appsv1.ReplicaSet:
			w.checkReplicaSet(write, object)
			object.Generation++
			w.ReplicaSets = store(w, w.ReplicaSets, write, object)
		case *v1alpha1.GrayRelease:
			w.Releases = store(w, w.Releases, write, object)
		}
	}
}

func orOld(write Write) Object {
	if write.New != nil {
		return write.New
	}
	return write.Old
}

func store[T any, P interface {
	*T
	Object
}](w *world, items []T, write Write, object P) []T {
	i := slices.IndexFunc(items, func(item T) bool { return P(&item).GetName() == object.GetName() })
	w.touch(object)
	switch {
	case (i < 0) != (write.Old == nil):
		w.t.Fatalf("%s was created twice, or changed after it was deleted", object.GetName())
	case write.Old == nil:
		return append(items, *object)
	case write.New == nil:
		return slices.Delete(items, i, i+1)
	}
	items[i] = *object
	return items
}

func (w *world) answerTo(name string) *v1alpha1.AppliedSplit {
	return find(w.Context.Status.Traffic.Splits, func(s *v1alpha1.AppliedSplit) bool { return s.Release == name })
}

func (w *world) checkStatus(release *v1alpha1.GrayRelease, next *v1alpha1.GrayReleaseStatus) {
	before, after := release.Status.Split, next.Split
	candidate, _ := w.Sides(release)
	switch {
	case before != nil && after != nil && before.Mode == v1alpha1.SplitWithdrawn && after.Mode != before.Mode:
		w.t.Fatalf("a withdrawn split became %s", after.Mode)
	case after != nil && !equality.Semantic.DeepEqual(before, after) && after.Serial <= release.Status.Serial:
		w.t.Fatalf("serial %d was used twice", after.Serial)
	case after == nil && before != nil && len(candidate) > 0 && next.Phase != v1alpha1.PhasePromoted && !release.SideBySide():
		w.t.Fatalf("the split was dropped while the candidate had pods")
	case next.Reason == "":
		w.t.Fatalf("stage %s has no reason", next.Stage)
	}
	if next.Phase == v1alpha1.PhasePromoted || next.Stage == v1alpha1.StageHandingOver {
		w.approved[release.Spec.Candidate.Version] = true
	}
}

func (w *world) checkReplicaSet(write Write, rs *appsv1.ReplicaSet) {
	if rs.Labels[v1alpha1.LabelRelease] == "" || w.release(rs.Name) == nil || w.routed().Status != metav1.ConditionTrue {
		return
	}
	answer := w.answerTo(rs.Name)
	if write.Old == nil && (answer == nil || w.Now.Before(answer.Since.Add(w.Propagation))) {
		w.t.Fatalf("a candidate was made before its pins had spread")
	}
	if write.New == nil && (answer == nil || !answer.Closed || w.Now.Before(answer.Since.Add(w.Propagation+w.Drain))) {
		w.t.Fatalf("a candidate was removed before it had drained")
	}
}

// route answers each split, capped by the candidate's ready pods.
func (w *world) route() {
	var answers []v1alpha1.AppliedSplit
	for i := range w.Releases {
		release := &w.Releases[i]
		split := release.Status.Split
		if split == nil {
			continue
		}
		answer := v1alpha1.AppliedSplit{Release: release.Name, Serial: split.Serial, Closed: true, Since: metav1.NewMicroTime(w.Now)}
		candidate, stable := w.Sides(release)
		if open := split.Mode == v1alpha1.SplitOpen || split.Mode == v1alpha1.SplitHandingOver; open && !release.Aborted() && countReady(candidate) > 0 {
			answer.Closed, answer.Permille = false, min(split.Permille, whole*countReady(candidate)/max(1, countReady(stable)))
		}
		if old := w.answerTo(release.Name); old != nil && old.Serial == answer.Serial && old.Closed == answer.Closed {
			answer.Since = old.Since
		}
		answers = append(answers, answer)
	}
	w.Context.Status.Traffic.Splits = answers
}
