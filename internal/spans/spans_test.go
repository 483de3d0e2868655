package spans

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/tracestore"
	"github.com/usc-scheduler/usc/internal/tracing"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func ms(n int) time.Time { return epoch.Add(time.Duration(n) * time.Millisecond) }

// seconds is a Kubernetes timestamp.
func seconds(n int) metav1.Time { return metav1.NewTime(ms(n).Truncate(time.Second)) }

// replica is one replica's view and store.
type replica struct {
	*tracestore.Store
	sc          *v1alpha1.SchedulingContext
	rules       constraint.Set
	node        map[string]string
	sets        []appsv1.ReplicaSet
	autoscalers []autoscalingv2.HorizontalPodAutoscaler
	rebuilding  bool
	measured    []string
}

func newReplica() *replica {
	r := &replica{Store: tracestore.New(tracestore.Limits{}), node: map[string]string{"env": "prod"}}
	r.sc = &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay", UID: "context", Generation: 1}}
	r.rules, _ = constraint.Compile([]v1alpha1.Constraint{
		{Key: "env", Operator: v1alpha1.OperatorExists}, {Key: "ssd", Operator: v1alpha1.OperatorExists, Preference: 1},
	}, nil, nil)
	return r
}

func (r *replica) Context(_, _ string) *v1alpha1.SchedulingContext            { return r.sc }
func (r *replica) Constraints(*v1alpha1.SchedulingContext) constraint.Set     { return r.rules }
func (r *replica) NodeLabels(string) map[string]string                        { return r.node }
func (r *replica) ReplicaSets(string) []appsv1.ReplicaSet                     { return r.sets }
func (r *replica) Autoscalers(string) []autoscalingv2.HorizontalPodAutoscaler { return r.autoscalers }
func (r *replica) ReplicaSet(_, _ string) *appsv1.ReplicaSet {
	if len(r.sets) == 0 {
		return nil
	}
	return &r.sets[0]
}

func see[T any](r *replica, now int, derive func(*Change, *T, *T), old, object *T) {
	change := Change{Cluster: r, Now: ms(now), Rebuilding: r.rebuilding}
	derive(&change, old, object)
	for _, found := range change.Found {
		if r.Add(found.TraceID, found.Span) && found.Step != "" && len(r.measured) < 100 {
			r.measured = append(r.measured, found.Step)
		}
	}
}

// expect compares a trace's spans, each as its name, times in ms, and the value of one attribute or its refusal.
func (r *replica) expect(t *testing.T, parent tracing.Parent, attribute string, want ...string) {
	t.Helper()
	trace, _ := r.Get(parent.ID())
	var got []string
	for _, span := range trace.Spans {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %d-%d %s%s", span.Name, span.Start.Sub(epoch).Milliseconds(), span.End.Sub(epoch).Milliseconds(), span.Attributes[attribute], span.Refusal)))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func replicaSet(generation int64, replicas int32) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "pay-1", UID: "set", Generation: generation, Annotations: map[string]string{desiredReplicas: number(replicas)},
			OwnerReferences: []metav1.OwnerReference{{Kind: "Deployment", Name: "pay", Controller: new(true)}},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: &replicas},
	}
}

var scaleOut = tracing.OfGeneration(replicaSet(2, 0))

func turned(pod *corev1.Pod, status corev1.ConditionStatus, at int) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.ResourceVersion, pod.Status.StartTime = fmt.Sprint(at), new(seconds(200))
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: seconds(at)}}
	return pod
}

// life returns a pod as it is admitted, bound, started and ready.
func life(name string) []*corev1.Pod {
	admitted := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: name, UID: types.UID(name), Labels: map[string]string{v1alpha1.LabelContext: "pay"},
		Annotations:     map[string]string{v1alpha1.AnnotationTraceparent: string(scaleOut), v1alpha1.AnnotationAdmitted: tracing.Stamp{Start: ms(110), End: ms(111)}.String()},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "pay-1", UID: "set", Controller: new(true)}},
	}}
	bound := admitted.DeepCopy()
	bound.Spec.NodeName, bound.Labels[v1alpha1.LabelCapacityScore] = "node", "100"
	bound.Annotations[v1alpha1.AnnotationScheduled] = tracing.Stamp{Start: ms(120), End: ms(122)}.String()
	return []*corev1.Pod{admitted, bound, turned(bound, corev1.ConditionFalse, 200), turned(bound, corev1.ConditionTrue, 3400)}
}

func (r *replica) live(pod []*corev1.Pod) {
	see(r, 115, (*Change).Pod, nil, pod[0])
	for i, now := range []int{130, 200, 3400} {
		see(r, now, (*Change).Pod, pod[i], pod[i+1])
	}
}

func TestAPodHasPreciseTimesAndARestartRebuildsTheSameSpans(t *testing.T) {
	r, restarted, pod := newReplica(), newReplica(), life("a")
	see(r, 100, (*Change).ReplicaSet, replicaSet(1, 1), replicaSet(2, 2))
	r.live(pod)
	r.expect(t, scaleOut, "constraints", "scale out 100-100", "admit 110-111", "schedule 120-122 env Exists", "register 122-130", "ready 122-3400")

	restarted.rebuilding = true
	see(restarted, 60_000, (*Change).Pod, nil, pod[3])
	rebuilt, _ := restarted.Get(scaleOut.ID())
	for _, span := range rebuilt.Spans {
		if original, ok := r.Span(scaleOut.ID(), "shop", span.ID); !ok || original.ParentID != span.ParentID || span.USCID != "shop/pay" {
			t.Errorf("%+v was rebuilt as %+v", original, span)
		}
	}
	if len(rebuilt.Spans) != 5 {
		t.Errorf("rebuilt %+v", rebuilt.Spans)
	}
}

func TestALaterChangeOfReadinessIsNoLatency(t *testing.T) {
	r, ready := newReplica(), life("a")[3]
	unready := turned(ready, corev1.ConditionFalse, 9000)
	see(r, 9000, (*Change).Pod, ready, unready)
	see(r, 12_000, (*Change).Pod, unready, turned(ready, corev1.ConditionTrue, 12_000))
	r.expect(t, scaleOut, "", "turn unready 9000-9000", "turn ready 12000-12000")
	if len(r.measured) > 0 {
		t.Errorf("measured %v", r.measured)
	}
}

func TestARestartRebuildsOnlyRefusalsAfterADay(t *testing.T) {
	r, waiting := newReplica(), life("b")[0]
	waiting.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no room", LastTransitionTime: seconds(1000)}}
	r.rebuilding = true
	for _, pod := range []*corev1.Pod{life("a")[3], waiting} {
		see(r, 25*3600_000, (*Change).Pod, nil, pod)
	}
	r.expect(t, scaleOut, "", "schedule 1000-1000 no room")
}

func TestAPodThatBringsItsTraceGetsNoRoot(t *testing.T) {
	r, own, brought := newReplica(), life("own")[0], life("brought")[0]
	own.OwnerReferences, brought.OwnerReferences = nil, nil
	own.Annotations[v1alpha1.AnnotationTraceparent] = string(tracing.OfAdmission("shop", ms(110)))
	for pod, want := range map[*corev1.Pod]bool{own: true, brought: false} {
		see(r, 115, (*Change).Pod, nil, pod)
		if _, rooted := r.Span(tracing.Of(pod).ID(), "shop", tracing.Of(pod).SpanID()); rooted != want {
			t.Errorf("%s: has a root: %v", pod.Name, rooted)
		}
	}
}

func TestAnAutoscalerJoinsOnlyTheScaleThatItMadeInEitherOrder(t *testing.T) {
	idle := &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "pay"}}}
	for _, c := range []struct {
		desired int32
		at      int
		want    []string
	}{{5, 50, []string{"scale out 100-100 5", "autoscale 100-100 5"}}, {4, 50, []string{"scale out 100-100 5"}}, {5, -60_000, []string{"scale out 100-100 5"}}} {
		scaled := idle.DeepCopy()
		scaled.Status = autoscalingv2.HorizontalPodAutoscalerStatus{DesiredReplicas: c.desired, LastScaleTime: new(seconds(c.at))}
		for _, first := range []int{0, 1} {
			r := newReplica()
			events := []func(){
				func() {
					r.sets = []appsv1.ReplicaSet{*replicaSet(2, 5)}
					see(r, 100, (*Change).ReplicaSet, replicaSet(1, 2), replicaSet(2, 5))
				},
				func() {
					r.autoscalers = []autoscalingv2.HorizontalPodAutoscaler{*scaled}
					see(r, 100, (*Change).Autoscaler, idle, scaled)
				},
			}
			events[first]()
			events[1-first]()
			r.expect(t, scaleOut, "to", c.want...)
		}
	}
}

func TestARefusedReplicaSetIsFoundByTheIDInItsMessageAfterARestart(t *testing.T) {
	r, set := newReplica(), replicaSet(3, 5)
	message := scaleOut.Cite("denied")
	set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Reason: "FailedCreate", Message: message, LastTransitionTime: seconds(1000)}}
	r.rebuilding = true
	see(r, 60_000, (*Change).ReplicaSet, nil, set)
	r.expect(t, scaleOut, "", "admit 1000-1000 "+message)
	r.expect(t, tracing.OfGeneration(set), "", "create pods 1000-1000", "admit 1000-1000 "+message)
}

func TestASpecChangeIsTimedUntilEachLayerAnswersAndKeepsLaterRefusals(t *testing.T) {
	r := newReplica()
	changed := r.sc.DeepCopy()
	changed.Generation, changed.Spec.ComputeProfile = 2, "gpu"
	answered := changed.DeepCopy()
	answered.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionResolved, Status: metav1.ConditionTrue, Reason: "Resolved", ObservedGeneration: 2}}
	broken := answered.DeepCopy()
	broken.Status.Conditions[0].Status, broken.Status.Conditions[0].Reason, broken.Status.Conditions[0].Message = metav1.ConditionFalse, "ProfileNotFound", "gone"
	see(r, 10, (*Change).Context, r.sc, changed)
	see(r, 25, (*Change).Context, changed, answered)
	see(r, 500, (*Change).Context, answered, broken)
	see(r, 600, (*Change).Context, broken, broken)
	r.expect(t, tracing.OfGeneration(changed), "changed", "change spec 10-10 computeProfile", "resolve 10-25", "resolve 500-500 gone")
}

func TestARestartRebuildsAReleasesVerdictsAndEnd(t *testing.T) {
	r := newReplica()
	r.rebuilding = true
	see(r, 60_000, (*Change).Release, nil, &v1alpha1.GrayRelease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", UID: "release", CreationTimestamp: seconds(0)},
		Status: v1alpha1.GrayReleaseStatus{
			Phase: v1alpha1.PhaseRolledBack, Stage: v1alpha1.StageDone, Message: ", errors", Evidence: &v1alpha1.Evidence{Verdict: v1alpha1.VerdictFail},
			Passed:     []v1alpha1.PassedStep{{Step: 1, Time: seconds(5000), Evidence: v1alpha1.Evidence{Verdict: v1alpha1.VerdictPass}}},
			Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReleased, LastTransitionTime: seconds(9000)}},
		},
	})
	r.expect(t, tracing.Derive("release"), "verdict", "release 0-0", "step 1: pass 5000-5000 Pass", "roll back 9000-9000 Fail, errors")
}

func TestTimesFromOutsideAPodsLifeAreNotBelieved(t *testing.T) {
	for stamp, want := range map[string][]string{
		"1970-01-01T00:00:00.000000Z 1ms":     {"schedule 111-111", "register 111-130"},
		"2026-01-01T00:00:00.120000Z 100000h": {"schedule 130-130", "register 130-130"},
	} {
		r, pod := newReplica(), life("a")
		pod[1].CreationTimestamp, pod[1].Annotations[v1alpha1.AnnotationScheduled] = seconds(0), stamp
		see(r, 130, (*Change).Pod, pod[0], pod[1])
		trace, _ := r.Get(scaleOut.ID())
		for _, span := range trace.Spans {
			if got := fmt.Sprintf("%s %d-%d", span.Name, span.Start.Sub(epoch).Milliseconds(), span.End.Sub(epoch).Milliseconds()); !slices.Contains(want, got) || len(trace.Spans) != 2 {
				t.Errorf("with %s: got %s among %d, want %v", stamp, got, len(trace.Spans), want)
			}
		}
	}
}

func TestAPodThatJoinsWhileItRunsAddsNoLatencyOfItsAge(t *testing.T) {
	r, registered := newReplica(), life("a")[1]
	delete(registered.Annotations, v1alpha1.AnnotationAdmitted)
	joined := registered.DeepCopy()
	delete(joined.Labels, v1alpha1.LabelCapacityScore)
	see(r, 9_000_000, (*Change).Pod, joined, registered)
	r.expect(t, scaleOut, "", "register 9000000-9000000")
}

func TestAnyEventMakesAtMostASpanThatACollectorTakes(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for action, want := range map[string]int{string(scaleOut): 1, "00-" + strings.Repeat("0", 32) + "-" + scaleOut.SpanID() + "-01": 0, "": 0} {
		change := Change{Cluster: newReplica(), Now: ms(5)}
		change.Refusal(&corev1.Event{
			Action: action, ReportingController: tracing.RefusalReporter, EventTime: metav1.NewMicroTime(epoch.AddDate(100, 0, 0)), Message: "no\xff",
			InvolvedObject: corev1.ObjectReference{Name: long}, Related: &corev1.ObjectReference{Kind: long},
		})
		if len(change.Found) != want {
			t.Fatalf("%q made %d spans", action, len(change.Found))
		}
		for _, span := range change.Found {
			if size := len(fmt.Sprint(span)); size > 4*maxText || span.Refusal != "no" || !span.End.Equal(ms(5)) {
				t.Errorf("it has %d bytes and the refusal %q, and ends at %v", size, span.Refusal, span.End)
			}
		}
	}
}

// BenchmarkPod derives and stores the spans of a pod's four events, in scale-outs of 2,000.
func BenchmarkPod(b *testing.B) {
	pods := make([][]*corev1.Pod, 2000)
	for i := range pods {
		pods[i] = life("pay-" + tracing.Derive(fmt.Sprint(i)).SpanID())
	}
	var r *replica
	for i := 0; b.Loop(); i++ {
		if i%len(pods) == 0 {
			r = newReplica()
		}
		r.live(pods[i%len(pods)])
	}
}

// BenchmarkQuietEvent is a pod's event that has no span.
func BenchmarkQuietEvent(b *testing.B) {
	r, pod := newReplica(), life("a")[3]
	for b.Loop() {
		see(r, 5000, (*Change).Pod, pod, pod)
	}
}
