package rollout

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/seeded"
	"github.com/usc-scheduler/usc/internal/units"
)

var (
	half   = v1alpha1.Step{Weight: "50"}
	parked = v1alpha1.Step{Weight: "50", Approval: true}
)

func (w *world) outcome() string {
	return fmt.Sprint(w.last().Status.Phase, " ", w.last().Status.Reason, " ", w.census(), " held=", Held(w.pay()))
}

func (w *world) podNames(version string) (names []string) {
	for _, pod := range w.Pods {
		if pod.Labels["biz-version"] == version {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (w *world) promote(version string) {
	w.t.Helper()
	w.ship(version)
	w.runToReason(reasonAwaitingApproval)
	w.last().Spec.ApprovedStep = 1
	w.runToStage(v1alpha1.StageDone)
}

func TestPromotionKeepsTheTestedPodsAndStaysWithinMaxSurge(t *testing.T) {
	for _, replicas := range []int32{1, 2, 3, 10} {
		for _, weight := range []v1alpha1.Percent{"0.1", "50", "90", "100"} {
			for _, surge := range []int{0, 1, 3, 20} {
				t.Run(fmt.Sprint(replicas, "/", weight, "/", surge), func(t *testing.T) {
					w := newWorld(t, replicas, v1alpha1.Step{Weight: weight})
					w.pay().Spec.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt(surge))
					w.ship("v2")
					w.runToStage(v1alpha1.StageObserving)
					tested, limit := w.podNames("v2"), max(len(w.Pods), int(replicas)+surge)
					w.judge(v1alpha1.VerdictPass)
					w.runUntil("done", func() bool {
						if len(w.Pods) > limit || len(w.podNames("v1")) > int(replicas) {
							t.Fatalf("too many pods: %s", w.census())
						}
						if answer := w.answerTo(w.last().Name); len(w.podNames("v1")) == 0 && answer != nil && (answer.Permille < whole || w.Now.Before(answer.Since.Add(w.Propagation+w.Drain))) {
							t.Fatalf("the last old pod went before its traffic: %+v", answer)
						}
						return w.last().Status.Stage == v1alpha1.StageDone
					})
					w.expect("outcome", w.outcome(), fmt.Sprintf("Promoted Promoted map[v2:%d] held=false", replicas))
					w.expect("tested pods", fmt.Sprint(w.podNames("v2")[:len(tested)]), fmt.Sprint(tested))
					w.expect("trace", w.replicaSet(w.last().Name).Annotations[v1alpha1.AnnotationTraceparent], "")
				})
			}
		}
	}
}

func TestDeploymentResumesOnlyAfterItsControllerHasSeenTheCandidate(t *testing.T) {
	w := newWorld(t, 4, half)
	w.judge(v1alpha1.VerdictPass)
	w.ship("v2")
	w.runUntil("the old pods are gone", func() bool { return w.census() == "map[v2:4]" })
	w.frozen = true
	w.run(20)
	w.expect("with a stale cache", w.outcome(), "Progressing HandingOver map[v2:4] held=true")
	w.frozen = false
	w.runToStage(v1alpha1.StageDone)
	w.expect("afterwards", w.outcome(), "Promoted Promoted map[v2:4] held=false")
}

func TestThirdTemplateAtAnyMomentOfTheHandOverGetsItsOwnRelease(t *testing.T) {
	for delay := range 30 {
		w := newWorld(t, 8, v1alpha1.Step{Weight: "25", Approval: true})
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		w.last().Spec.ApprovedStep = 1
		w.runToStage(v1alpha1.StageHandingOver)
		w.run(delay)
		stable := "v1"
		if metav1.IsControlledBy(w.replicaSet(w.last().Name), w.pay()) {
			stable = "v2"
		}
		w.ship("v3")
		w.run(90)
		w.expect(fmt.Sprint("after ", delay), w.outcome(), "Paused AwaitingApproval map["+stable+":8 v3:2] held=true")
		w.expect("stable", w.last().Spec.Stable.Version, stable)
	}
}

func TestOldPodsDrainAfreshAfterTheCandidateWasShort(t *testing.T) {
	for _, replicas := range []int32{1, 8} {
		w := newWorld(t, replicas, parked)
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		w.last().Spec.ApprovedStep = 1
		w.runUntil("asked for everything", func() bool { return w.last().Status.Split.Permille == whole })
		w.unready["v2"] = true
		w.run(60)
		w.unready["v2"] = false
		back := w.Now
		w.runUntil("without old pods", func() bool { return len(w.podNames("v1")) == 0 })
		if drained := w.Now.Sub(back); drained < w.Propagation+w.Drain {
			t.Errorf("of %d replicas, the last old ones went after %s", replicas, drained)
		}
	}
}

func TestRevertDuringTheHandOverDoesNotWaitForIt(t *testing.T) {
	w := newWorld(t, 8, v1alpha1.Step{Weight: "25"})
	w.judge(v1alpha1.VerdictPass)
	w.ship("v2")
	w.runUntil("rolling", func() bool { return len(w.podNames("v1")) < 8 })
	w.unready["v2"] = true
	w.last().Spec.Action = v1alpha1.ActionUndo
	w.run(30)
	w.expect("outcome", w.outcome(), "Promoted Undone map[v1:8] held=false")
}

func TestTemplateRightAfterARevertDoesNotWaitForTheHandOver(t *testing.T) {
	for moment := range 12 {
		for gap := range 3 {
			w := newWorld(t, 1, v1alpha1.Step{Weight: "50"})
			w.run(1)
			w.judge(v1alpha1.VerdictPass)
			w.ship("v2")
			w.runToStage(v1alpha1.StageHandingOver)
			w.run(moment)
			w.ship("v1")
			w.writesLeft = 0 // The Deployment controller acts first.
			w.run(gap)
			w.writesLeft = -1
			w.scale(3)
			w.ship("v3")
			w.run(100)
			w.expect(fmt.Sprintf("%d s after a revert at %d s", gap, moment), w.outcome(), "Promoted Promoted map[v3:3] held=false")
		}
	}
}

func TestStepEndsOnlyAfterItsDurationAndAPassOrAnApproval(t *testing.T) {
	minute := &metav1.Duration{Duration: time.Minute}
	for name, test := range map[string]struct {
		step     v1alpha1.Step
		verdict  v1alpha1.Verdict
		approved int32
		action   v1alpha1.Action
		want     string
	}{
		"pass":                  {step: half, verdict: v1alpha1.VerdictPass, want: "Promoted Promoted"},
		"no data":               {step: half, verdict: v1alpha1.VerdictNotEnoughData, want: "Progressing NotEnoughData"},
		"no data, approved":     {step: half, verdict: v1alpha1.VerdictNotEnoughData, approved: 1, want: "Promoted Promoted"},
		"fail, approved":        {step: half, verdict: v1alpha1.VerdictFail, approved: 1, want: "RolledBack GuardFail"},
		"pass, not approved":    {step: parked, verdict: v1alpha1.VerdictPass, want: "Paused AwaitingApproval"},
		"too early":             {step: v1alpha1.Step{Weight: "50", Duration: minute}, verdict: v1alpha1.VerdictPass, approved: 1, want: "Progressing Observing"},
		"paused":                {step: half, verdict: v1alpha1.VerdictPass, action: v1alpha1.ActionPause, want: "Paused Paused"},
		"fail while paused":     {step: half, verdict: v1alpha1.VerdictFail, action: v1alpha1.ActionPause, want: "RolledBack GuardFail"},
		"promoted by a person":  {step: parked, verdict: v1alpha1.VerdictNotEnoughData, action: v1alpha1.ActionPromote, want: "Promoted Promoted"},
		"aborted though passed": {step: half, verdict: v1alpha1.VerdictPass, action: v1alpha1.ActionAbort, want: "RolledBack Aborted"},
	} {
		w := newWorld(t, 4, test.step)
		w.ship("v2")
		w.runToStage(v1alpha1.StageObserving)
		w.judge(test.verdict)
		w.last().Spec.ApprovedStep, w.last().Spec.Action = test.approved, test.action
		w.run(40)
		w.expect(name, fmt.Sprint(w.last().Status.Phase, " ", w.last().Status.Reason), test.want)
	}
}

func TestGateStandsBetweenReadyPodsAndTheirTraffic(t *testing.T) {
	for verdict, want := range map[v1alpha1.Verdict]string{
		v1alpha1.VerdictPass: "Paused AwaitingApproval map[v1:4 v2:2] held=true",
		v1alpha1.VerdictFail: "RolledBack Gate map[v1:4] held=true",
	} {
		w := newWorld(t, 4, v1alpha1.Step{Weight: "50", Approval: true, Gate: &v1alpha1.Gate{}})
		w.ship("v2")
		w.run(30)
		w.expect("waiting", fmt.Sprint(w.census(), " ", w.last().Status.Split.Mode), "map[v1:4 v2:2] Pinned")
		w.findings.Gate = v1alpha1.Evidence{Verdict: verdict, Reason: "Gate"}
		w.run(30)
		w.expect(string(verdict), w.outcome(), want)
	}
}

func TestUnreadyCandidateIsRolledBackAtTheDeadlineEvenWhilePaused(t *testing.T) {
	w := newWorld(t, 4, half)
	w.pay().Spec.ProgressDeadlineSeconds = new(int32(30))
	w.unready["v2"] = true
	w.ship("v2")
	w.runToStage(v1alpha1.StageScaling)
	w.last().Spec.Action = v1alpha1.ActionPause
	w.run(25)
	w.expect("before", w.outcome(), "Paused Paused map[v1:4 v2:2] held=true")
	w.run(25)
	w.expect("after", w.outcome(), "RolledBack ProgressDeadlineExceeded map[v1:4] held=true")
}

func TestCandidateWhosePodsFailOutrightIsRolledBackAtTheDeadline(t *testing.T) {
	w := newWorld(t, 2, half)
	w.pay().Spec.ProgressDeadlineSeconds = new(int32(30))
	w.unready["v2"] = true
	w.ship("v2")
	w.runUntil("a candidate pod exists", func() bool { return len(w.Pods) == 3 })
	w.Pods[2].Status.Phase = corev1.PodFailed
	w.run(25)
	w.expect("before", string(w.last().Status.Phase), "Progressing")
	w.run(25)
	w.expect("after", w.last().Status.Reason, "ProgressDeadlineExceeded")
}

func TestPodWithoutANodeHasNoDeadline(t *testing.T) {
	w := newWorld(t, 2, half)
	w.unready["v2"] = true
	w.ship("v2")
	w.runUntil("a candidate pod exists", func() bool { return len(w.Pods) == 3 })
	w.Pods[2].Spec.NodeName = ""
	w.Pods[2].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}
	w.Now = w.Now.Add(time.Hour)
	w.run(5)
	w.expect("outcome", w.outcome(), "Progressing Unschedulable map[v1:2 v2:1] held=true")
}

func TestWhatFollowsARollback(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(*world)
		want string
	}{
		"nothing": {func(*world) {}, "1 RolledBack Aborted map[v1:4] held=true"},
		"resume":  {func(w *world) { w.edit(func(d *appsv1.Deployment) { d.Spec.Paused = false }) }, "1 RolledBack Aborted map[v1:4] held=true"},
		"revert":  {func(w *world) { w.ship("v1") }, "1 RolledBack Aborted map[v1:4] held=false"},
		"undo":    {func(w *world) { w.last().Spec.Action = v1alpha1.ActionUndo }, "1 RolledBack Aborted map[v1:4] held=false"},
		"retry":   {func(w *world) { w.last().Spec.Action = v1alpha1.ActionRetry }, "2 Paused AwaitingApproval map[v1:4 v2:2] held=true"},
		"undo, and the same template again": {func(w *world) {
			w.last().Spec.Action = v1alpha1.ActionUndo
			w.run(5)
			w.ship("v2")
		}, "2 Paused AwaitingApproval map[v1:4 v2:2] held=true"},
		"skip another version": {func(w *world) { w.skip("v3") }, "1 RolledBack Aborted map[v1:4] held=true"},
		"skip by version":      {func(w *world) { w.skip("v2") }, "2 Promoted StepsSkipped map[v2:4] held=false"},
		"skip by image":        {func(w *world) { w.skip("pay:v2") }, "2 Promoted StepsSkipped map[v2:4] held=false"},
	} {
		w := newWorld(t, 4, parked)
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		w.last().Spec.Action = v1alpha1.ActionAbort
		w.runToStage(v1alpha1.StageDone)
		test.act(w)
		w.run(40)
		w.expect(name, fmt.Sprint(len(w.Releases), " ", w.outcome()), test.want)
	}
}

func (w *world) skip(name string) {
	w.edit(func(d *appsv1.Deployment) {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, v1alpha1.AnnotationSkipSteps, name)
	})
}

func TestNoRollingUpdateRunsUnderPinnedRoutes(t *testing.T) {
	for name, act := range map[string]func(*world){
		"hotfix": func(w *world) { w.skip("v3"); w.ship("v3") },
		// Once it is resumed, nothing would hold back a `kubectl rollout restart`.
		"revert":  func(w *world) { w.ship("v1") },
		"removal": func(w *world) { w.Context.Spec.Release = nil; w.ship("v3") },
		"leaving": func(w *world) {
			w.ship("v3")
			w.edit(func(d *appsv1.Deployment) { delete(d.Spec.Template.Labels, v1alpha1.LabelContext) })
		},
	} {
		w := newWorld(t, 4, parked)
		w.approved["v3"] = true
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		act(w)
		w.run(1)
		if name != "hotfix" && w.Context.Spec.Release != nil {
			w.expect(name, Released(&w.Facts).Reason, "Resuming")
		}
		w.runUntil("resumed", func() bool { return !Held(w.pay()) })
		if first := w.Releases[0].Status; first.Split != nil || w.Now.Before(first.Since.Add(w.Propagation)) {
			t.Errorf("%s: resumed while the release was %s since %s", name, first.Stage, w.Now.Sub(first.Since.Time))
		}
		w.run(20)
		w.expect(name, w.census(), "map["+w.pay().Spec.Template.Labels["biz-version"]+":4]")
	}
}

func TestOnlyThePreviousVersionComesBackWithoutSteps(t *testing.T) {
	w := newWorld(t, 4, parked)
	w.promote("v2")
	w.promote("v3")
	w.ship("v1")
	w.run(30)
	w.expect("an older one", w.outcome(), "Paused AwaitingApproval map[v1:2 v3:4] held=true")
	w.ship("v2")
	w.run(30)
	w.expect("the previous one", w.outcome(), "Promoted Undone map[v2:4] held=false")
	w.ship("v3")
	w.run(30)
	w.expect("the undone one", w.outcome(), "Paused AwaitingApproval map[v2:4 v3:2] held=true")
}

func TestRefusedTemplateGetsNoPodsUntilTheContextAllowsIt(t *testing.T) {
	w := newWorld(t, 4, parked)
	w.Context.Spec.Constraints = []v1alpha1.Constraint{{Key: "biz-version", Operator: v1alpha1.OperatorIn, Values: []v1alpha1.Text{"v1"}}}
	var err error
	if w.Resolved, err = resolve.Context(w.Context, nil, nil, nil); err != nil {
		t.Fatal(err)
	}
	w.skip("v2")
	w.ship("v2")
	w.run(30)
	w.expect("refused", fmt.Sprint(len(w.Releases), " ", w.outcome()), "1 Refused ConstraintFailed map[v1:4] held=true")
	w.expect("condition", string(Released(&w.Facts).Status), "False")
	w.Resolved = &resolve.Resolved{}
	w.run(30)
	w.expect("allowed", w.outcome(), "Promoted StepsSkipped map[v2:4] held=false")
}

func TestCandidateFollowsTheDeploymentUnlessThatScalesOnMemory(t *testing.T) {
	for memory, want := range map[bool]string{false: "map[v1:12 v2:6]", true: "map[v1:12 v2:2]"} {
		w := newWorld(t, 4, parked)
		w.ScalesOnMemory = memory
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		w.scale(12)
		w.run(30)
		w.expect("up", w.outcome(), "Paused AwaitingApproval "+want+" held=true")
		w.scale(2)
		w.run(30)
		w.expect("down", w.census(), "map[v1:2 v2:1]")
	}
}

func TestCandidateIsSizedForEachUnit(t *testing.T) {
	for _, test := range []struct {
		step   v1alpha1.Step
		stable []int
		want   int32
	}{
		{v1alpha1.Step{Weight: "0"}, []int{6, 4}, 2},
		{v1alpha1.Step{Weight: "25"}, []int{6, 4}, 3},
		{v1alpha1.Step{Weight: "50"}, []int{3, 3, 3}, 6},
		{v1alpha1.Step{Weight: "10", Mirror: "40"}, []int{6, 4}, 5},
		{v1alpha1.Step{Weight: "100", Mirror: "100"}, []int{6, 4}, 10},
	} {
		r := &run{Facts: &Facts{Resolved: &resolve.Resolved{Units: &units.Table{Units: []units.Unit{{Name: "drained"}}}}}, release: &v1alpha1.GrayRelease{}}
		r.release.Spec.Steps = []v1alpha1.Step{test.step}
		for i, pods := range test.stable {
			unit := fmt.Sprint(i)
			r.Resolved.Units.Units = append(r.Resolved.Units.Units, units.Unit{Name: unit, Share: 1})
			r.others = append(r.others, slices.Repeat([]*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Labels: labels.Set{v1alpha1.LabelUnit: unit}}}}, pods)...)
		}
		if r.Status.SizedFor = int32(len(r.others)); r.needed() != test.want {
			t.Errorf("%+v over %v needs %d pods, want %d", test.step, test.stable, r.needed(), test.want)
		}
	}
}

func TestOrphanedCandidateIsNotAdoptable(t *testing.T) {
	for _, selector := range []labels.Set{{"app": "pay"}, {v1alpha1.LabelContext: "pay"}} {
		w := newWorld(t, 2, parked)
		w.pay().Spec.Selector.MatchLabels = selector
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		if own := w.replicaSet(w.last().Name).Labels; selector.AsSelector().Matches(labels.Set(own)) {
			t.Errorf("%v matches the candidate's labels %v", selector, own)
		}
		w.Releases = nil
		w.run(10)
		w.expect("after the release was removed by force", fmt.Sprint(w.census(), Released(&w.Facts).Reason), "map[v1:2]ReleaseDeleted")
	}
}

func TestHistoryIsBoundedButKeepsTheLatestPromotion(t *testing.T) {
	w := newWorld(t, 2, parked)
	w.Context.Spec.Release.HistoryLimit = 2
	w.promote("v2")
	for i := 3; i < 9; i++ {
		w.ship(fmt.Sprint("v", i))
		w.run(30)
	}
	var versions []string
	for _, release := range w.Releases {
		versions = append(versions, release.Spec.Candidate.Version)
	}
	w.expect("history", fmt.Sprint(versions), "[v2 v6 v7 v8]")
}

func TestSideBySideReleasesFollowOneAnother(t *testing.T) {
	w := newWorld(t, 2)
	w.Context.Spec.Release = nil
	w.judge(v1alpha1.VerdictPass)
	begin := func(version string) {
		release := v1alpha1.GrayRelease{ObjectMeta: metav1.ObjectMeta{Name: version}}
		release.Spec.Candidate.Version, release.Spec.Steps = version, []v1alpha1.Step{half}
		pod := corev1.Pod{ObjectMeta: versioned(version).ObjectMeta}
		w.makeReady(&pod)
		w.Releases, w.Pods = append(w.Releases, release), append(w.Pods, pod)
		w.run(20)
	}
	states := func() (text string) {
		for _, release := range w.Releases {
			text += fmt.Sprint(release.Status.Reason, "/", release.Status.Stage, " ")
		}
		return text
	}
	begin("v2")
	begin("v3")
	w.expect("while v1 has pods", states(), "Promoted/HandingOver Queued/Pending ")
	w.scale(0)
	w.run(20)
	w.expect("once it has none", states(), "Promoted/Done Promoted/HandingOver ")
	w.last().Spec.Action = v1alpha1.ActionAbort
	w.run(20)
	w.expect("after a late abort", states()+w.census(), "Promoted/Done Aborted/Draining map[v2:1 v3:1]")
}

// Whatever people and the cluster do, and wherever the controller crashes, the world's invariants hold, and it comes to rest.
func TestAnySequenceOfEventsIsSafeAndComesToRest(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.Int32Range(1, 6).Draw(t, "replicas"), v1alpha1.Step{Weight: "20"}, v1alpha1.Step{Weight: rapid.SampledFrom([]v1alpha1.Percent{"50", "100"}).Draw(t, "weight")})
		if rapid.Bool().Draw(t, "no history") {
			w.pay().Spec.RevisionHistoryLimit = new(int32(0))
		}
		for range rapid.IntRange(1, 12).Draw(t, "events") {
			w.happen(t)
			for range rapid.IntRange(0, 15).Draw(t, "seconds") {
				w.writesLeft = rapid.SampledFrom([]int{-1, -1, 1, 2}).Draw(t, "writes before a crash")
				w.run(1)
			}
		}

		w.writesLeft, w.frozen = -1, false
		w.setRouted(metav1.ConditionTrue)
		w.judge(v1alpha1.VerdictPass)
		w.scale(3)
		w.ship("final")
		w.run(150)
		w.expect("outcome", w.outcome(), "Promoted Promoted map[final:3] held=false")
		w.writes = 0
		w.run(5)
		w.expect("writes at rest", fmt.Sprint(w.writes), "0")
	})
}

func (w *world) happen(t *rapid.T) {
	switch event := rapid.SampledFrom([]string{"ship", "ship", "judge", "judge", "scale", "act", "delete", "routes", "cache"}).Draw(t, "event"); {
	case event == "ship":
		w.ship(rapid.SampledFrom([]string{"v1", "v2", "v3"}).Draw(t, "version"))
	case event == "judge":
		w.judge(rapid.SampledFrom([]v1alpha1.Verdict{v1alpha1.VerdictPass, v1alpha1.VerdictFail, v1alpha1.VerdictNotEnoughData}).Draw(t, "verdict"))
	case event == "scale":
		w.scale(rapid.Int32Range(0, 8).Draw(t, "replicas"))
	case event == "routes":
		w.setRouted(rapid.SampledFrom([]metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse}).Draw(t, "routed"))
	case event == "cache":
		w.frozen = !w.frozen
	case len(w.Releases) == 0:
	case event == "delete":
		w.last().DeletionTimestamp = new(metav1.NewTime(w.Now))
	case w.last().Spec.Action == "":
		w.last().Spec.Action = rapid.SampledFrom([]v1alpha1.Action{
			v1alpha1.ActionAbort, v1alpha1.ActionPause, v1alpha1.ActionPromote, v1alpha1.ActionRetry, v1alpha1.ActionUndo,
		}).Draw(t, "action")
	}
}

func TestCandidateHasTheTeamsLabelsButEscapesItsSelector(t *testing.T) {
	own := labels.Set{"app": "pay", "team": "shop", v1alpha1.LabelContext: "pay"}
	for text, want := range map[string]string{
		"app=pay,team=shop":  "app=pay-1,team=shop,usc.io/context=pay",
		"team in (shop)":     "app=pay,team=pay-1,usc.io/context=pay",
		"app":                "team=shop,usc.io/context=pay",
		"usc.io/context=pay": "app=pay,team=shop,usc.io/context=",
	} {
		selector, err := metav1.ParseToLabelSelector(text)
		if got := unselected(own, selector, "pay-1").String(); err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestStableGetsHalfWhileTheGuardComparesBetweenSteps(t *testing.T) {
	w := newWorld(t, 10, v1alpha1.Step{Weight: "90"}, v1alpha1.Step{Weight: "100"})
	w.ship("v2")
	w.runToStage(v1alpha1.StageObserving)
	w.judge(v1alpha1.VerdictPass)
	w.runToStage(v1alpha1.StageShifting)
	w.judge(v1alpha1.VerdictNotEnoughData)
	w.findings.Guard.Reason = v1alpha1.ReasonComparing
	w.run(10)
	w.expect("while it compares", fmt.Sprint(w.last().Status.Stage, " ", w.last().Status.Weight, " ", Share(w.last())), "Shifting 50% 1")
	w.findings.Guard.Reason = ""
	w.runToStage(v1alpha1.StageObserving)
	w.expect("afterwards", w.last().Status.Weight, "100%")
}

func TestStableGetsHalfOfABlueGreenStepWhileTheGuardCompares(t *testing.T) {
	w := newWorld(t, 4, v1alpha1.Step{Weight: "100"})
	w.ship("v2")
	w.runToStage(v1alpha1.StageObserving)
	w.findings.Guard.Reason, w.last().Spec.ApprovedStep = v1alpha1.ReasonComparing, 1
	w.run(10)
	w.expect("while it compares", fmt.Sprint(w.last().Status.Stage, " ", w.last().Status.Weight), "Observing 50%")
	w.judge(v1alpha1.VerdictNotEnoughData)
	w.last().Spec.ApprovedStep = 0
	w.run(3)
	w.expect("afterwards", fmt.Sprint(w.last().Status.Stage, " ", w.last().Status.Weight), "Observing 100%")
}
