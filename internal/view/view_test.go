package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/seeded"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func pod(name, node, version string, ready corev1.ConditionStatus) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"biz-version": version, "pod-template-hash": version}},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

func TestPodsAreDrawnOnTheirNodesWithWhatTheyFail(t *testing.T) {
	leaving, finished := pod("leaving", "a", "v1", "True"), pod("finished", "a", "v1", "False")
	leaving.DeletionTimestamp, finished.Status.Phase = &metav1.Time{}, corev1.PodSucceeded
	picture := OfContext(Objects{
		Context: parse[v1alpha1.SchedulingContext](t, `spec: {constraints: [{key: env, operator: Equal, value: prod}, {key: biz-version, operator: Equal, value: v1}]}`),
		Pods: []corev1.Pod{
			pod("strayed", "b", "v1", "True"), pod("old", "a", "v0", "True"), pod("starting", "a", "v1", "False"), pod("waiting", "", "v1", ""), leaving, finished,
		},
		Nodes: map[string]*corev1.Node{"b": parse[corev1.Node](t, `{metadata: {labels: {env: test}}, status: {conditions: [{type: Ready, status: Unknown}]}}`)},
	}).Placement
	var got []string
	for _, node := range append(picture.Nodes, Node{Pods: picture.Waiting}) {
		for _, pod := range node.Pods {
			got = append(got, strings.TrimSpace(fmt.Sprintln(node.Name, node.Down, pod.Name, pod.State, pod.Mismatch)))
		}
	}
	if diff := cmp.Diff([]string{
		"a false leaving Leaving",
		`a false old Ready biz-version is "v0", which fails biz-version Equal v1`,
		"a false starting Unready",
		`b true strayed Ready its node's env is "test", which fails env Equal prod`,
		"false waiting Waiting",
	}, got); diff != "" || picture.Ready != 2 {
		t.Errorf("%d are ready, want 2. %s", picture.Ready, diff)
	}
}

func TestAPodInTroubleIsNeverLeftOutOfAHugeContext(t *testing.T) {
	objects := Objects{Context: &v1alpha1.SchedulingContext{}}
	for i := range maxPods + 9 {
		objects.Pods = append(objects.Pods, pod(fmt.Sprint("pod-", i), "a", "v1", "True"))
	}
	objects.Pods = append(objects.Pods, pod("z", "b", "v1", "False"))
	picture := OfContext(objects).Placement
	if picture.Omitted != 10 || picture.Ready != maxPods+9 || len(picture.Nodes) != 2 {
		t.Errorf("%d are omitted and %d ready, on %d nodes", picture.Omitted, picture.Ready, len(picture.Nodes))
	}
}

func TestFlowsNameTheVersionAndPodsOfEachSide(t *testing.T) {
	picture := OfContext(Objects{
		Context: parse[v1alpha1.SchedulingContext](t, `{spec: {traffic: {}}, status: {traffic: {shares: [{permille: 950}, {release: next, permille: 50}]}}}`),
		Pods:    []corev1.Pod{pod("a", "n", "v1", "True"), pod("b", "n", "v1", "True"), pod("c", "n", "v2", "True"), pod("d", "n", "v2", "False")},
		Releases: *parse[[]v1alpha1.GrayRelease](t, `
- {metadata: {name: next, creationTimestamp: "2027-01-02T00:00:00Z"}, spec: {deployment: d, candidate: {hash: v2}}, status: {phase: Progressing, stage: Observing}}
- {metadata: {name: last, creationTimestamp: "2027-01-01T00:00:00Z"}, spec: {deployment: d, candidate: {hash: v1}}, status: {phase: Promoted, stage: Done}}`),
	})
	want := []Flow{{Version: "v1", Permille: 950, ReadyPods: 2}, {Release: "next", Version: "v2", Permille: 50, ReadyPods: 1}}
	if diff := cmp.Diff(want, picture.Traffic.Flows); diff != "" {
		t.Error(diff)
	}
	if picture.Release.Name != "next" || len(picture.History) != 1 {
		t.Errorf("the latest release is %s, after %v", picture.Release.Name, picture.History)
	}
}

func TestWithoutItsReleaseACandidatesPodsAreNotCalledStable(t *testing.T) {
	picture := OfContext(Objects{
		Context: parse[v1alpha1.SchedulingContext](t, `{spec: {traffic: {}}, status: {traffic: {shares: [{permille: 950}, {release: next, permille: 50}]}}}`),
		Pods:    []corev1.Pod{pod("a", "n", "v1", "True"), pod("c", "n", "v2", "True")},
	})
	want := []Flow{{Permille: 950, Uncounted: true}, {Release: "next", Permille: 50, Uncounted: true}}
	if diff := cmp.Diff(want, picture.Traffic.Flows); diff != "" {
		t.Error(diff)
	}
}

func TestStepsSayWhatBecameOfThem(t *testing.T) {
	for status, want := range map[string]string{
		`{phase: Progressing, step: 2, passed: [{step: 1}]}`: "Passed Current Upcoming",
		`{phase: Progressing, stage: Pending}`:               "Upcoming Upcoming Upcoming",
		`{phase: RolledBack, step: 2, passed: [{step: 1}]}`:  "Passed Stopped Skipped",
		`{phase: Refused}`: "Skipped Skipped Skipped",
		`{phase: Progressing, stage: HandingOver, step: 2, passed: [{step: 1}]}`: "Passed Skipped Skipped",
		`{phase: Promoted, step: 3, passed: [{step: 1}, {step: 2}, {step: 3}]}`:  "Passed Passed Passed",
	} {
		var got []string
		for _, step := range OfRelease(parse[v1alpha1.GrayRelease](t, "status: "+status)).Steps {
			got = append(got, string(step.State))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", status, got, want)
		}
	}
}

func TestADrainShowsMovedAndFencedBuckets(t *testing.T) {
	picture := OfUnitMap(parse[v1alpha1.UnitMap](t, `
spec: {key: {header: u}, units: [{name: a, region: a, buckets: ["00-49"], failoverTo: b, drainPercent: 6}, {name: b, region: b, buckets: ["50-99"]}]}
status:
  routing:
    key: {header: u}
    units: [{name: a, region: a, buckets: ["00-47"]}, {name: b, region: b, buckets: ["48-99"]}]
    fence: {buckets: ["47"]}`), nil)
	if got := fmt.Sprint(picture.Moved, picture.Fenced, picture.Units[0].Buckets, picture.Units[1].Buckets); got != "[48 49] [47] [00-47] [48-99]" {
		t.Errorf("moved, fenced and served buckets are %s", got)
	}
}

func TestPagesListEveryContextOnceWithTheWorstFirst(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var fleet Fleet
		failing := 0
		for i, fails := range rapid.SliceOfN(rapid.Bool(), 0, 3*rowsAPage).Draw(t, "failing") {
			sc := v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}
			if fails {
				failing++
				sc.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionResolved, Status: metav1.ConditionFalse}}
			}
			fleet.Contexts = append(fleet.Contexts, sc)
		}
		overview, seen := OfFleet(fleet, Filter{Page: -1}), map[string]bool{}
		for page := range overview.Pages {
			for _, row := range OfFleet(fleet, Filter{Page: page}).Rows {
				if seen[row.Name] || (row.Health == Failing) != (len(seen) < failing) {
					t.Fatalf("row %d is %+v", len(seen), row)
				}
				seen[row.Name] = true
			}
		}
		if len(seen) != len(fleet.Contexts) || overview.Attention != failing || len(overview.Findings) != min(failing, maxFindings) {
			t.Fatalf("%d rows and %d findings of %d, for %d contexts of which %d fail", len(seen), len(overview.Findings), overview.Attention, len(fleet.Contexts), failing)
		}
	})
}

func TestAMapsFindingIsListedOnceForAllItsContexts(t *testing.T) {
	follower := *parse[v1alpha1.SchedulingContext](t, `spec: {traffic: {unitMap: m}}`)
	overview := OfFleet(Fleet{
		Contexts: []v1alpha1.SchedulingContext{follower, follower},
		UnitMaps: *parse[[]v1alpha1.UnitMap](t, `[{metadata: {name: m}, status: {health: [{name: a, down: true}]}}]`),
	}, Filter{})
	if overview.Attention != 1 || overview.Findings[0].Source != "UnitMap/m" {
		t.Errorf("the findings are %+v", overview.Findings)
	}
}
