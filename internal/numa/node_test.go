package numa

import (
	"fmt"
	"strings"
	"testing"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// test/oracle holds predictions against the kubelet's code. These tests are about what surrounds them.

const gpu corev1.ResourceName = "nvidia.com/gpu"

// scene is a node whose zones have four GPUs each.
type scene struct {
	*testing.T
	*Node
	now    time.Time
	object *nrt.NodeResourceTopology
}

func topologyWith(available ...int64) *nrt.NodeResourceTopology {
	object := &nrt.NodeResourceTopology{Attributes: nrt.AttributeList{{Name: "topologyManagerPolicy", Value: policySingleZone}}}
	for zone, free := range available {
		four := resource.MustParse("4")
		object.Zones = append(object.Zones, nrt.Zone{Name: fmt.Sprint("node-", zone), Type: "Node", Resources: nrt.ResourceInfoList{
			{Name: string(gpu), Capacity: four, Allocatable: four, Available: *resource.NewQuantity(free, resource.DecimalSI)},
		}})
	}
	return object
}

func newScene(t *testing.T, object *nrt.NodeResourceTopology) *scene {
	s := &scene{T: t, now: time.Unix(1e9, 0), object: object}
	s.Node = NewNode(s.parse(), s.now)
	return s
}

func (s *scene) parse() *Report {
	report, err := ParseReport(s.object, s.now)
	if err != nil {
		s.Fatal(err)
	}
	return report
}

func (s *scene) tick() time.Time {
	s.now = s.now.Add(time.Second)
	return s.now
}

func (s *scene) publish(available ...int64) {
	generation := s.object.Generation + 1
	s.object = topologyWith(available...)
	s.object.Generation = generation
	s.tick()
	s.Update(s.parse(), s.now)
}

func podWith(name string, limits corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: types.UID(name), Labels: map[string]string{v1alpha1.LabelContext: "c"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: limits}}}},
		Status:     corev1.PodStatus{QOSClass: corev1.PodQOSGuaranteed},
	}
}

func gpuPod(name string, gpus int64) *corev1.Pod {
	return podWith(name, corev1.ResourceList{gpu: *resource.NewQuantity(gpus, resource.DecimalSI)})
}

func claimOf(pod *corev1.Pod) *Claim {
	return &Claim{UID: pod.UID, Demand: DemandOf(pod), Required: true, GPU: gpu}
}

func (s *scene) commit(pod *corev1.Pod) {
	s.Helper()
	var verdict Verdict
	if pod.Annotations, verdict = s.Commit(claimOf(pod), nil, s.tick()); verdict.Refusal != "" {
		s.Fatal(verdict.Refusal)
	}
}

func (s *scene) admit(pod *corev1.Pod) {
	pod.Status.StartTime = &metav1.Time{Time: s.tick()}
	s.Observe(pod, s.now)
}

func (s *scene) place(name string, gpus int64) *corev1.Pod {
	s.Helper()
	pod := gpuPod(name, gpus)
	s.commit(pod)
	s.admit(pod)
	return pod
}

// wantFree compares the least and the most free GPUs by zone, as in "[1 4] [1 4]".
func (s *scene) wantFree(want string) {
	s.Helper()
	if got := fmt.Sprint(s.Free(gpu)); got != want {
		s.Errorf("free is %s, want %s", got, want)
	}
}

func TestPodIsCountedOnceBeforeAndAfterItsReport(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	s.place("a", 3)
	s.wantFree("[1 4] [1 4]")
	s.publish(4, 4) // Read before the pod came, and written after.
	s.wantFree("[1 4] [1 4]")
	s.publish(1, 4)
	s.wantFree("[1 4] [1 4]")
	s.Remove("a", s.tick())
	s.wantFree("[4 4] [4 4]")
}

func TestUseByNoKnownPodIsRespected(t *testing.T) {
	s := newScene(t, topologyWith(1, 4))
	s.place("a", 3)
	s.wantFree("[1 1] [1 1]")
	s.publish(1, 1)
	s.wantFree("[1 1] [1 1]")
	s.Remove("a", s.tick())
	s.wantFree("[1 4] [1 4]")
}

func TestExporterThatKeepsListingAFinishedPodHoldsNoRoom(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	s.place("finished", 3)
	s.publish(1, 4)
	s.Remove("finished", s.tick())
	s.now = s.now.Add(time.Hour)
	s.place("b", 1)
	s.publish(0, 4)
	s.wantFree("[3 4] [3 4]")
}

func TestAnotherSchedulersPodIsInAnyZoneUntilAReportTells(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	s.admit(gpuPod("foreign", 3))
	s.wantFree("[1 1] [4 4]")
	s.publish(4, 1)
	s.Remove("foreign", s.tick())
	s.wantFree("[4 4] [4 4]")
}

func TestReportOverrulesAWrongPrediction(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	s.place("a", 3)
	s.now = s.now.Add(time.Minute)
	s.publish(4, 1)
	s.wantFree("[4 1] [4 1]")
}

func TestPodThatEndsWhileAnotherIsOnItsWayLeavesThatOnesZoneOpen(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	s.place("a", 4)
	b := gpuPod("b", 3)
	s.commit(b)
	s.Remove("a", s.tick())
	s.admit(b)
	s.wantFree("[1 1] [4 4]")
}

func TestReportAfterALargeScaleInIsStillUnderstood(t *testing.T) {
	s := newScene(t, topologyWith(4, 4, 4))
	var pods []*corev1.Pod
	for i := range 10 {
		pods = append(pods, s.place(fmt.Sprint(i), 1))
	}
	s.publish(0, 0, 2)
	s.now = s.now.Add(time.Minute)
	for _, pod := range pods[1:] {
		pod.DeletionTimestamp = &metav1.Time{Time: s.now}
		s.Observe(pod, s.now)
		s.Remove(pod.UID, s.now)
	}
	s.publish(3, 4, 4)
	s.wantFree("[3 4 4] [3 4 4]")
}

func TestPodsAreBoundToANodeOneAtATime(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	a, b := gpuPod("a", 3), gpuPod("b", 3)
	s.Reserve(claimOf(a), s.now)
	s.Reserve(claimOf(b), s.now)
	third := claimOf(gpuPod("c", 2))
	wantTurn := func(when string, want bool) {
		t.Helper()
		if got := s.Wait("b", s.now) == 0; got != want {
			t.Errorf("%s: the second pod's turn is %t", when, got)
		}
		if s.Forecast(third, nil, nil, nil).Refusal == "" {
			t.Errorf("%s: a third pod fits", when)
		}
	}
	wantTurn("the first is reserved", false)
	s.commit(a)
	wantTurn("the first is being bound", false)
	s.Observe(a, s.now)
	wantTurn("the first is bound", false)
	s.admit(a)
	wantTurn("the first is admitted", true)

	s.commit(b)
	s.Unreserve("b", s.tick())
	if refusal := s.Forecast(third, nil, nil, nil).Refusal; refusal != "" {
		t.Errorf("a failed binding kept its room: %s", refusal)
	}
}

func (s *scene) terminate(pod *corev1.Pod) {
	pod.DeletionTimestamp = &metav1.Time{Time: s.now}
	s.Observe(pod, s.now)
}

func TestPodWaitsBrieflyForATerminatingOneThatDecidesItsZone(t *testing.T) {
	for name, c := range map[string]struct {
		leaving int64
		later   time.Duration
		gone    bool
		want    time.Duration
	}{
		"its zone depends on it": {leaving: 3, want: leaveWait},
		"it fits beside it":      {leaving: 1},
		"it has gone":            {leaving: 3, gone: true},
		"it takes long":          {leaving: 3, later: leaveWait},
	} {
		s := newScene(t, topologyWith(4, 4))
		s.terminate(s.place("old", c.leaving))
		s.Reserve(claimOf(gpuPod("new", 2)), s.now)
		if c.gone {
			s.Remove("old", s.now)
		}
		if wait := s.Wait("new", s.now.Add(c.later)); wait != c.want {
			t.Errorf("%s: the pod waits %s, want %s", name, wait, c.want)
		}
	}
}

func TestTerminationsInARowDoNotHoldUpAPodForGood(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	old := s.place("old", 3)
	s.Reserve(claimOf(gpuPod("new", 2)), s.now)
	s.now = s.now.Add(maxLeaveWait)
	s.terminate(old)
	if wait := s.Wait("new", s.now); wait != 0 {
		t.Errorf("the pod waits %s more", wait)
	}
}

func TestDeletionLeavesAZoneOpenOnlyIfItMayPrecedeTheBinding(t *testing.T) {
	for seenBound, want := range map[bool]string{true: "[4 1] [4 1]", false: "[1 1] [4 4]"} {
		s := newScene(t, topologyWith(4, 4))
		a, b := s.place("a", 4), gpuPod("b", 3)
		if s.commit(b); seenBound {
			s.Observe(b, s.now)
		}
		s.terminate(a)
		s.admit(b)
		s.Remove("a", s.tick())
		s.wantFree(want)
	}
}

func TestRestartKeepsTheZoneOfEachContainer(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	pod := gpuPod("a", 3)
	pod.Spec.Containers = append(pod.Spec.Containers, gpuPod("", 2).Spec.Containers...)
	s.commit(pod)
	for zones, want := range map[string]string{
		pod.Annotations[v1alpha1.AnnotationNUMAZones]: "[1 2] [1 2]",
		"0;1;1": "[1 1] [2 2]", "0;7": "[1 2] [1 2]", ";": "[1 1] [2 2]",
	} {
		pod.Annotations[v1alpha1.AnnotationNUMAZones] = zones
		s.Node = NewNode(s.parse(), s.now)
		s.admit(pod)
		s.wantFree(want)
	}
}

func TestRestartFreesWhatLeftUnseenButNotWhatNoPodExplained(t *testing.T) {
	for foreign, want := range map[int64]string{0: "[4 3] [4 3]", 1: "[0 3] [4 3]"} {
		s := newScene(t, topologyWith(4-foreign, 4))
		s.place("left", 4-foreign)
		s.publish(0, 4)
		stays, report := s.place("stays", 1), s.parse()
		s.Node = NewNode(report, s.tick())
		s.Observe(stays, s.now)
		s.wantFree(want)
	}
}

func TestRestartDoesNotRelyOnAZoneThatChangedAfterTheBinding(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	s.place("a", 4)
	moved := gpuPod("moved", 3)
	s.commit(moved)
	s.Remove("a", s.tick())
	s.admit(moved)
	s.publish(1, 4)
	later, report := s.place("later", 1), s.parse()
	s.Node = NewNode(report, s.tick())
	s.Observe(moved, s.now)
	s.Observe(later, s.now)
	if least, _ := s.Free(gpu); least[0] != 0 {
		t.Errorf("a full zone surely has %d GPUs free", least[0])
	}
}

func TestZoneThatChangedAfterTheBindingIsCorrectedForTheNextScheduler(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	s.place("a", 4)
	moved := gpuPod("moved", 3)
	s.commit(moved)
	standby := NewNode(s.parse(), s.now)
	standby.Observe(moved, s.now)
	s.Remove("a", s.tick())
	s.admit(moved)
	correct := func(zones, free string) {
		t.Helper()
		if got := s.Corrections()["moved"]; got != zones {
			t.Fatalf("the correction is %q, want %q", got, zones)
		}
		moved.Annotations[v1alpha1.AnnotationNUMAZones] = zones
		for _, node := range []*Node{s.Node, standby, NewNode(s.parse(), s.now)} {
			node.Observe(moved, s.now)
			if got := fmt.Sprint(node.Free(gpu)); got != free || node.Corrections() != nil {
				t.Errorf("free is %s, want %s; still due are %v", got, free, node.Corrections())
			}
		}
	}
	correct("0,1", "[1 1] [4 4]")
	s.publish(1, 4)
	correct("0", "[1 4] [1 4]")
}

func TestPodsThatAddUpWhileOthersAreStillUnseenTeachNothing(t *testing.T) {
	s := newScene(t, topologyWith(2, 4))
	old, later := gpuPod("old", 2), gpuPod("later", 2)
	s.admit(later)
	old.Status.StartTime = &metav1.Time{Time: s.now.Add(-time.Hour)}
	s.Observe(old, s.now)
	s.wantFree("[0 2] [2 4]")
}

func TestSilentKubeletHoldsUpTheNextPodOnlyBriefly(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	a := gpuPod("a", 1)
	s.commit(a)
	s.Observe(a, s.now)
	if wait := s.Wait("b", s.now.Add(admissionWait)); wait != 0 {
		t.Errorf("the next pod waits %s more", wait)
	}
}

func TestBindingThatIsNeverSeenDoesNotBlockTheNodeForGood(t *testing.T) {
	s := newScene(t, topologyWith(4, 4))
	s.commit(gpuPod("missed", 3))
	if wait := s.Wait("b", s.now.Add(2*bindingWait)); wait != 0 {
		t.Errorf("the next pod waits %s more", wait)
	}
	s.wantFree("[4 4] [4 4]")
}

func TestRequiredNamesWhatTheNodeCantGuarantee(t *testing.T) {
	lax, legacy := topologyWith(4, 4), topologyWith(4, 4)
	lax.Attributes, legacy.Attributes = nil, nil
	legacy.TopologyPolicies = []string{"RestrictedPodLevel"}
	single := topologyWith(4)
	single.Attributes = nil
	pinned := podWith("p", corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")})
	for name, c := range map[string]struct {
		object *nrt.NodeResourceTopology
		pod    *corev1.Pod
		want   string
	}{
		"no policy":            {lax, gpuPod("p", 1), "policy none"},
		"no CPU manager":       {topologyWith(4, 4), pinned, "didn't assign cpu"},
		"an older exporter":    {legacy, gpuPod("p", 6), ""},
		"one zone, any policy": {single, pinned, ""},
	} {
		verdict := newScene(t, c.object).Forecast(claimOf(c.pod), nil, nil, nil)
		if !strings.Contains(verdict.Refusal, c.want) || verdict.Aligned != (c.want == "") || verdict.Final != (c.want != "") {
			t.Errorf("%s: got %+v", name, verdict)
		}
	}
}

func TestUnusableReportIsAnError(t *testing.T) {
	misnamed := topologyWith(4)
	misnamed.Zones[0].Name = "socket"
	for _, object := range []*nrt.NodeResourceTopology{topologyWith(), topologyWith(make([]int64, maxZones+1)...), misnamed} {
		if _, err := ParseReport(object, time.Time{}); err == nil {
			t.Errorf("%d zones: no error", len(object.Zones))
		}
	}
}

func TestBandwidthAnnotation(t *testing.T) {
	for text, want := range map[string]string{
		"64G": "64G", "0=64G, node-1=1.5Gi": "0=64G,1=1610612736", "32G,1=0": "32G,1=0",
		"": "", "fast": "", "0=1G,0=2G": "", "-1=1G": "", "-1G": "", "1e-999999999": "", "9999999999999999T": "",
	} {
		bandwidth, err := BandwidthOf(map[string]string{v1alpha1.AnnotationPCIeBandwidth: text, v1alpha1.AnnotationPCIeDetected: "1T"})
		if bandwidth.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", text, bandwidth, err)
		}
	}
}
