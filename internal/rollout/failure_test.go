package rollout

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/resolve"
)

// told is what the context and the Deployment's next status say.
func (w *world) told() string {
	ShowFailure(w.pay(), w.Now)
	text := string(Released(&w.Facts).Status)
	for _, condition := range w.pay().Status.Conditions {
		text += fmt.Sprintf(" %s=%s", condition.Type, condition.Reason)
	}
	return text
}

func TestFailureShowsUntilTheVeryWriteThatChangesTheTemplate(t *testing.T) {
	for name, act := range map[string]func(*world){
		"fix":    func(w *world) { w.ship("v3") },
		"revert": func(w *world) { w.ship("v1") },
		"retry":  func(w *world) { w.last().Spec.Action = v1alpha1.ActionRetry; w.run(1) },
	} {
		w := newWorld(t, 4, parked)
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		w.expect("under way", w.told(), "Unknown")
		w.last().Spec.Action = v1alpha1.ActionAbort
		w.run(1)
		w.expect("aborted", w.told(), "False Stalled=Aborted Progressing=ProgressDeadlineExceeded")
		act(w)
		w.expect(name, w.told(), "Unknown Progressing=DeploymentPaused")
	}
}

func TestRefusalFailsNoPipelineWhoseContextIsAboutToAllowIt(t *testing.T) {
	w := newWorld(t, 4, parked)
	w.Context.Spec.Constraints = []v1alpha1.Constraint{{Key: "biz-version", Operator: v1alpha1.OperatorIn, Values: []v1alpha1.Text{"v1"}}}
	var err error
	if w.Resolved, err = resolve.Context(w.Context, nil, nil, nil); err != nil {
		t.Fatal(err)
	}
	w.ship("v2")
	w.run(3)
	w.expect("just refused", string(w.last().Status.Phase)+" "+w.told(), "Refused Unknown")
	w.run(5)
	w.expect("still refused", w.told(), "False Stalled=ConstraintFailed Progressing=ProgressDeadlineExceeded")
	w.Resolved = &resolve.Resolved{}
	w.expect("allowed, before any write", string(Released(&w.Facts).Status), "Unknown")
}

func TestHotfixIsNotReleasedWhileOldPodsRun(t *testing.T) {
	w := newWorld(t, 4, parked)
	w.skip("v2")
	w.ship("v2")
	w.runUntil("released", func() bool { return Released(&w.Facts).Status == metav1.ConditionTrue })
	w.expect("pods", w.outcome(), "Promoted StepsSkipped map[v2:4] held=false")
}

func TestAnnouncedTemplateIsAwaitedUntilItIsSeenOrOverdue(t *testing.T) {
	w := newWorld(t, 4, parked)
	arriving := &v1alpha1.ArrivingTemplate{Generation: w.pay().Generation + 1, Time: metav1.NewMicroTime(w.Now.Add(-time.Second))}
	w.Context.Status.Arriving = arriving
	w.expect("unseen", fmt.Sprint(w.Arrived(arriving), w.ArrivalWait()), "false 9s")
	w.run(10)
	w.expect("overdue", fmt.Sprint(w.Arrived(arriving), w.ArrivalWait()), "true 0s")
	arriving.Time = metav1.NewMicroTime(w.Now)
	w.ship("v2")
	w.expect("seen", fmt.Sprint(w.Arrived(arriving)), "true")
}

func TestFailureShowsOnceTheStatusWebhookIsBackAndRemindersEnd(t *testing.T) {
	for outage, want := range map[int]bool{20: true, 3000: false} {
		w := newWorld(t, 4, parked)
		w.ship("v2")
		w.runToReason(reasonAwaitingApproval)
		w.webhookDown, w.last().Spec.Action = true, v1alpha1.ActionAbort
		w.run(outage)
		w.webhookDown = false
		w.run(20)
		w.expect("shown", fmt.Sprint(slices.ContainsFunc(w.pay().Status.Conditions, isStalled)), fmt.Sprint(want))
		writes := w.writes
		w.Now = w.Now.Add(24 * time.Hour)
		w.run(3)
		w.expect("writes at rest", fmt.Sprint(w.writes-writes), "0")
	}
}

func TestHandOverThatCannotEndFailsPipelinesUntilItGoesOn(t *testing.T) {
	w := newWorld(t, 8, parked)
	w.pay().Spec.ProgressDeadlineSeconds = new(int32(30))
	w.ship("v2")
	w.runToReason(reasonAwaitingApproval)
	w.last().Spec.ApprovedStep = 1
	w.runUntil("adopted", func() bool { return metav1.IsControlledBy(w.replicaSet(w.last().Name), w.pay()) })
	w.unready["v2"], w.last().DeletionTimestamp = true, new(metav1.NewTime(w.Now)) // Too late to stop it.
	w.run(20)
	w.expect("within the deadline", w.told(), "Unknown")
	w.run(20)
	w.expect("past it", w.told(), "False Stalled=HandOverStalled Progressing=ProgressDeadlineExceeded")
	w.unready["v2"] = false
	w.run(2)
	w.expect("going on", w.told(), "Unknown Progressing=DeploymentPaused")
	w.last().DeletionTimestamp = nil
	w.runToStage(v1alpha1.StageDone)
	w.expect("pods", w.census(), "map[v2:8]")
}

func TestTemplateThatNoContextReleasesFailsUntilSomeoneActs(t *testing.T) {
	for name, act := range map[string]func(*world, *v1alpha1.Release){
		"resume":  func(w *world, _ *v1alpha1.Release) { w.edit(func(d *appsv1.Deployment) { d.Spec.Paused = false }) },
		"restore": func(w *world, release *v1alpha1.Release) { w.Context.Spec.Release = release; w.run(1) },
	} {
		w := newWorld(t, 4, parked)
		release := w.Context.Spec.Release
		w.ship("v2")
		w.Context.Spec.Release = nil
		condition, _ := LeftPaused(&w.Facts)
		w.expect("the context, before any write", condition.Reason, reasonLeftPaused)
		w.run(2)
		w.expect("the Deployment", fmt.Sprint(slices.ContainsFunc(w.pay().Status.Conditions, timedOut)), "true")
		act(w, release)
		ShowFailure(w.pay(), w.Now)
		w.expect(name, fmt.Sprint(slices.ContainsFunc(w.pay().Status.Conditions, timedOut)), "false")
	}
}

func TestRollingUpdateIsNotReleasedWhileItsNewPodsAreUnavailable(t *testing.T) {
	w := newWorld(t, 1, parked)
	w.pay().Spec.Template, *w.ReplicaSets[0].Spec.Replicas, w.ReplicaSets[0].Status = versioned("v2"), 0, appsv1.ReplicaSetStatus{}
	w.ReplicaSets = append(w.ReplicaSets, *newReplicaSet(w.pay(), &w.pay().Spec.Template, "hotfix", 1))
	for reason, want := range map[string]string{"ReplicaSetUpdated": "Unknown", reasonTimedOut: "False", "NewReplicaSetAvailable": "True"} {
		w.pay().Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Reason: reason}}
		w.expect(reason, string(Released(&w.Facts).Status), want)
	}
}
